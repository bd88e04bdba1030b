"""A practitioner's meter, split into appliances."""

from typing import Any

import numpy as np
import pandas as pd

from timecsl.data.batch import DataInfo
from timecsl.data.read_options import ReadOptions
from timecsl.data.recording import Recording, unbroken_spans
from timecsl.errors import ConfigError, DataError
from timecsl.validation_messages import checked


def options_for_model(info: DataInfo, read_options: dict[str, Any]) -> ReadOptions:
    """The user's keys, at the model's period."""
    if fixed := read_options.keys() & {"period_s", "appliances"}:
        raise ConfigError(f"data.{min(fixed)} was fixed when the run was trained.")
    return checked(ReadOptions, read_options | {"period_s": info.period_s}, "data.")


def splittable_rows(recording: Recording) -> np.ndarray:
    """Which rows show the home's own use finely enough for a model. A meter with none is refused."""
    rows = np.ones(len(recording.steps), bool)
    causes = [
        (
            recording.coarse,
            f"its readings are too slow for a model of {recording.period_s:g} s. Export finer ones",
        ),
        (recording.hidden, "generation hides the home's own use throughout. Add a meter of the generation"),
    ]
    for unsplit, cause in causes:
        if unsplit is not None:
            rows &= ~unsplit
            if not rows.any():
                raise DataError(f"{recording.house}: {cause}.")
    return rows


def remarks(info: DataInfo, recording: Recording, cannot_tell: str | None) -> list[str]:
    """What was read, and whatever makes the result less sure."""
    notes = list(recording.notes)
    gaps = np.diff(recording.steps) - 1
    if gaps.any():
        lost = _duration(gaps.sum() * recording.period_s)
        notes.append(f"{np.count_nonzero(gaps)} gap(s), {lost} in all, have no rows and count as no energy")
    lengths = np.diff(unbroken_spans(recording.steps[splittable_rows(recording)]))[:, 0]
    if short := lengths[lengths < info.shape[-1]].sum():
        notes.append(
            f"{short / lengths.sum():.1%} of the readings are in stretches under "
            f"{_duration(info.shape[-1] * recording.period_s)}, where the model is less accurate"
        )
    if cannot_tell:
        notes.append(f"no appliance has a figure, because {cannot_tell}")
    return notes


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 3600 else f"{seconds / 60:.3g} min"


def power_table(
    info: DataInfo, recording: Recording, rows: np.ndarray, curves_kw: np.ndarray
) -> pd.DataFrame:
    """A row for each period with a reading; its columns add up to the meter. Only `rows` are split."""
    if not (finite := np.isfinite(curves_kw).all(axis=0)).all():
        first = recording.times(recording.steps[rows][~finite][:1])[0]
        raise DataError(
            f"The model returned NaN or infinity for {np.count_nonzero(~finite):,} steps, the first at "
            f"{first}, so no energy can be given. Did its training diverge?"
        )
    meter_w = recording.aggregate_w
    # Filled a row at a time and in place, as years of minutes are large.
    power_w = np.full((len(info.sources) + 1, len(rows)), np.nan)
    rest_w = power_w[-1]
    rest_w[:] = meter_w
    for appliance_w, curve_kw in zip(power_w, curves_kw, strict=False):
        # Rounding down to a hundredth of a watt keeps the rest from going below zero.
        appliance_w[rows] = np.floor(curve_kw * np.float64(100_000)) / 100
        np.subtract(rest_w, appliance_w, out=rest_w, where=rows)
    np.maximum(rest_w, np.minimum(meter_w, 0), out=rest_w).round(2, out=rest_w)
    names = [*info.sources, "unmetered rest" if "rest" in info.sources else "rest"]
    result = pd.DataFrame(power_w.T, recording.times(recording.steps), names, copy=False)
    result.attrs["period_s"] = recording.period_s
    return result
