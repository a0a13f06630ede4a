"""The ``optitrack`` command."""

import importlib
import logging
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import typer

from optitrack.cli import commands, inputs

# Typer does not export the base class of its complaints about arguments.
USAGE_ERROR: Any = typer.BadParameter.__base__


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. What the user can mend ends in one line on standard error, with no traceback."""
    app = typer.Typer(
        help="Detect, segment and track cells and small animals.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        app.command()(getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name))
    logging.getLogger("tifffile").disabled = True  # It logs what our error about a damaged file says.
    arguments = inputs.gathered(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            code = app(arguments, prog_name="optitrack", standalone_mode=False)
    except USAGE_ERROR as error:
        _say("error", error.format_message())
        code = 2
    except (ValueError, OSError, RuntimeError, ImportError, MemoryError) as error:
        _say("error", str(error) or type(error).__name__)
        code = 1
    finally:
        logging.getLogger("tifffile").disabled = False
    sys.exit(code or 0)


def _say(level: str, message: object) -> None:
    print(f"optitrack: {level}: {' '.join(str(message).split())}", file=sys.stderr)
