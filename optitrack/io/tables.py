"""Tables as people save them: delimited text and Parquet."""

import csv
import io
import json
import re
import warnings
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_bytes

from optitrack.io.paths import FORMATS, TABLES, File, existing, format_of, reading
from optitrack.io.values import FORMULA, NUMBER, SAMPLE_ROWS, as_text, decimal_mark, typed
from optitrack.models.files import whole_file

MOST_BYTES, MOST_COLUMNS = 16 * 2**30, 20_000
SAMPLE_BYTES = 2**21
SUMMARY = re.compile(r"\s*((grand )?totals?|sum|mean|average|median|sd|min|max):?\s*", re.IGNORECASE)


class Layout(NamedTuple):
    """How a text file holds its table."""

    delimiter: str
    names: list[str]
    skipped_lines: int
    #: The decimal mark that the first rows show beyond doubt, if any.
    mark: str = ""
    #: The columns whose first rows all hold a decimal point.
    decimals: tuple[int, ...] = ()


def read_table(source: File | pd.DataFrame) -> pd.DataFrame:
    """Read a CSV, TSV or Parquet file, with its own column names.

    The delimiter, decimal mark and header row are found from the text. Titles, rows of units, blank rows and
    an unnamed index column are left out. A table with no header has the columns "0", "1" and so on.
    """
    if isinstance(source, pd.DataFrame):
        named = [name for name in source.index.names if name is not None and name not in source]
        return (source.reset_index(named) if named else source).reset_index(drop=True)
    path = existing(source)
    with reading(path):
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"a table may have {MOST_BYTES // 2**30} GiB at most")
        if path.suffix.lower() in FORMATS["parquet"]:
            return read_table(pd.read_parquet(path))
        data = _as_utf8(path, path.read_bytes())[0]
        return _parse(data, _layout(data))


