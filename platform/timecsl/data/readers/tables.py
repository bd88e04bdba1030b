"""A user's own table: one column of times, and one column for each meter."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from timecsl.data.appliance_names import common_name, plain, synonym
from timecsl.data.read_options import ReadOptions
from timecsl.data.readers import cells
from timecsl.data.readers.cells import Kind
from timecsl.data.readers.delimited import TextTable
from timecsl.data.readers.headers import is_not_power, is_time_header, mains_headers, split_unit
from timecsl.data.readers.house import Circuit, House, Readings
from timecsl.data.readers.times import NO_TIME, parse_times
from timecsl.data.readers.typed_tables import TypedTable
from timecsl.errors import ConfigError, DataError, suggestion

Table = TextTable | TypedTable
BLOCK_ROWS = 1 << 20


def table_house(name: str, table: Table, options: ReadOptions) -> House:
    kinds = [_usual_kind([row[k] for row in table.sample]) for k in range(len(table.headers))]
    times = _time_columns(table, kinds, options.time_column)
    columns = _power_columns(table, kinds, times, options)
    mains = mains_headers(list(columns))
    if len(columns) == 1 and not options.sum_submeters:
        mains = list(columns)
    if mains and options.aggregate_column is None:
        # A second measure of the whole house, such as its energy or a leg, is no appliance.
        asked = {plain(name) for name in options.appliances or ()}
        columns = {
            h: k for h, k in columns.items() if h in mains or plain(h) in asked or not mains_headers([h])
        }
    usual_unit = options.unit or (split_unit(mains[0])[1] if mains else None)
    circuits = []
    for header in columns:
        label, unit = split_unit(header)
        circuits.append(
            Circuit(
                key=header,
                label=label,
                name=common_name(label),
                is_mains=header in mains,
                unit=unit or usual_unit,
            )
        )

    def read(wanted: Sequence[Circuit]) -> Iterator[Readings]:
        yield _read(table, times, [columns[circuit.key] for circuit in wanted], wanted, options)

    ignored = [repr(h) for k, h in enumerate(table.headers) if h and k not in times and h not in columns]
    notes = [f"ignored the columns {', '.join(ignored)}"] if ignored else []
    return House(name=name, origin=table.origin, layout="table", circuits=circuits, read=read, notes=notes)


def _usual_kind(sample: Sequence[str]) -> Kind:
    kinds = Counter(kind for kind in map(cells.kind_of, sample) if kind != "missing")
    return kinds.most_common(1)[0][0] if kinds else "missing"


def _time_columns(table: Table, kinds: Sequence[Kind], chosen: str | None) -> list[int]:
    """Return the column of times, or those of dates and of times of day."""
    headers = table.headers
    if chosen is not None:
        candidates = [k for k, header in enumerate(headers) if plain(header) == plain(chosen)]
        if not candidates:
            raise ConfigError(
                f"data.time_column: {table.origin} has no {chosen!r}. {suggestion(chosen, headers)}"
            )
    else:
        named_first = sorted(range(len(headers)), key=lambda k: not is_time_header(headers[k]))
        order = (
            ("stamp", "date", "epoch", "serial") if "clock" in kinds else ("stamp", "epoch", "date", "serial")
        )
        candidates = [k for kind in order for k in named_first if kinds[k] == kind]
        candidates += [k for k in named_first if is_time_header(headers[k])]
    if not candidates:
        raise DataError(f"{table.origin}: none of the columns {list(headers)} holds times.")
    column = candidates[0]
    return [column, kinds.index("clock")] if kinds[column] == "date" and "clock" in kinds else [column]


def _power_columns(
    table: Table, kinds: Sequence[Kind], times: Sequence[int], options: ReadOptions
) -> dict[str, int]:
    others = [(header, k) for k, header in enumerate(table.headers) if k not in times]
    asked = {plain(word) for word in (options.aggregate_column or "", *(options.appliances or ())) if word}

    def is_power(header: str, kind: Kind) -> bool:
        # A column that is named as a meter is parsed whatever it holds, so that bad cells get an error.
        if plain(header) in asked or synonym(header):
            return True
        is_numeric = kind in ("number", "serial", "missing")
        return not is_not_power(header) and (is_numeric or bool(mains_headers([header])))

    found = others if len(others) == 1 else [(h, k) for h, k in others if is_power(h, kinds[k])]
    if not found:
        raise DataError(f"{table.origin}: none of the columns {list(table.headers)} holds power.")
    header, count = Counter(plain(header) for header, _ in found).most_common(1)[0]
    if count > 1:
        raise DataError(f"{table.origin}: {count} columns are called {header!r}.")
    return dict(found)


def _read(
    table: Table,
    times: Sequence[int],
    numbers: Sequence[int],
    circuits: Sequence[Circuit],
    options: ReadOptions,
) -> Readings:
    columns, remarks = table.read(times, numbers, options.decimal)
    stamps, values = columns[0], columns[len(times) :]
    time_header = table.headers[times[0]]
    if len(times) == 2:
        columns[0] = stamps if cells.is_text(stamps) else pc.strftime(stamps, "%Y-%m-%d")
        stamps = pc.binary_join_element_wise(*(pc.utf8_trim_whitespace(c) for c in columns[:2]), " ")
    del columns
    if cells.is_text(stamps):
        stamps = _without_remarks(stamps, time_header)
    parsed = parse_times(stamps, time_header, options, table.place)
    del stamps
    times_us, timed = parsed.us, parsed.us != NO_TIME
    if not timed.all():
        filled = [pc.match_substring_regex(c.cast(pa.string()), r"\w").fill_null(False) for c in values]
        remarks += int((np.any([mask.to_numpy() for mask in filled], axis=0) & ~timed).sum())
        values = [pc.if_else(timed, column, None) for column in values]
    values = cells.parse_numbers(
        values, [c.key for c in circuits], options.decimal, table.place, table.doubtful_marks
    )
    watts = np.stack([cells.to_floats(column) for column in values])
    if not timed.all():
        times_us, watts = times_us[timed], watts[:, timed]
    # Rows that share a time are merged within a block, so only a table with none may be cut up.
    size = BLOCK_ROWS if (times_us[1:] > times_us[:-1]).all() else len(times_us)
    blocks = ((times_us[k : k + size], watts[:, k : k + size]) for k in range(0, len(times_us), size))
    notes = [*parsed.notes, *([f"dropped {remarks:,} rows that have no time"] if remarks else [])]
    return Readings(origin=table.origin, circuits=circuits, blocks=blocks, time_zone=parsed.zone, notes=notes)


def _without_remarks(stamps: pa.ChunkedArray, header: str) -> pa.ChunkedArray:
    """Blank the time of empty rows, repeated headers, and footers such as a total."""
    stamps = pc.utf8_trim_whitespace(stamps)
    dated = pc.match_substring_regex(stamps, r"\d").fill_null(False).to_numpy()
    if dated.all():
        return stamps
    remark = pc.is_in(pc.utf8_lower(stamps), pa.array([*cells.MISSING, header.lower()])).to_numpy().copy()
    remark[len(dated) - dated[::-1].argmax() :] = True
    return pc.if_else(remark, None, stamps)
