"""A column of times, however it is written, to Unix microseconds."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from timecsl.data.readers.resampling import US_PER_S
from timecsl.data.readers.tables import cells
from timecsl.data.readers.tables.cells import Place
from timecsl.errors import DataError

NO_TIME = np.iinfo(np.int64).min  # NaT
HOUR_US = 3600 * US_PER_S
SERIAL_OF_1970 = 25569

_PARTS = rf"(?i)^(?P<date>{cells.DATE})(?:[\sT,_]+(?P<clock>{cells.CLOCK}))?$"
_CLOCK = (
    r"(?i)^(?:(?P<hour>[01]?\d|2[0-4])(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?)?)?\s*"
    r"(?P<half>[ap]m)?\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[+-]) ?(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$"
)
_ZONE_NAMES = {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7}
_ZONE_NAMES |= {"MST": -7, "MDT": -6, "AEST": 10, "AEDT": 11}
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{2}|\d{4})")


Distinct = tuple[pa.Array, np.ndarray]


@dataclass(frozen=True)
class Times:
    us: np.ndarray  # (N,) int64, NO_TIME where the cell is empty
    zone: str | None  # None: a wall clock of unknown zone, counted as if it were UTC
    notes: tuple[str, ...] = ()


def parse_times(column: pa.ChunkedArray, day_first: bool | None, place: Place) -> Times:
    if pa.types.is_timestamp(column.type):
        return Times(_microseconds(column), column.type.tz)
    if cells.is_text(column) and not _holds_numbers(column):
        return _from_text(column, day_first, place)
    numbers = cells.parse_numbers(column, None, ",", place)
    if numbers.invalid is not None:
        row = int(numbers.invalid.argmax())
        raise DataError(f"{place(row)}: {column[row].as_py()[:60]!r} is not a valid time.")
    return _from_numbers(numbers.values, place)


def in_zone(wall_us: np.ndarray, zone: str | None, place: Place) -> np.ndarray:
    """One meter's wall-clock times, in the order of the file, as Unix time. Without a zone they stay."""
    if zone is not None:
        return _localise(wall_us, zone, place)
    refuse_repeated_hour(wall_us, place)
    return wall_us


def unix_microseconds(numbers: np.ndarray, ticks_per_second: int = 1) -> np.ndarray:
    scaled = numbers * (US_PER_S / ticks_per_second)
    np.rint(scaled, out=scaled)
    # Times that no calendar can show become 1970, which is dropped as a stray.
    scaled[abs(scaled) > 9e15] = 0
    return np.nan_to_num(scaled, copy=False, nan=NO_TIME).astype(np.int64)


def _microseconds(column: pa.ChunkedArray) -> np.ndarray:
    column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    return column.cast(pa.int64()).fill_null(NO_TIME).to_numpy()


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    kinds = {cells.kind_of(cell) for cell in column.drop_null()[:20].to_pylist()}
    return not kinds & {"stamp", "date"} and bool(kinds & {"epoch", "serial", "number"})


def _from_numbers(numbers: np.ndarray, place: Place) -> Times:
    known = np.flatnonzero(np.isfinite(numbers))
    typical = float(np.median(numbers[known])) if len(known) else 1e9
    if ticks := cells.ticks_per_second(typical):
        return Times(unix_microseconds(numbers, ticks), "UTC")
    if cells.is_serial_date(typical) and (numbers[known] % 1).any():
        return Times(unix_microseconds(np.rint((numbers - SERIAL_OF_1970) * 86400)), None)
    raise DataError(f"{place(known[0])}: {numbers[known[0]]:.15g} is not a time. Use dates or Unix time.")


