"""Raw readings on one clock to mean power per period, block by block, in memory that follows the rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from timecsl.errors import DataError

US_PER_S = 1_000_000
# A handful of rows this far from all the others come from an unset clock, such as 1970.
STRAY_DISTANCE_S = 10 * 365 * 86400
STRAY_SHARE, STRAY_PERIODS = 0.01, 10
MAX_HELD_PERIODS = 50_000_000

Block = tuple[np.ndarray, np.ndarray]  # (N,) int64 Unix microseconds in any order; (C, N) float32


@dataclass(frozen=True, kw_only=True)
class Periods:
    """The periods that hold a reading, in order, for C channels."""

    period_us: int
    first_us: np.ndarray  # (P,) time of each period's first reading
    last_us: np.ndarray  # (P,)
    means: np.ndarray  # (C, P) float32, NaN where the channel has no reading
    lasts: np.ndarray  # (C, P) float32, the value at `last_us`
    interval_s: float  # median time between readings; 0 if there is only one
    counts: Counter[str]  # rows, unsorted, repeated, conflicting, missing, negative, stray


def average(blocks: Iterable[Block], period_s: float, origin: str) -> Periods:
    """Average readings within each period. Rows that share a time count once, as their mean."""
    period_us = round(period_s * US_PER_S)
    counts: Counter[str] = Counter()
    parts, intervals_us = [], []
    for times_us, values in blocks:
        if len(times_us) == 0:
            continue
        times_us, values = _tidy(times_us, values, counts)
        if len(times_us) > 1:
            intervals_us.append(_median(np.diff(times_us)))
        starts, ends = _runs(times_us // period_us)
        parts.append((times_us[starts], times_us[ends], *_totals(values, starts), values[:, ends]))
    if not parts:
        raise DataError(f"{origin}: no readings.")
    first_us, last_us, sums, readings, lasts = parts[0] if len(parts) == 1 else _merge(parts, period_us)
    kept = _without_strays(first_us)
    counts["stray"] = int(readings.max(axis=0).sum() - readings[:, kept].max(axis=0).sum())
    first_us, last_us, readings = first_us[kept], last_us[kept], readings[:, kept]
    interval_us = _median(np.array(intervals_us or [np.inf]))
    if len(first_us) > 1:
        # Blocks of a shuffled file each see only some of the readings, so their intervals are too long.
        interval_us = min(interval_us, _median(np.diff(first_us) / readings.max(axis=0, initial=1)[:-1]))
    return Periods(
        period_us=period_us,
        first_us=first_us,
        last_us=last_us,
        means=_divide(sums[:, kept], readings),
        lasts=lasts[:, kept],
        interval_s=interval_us / US_PER_S if readings.max(axis=0, initial=1).sum() > 1 else 0,
        counts=counts,
    )


def hold(periods: Periods, max_gap_s: float, origin: str) -> tuple[np.ndarray, np.ndarray]:
    """Return steps and (C, N) values, with empty periods filled by the reading before a short gap.

    Before a longer gap a reading lasts the usual interval and no more, so an outage stays empty.
    """
    steps = periods.last_us // periods.period_us
    lasting_us = round(min(periods.interval_s, max_gap_s) * US_PER_S)
    stops = (periods.last_us + lasting_us) // periods.period_us
    bridged = periods.first_us[1:] - periods.last_us[:-1] <= max_gap_s * US_PER_S
    stops[:-1][bridged] = steps[1:][bridged]
    lengths = np.maximum(stops - steps, 1)
    held = int(lengths.sum()) - len(steps)
    if held == 0:
        return steps, periods.means
    if held > MAX_HELD_PERIODS:
        raise DataError(
            f"{origin}: holding its readings would add {held:,} periods, and the limit is "
            f"{MAX_HELD_PERIODS:,}. Raise data.period_s or lower data.max_gap_s."
        )
    measured = np.cumsum(lengths) - lengths
    values = np.repeat(periods.lasts, lengths, axis=1)
    values[:, measured] = periods.means
    return np.repeat(steps - measured, lengths) + np.arange(values.shape[1]), values


def _tidy(times_us: np.ndarray, values: np.ndarray, counts: Counter[str]) -> Block:
    """Sort a block, merge rows that share a time, and count what is amiss."""
    counts["rows"] += len(times_us)
    finite = np.isfinite(values)
    if not finite.all():
        counts["missing"] += int(finite.size - np.count_nonzero(finite))
        values = np.where(finite, values, np.nan)
    counts["negative"] += int(np.count_nonzero(values < 0))
    if backward := int(np.count_nonzero(times_us[1:] < times_us[:-1])):
        # Newest first is an order too.
        counts["unsorted"] += min(backward, int(np.count_nonzero(times_us[1:] > times_us[:-1])))
        order = np.argsort(times_us, kind="stable")
        times_us, values = times_us[order], values.take(order, axis=1)
    repeats = np.flatnonzero(times_us[1:] == times_us[:-1])
    if len(repeats):
        counts["repeated"] += len(repeats)
        counts["conflicting"] += int((abs(values[:, repeats] - values[:, repeats + 1]) > 0).any(axis=0).sum())
        starts, _ = _runs(times_us)
        times_us, values = times_us[starts], _divide(*_totals(values, starts))
    return times_us, values


def _median(values: np.ndarray) -> float:
    """The lower median, which is one of the values."""
    return float(np.quantile(values, 0.5, method="lower"))


def _runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last index of each run of equal keys."""
    ends = np.append(np.flatnonzero(keys[1:] != keys[:-1]), len(keys) - 1)
    return np.append(0, ends[:-1] + 1), ends


