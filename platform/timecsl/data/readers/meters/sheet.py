"""A parsed table: its clock, its columns of names, and its columns of numbers."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from timecsl.data.appliance_names import plain
from timecsl.data.read_options import ReadOptions
from timecsl.data.readers.meters import long_tables
from timecsl.data.readers.meters.clock import Table, duration_column, read_clock, time_columns
from timecsl.data.readers.meters.description import Meter, Rows
from timecsl.data.readers.meters.words import FACTORS, Words, is_energy_unit, read_words, stated_unit
from timecsl.data.readers.tables import cells
from timecsl.data.readers.tables.cells import Kind, Labels, Numbers
from timecsl.data.readers.tables.times import NO_TIME, in_zone, refuse_repeated_hour
from timecsl.errors import DataError

_STATED_UNIT = re.compile(
    r"(?im)\b(?:uom|units?|unit of measure\w*|unité|einheit|eenheid"
    r"|(?:values|readings|data|usage|consumption|werte)(?: is| are)?(?: shown| given| measured)? in)"
    r"\W+(\w+(?:/h\b)?)"
)
# What loggers write for "no reading".
_MARKERS = (-1, -99, -999, -999.9, -9999, -99999, -32768, 9999, 99999, 32767, 65535)


@dataclass(frozen=True)
class Series:
    """One meter's readings, in the order of the file and in the meter's unit."""

    times_us: np.ndarray
    values: np.ndarray
    markers: int  # cells that held a logger's code for no reading


class Sheet:
    """Columns are converted when they are first needed, so one that is not needed stops nothing."""

    def __init__(self, table: Table, options: ReadOptions, *, mains_only: bool) -> None:
        self.table, self.options, self.origin = table, options, table.origin
        headers = table.headers
        kinds = [_usual_kind([row[k] for row in table.sample]) for k in range(len(headers))]
        start, end = time_columns(table, kinds, options.time_column)
        timing = (*start, *end, duration_column(table))
        self.data_columns = [k for k in range(len(headers)) if k not in timing]
        lettered = any(re.search(r"(?i)[(（]b[)）]", header) for header in headers)
        self.words = {k: read_words(headers[k], lettered=lettered) for k in self.data_columns}
        self.words |= _uses_of_one_device({k: headers[k] for k in self.data_columns})
        self.value_columns = [k for k in self.data_columns if self._may_be_power(k, kinds[k])]
        numerals = [row[k] for row in table.sample for k in self.data_columns if kinds[k] == "number"]
        self._decimal = options.decimal or cells.proven_mark(pa.array(numerals, pa.string()))
        eager = [k for k in self.value_columns if not (mains_only and self.words[k].appliance)]
        self._column = table.read([k for k in eager if not self._may_name_rows(k)], self._decimal)
        self.clock = read_clock(table, self._column, start, end, options)
        pa.default_memory_pool().release_unused()  # times as text leave much behind
        self._numbers: dict[int, Numbers] = {}
        self._times: dict[Rows, np.ndarray] = {}
        self._series: dict[Rows, dict[int, Series]] = {}
        self.labels = self._label_columns(kinds)
        self.value_columns = [k for k in self.value_columns if headers[k] not in self.labels]
        if len(self.value_columns) > 1:
            self.value_columns = [k for k in self.value_columns if self._is_in_use(k, kinds[k])]
        timed = self.clock.times.us != NO_TIME
        if not timed.any():
            raise DataError(f"{self.origin}: no readings.")
        self.rows = long_tables.chosen_rows(self.labels, timed, options, self.origin)
        self.notes = list(self.clock.times.notes)
        if not timed.all() and self.value_columns:
            filled = np.isfinite(self.numbers(self.value_columns[0]).values)
            if untimed := np.count_nonzero(filled & ~timed):
                self.notes.append(f"dropped {untimed:,} rows that have no time")

    @property
    def time_zone(self) -> str | None:
        return self.clock.times.zone or self.clock.wall_zone

    def numbers(self, column: int) -> Numbers:
        if column not in self._numbers:
            table = self.table
            numbers = cells.parse_numbers(
                self._column(column), self._decimal, table.doubtful_marks, table.place
            )
            if numbers.units is None and self.words[column].unit is None:
                numbers = replace(numbers, units=self._unit_column(column))
            self._numbers[column] = numbers
        return self._numbers[column]

    def times_us(self, rows: Rows) -> np.ndarray:
        if rows not in self._times:
            times_us = self.clock.times.us[rows.index]
            if self.clock.zone_is_abbreviated:  # `AEST` is also written over a clock that changes
                refuse_repeated_hour(times_us, lambda n: self._place(rows, n))
            if self.clock.times.zone is None:
                times_us = in_zone(times_us, self.clock.wall_zone, lambda n: self._place(rows, n))
            self._times[rows] = times_us
        return self._times[rows]

    def forget(self, rows: Rows) -> None:
        """Free what was kept for these rows."""
        self._times.pop(rows, None)
        self._series.pop(rows, None)

    def series(self, meter: Meter) -> Series:
        kept = self._series.setdefault(meter.rows, {})
        if meter.column not in kept:
            numbers = self.numbers(meter.column)
            values = numbers.values[meter.rows.index]
            if numbers.units and len(units := self.units_in_cells(meter.column, meter.rows)) > 1:
                factors = np.array([FACTORS[stated_unit(name) or units[0]] for name in numbers.units.names])
                values = values * (factors / FACTORS[units[0]])[numbers.units.codes[meter.rows.index]]
            kept[meter.column] = Series(self.times_us(meter.rows), *_without_markers(values))
        return kept[meter.column]

    def states_units(self, column: int) -> bool:
        """Whether the first rows have units beside this column's numbers. It is not converted to find out."""
        in_cells = any(re.search(r"\d\s*[^\d\s.,]+$", row[column]) for row in self.table.sample[:50])
        return in_cells or self._unit_column(column) is not None

    def units_in_cells(self, column: int, rows: Rows) -> list[str]:
        """The units that stand beside a meter's numbers. Those not of power or energy come as written."""
        numbers = self.numbers(column)
        if numbers.units is None:
            return []
        codes = numbers.units.codes[rows.index][np.isfinite(numbers.values[rows.index])]
        written = [numbers.units.names[code] for code in np.unique(codes)]
        units = sorted({stated_unit(name) or name for name in written if name})
        if len({unit in FACTORS and 1 + is_energy_unit(unit) for unit in units}) > 1:
            header = self.table.headers[column]
            raise DataError(f"{self.origin}: {header!r} mixes {' and '.join(units)} in one meter's rows.")
        return units

    def unit_in_titles(self) -> str | None:
        """The unit after a word such as `UOM`, or under it where the titles are a table of their own."""
        rows = [re.split(r"[;,\t]", line) for line in self.table.titles.splitlines()]
        below = [
            cell
            for headers, row in pairwise(rows)
            for header, cell in zip(headers, row, strict=False)
            if long_tables.names_units(header) and cell.strip() in FACTORS
        ]
        return next(filter(None, map(stated_unit, _STATED_UNIT.findall(self.table.titles) + below)), None)

    def holds_numbers(self, meter: Meter) -> bool:
        numbers = self.numbers(meter.column)
        known = np.count_nonzero(np.isfinite(numbers.values[meter.rows.index]))
        invalid = 0 if numbers.invalid is None else np.count_nonzero(numbers.invalid[meter.rows.index])
        return bool(known > invalid)

    def bad_cell(self, meter: Meter) -> str | None:
        """A message about the first of a meter's cells that is neither a number nor empty."""
        invalid = self.numbers(meter.column).invalid
        if invalid is None or not invalid[meter.rows.index].any():
            return None
        row = self._row(meter.rows, int(invalid[meter.rows.index].argmax()))
        cell, header = self._column(meter.column)[row].as_py(), self.table.headers[meter.column]
        return f"{self.table.place(row)}: {cell.strip()[:60]!r} in column {header!r} is not a number."

    def _row(self, rows: Rows, position: int) -> int:
        return position if isinstance(rows.index, slice) else int(rows.index[position])

    def _place(self, rows: Rows, position: int) -> str:
        return self.table.place(self._row(rows, position))

    def _may_be_power(self, column: int, kind: Kind) -> bool:
        header, words = self.table.headers[column], self.words[column]
        if is_asked_for(header, self.options):
            return True
        if words.role == "other" or long_tables.names_units(header):
            return False
        if kind == "text":  # parsed all the same if it is named as a meter, so that a bad cell gets an error
            return _is_plainly_a_meter(words) or plain(header) in ("state", "value")
        return kind in ("number", "serial", "missing") or (kind == "epoch" and bool(words.unit))

    def _is_in_use(self, column: int, kind: Kind) -> bool:
        """Row numbers have no header, and a column for remarks or a spare channel has no numbers."""
        header = self.table.headers[column]
        if kind != "missing" or _is_plainly_a_meter(self.words[column]) or is_asked_for(header, self.options):
            return bool(header)
        return bool(header and np.isfinite(self.numbers(column).values).any())

    def _may_name_rows(self, column: int) -> bool:
        header = self.table.headers[column]
        return long_tables.names_houses(header) or long_tables.names_meters(header) or self._is_key(header)

    def _numbers_meters(self, column: int) -> bool:
        """Whether whole numbers under a header that we do not know, such as `node`, tell meters apart."""
        words, sample = self.words[column], [row[column] for row in self.table.sample]
        if words.role != "part" or words.unit or words.is_appliance or len(self.value_columns) < 2:
            return False
        if not all(map(str.isdecimal, sample)) or is_asked_for(self.table.headers[column], self.options):
            return False
        if long_tables.take_turns(np.array(sample)):
            return True
        steps_us = np.diff(self.clock.times.us)
        if not steps_us.min(initial=0) < 0 < steps_us.max(initial=0):
            return False
        return long_tables.start_over(long_tables.to_labels(self._column(column)).codes, steps_us)

    def _is_key(self, header: str) -> bool:
        keys = (self.options.house_column, self.options.meter_column, *self.options.rows)
        return plain(header) in {plain(key) for key in keys if key}

    def _label_columns(self, kinds: list[Kind]) -> dict[str, Labels]:
        labels = {}
        for k in self.data_columns:
            header = self.table.headers[k]
            is_value = k in self.value_columns
            is_id = plain(header) in ("id", "table")
            is_words = kinds[k] == "text" and not is_value and self.words[k].role != "other"
            if not (is_words or is_id or self._may_name_rows(k) or long_tables.names_units(header)):
                if is_value and self._numbers_meters(k):
                    labels[header] = long_tables.to_labels(self._column(k))
                continue
            column = long_tables.to_labels(self._column(k))
            if self._is_key(header):
                labels[header] = column
            elif is_value or is_id:
                has_others = len(self.value_columns) > is_value
                if has_others and long_tables.is_grouping(column.codes, self.clock.times.us):
                    labels[header] = column
            else:
                labels[header] = column
        return labels

    def _unit_column(self, column: int) -> Labels | None:
        """A column of units describes the nearest column of numbers, the one on its left if two are."""
        for header, labels in self.labels.items():
            if long_tables.names_units(header) and not any(map(str.isdigit, labels.names)):
                place = list(self.table.headers).index(header)
                unstated = [k for k in self.value_columns if self.words[k].unit is None]
                if column == min(unstated, key=lambda k: (abs(k - place), k), default=None):
                    return labels
        return None