def read_table_parts(path: File, size: int = 2**25) -> Generator[pd.DataFrame, None, None]:
    """What `read_table` gives, about ``size`` bytes at a time. A column's type may differ between parts."""
    path = existing(path)
    with reading(path):
        if path.suffix.lower() in FORMATS["parquet"]:
            from pyarrow.parquet import ParquetFile

            with ParquetFile(path) as file:
                attrs = json.loads((file.schema_arrow.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
                for batch in file.iter_batches(max(size // 64, 1)):
                    part = read_table(batch.to_pandas())
                    part.attrs = attrs
                    yield part
            return
        with path.open("rb") as binary:
            head = binary.read(SAMPLE_BYTES)
        whole = head[: head.rfind(b"\n") + 1] if len(head) == SAMPLE_BYTES and b"\0" not in head else head
        data, encoding = _as_utf8(path, whole)
        layout = _layout(data)
        with path.open(encoding=encoding, newline="") as lines:
            part = "".join(islice(lines, layout.skipped_lines)) + lines.read(size)
            while part:
                part += lines.readline()
                if part.count('"') % 2:  # The cut may be within a quoted cell.
                    part += "".join(_to_closing_quote(lines))
                yield _parse(part.encode(), layout)
                part, layout = lines.read(size), layout._replace(skipped_lines=0)


def _to_closing_quote(lines: Iterable[str]) -> Iterator[str]:
    for line in islice(lines, SAMPLE_ROWS):
        yield line
        if line.count('"') % 2:
            return


def _as_utf8(path: Path, data: bytes) -> tuple[bytes, str]:
    """The text in UTF-8, and the encoding that it came in."""
    # ImageJ's Results.xls is text.
    if path.suffix.lower() in (".xlsx", ".xls", ".ods") and data.startswith((b"PK", b"\xd0\xcf")):
        raise ValueError("it is a workbook; save the sheet as CSV")
    if data.isascii() and b"\0" not in data:
        return data, "utf_8"
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9).best()
    if text is None or "\0" in str(text):
        raise ValueError("it is neither a text table nor another format that optitrack knows")
    return str(text).lstrip("\ufeff").encode(), text.encoding


def _cells(data: bytes, layout: Layout) -> pa.Table:
    """The cells as text. Columns of plain decimals are converted on the way, which is faster."""
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f' \t"{layout.delimiter}') and not row.text.startswith("#"):
            ragged.append(row)
        return "error" if ragged else "skip"

    types = {str(k): pa.float64() if k in layout.decimals else pa.string() for k in range(len(layout.names))}
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data if data.endswith(b"\n") else data + b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=list(types), skip_rows=layout.skipped_lines, block_size=2**21
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter, newlines_in_values=b'"' in data, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        )
    except pa.ArrowInvalid as error:
        if layout.decimals:
            return _cells(data, layout._replace(decimals=()))
        if not ragged:
            raise
        row = ragged[0]
        raise ValueError(
            f"the row {row.text[:60]!r} has {row.actual_columns} values, and the others {len(types)}"
        ) from error


def _parse(data: bytes, layout: Layout) -> pd.DataFrame:
    if layout.delimiter == " ":
        data = re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", data)
    cells = _without_summary(_without_blanks(_cells(data, layout), layout.names))
    columns = []
    for k, (name, strings) in enumerate(zip(layout.names, cells.columns, strict=True)):
        if strings.type != pa.string():
            column = strings.to_pandas()
        else:
            spaced = pc.all(pc.starts_with(strings[:SAMPLE_ROWS], " ")).as_py()
            column = typed(pc.utf8_ltrim(strings, " ") if spaced else strings, layout.delimiter, layout.mark)
        unnamed = re.fullmatch(r"(Unnamed: \d+)?", name)
        if not (unnamed and (column.isna().all() or (k == 0 and column.dtype.kind == "i"))):
            columns.append(column.rename(name or f"column_{k + 1}"))
    return pd.concat(columns, axis=1)


def _without_blanks(cells: pa.Table, names: list[str]) -> pa.Table:
    """Leave out rows that are blank or that repeat the header, as in files that were joined."""
    if any(column.type != pa.string() and not column.null_count for column in cells.columns):
        return cells  # Every row holds a number.
    blank = repeated = pa.scalar(True)
    for name, column in zip(names, cells.columns, strict=True):
        column = column.cast(pa.string())
        blank = pc.and_(blank, pc.utf8_is_space(column).fill_null(True))
        repeated = pc.and_(repeated, pc.equal(column, name).fill_null(not name))
        if not pc.any(either := pc.or_(blank, repeated)).as_py():
            return cells
    return cells.filter(pc.invert(blank if names[0] == "0" else either))


def _without_summary(cells: pa.Table) -> pa.Table:
    """Leave out the totals and means that spreadsheets and ImageJ put under a table."""
    for column in cells.columns[:2]:
        words = [bool(SUMMARY.fullmatch(str(cell))) for cell in column[-SAMPLE_ROWS:].to_pylist()]
        if 0 < (count := sum(words)) < min(len(words), 7) and all(words[-count:]):
            warnings.warn(f"the summary under the table, from {column[-count]}, is left out", stacklevel=2)
            return cells[:-count]
    return cells


def _layout(data: bytes) -> Layout:
    """Choose the delimiter that splits most rows alike, and then the header among the rows above the data."""
    head = data[: 2**17]
    options, text = (
        [],
        (head if head.count(b"\n") > 3 * SAMPLE_ROWS else data[:SAMPLE_BYTES]).decode(errors="ignore"),
    )
    lines = io.StringIO(text, newline="")
    for delimiter in "\t;,| ":
        lines.seek(0)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):
            rows = [
                ([cell.strip() for cell in (row[:-1] if delimiter == " " and not row[-1] else row)], line)
                for row, line in islice(
                    ((r, reader.line_num) for r in reader if "".join(r).strip()), SAMPLE_ROWS
                )
            ]
            widths = Counter(len(row) for row, _ in reversed(rows) if len(row) > 1)
            for width, count in widths.most_common(1):
                options.append((count * (0.5 if delimiter == " " else 1), delimiter, width, rows))
    if not options:
        raise ValueError("it holds no table with columns" if text.strip() else "it is empty")
    most = max(option[0] for option in options)
    _, delimiter, width, rows = next(option for option in options if option[0] >= 0.75 * most)
    if width > MOST_COLUMNS:
        raise ValueError(f"a table may have {MOST_COLUMNS:,} columns at most")

    filled = [sum(map(bool, row)) if abs(len(row) - width) <= 1 else 0 for row, _ in rows]
    numbers = [sum(bool(NUMBER.fullmatch(cell)) for cell in row) for row, _ in rows]
    body = [k for k, n in enumerate(numbers) if n >= 2 and 2 * filled[k] > max(filled) and 2 * n >= filled[k]]
    above = range(body[0] if body else len(rows))
    header = max(above, key=lambda k: filled[k] - numbers[k], default=None)
    if header is None or filled[header] < 2:
        names = [str(k) for k in range(width)]
        if not any(row[-1] for row, _ in rows):  # Every row ends in a delimiter.
            names[-1] = ""
        return _with_marks(Layout(delimiter, names, rows[body[0]][1] - 1 if body else 0), rows)
    last = header  # TrackMate and others put longer names and units in further rows.
    while any(numbers[last + 2 : header + 5]) and not numbers[last + 1] and last < header + 3:
        last += 1
    names = [re.sub(f"^'({FORMULA})", r"\1", name) for name in rows[header][0]]
    names[0] = re.sub(r"^# *(?=\w)", "", names[0])
    if len(names) < width:  # Either every row ends in a delimiter, or row names have no heading, as in R.
        names.insert(0 if rows[-1][0][-1] else width, "")
    if any(names[width:]):
        raise ValueError(f"the header has {len(names)} names, and the rows have {width} values")
    return _with_marks(Layout(delimiter, names[:width], rows[last][1]), rows)