def _totals(values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum and the number of the known values in each run."""
    sums = np.empty((len(values), len(starts)), dtype=np.float64)
    readings = np.empty(sums.shape, dtype=np.int32)
    lengths = np.diff(starts, append=values.shape[1])
    for k, channel in enumerate(values):
        unknown = np.isnan(channel)
        readings[k] = lengths
        if unknown.any():
            channel = np.where(unknown, 0, channel)
            readings[k] -= np.add.reduceat(unknown, starts, dtype=np.int32)
        sums[k] = np.add.reduceat(channel, starts, dtype=np.float64)
    return sums, readings


def _divide(sums: np.ndarray, readings: np.ndarray) -> np.ndarray:
    return np.divide(sums, readings, out=np.full(sums.shape, np.nan, dtype=np.float32), where=readings > 0)


def _merge(parts: list[tuple[np.ndarray, ...]], period_us: int) -> tuple[np.ndarray, ...]:
    """Join the periods of several blocks, which may overlap. Empties `parts` to free their memory."""
    fields = [np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)]
    parts.clear()
    if (fields[1][1:] < fields[1][:-1]).any():
        order = np.argsort(fields[1], kind="stable")
        fields = [field.take(order, axis=-1) for field in fields]
    first_us, last_us, sums, readings, lasts = fields
    starts, ends = _runs(last_us // period_us)
    return (
        np.minimum.reduceat(first_us, starts),
        last_us[ends],
        np.add.reduceat(sums, starts, axis=1),
        np.add.reduceat(readings, starts, axis=1, dtype=np.int32),
        lasts.take(ends, axis=1),
    )


def _without_strays(times_us: np.ndarray) -> slice:
    breaks = np.flatnonzero(np.diff(times_us) > STRAY_DISTANCE_S * US_PER_S) + 1
    edges = np.concatenate([[0], breaks, [len(times_us)]])
    sizes = np.diff(edges)
    real = np.flatnonzero((sizes == sizes.max()) | (sizes > max(STRAY_PERIODS, STRAY_SHARE * len(times_us))))
    return slice(edges[real[0]], edges[real[-1] + 1])