def is_asked_for(name: str, options: ReadOptions) -> bool:
    """Whether the user named a meter, which then counts as one whatever we would take it for."""
    mains = options.aggregate_column or ()
    names = (*([mains] if isinstance(mains, str) else mains), *(options.appliances or ()), *options.units)
    return bool(name) and plain(name) in map(plain, (*names, *options.appliance_map))


def _uses_of_one_device(headers: dict[int, str]) -> dict[int, Words]:
    """Where every header starts with one device, as `emontx:use` does, the rest may name the home's use."""
    devices = {header.partition(":")[0] for header in headers.values()}
    if len(devices) != 1 or (device := read_words(devices.pop())).role != "part" or device.is_appliance:
        return {}
    feeds = {k: read_words(header.partition(":")[2]) for k, header in headers.items()}
    return {k: words for k, words in feeds.items() if words.rank in (1, 2)}


def _is_plainly_a_meter(words: Words) -> bool:
    return bool(words.appliance) or (
        words.role in ("whole", "mains") and (words.rank == 0 or words.says_power)
    )


def _usual_kind(sample: list[str]) -> Kind:
    filled = [cell for cell in sample if cell]
    kinds = Counter(
        kind for kind in map(cells.kind_of, filled[:: len(filled) // 15 + 1]) if kind != "missing"
    )
    return kinds.most_common(1)[0][0] if kinds else "missing"


def _without_markers(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Blank a code such as -9999 or 65535 where it is the extreme and no true reading comes near it."""
    blanked = 0
    for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if extreme in _MARKERS:
            marked = values == extreme
            count = int(marked.sum())
            if np.count_nonzero(abs(values - extreme) <= max(abs(extreme) / 5, 1.5)) == count < len(values):
                values, blanked = np.where(marked, np.nan, values), blanked + count
    return values, blanked
