"""Write api.md from the docstrings: ``python docs/make_api.py``."""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")
MODULES = [
    *("", ".io", ".metrics", ".plots", ".simulate", ".detectors", ".imaging", ".review"),
    *(".models", ".models.costs", ".models.constraints", ".models.cascade", ".models.tracklets"),
    *(".models.restoration", ".models.segmentation", ".models.training", ".solvers"),
]


def render() -> str:
    """The whole page."""
    homes: dict[Any, str] = {}
    for suffix in MODULES:
        for name, thing in _public(f"optitrack{suffix}"):
            homes.setdefault(thing, f"optitrack{suffix}.{name}")
    parts = ["# API reference", "Made from the docstrings by `python docs/make_api.py`."]
    sections = {
        module: {thing: home for thing, home in homes.items() if home.rpartition(".")[0] == module}
        for module in (f"optitrack{suffix}" for suffix in MODULES)
    }
    index = [
        f"| `{module}` | {', '.join(_link(thing, homes) for thing in own)} |"
        for module, own in sections.items()
    ]
    parts.append("\n".join(["| Module | Names |", "|---|---|", *index]))
    for module, own in sections.items():
        parts += [f"## {module}", (inspect.getdoc(importlib.import_module(module)) or "").split("\n\n")[0]]
        for thing, home in own.items():
            parts += _entry(thing, home, homes)
    return "\n\n".join(filter(None, parts)) + "\n"


def _public(name: str) -> Iterator[tuple[str, Any]]:
    module = importlib.import_module(name)
    own = [key for key, thing in vars(module).items() if inspect.isclass(thing) and thing.__module__ == name]
    for key in sorted(getattr(module, "__all__", own), key=str.lower):
        if not key.startswith("_") and callable(thing := getattr(module, key)):
            yield key, thing


def _link(thing: Any, homes: dict[Any, str]) -> str:
    alike = [home for home in homes.values() if home.lower() == homes[thing].lower()]
    anchor = alike[0].replace(".", "").lower() + "-1" * alike.index(homes[thing])  # As Arena and arena are.
    return f"[{homes[thing].rpartition('.')[2]}](#{anchor})"


def _entry(thing: Any, home: str, homes: dict[Any, str]) -> Iterator[str]:
    yield f"### {home}"
    yield f"`{home.rpartition('.')[2]}{_signature(thing)}`"
    yield _markdown(_doc(thing))
    if not inspect.isclass(thing):
        return
    base = next((each for each in thing.__mro__[1:] if each in homes), None)
    members: dict[str, Any] = {}
    for owner in reversed(thing.__mro__):
        if owner.__module__.startswith("optitrack") and not (base and issubclass(base, owner)):
            members |= {key: each for key, each in vars(owner).items() if key[0] != "_" or key == "__call__"}
    yield f"It extends {_link(base, homes)}." if base else ""
    lines = []
    for key, member in members.items():
        is_value = isinstance(member, property | cached_property)
        function = getattr(member, "__func__", member)
        if (is_value or inspect.isfunction(function)) and key != "summary" and member.__doc__:
            signature = "" if is_value else _signature(function, bound=not isinstance(member, staticmethod))
            text = textwrap.indent(_markdown(_doc(member)), "  ").lstrip()
            lines.append(f"- `.{key}{signature}`: {text}")
    yield "\n".join(lines)


def _doc(thing: Any) -> str:
    text = inspect.cleandoc(thing.__doc__ or "")
    made_up = inspect.isclass(thing) and text.startswith(f"{thing.__name__}(")  # By a dataclass.
    return "" if made_up else text


class _Shown(str):
    __repr__ = str.__str__


def _signature(thing: Any, bound: bool = False) -> str:
    """Names and plain defaults, which read the same on every version of Python and of the libraries."""
    if inspect.isclass(thing) and (issubclass(thing, BaseException | str) or inspect.isabstract(thing)):
        return ""
    parameters = []
    for each in list(inspect.signature(thing).parameters.values())[bound:]:
        plain = each.default is each.empty or isinstance(each.default, str | int | float | None)
        default = each.default if plain or each.default == () else _Shown("...")
        parameters.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(parameters))


def _markdown(doc: str) -> str:
    """A numpydoc docstring as Markdown."""
    summary, *sections = re.split(r"(?m)^(\w+)\n-{3,}\n", doc)
    parts = [_prose(summary)]
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
        elif heading in ("Parameters", "Attributes", "Returns", "Raises", "Yields"):
            items = re.findall(r"(?m)^(\S.*)\n?((?:^(?: .*)?\n|^ .*)*)", body)
            bullets = [f"- `{name}`: {_prose(' '.join(text.split()))}".rstrip(": ") for name, text in items]
            parts += [f"{heading}:", "\n".join(bullets)]
        else:
            parts.append(_prose(body))
    return "\n\n".join(parts)


def _prose(text: str) -> str:
    return text.strip().replace("``", "`")


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
