"""Suites that print several tables."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import typer

from benchmarks.common import show

Rows = Iterator[dict[str, Any]]


def show_parts(parts: Mapping[str, Rows], part: Collection[str] | None, as_json: bool) -> None:
    """Run and print the parts that are asked for, or all of them."""
    if unknown := set(part or ()) - set(parts):
        raise typer.BadParameter(f"there is no part {unknown.pop()}; the part real needs --data")
    chosen = {name: rows for name, rows in parts.items() if not part or name in part}
    if as_json:
        show([{"part": name} | row for name, rows in chosen.items() for row in rows], True)
    else:
        for name, rows in chosen.items():
            print(f"\n{name}")
            show(rows, False)