def _with_marks(layout: Layout, rows: list[tuple[list[str], int]]) -> Layout:
    """The layout, with what the first rows of data say of decimal marks."""
    body = [row for row, line in rows if line > layout.skipped_lines and len(row) == len(layout.names)]
    columns = list(zip(*body, strict=True))
    mark, point = decimal_mark(columns), re.compile(r"-?\d+\.\d+(e[-+]?\d+)?")
    decimals = [k for k, column in enumerate(columns) if mark == "." and all(map(point.fullmatch, column))]
    return layout._replace(mark=mark, decimals=tuple(decimals))


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: File, format: str | None = None) -> None:
    """Write CSV, TSV or Parquet, whole or not at all. A long table may come in parts."""
    format = format_of(path, format, TABLES)
    parts = [table] if isinstance(table, pd.DataFrame) else table
    with whole_file(path) as scratch:
        if format == "parquet":
            _write_parquet(parts, scratch)
        else:
            _write_text(parts, scratch, "\t" if format == "tsv" else ",")


def _write_parquet(parts: Iterable[pd.DataFrame], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    with ExitStack() as stack:
        writer = None
        for part in parts:
            part = part.astype({name: "string" for name in part if _is_mixed(part[name])}).rename(columns=str)
            table = pa.Table.from_pandas(part, preserve_index=False)
            if writer is None:
                metadata = table.schema.metadata | {"PANDAS_ATTRS": json.dumps(part.attrs, default=str)}
                writer = stack.enter_context(ParquetWriter(path, table.schema.with_metadata(metadata)))
            writer.write_table(table.cast(writer.schema))


def _is_mixed(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer")


def _write_text(parts: Iterable[pd.DataFrame], path: Path, delimiter: str) -> None:
    with path.open("wb") as file:
        for k, part in enumerate(parts):
            if k == 0:
                file.write(delimiter.join(as_text(part.columns.astype(str).to_series()).to_pylist()).encode())
            for start in range(0, len(part), 100_000):
                cells = [as_text(column) for _, column in part.iloc[start : start + 100_000].items()]
                lines = pc.binary_join_element_wise(*cells, delimiter, null_handling="replace")
                file.write(b"\n")
                file.write(
                    pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()
                )
        file.write(b"\n")
