import importlib
import pkgutil

import typer

from benchmarks import suites

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.callback()(lambda: None)
for module in pkgutil.iter_modules(suites.__path__):
    app.command()(getattr(importlib.import_module(f"{suites.__name__}.{module.name}"), module.name))

if __name__ == "__main__":
    app(prog_name="python -m benchmarks")
