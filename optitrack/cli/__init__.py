"""The ``optitrack`` command."""

import importlib
import pkgutil
import sys
import warnings
from collections.abc import Sequence

import typer

from optitrack.cli import commands, inputs


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. What the user can mend ends in one line on standard error, with no traceback."""
    app = typer.Typer(
        help="Detect, segment and track cells and small animals.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        app.command()(getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            app(inputs.gathered(sys.argv[1:] if arguments is None else arguments), prog_name="optitrack")
    except (ValueError, OSError, RuntimeError, ImportError, MemoryError) as error:
        _say("error", str(error) or type(error).__name__)
        sys.exit(1)


def _say(level: str, message: object) -> None:
    print(f"optitrack: {level}: {' '.join(str(message).split())}", file=sys.stderr)