def _dates_and_clocks(column: pa.ChunkedArray) -> tuple[np.ndarray, Distinct, Distinct]:
    """Which rows hold a time, and the distinct texts of its two parts."""
    matched, dates, clocks = [np.empty(0, bool)], [], []
    for parts in (pc.extract_regex(chunk, _PARTS) for chunk in column.chunks):
        matched.append(parts.is_valid().to_numpy(zero_copy_only=False))
        dates.append(cells.encoded(pc.struct_field(parts, "date")))
        clocks.append(cells.encoded(pc.struct_field(parts, "clock")))
    return np.concatenate(matched), cells.merged(dates), cells.merged(clocks)


def _from_text(column: pa.ChunkedArray, day_first: bool | None, place: Place) -> Times:
    with suppress(pa.ArrowInvalid):
        # Tried on the head first, because a cast that fails is slow.
        column[:100].cast(pa.timestamp("us"))
        return Times(_microseconds(column.cast(pa.timestamp("us"))), None)

    def require(valid: np.ndarray, complaint: str = "is not a valid time") -> None:
        if not (valid := valid | blank).all():
            row = int(valid.argmin())
            raise DataError(f"{place(row)}: {column[row].as_py()[:60]!r} {complaint}.")

    # Dates and times of day both repeat, so each distinct one is parsed only once.
    blank = column.is_null().to_numpy()
    matched, (dates, date_of_row), (clocks, clock_of_row) = _dates_and_clocks(column)
    require(matched)
    clock_s, offset_s = _parse_clocks(clocks)
    if np.ptp(np.nan_to_num(offset_s)) > 15 * 3600 or len(np.unique(offset_s)) > 5:
        offset_s[:] = np.nan  # 00:15-00:30 is an interval, and no offset
    require(
        np.isfinite(clock_s)[clock_of_row], "is not a valid time; a zone must be an offset such as +01:00"
    )
    zoned = np.isfinite(offset_s)[clock_of_row]
    require(zoned == zoned[blank.argmin()], "differs from the first row in whether it has a UTC offset")
    clock_us = np.rint((clock_s - np.nan_to_num(offset_s)) * US_PER_S).astype(np.int64)[clock_of_row]

    texts = dates.to_pylist()
    if day_first is None and all(text.count(".") == 2 for text in texts if text):
        day_first = True  # the custom wherever dates have dots
    orders = {order: _parse_dates(texts, order) for order in (True, False) if day_first in (None, order)}
    if len(orders) == 2 and np.array_equal(orders[True], orders[False]):
        del orders[False]
    errors = {order: np.count_nonzero(days == NO_TIME) for order, days in orders.items()}
    orders = {order: days for order, days in orders.items() if errors[order] == min(errors.values())}
    require(next(iter(orders.values()))[date_of_row] != NO_TIME)
    readings = [np.where(blank, NO_TIME, days[date_of_row] + clock_us) for days in orders.values()]
    us, notes = readings[0], []
    if len(readings) == 2 and (differ := readings[0] != readings[1]).any():
        # Only the true order runs on through midnight; the other jumps by a month.
        jumps = [np.count_nonzero(np.diff(np.sort(reading[~blank])) > HOUR_US) for reading in readings]
        if jumps[0] == jumps[1]:
            require(
                ~differ,
                "may have the day or the month first. Set data.day_first=true or data.day_first=false",
            )
        us = readings[int(np.argmin(jumps))]
        notes.append(f"read dates {'day' if us is readings[0] else 'month'} first, as the days then run on")
    earliest = np.where(blank, np.iinfo(np.int64).max, us).argmin()
    return Times(us, _offset_name(offset_s[clock_of_row[earliest]]), tuple(notes))


