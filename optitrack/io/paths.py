"""What a path's name says of its format, and whether it is safe to write there."""

import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeGuard

File = str | os.PathLike[str]
#: The formats that a lineage is written in, and the suffixes that imply each.
FORMATS = {
    "csv": (".csv",),
    "tsv": (".tsv",),
    "parquet": (".parquet", ".pq"),
    "ctc": ("",),
    "geff": (".geff",),
    "trackmate": (".xml",),
    "mot": (".txt",),
    "masks": (".tif", ".tiff"),
}
TABLES, FOLDERS, TIFF = ("csv", "tsv", "parquet"), ("ctc", "geff"), FORMATS["masks"]
BYSTANDERS = (".csv", ".tsv", ".parquet", ".xml", ".html")


def is_path(source: object) -> TypeGuard[File]:
    return isinstance(source, str | os.PathLike)


def matches(pattern: File) -> list[Path]:
    """The visible files in a folder, or those that a name with wildcards matches, in natural order."""
    path = Path(pattern)
    found = path.iterdir() if path.is_dir() else path.parent.glob(path.name)
    return sorted(
        (file for file in found if not file.name.startswith(".")),
        key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name.lower()),
    )


def is_pattern(path: Path) -> bool:
    return not path.exists() and any(mark in path.name for mark in "*?")


def existing(source: File) -> Path:
    path = Path(source)
    if not (matches(path) if is_pattern(path) else path.exists()):
        raise FileNotFoundError(f"there is no file or folder {path}")
    return path


@contextmanager
def reading(path: File) -> Iterator[None]:
    """Name the file in any error. Libraries raise errors of many types on a damaged file."""
    try:
        yield
    except (ImportError, MemoryError, FileNotFoundError, PermissionError, Warning):
        raise
    except Exception as error:
        cause = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        message = cause if cause.startswith("cannot read ") else f"cannot read {path}: {cause}"
        raise ValueError(message) from error


def format_of(path: File, format: str | None = None, among: Collection[str] = FORMATS) -> str:
    """The format that is named, or else the one that the suffix implies."""
    suffix = Path(path).suffix.lower()
    for name in among:
        if name == format.lower() if format else suffix in FORMATS[name]:
            return name
    known = ", ".join(f"{name} ({FORMATS[name][0] or 'a folder'})" for name in among)
    problem = f"write the format {format!r}" if format else f"tell a format from the name {path}"
    raise ValueError(f"cannot {problem}; the formats are {known}")


def check_output(
    path: File,
    inputs: Iterable[Any] = (),
    format: str | None = None,
    *,
    among: Collection[str] = FORMATS,
    suffixes: Collection[str] | None = None,
) -> None:
    """Refuse an output before any long work is spent on it.

    Parameters
    ----------
    path
        The output. It may not be an input or part of one, nor a folder that holds anything.
    inputs
        Files and folders that are read. Anything that is no path, such as None, is passed over.
    format, among
        The format asked for, if any, and those to choose from.
    suffixes
        For an output that is no lineage, the endings that it may have. An empty collection allows any.
    """
    path = Path(path)
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"the name {path} should end in {' or '.join(suffixes)}")
    folder = suffixes is None and format_of(path, format, among) in FOLDERS
    # A table or page that lies in a folder of frames is no part of that input.
    is_read = path.suffix.lower() not in BYSTANDERS or path.name in ("detections.csv", "links.csv")
    for source in map(Path, filter(is_path, inputs)):
        files = matches(source) if is_pattern(source) else [source]
        holders = [path, *path.resolve().parents] if path.is_file() and is_read else [path] * path.exists()
        if any(file.exists() and file.samefile(holder) for file in files for holder in holders):
            raise ValueError(f"{path} would overwrite the input {source}; choose another output")
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        raise ValueError(f"{path} exists and is not a {'folder' if folder else 'regular file'}")
    if path.is_dir() and any(path.iterdir()):
        raise ValueError(f"the folder {path} is not empty; choose a new or empty one")
    parent = next(parent for parent in path.resolve().parents if parent.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise ValueError(f"cannot write {path}: {parent} is not a folder that can be written to")


@contextmanager
def whole_folder(path: File) -> Iterator[Path]:
    """Yield a scratch folder, which becomes the new or empty folder ``path`` if the block succeeds."""
    final = Path(path).resolve()
    scratch = final.with_name(f".{uuid.uuid4().hex[:8]}.{final.name}")
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if final.exists():
            final.rmdir()
        scratch.rename(final)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
