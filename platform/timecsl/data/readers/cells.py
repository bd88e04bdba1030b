"""What a cell of a table holds, and columns of numbers as people write them."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from timecsl.errors import DataError

Kind = Literal["missing", "stamp", "date", "clock", "epoch", "serial", "number", "text"]
Place = Callable[[int], str]  # a row's index to its file and line

MISSING = ("", "-", "--", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "unknown", "unavailable")
_NO_VALUE = rf"(?i)^(?:{'|'.join(map(re.escape, MISSING))}|#[a-z/0]+[!?]|[+-]?inf(?:inity)?)$"

DATE = (
    r"(?:\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|\d{2})"
    r"|(?:[a-z]{3,9},? )?(?:\d{1,2}[- ][a-z]{3,9}[- ]|[a-z]{3,9} \d{1,2},? )(?:\d{4}|\d{2}))"
)
CLOCK = r"\d{1,2}:\d{2}(?::\d{2}(?:[.,]\d+)?)?\s*[a-z]{0,4}\s*(?:[+-]\d{2}(?::?\d{2})?)?"
_TEXT_KINDS: dict[Kind, re.Pattern[str]] = {
    "missing": re.compile(_NO_VALUE),
    "stamp": re.compile(rf"{DATE}[\sT,_]+{CLOCK}", re.IGNORECASE),
    "date": re.compile(DATE, re.IGNORECASE),
    "clock": re.compile(CLOCK, re.IGNORECASE),
}
_SPACES = "[ '\u00a0\u202f\u2019]"
_NUMBER = re.compile(rf"[+-]?[.,]?\d(?:[\d.,]|{_SPACES})*(?:[eE][+-]?\d+)?")
_MARKS = {"point": ("[.]", ","), "comma": (",", "[.]")}  # the decimal and the thousands mark


def ticks_per_second(number: float) -> int | None:
    """Return the unit in which a number is a Unix time between 1990 and 2100, if there is one."""
    return next((ticks for ticks in (1, 10**3, 10**6, 10**9) if 6.3e8 <= number / ticks <= 4.1e9), None)


def is_serial_date(number: float) -> bool:
    """Whether a number is a spreadsheet's count of days, between 1990 and 2100."""
    return 32874 <= number <= 73051


def kind_of(cell: str) -> Kind:
    cell = cell.strip()
    for kind, pattern in _TEXT_KINDS.items():
        if pattern.fullmatch(cell):
            return kind
    if not _NUMBER.fullmatch(cell):
        return "text"
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return "number"
    return "epoch" if ticks_per_second(number) else "serial" if is_serial_date(number) else "number"


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def first_true(mask: pa.ChunkedArray) -> int | None:
    row = pc.index(mask, True).as_py()
    return None if row < 0 else row


def parse_numbers(
    columns: Sequence[pa.ChunkedArray],
    headers: Sequence[str],
    decimal: str | None,
    place: Place,
    doubtful_marks: str = ".,",
) -> list[pa.ChunkedArray]:
    """Convert text columns to numbers, with one decimal mark for all. A cell with no value becomes null."""
    texts = {k: _present(column) for k, column in enumerate(columns) if is_text(column)}
    decimal = decimal or _decimal_mark(list(texts.values()), doubtful_marks, place)
    return [_parse(texts[k], headers[k], decimal, place) if k in texts else c for k, c in enumerate(columns)]


def to_floats(column: pa.ChunkedArray, dtype: type[np.floating] = np.float32) -> np.ndarray:
    return column.cast(pa.from_numpy_dtype(dtype), safe=False).to_numpy()


def _present(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.match_substring_regex(column, _NO_VALUE), None, column)


def _decimal_mark(columns: Sequence[pa.ChunkedArray], doubtful_marks: str, place: Place) -> str:
    votes = {}
    for name, (mark, other) in _MARKS.items():
        # Shapes that the mark cannot take as a thousands separator.
        proof = rf"{mark}(?:\d{{1,2}}|\d{{4,}}|\d+[eE].*)$|(?:^[+-]?0?|\d{{4}}|{other}\d{{3}}){mark}\d"
        votes[name] = sum(pc.sum(pc.match_substring_regex(column, proof)).as_py() or 0 for column in columns)
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    doubtful = rf"^[+-]?\d+[{doubtful_marks}]\d{{3}}$"
    for column in columns:
        if (row := first_true(pc.match_substring_regex(column, doubtful))) is not None:
            raise DataError(
                f"{place(row)}: the mark in {column[row].as_py()!r} may separate decimals or thousands. "
                "Set data.decimal to point or comma."
            )
    return "point"


def _parse(column: pa.ChunkedArray, header: str, decimal: str, place: Place) -> pa.ChunkedArray:
    mark, other = _MARKS[decimal]
    grouping = f"(?:{other}|{_SPACES})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+)"
    number = rf"^[+-]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?$"
    if (row := first_true(pc.invert(pc.match_substring_regex(column, number)))) is not None:
        raise DataError(f"{place(row)}: {column[row].as_py()[:60]!r} in column {header!r} is not a number.")
    column = pc.replace_substring_regex(column, grouping, "")
    return pc.replace_substring(column, ",", ".").cast(pa.float64())
