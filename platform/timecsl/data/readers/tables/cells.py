"""What a cell of a table holds, and columns of numbers as people write them."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from timecsl.errors import DataError

Kind = Literal["missing", "stamp", "date", "clock", "epoch", "serial", "number", "text"]
Place = Callable[[int], str]  # a row's index to its file and line

TIME_KINDS = ("stamp", "date", "epoch", "serial")
NO_VALUE = (
    r"-{0,2}|\?|#?n/?a|na[nt]|null|none|unknown|unavailable|undefined|no (?:ct|data)"
    r"|#[a-z/0]+[!?]|[+-]?inf(?:inity)?"
)
DATE = (
    r"(?:\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|\d{2})"
    r"|(?:[a-z]{3,9},? )?(?:\d{1,2}[- ][a-z]{3,9}[- ]|[a-z]{3,9} \d{1,2},? )(?:\d{4}|\d{2}))"
)
CLOCK = (
    r"\d{1,2}(?::\d{2}(?::\d{2}(?:[.,]\d+)?)?| ?[ap]m\b)"
    r"\s*(?:[ap]m )?[a-z]{0,4}\s*(?:[+-] ?\d{2}(?::?\d{2})?)?"
)
COMPACT = r"(20\d\d)(0[1-9]|1[0-2])([0-3]\d)[T _]?([0-2]\d)([0-5]\d)?([0-5]\d)?"  # 202502170015
STAMP = rf"{DATE}[\sT,_]+{CLOCK}"
UNTIL = "[ \xa0]*(?:to|bis|[-–/])[ \xa0]*"  # between a start and an end in one cell
_NUMBER = r"(?P<digits>[+−-]?[.,]?\d(?:[.,'’\s]?\d)*[.,]?(?:e[+-]?\d+)?)\s*(?P<unit>[a-z°%€$£]{0,5}[3³]?)"
_KINDS = re.compile(
    rf"(?P<missing>{NO_VALUE})|(?P<stamp>{STAMP}(?:{UNTIL}{STAMP})?|{COMPACT})"
    rf"|(?P<date>{DATE})|(?P<clock>{CLOCK})|{_NUMBER}",
    re.IGNORECASE,
)
_MARKS = {"point": ("[.]", ","), "comma": (",", "[.]")}  # the decimal and the thousands mark


@dataclass(frozen=True)
class Labels:
    """A column of text that repeats: row i holds `names[codes[i]]`."""

    names: list[str]
    codes: np.ndarray


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray  # floats, NaN where the cell has no number
    invalid: np.ndarray | None = None  # the cells that hold something else
    units: Labels | None = None  # what stands after each number


def ticks_per_second(number: float) -> int | None:
    """Return the unit in which a number is a Unix time between 1990 and 2100, if there is one."""
    return next((ticks for ticks in (1, 10**3, 10**6, 10**9) if 6.3e8 <= number / ticks <= 4.1e9), None)


def is_serial_date(number: float) -> bool:
    """Whether a number is a spreadsheet's count of days, between 1990 and 2100."""
    return 32874 <= number <= 73051


def kind_of(cell: str) -> Kind:
    match = _KINDS.fullmatch(cell.strip())
    if match is None:
        return "text"
    if not match["digits"]:
        return match.lastgroup  # type: ignore[return-value]
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return "number"
    return "epoch" if ticks_per_second(number) else "serial" if is_serial_date(number) else "number"


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def distinct(column: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """Return each text of a column once, and which of them each row holds."""
    return merged([encoded(chunk) for chunk in column.chunks])


def encoded(texts: pa.Array) -> pa.DictionaryArray:
    return texts.cast(pa.large_string()).fill_null("").dictionary_encode()


def merged(chunks: list[pa.DictionaryArray]) -> tuple[pa.Array, np.ndarray]:
    """As `distinct`, for chunks that were `encoded` apart, which spares copies of the whole text."""
    whole = pa.chunked_array(chunks, pa.dictionary(pa.int32(), pa.large_string())).combine_chunks()
    return whole.dictionary, whole.indices.to_numpy()


def proven_mark(texts: pa.Array) -> str | None:
    """Return the decimal mark, if some numbers have a shape that a thousands separator cannot take."""
    votes = {}
    for name, (mark, other) in _MARKS.items():
        after = rf"{mark}(?:(?:\d{{1,2}}|\d{{4,}})(?:$|[^\d.,])|\d+[eE])"
        before = rf"(?:^[+-]?0?|\d{{4}}|{other}\d{{3}}){mark}\d"
        proof = f"{after}|{before}"
        votes[name] = pc.sum(pc.match_substring_regex(texts, proof)).as_py() or 0
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def parse_numbers(column: pa.ChunkedArray, decimal: str | None, doubtful_marks: str, place: Place) -> Numbers:
    """Convert a column to numbers. Without `decimal`, a mark among `doubtful_marks` must prove itself."""
    if pa.types.is_float32(column.type):
        return Numbers(column.to_numpy())
    if not is_text(column) or decimal == "point" or (decimal is None and "." not in doubtful_marks):
        with suppress(pa.ArrowInvalid):
            column[:100].cast(pa.float64(), safe=False)  # a cast that fails is slow
            return Numbers(to_floats(column, np.float64))
    texts, codes = distinct(column)
    texts = pc.replace_substring(pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC")), "−", "-")
    parts = pc.extract_regex(texts, f"(?i)^{_NUMBER}$")
    digits = pc.struct_field(parts, "digits").fill_null("")
    decimal = decimal or proven_mark(digits)
    if decimal is None and (doubts := _matches(digits, rf"[+-]?\d+[{doubtful_marks}]\d{{3}}")[codes]).any():
        row = int(doubts.argmax())
        raise DataError(
            f"{place(row)}: the mark in {column[row].as_py()!r} may separate decimals or thousands. "
            "Set data.decimal=point if it is a point before decimals or a comma between thousands, "
            "and otherwise data.decimal=comma."
        )
    mark, other = _MARKS[decimal or "point"]
    grouping = f"(?:{other}|[ '’])"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+)"
    valid = _matches(digits, rf"[+-]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:e[+-]?\d+)?")
    plain = pc.replace_substring(pc.replace_substring_regex(digits, grouping, ""), ",", ".")
    values = pc.if_else(valid, plain, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    invalid = ~valid & ~_matches(texts, NO_VALUE)
    units, unit_codes = distinct(pa.chunked_array([pc.struct_field(parts, "unit")]))
    return Numbers(
        values[codes],
        invalid[codes] if invalid.any() else None,
        Labels(units.to_pylist(), unit_codes[codes]) if any(units.to_pylist()) else None,
    )


def to_floats(column: pa.ChunkedArray, dtype: type[np.floating] = np.float32) -> np.ndarray:
    return column.cast(pa.from_numpy_dtype(dtype), safe=False).to_numpy()


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, f"(?i)^(?:{pattern})$").to_numpy(zero_copy_only=False)
