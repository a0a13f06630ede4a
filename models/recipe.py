"""A model's recipe as a TOML file: its parts and their settings, with no data."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from optitrack.models.files import whole_file
from optitrack.models.parts import Part, from_recipe, to_recipe

FORMAT = 1


def save_recipe(path: str | os.PathLike[str], model: str, **sections: Part | Sequence[Part]) -> None:
    """Write a section for each part, or list of parts."""
    document = {"format": FORMAT, "model": model} | {
        name: to_recipe(parts) if isinstance(parts, Part) else [to_recipe(part) for part in parts]
        for name, parts in sections.items()
    }
    with whole_file(path) as scratch:
        scratch.write_text(tomli_w.dumps(document), encoding="utf-8")


def load_recipe(path: str | os.PathLike[str], model: str, **families: type[Part]) -> dict[str, Any]:
    """The part, or list of parts, in each section that the file has. ``families`` says what each may hold."""
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        if (version := document.pop("format", FORMAT)) != FORMAT:
            raise ValueError(
                f"it has format {version!r}, and this version of optitrack reads format {FORMAT}"
            )
        if (kind := document.pop("model", model)) != model:
            raise ValueError(f"it describes a {kind}, not a {model}")
        if unknown := set(document) - set(families):
            raise ValueError(f"unknown section {unknown.pop()!r}; use {', '.join(families)}")
        return {name: _section(value, families[name]) for name, value in document.items()}
    except ValueError as error:
        raise ValueError(f"cannot load the model {path}: {error}") from error


def _section(value: Mapping[str, Any] | list[Any], family: type[Part]) -> Part | list[Part]:
    return (
        [from_recipe(each, family) for each in value]
        if isinstance(value, list)
        else from_recipe(value, family)
    )
