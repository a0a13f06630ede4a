"""Progress bars that appear only when work turns out to be long, and someone is watching."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from operator import length_hint
from typing import TypeVar

T = TypeVar("T")
PATIENCE = 1.0


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items. After a second, show a bar on standard error if that is a terminal or a notebook."""
    start, bar = time.monotonic(), None
    total = total or length_hint(items) or None
    with ExitStack() as stack:
        for done, item in enumerate(items):
            if bar is None and time.monotonic() - start > PATIENCE:
                from rich.console import Console
                from rich.progress import Progress

                console = Console(stderr=True)
                hidden = not (find_spec("ipywidgets") if console.is_jupyter else console.is_terminal)
                bar = Progress(console=console, transient=True, disable=hidden, redirect_stdout=False)
                task = bar.add_task(description, total=total)
                if not hidden:
                    stack.enter_context(bar)
            if bar is not None:
                bar.update(task, completed=done)
            yield item