def _parse_clocks(clocks: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return seconds since midnight (NaN if invalid) and the UTC offset in seconds (NaN if none)."""
    if pc.any(pc.ends_with(clocks, "T")).as_py():
        for name, hours in _ZONE_NAMES.items():
            clocks = pc.replace_substring(clocks, f" {name}", f"{hours:+03}")
    parts = pc.extract_regex(clocks, _CLOCK)

    def text(name: str) -> np.ndarray:
        return pc.utf8_lower(pc.struct_field(parts, name)).to_numpy(zero_copy_only=False)

    def number(name: str) -> np.ndarray:
        digits = pc.utf8_lpad(pc.replace_substring(pc.struct_field(parts, name), ",", "."), 1, "0")
        return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)

    half, sign = text("half"), text("sign")
    hour = np.where(half == "", number("hour"), number("hour") % 12 + 12 * (half == "pm"))
    offset_s = np.where(sign == "-", -60, 60) * (60 * number("hours") + number("minutes"))
    offset_s[(sign == "") & (text("utc") == "")] = np.nan
    return 3600 * hour + 60 * number("minute") + number("second"), offset_s


def _parse_dates(texts: list[str], day_first: bool) -> np.ndarray:
    def year_first(text: str) -> str:
        if not (match := _YEAR_LAST.fullmatch(text)):
            return text
        first, second, year = match.groups()
        day, month = (first, second) if day_first else (second, first)
        century = "" if len(year) == 4 else "20" if year < "69" else "19"
        return f"{century}{year}-{month}-{day}" if int(month) <= 12 else ""

    days = pd.to_datetime([year_first(text) for text in texts], format="mixed", errors="coerce")
    return days.as_unit("us").asi8


def _offset_name(offset_s: float) -> str | None:
    if np.isnan(offset_s):
        return None
    hours, minutes = divmod(int(abs(offset_s)) // 60, 60)
    return f"{'-' if offset_s < 0 else '+'}{hours:02}:{minutes:02}" if offset_s else "UTC"


def refuse_repeated_hour(us: np.ndarray, place: Place) -> None:
    """Stop where an autumn Sunday night has one hour twice over: averaging the two would lose one."""
    if (us[1:] > us[:-1]).all():
        return
    hours = us // HOUR_US
    hour_of_week = (hours - 3 * 24) % (7 * 24)  # 4 January 1970 was a Sunday
    night, rows = np.unique(hours[(hour_of_week <= 4) & (us != NO_TIME)], return_counts=True)
    before, during, after = rows[:-2], rows[1:-1], rows[2:]
    doubled = (night[2:] - night[:-2] == 2) & (
        abs(during - 2 * np.stack([before, after])) <= during // 20
    ).all(0)
    for hour in night[1:-1][doubled]:
        start = pd.Timestamp(hour * HOUR_US, unit="us")
        if start.month in (4, 10, 11):
            raise DataError(
                f"{place(int((hours == hour).argmax()))}: the hour from {start} comes twice, as when "
                "clocks go back. Set data.time_zone to the meter's zone, such as Europe/London."
            )


def _localise(us: np.ndarray, zone: str, place: Place) -> np.ndarray:
    wall = pd.DatetimeIndex(us.view("datetime64[us]"))
    earlier, later = (
        wall.tz_localize(zone, ambiguous=np.full(len(us), summer), nonexistent="NaT").asi8
        for summer in (True, False)
    )
    if (skipped := (earlier == NO_TIME) & (us != NO_TIME)).any():
        row = int(skipped.argmax())
        raise DataError(f"{place(row)}: clocks in {zone} skip {wall[row]}. Is data.time_zone right?")
    result = np.minimum(earlier, later)
    twice = np.flatnonzero(earlier != later)
    known = us[us != NO_TIME]
    if len(twice) and known[0] > known[-1]:
        twice = twice[::-1]
    days = us[twice] // (24 * HOUR_US)
    for day in np.unique(days):
        rows = twice[days == day]
        # The second pass starts where the clock steps back; in a sorted file it is each time's second row.
        back = np.flatnonzero(np.diff(us[rows]) < 0)
        second = rows[back[0] + 1 :] if len(back) == 1 else rows[pd.Index(us[rows]).duplicated()]
        result[second] = np.maximum(earlier[second], later[second])
    return result
