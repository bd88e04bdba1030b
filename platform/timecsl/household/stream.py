"""Splitting a meter's readings as they arrive."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from timecsl.data.readers.checks import too_slow
from timecsl.data.readers.integration import Spans, integrate
from timecsl.data.readers.resampling import JITTER, SLOWEST, US_PER_S, average, hold, without_impossible
from timecsl.data.recording import Recording, unbroken_spans
from timecsl.errors import ConfigError, DataError
from timecsl.trained.disaggregation import power_table
from timecsl.trained.model import Model

ORIGIN = "the stream"
NOT_READINGS = "Readings must be a Series of watts, indexed by time."
MOST_SLOW_STEPS = 10  # this many long silences in a row are a slow meter, and no outages


class Stream:
    """Takes the watts that a home uses, and returns each row once no later reading can change it.

    The rows are those of `model.disaggregate` on all the readings, with the same `max_gap_s` and, for
    `on_change`, with `time_marks="change"`. Memory does not grow with the stream.

    Args:
        model: A trained model.
        on_change: Each reading lasts until the next. Otherwise they are samples on a steady clock, at least
            one in each of the model's periods.
        max_gap_s: The longest that a reading holds. Default: 1.5 periods, or an hour with `on_change`.
        overlap: Windows blended at each step.

    Example:
        >>> stream = timecsl.stream("runs/mine")
        >>> rows = stream.add(pd.Series([412.0], [pd.Timestamp.now("UTC")]))  # empty at first
        >>> last_rows = stream.close()
    """

    def __init__(
        self,
        model: Model,
        *,
        on_change: bool = False,
        max_gap_s: float | None = None,
        overlap: int | None = None,
    ) -> None:
        self._stride = model.stride(overlap)
        assert model.info.period_s is not None
        self._model, self._on_change, self._overlap = model, on_change, overlap
        self._period_s, self._window = model.info.period_s, model.info.shape[-1]
        self._period_us = round(self._period_s * US_PER_S)
        usual_gap_s = 3600.0 if on_change else JITTER * self._period_s
        self._max_gap_s = usual_gap_s if max_gap_s is None else max_gap_s
        if not 0 < self._max_gap_s <= 86400:
            raise ConfigError(f"max_gap_s should be over 0 and at most a day, not {max_gap_s}.")
        self._zone: str | None = None
        self._is_closed = False
        self._times_us, self._watts = np.empty(0, np.int64), np.empty(0, np.float32)  # readings still needed
        self._steps, self._means_w = np.empty(0, np.int64), np.empty(0, np.float32)  # periods still needed
        self._open_step = np.iinfo(np.int64).min  # the first period that may yet get a reading
        self._slow_steps = 0
        self._returned = 0  # how many of `_steps` have been returned

    @property
    def delay_s(self) -> float:
        """A row is returned with the first reading that is this much later than the row's time, or sooner."""
        return (self._window + 1) * self._period_s

    def add(self, readings_w: pd.Series) -> pd.DataFrame:
        """Take readings indexed by time, later than those before. Return the rows that are now final."""
        if self._is_closed:
            raise ConfigError("The stream is closed.")
        if not isinstance(readings_w, pd.Series):
            raise DataError(NOT_READINGS)
        if len(readings_w):
            self._append(readings_w)
            self._close_periods(before=self._times_us[-1] // self._period_us)
        return self._final_rows()

    def close(self) -> pd.DataFrame:
        """Return the rows that were held back."""
        self._is_closed = True
        if len(self._times_us):
            self._close_periods(before=self._times_us[-1] // self._period_us + 1)
        return self._final_rows()

    def _append(self, readings_w: pd.Series) -> None:
        times = readings_w.index
        if not isinstance(times, pd.DatetimeIndex) or times.hasnans:
            raise DataError(NOT_READINGS)
        zone = None if times.tz is None else str(times.tz)
        if len(self._times_us) and (zone is None) != (self._zone is None):
            raise DataError("Give all readings a time zone, or none.")
        times_us = np.append(self._times_us, times.as_unit("us").asi8)
        if (np.diff(times_us) <= 0).any():
            raise DataError(f"The readings from {times[0]} are not each later than the one before.")
        steps_s = np.diff(times_us[max(len(self._times_us) - 1, 0) :]) / US_PER_S
        quick = np.flatnonzero(steps_s <= SLOWEST * self._period_s)
        slow_steps = len(steps_s) - 1 - quick[-1] if len(quick) else self._slow_steps + len(steps_s)
        if slow_steps >= MOST_SLOW_STEPS and not self._on_change:
            raise DataError(too_slow(ORIGIN, steps_s[-1], self._period_s))
        self._slow_steps = int(slow_steps)
        watts = pd.to_numeric(readings_w, errors="coerce")  # a logger may send `unavailable`
        self._watts = np.append(self._watts, watts.to_numpy(np.float32, na_value=np.nan))
        self._times_us, self._zone = times_us, self._zone or zone

    def _close_periods(self, before: int) -> None:
        if before <= self._open_step:
            return
        steps, means_w = self._resampled()
        new = (steps >= self._open_step) & (steps < before) & np.isfinite(means_w)
        self._steps, self._means_w = (
            np.append(self._steps, steps[new]),
            np.append(self._means_w, means_w[new]),
        )
        self._open_step = before
        # The last reading before the open period may last into it.
        first = max(int(np.searchsorted(self._times_us, before * self._period_us)) - 1, 0)
        self._times_us, self._watts = self._times_us[first:], self._watts[first:]

    def _resampled(self) -> tuple[np.ndarray, np.ndarray]:
        times_us, watts = self._times_us, self._watts[None]
        if self._on_change:
            waits_us = np.diff(times_us, append=(times_us[-1] // self._period_us + 1) * self._period_us)
            spans = Spans(
                starts_us=times_us,
                ends_us=times_us + np.minimum(waits_us, round(self._max_gap_s * US_PER_S)),
                watts=without_impossible(watts, Counter()),
                coarse=np.zeros(len(times_us), bool),
                least_cover=0,
            )
            steps, means_w, _ = integrate(spans, self._period_s, ORIGIN)
        else:
            periods = average([(times_us, watts)], self._period_s, ORIGIN)
            steps, means_w = hold(replace(periods, interval_s=0), self._max_gap_s, ORIGIN)
        return steps, means_w[0]

    def _final_rows(self) -> pd.DataFrame:
        """A row is final once its stretch has ended, or reaches more than a window beyond it."""
        steps, stride = self._steps, self._stride
        final = keep = len(steps)
        if len(steps) and not self._is_closed and steps[-1] + 1 == self._open_step:
            start = int(unbroken_spans(steps)[-1, 0])
            final = max(start, len(steps) - self._window, self._returned)
            # Windows start at whole strides from the start of a stretch, so only those may be cut off.
            keep = start + max(final - start - self._window + 1, 0) // stride * stride
        rows = slice(self._returned, final)
        curves_kw = np.empty((len(self._model.info.sources), 0))
        if final > self._returned:
            curves_kw = self._model.separate_series(self._means_w / 1000, steps, self._overlap)[:, rows]
        recording = Recording(
            house=ORIGIN,
            period_s=self._period_s,
            steps=steps[rows],
            aggregate_w=self._means_w[rows],
            time_zone=self._zone,
        )
        table = power_table(self._model.info, recording, np.ones(len(recording.steps), bool), curves_kw)
        self._steps, self._means_w, self._returned = steps[keep:], self._means_w[keep:], final - keep
        return table
