"""Packages that add to optitrack through entry points."""

import warnings
from importlib.metadata import entry_points


def load_plugins(group: str) -> None:
    """Import what each entry point of the group names. One that fails must not stop work that needs none."""
    for plugin in entry_points(group=group):
        try:
            plugin.load()
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            warnings.warn(f"the plug-in {plugin.value} is left out, as it failed with {cause}", stacklevel=2)
