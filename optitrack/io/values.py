"""From the text of a column to its values, and back."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

SAMPLE_ROWS = 200
NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|-?inf(inity)?", re.IGNORECASE)
MISSING = pa.array(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "null", "NULL"])
#: Text that a spreadsheet would run. It is written after an apostrophe, which reading takes off again.
FORMULA = r"'*[=+\-@\t\r]"
#: A number in which this mark may stand between thousands, or that lacks the mark.
GROUPED = {
    mark: rf"^[^{mark}]*$|^-?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d*)?$" for mark, other in (".,", ",.")
}
SPACED = "[\u00a0\u202f]"


def decimal_mark(columns: Iterable[Sequence[str]]) -> str:
    """The one mark that some column of numbers has where it cannot stand between thousands, or else ""."""
    shown: set[str] = set()
    for column in columns:
        for mark in {".", ","} - shown:
            marked = [cell for cell in column if cell.count(mark) == 1]
            if all(map(NUMBER.fullmatch, marked)) and not all(
                re.match(GROUPED[mark], cell) for cell in marked
            ):
                shown.add(mark)
    return shown.pop() if len(shown) == 1 else ""


def typed(strings: pa.ChunkedArray | pa.Array, delimiter: str = ",", mark: str = "") -> pd.Series:
    """Whole numbers, decimals or truth values if all of a column's text is such, and otherwise the text.

    The file's ``delimiter`` and its `decimal_mark` settle whether 1,234 and 1.234 are thousands.
    """
    head = _cleaned(strings[:SAMPLE_ROWS]).drop_null()
    head = head if len(head) else _cleaned(strings.drop_null()).drop_null()[:SAMPLE_ROWS]
    values = None
    if _all(head, rf"(?i)^[-+−]?(([\d.,]|{SPACED}\d{{3}})+(e[-+]?\d+)?|inf(inity)?|nan)$"):
        values = _written_numbers(strings, delimiter, mark)
    elif _all(head, "(?i)^(true|false)$"):
        values = _cast(_cleaned(strings), pa.bool_())
    if values is not None:
        return values
    if pc.any(pc.starts_with(strings, "'")).as_py():
        strings = pc.replace_substring_regex(strings, f"^'({FORMULA})", r"\1")
    return strings.to_pandas()


def _cleaned(strings: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray | pa.Array:
    values = pc.utf8_trim_whitespace(strings)
    return pc.if_else(pc.is_in(values, MISSING), None, values)


def _written_numbers(strings: pa.ChunkedArray | pa.Array, delimiter: str, mark: str) -> pd.Series | None:
    """The column as numbers, with whatever marks they were written, or None if that is not clear."""
    dotted = (delimiter, mark) == (";", ",") and _all(_cleaned(strings), GROUPED["."])
    if not dotted and (numbers := _numbers(strings)) is not None:
        return numbers
    values = _cleaned(strings)
    if not dotted and (numbers := _numbers(values)) is not None:
        return numbers
    values = pc.replace_substring_regex(pc.replace_substring(values, "−", "-"), SPACED, "")
    grouped, commas = _all(values, GROUPED[","]), not _all(values, "^[^,]*$")
    both = [pc.any(pc.match_substring_regex(values, each)).as_py() for each in (r",.*\.", r"\..*,")]
    # A column of labels such as 1.1 must not turn decimals that all have three places into thousands.
    if grouped and (both[0] or (mark == "." and not _all(values, "^[^,]*,[^,]*$"))):
        return _numbers(pc.replace_substring(values, ",", ""))
    if delimiter == ";" or mark == "," or not grouped or not commas:
        values = pc.replace_substring(values, ".", "") if both[1] or dotted else values
        return _numbers(pc.replace_substring(values, ",", "."))
    return None


def _all(values: pa.ChunkedArray | pa.Array, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(values, pattern), min_count=0).as_py()


def _numbers(values: pa.ChunkedArray) -> pd.Series | None:
    """The column as numbers, unless it holds codes that would not come back, such as 007."""
    if values.null_count < len(values) and (whole := _cast(values, pa.int64())) is not None:
        padded = pc.and_(pc.starts_with(values, "0"), pc.greater(pc.binary_length(values), 1))
        return None if pc.any(padded).as_py() else whole
    decimal = _cast(values, pa.float64())
    if decimal is None or (decimal.max() >= 2**63 and pc.all(pc.ascii_is_decimal(values)).as_py()):
        return None
    return decimal


def _cast(values: pa.ChunkedArray, kind: pa.DataType) -> pd.Series | None:
    with suppress(pa.ArrowInvalid):
        values[:SAMPLE_ROWS].cast(kind)  # A cast that fails is slow, so it gets to fail early.
        nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
        return values.cast(kind).to_pandas(types_mapper=nullable.get if values.null_count else None)
    return None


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
