"""Tables as people save them: delimited text and Parquet."""

import csv
import io
import json
import re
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
from optitrack.models.files import whole_file

MOST_BYTES, MOST_COLUMNS = 16 * 2**30, 20_000
SAMPLE_ROWS, SAMPLE_BYTES = 200, 2**21
NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|-?inf(inity)?", re.IGNORECASE)
MISSING = pa.array(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "null", "NULL"])
#: Text that a spreadsheet would run. It is written after an apostrophe, which reading takes off again.
FORMULA = r"'*[=+\-@\t\r]"


class Layout(NamedTuple):
    """How a text file holds its table."""

    delimiter: str
    names: list[str]
    skipped_lines: int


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
        text = _decoded(path, path.read_bytes())[0]
        return _parse(text, _layout(text))


def read_table_parts(path: File, size: int = 2**25) -> Generator[pd.DataFrame, None, None]:
    """What `read_table` gives, about ``size`` bytes at a time. A column's type may differ between parts."""
    path = existing(path)
    with reading(path):
        if path.suffix.lower() in FORMATS["parquet"]:
            from pyarrow.parquet import ParquetFile

            with ParquetFile(path) as file:
                for batch in file.iter_batches(max(size // 64, 1)):
                    yield read_table(batch.to_pandas())
            return
        with path.open("rb") as binary:
            head = binary.read(SAMPLE_BYTES)
        whole = head[: head.rfind(b"\n") + 1] if len(head) == SAMPLE_BYTES and b"\0" not in head else head
        text, encoding = _decoded(path, whole)
        layout = _layout(text)
        with path.open(encoding=encoding, newline="") as lines:
            part = "".join(islice(lines, layout.skipped_lines)) + lines.read(size)
            while part:
                part += lines.readline()
                if part.count('"') % 2:  # The cut may be within a quoted cell.
                    part += "".join(_to_closing_quote(lines))
                yield _parse(part, layout)
                part, layout = lines.read(size), layout._replace(skipped_lines=0)


def _to_closing_quote(lines: Iterable[str]) -> Iterator[str]:
    for line in islice(lines, SAMPLE_ROWS):
        yield line
        if line.count('"') % 2:
            return


def _decoded(path: Path, data: bytes) -> tuple[str, str]:
    """The text, and its encoding."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ValueError("it is a workbook; save the sheet as CSV")
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9).best()
    if text is None or "\0" in str(text):
        raise ValueError("it is neither a text table nor another format that optitrack knows")
    return str(text).lstrip("\ufeff"), text.encoding


def _parse(text: str, layout: Layout) -> pd.DataFrame:
    if layout.delimiter == " ":
        text = re.sub(r"(?m)^ +| +(?= |\r?$)", "", text)
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f' \t"{layout.delimiter}') and not row.text.startswith("#"):
            ragged.append(row)
        return "error" if ragged else "skip"

    keys = [str(k) for k in range(len(layout.names))]
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader((text + "\n").encode()),
            pyarrow.csv.ReadOptions(
                column_names=keys, skip_rows=layout.skipped_lines, use_threads=False, block_size=2**24
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        row = ragged[0]
        raise ValueError(
            f"the row {row.text[:60]!r} has {row.actual_columns} values, and the others {len(keys)}"
        ) from error
    blank = pc.equal(pc.utf8_trim_whitespace(cells[0]), "")
    for column in cells.columns[1:]:
        if pc.any(blank).as_py():
            blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(column), ""))
    if pc.any(blank).as_py():
        cells = cells.filter(pc.invert(blank))

    columns = []
    for k, (name, strings) in enumerate(zip(layout.names, cells.columns, strict=True)):
        column = typed(strings, layout.delimiter)
        unnamed = re.fullmatch(r"(Unnamed: \d+)?", name)
        if not (unnamed and (column.isna().all() or (k == 0 and column.dtype.kind == "i"))):
            columns.append(column.rename(name or f"column_{k + 1}"))
    return pd.concat(columns, axis=1)


def _layout(text: str) -> Layout:
    """Choose the delimiter that splits most rows alike, and then the header among the rows above the data."""
    options, text = [], text[:SAMPLE_BYTES]
    for delimiter in "\t;,| ":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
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
    data = [k for k, n in enumerate(numbers) if n >= 2 and 2 * filled[k] > max(filled) and 2 * n >= filled[k]]
    above = range(data[0] if data else len(rows))
    header = max(above, key=lambda k: filled[k] - numbers[k], default=None)
    if header is None or filled[header] < 2:
        return Layout(delimiter, [str(k) for k in range(width)], rows[data[0]][1] - 1)
    last = header  # TrackMate and others put longer names and units in further rows.
    while any(numbers[last + 2 : header + 5]) and not numbers[last + 1] and last < header + 3:
        last += 1
    names = [re.sub(f"^'({FORMULA})", r"\1", name) for name in rows[header][0]]
    names[0] = re.sub(r"^# *(?=\w)", "", names[0])
    if len(names) < width:  # Either every row ends in a delimiter, or row names have no heading, as in R.
        names.insert(0 if rows[-1][0][-1] else width, "")
    if any(names[width:]):
        raise ValueError(f"the header has {len(names)} names, and the rows have {width} values")
    return Layout(delimiter, names[:width], rows[last][1])


def typed(strings: pa.ChunkedArray | pa.Array, delimiter: str = ",") -> pd.Series:
    """Whole numbers, decimals or truth values if all of a column's text is such, and otherwise the text."""
    values = pc.utf8_trim_whitespace(strings)
    missing = pc.is_in(values, MISSING)
    if pc.any(missing).as_py():
        values = pc.if_else(missing, None, values)

    def cast(column: pa.ChunkedArray, kind: pa.DataType) -> pd.Series | None:
        with suppress(pa.ArrowInvalid):
            column[:SAMPLE_ROWS].cast(kind)  # A cast that fails is slow, so it gets to fail early.
            nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
            return column.cast(kind).to_pandas(types_mapper=nullable.get if column.null_count else None)
        return None

    if (whole := cast(values, pa.int64())) is not None:
        # Codes such as 007 are text: as numbers they would not come back as they were.
        longer = pc.filter(values, pc.and_(pc.starts_with(values, "0"), pc.not_equal(values, "0")))
        if not len(longer):
            return whole
    elif (decimal := cast(values, pa.float64())) is not None:
        if not (decimal.abs().max() > 2**53 and pc.all(pc.utf8_is_digit(values)).as_py()):
            return decimal
    elif pc.all(pc.is_in(pc.utf8_lower(values[:SAMPLE_ROWS]), pa.array(["true", "false", None]))).as_py():
        if (truth := cast(values, pa.bool_())) is not None:
            return truth
    elif (decimal := cast(pc.replace_substring(values, ",", "."), pa.float64())) is not None:
        # Between commas, "1,234" may as well be a thousand, unless some other value shows that it is not.
        grouped = pc.all(pc.match_substring_regex(values, r"^[^,]*$|^-?[1-9]\d{0,2},\d{3}(\.|$)")).as_py()
        if delimiter == ";" or not grouped:
            return decimal
    text = pc.replace_substring_regex(strings, f"^'({FORMULA})", r"\1")
    return pc.if_else(pc.equal(text, ""), None, text).to_pandas()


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


def as_text(column: pd.Series) -> pa.Array:
    """A column as the text of its cells. Numbers keep every digit, and decimals their point."""
    if column.dtype.kind in "iuf":
        numbers = pa.array(column, from_pandas=True)
        text = numbers.cast(pa.string())
        if column.dtype.kind == "f":
            whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
            text = pc.if_else(whole, pc.binary_join_element_wise(text, ".0", ""), text)
    else:
        text = pa.array(column.astype("string"), from_pandas=True).cast(pa.string())
        text = pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1")
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
