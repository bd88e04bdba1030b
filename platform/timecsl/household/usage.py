"""One home's split power to its energy, runs and cost: in all, by day and by month."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from timecsl.data.appliance_names import common_name
from timecsl.data.power.runs import find_runs
from timecsl.data.recording import Recording
from timecsl.household.tariff import Tariff
from timecsl.trained.calibration import EnergyRange
from timecsl.trained.disaggregation import remarks, splittable_rows
from timecsl.trained.model import Model

FORMAT_VERSION = 1
# Less than this in one go is a stray guess of the model's, and no run.
LEAST_RUN_WH = {"dishwasher": 200.0, "washer": 80.0, "dryer": 200.0, "kettle": 15.0, "microwave": 5.0}
ALWAYS_ON_QUANTILE = 0.05
WHOLE_DAY_HOURS = 20
REMAINDERS = ("always_on", "other", "not_split")  # with the appliances, these add up to the meter

Usage = dict[str, Any]


def usage(model: Model, recording: Recording, power_w: pd.DataFrame, tariff: Tariff | None = None) -> Usage:
    """Sum up what `model.split(recording)` returned, as JSON-ready data."""
    names, hours = model.info.sources, recording.period_s / 3600
    is_split, cannot_tell = splittable_rows(recording), power_w.attrs["cannot_tell"]
    dates, day_of_row, hour_of_row, prices = _calendar(power_w, recording, tariff)
    hour_of_row[~is_split] = 24
    always_on_w = _always_on_w(recording.aggregate_w[is_split], day_of_row[is_split], hours)

    def by_day(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(day_of_row, values, len(dates))

    columns, hourly_w = {("hours", 0): hours * by_day(None), ("hours", 1): hours * by_day(is_split)}, {}
    for k, watts in enumerate(_parts_w(power_w, is_split, always_on_w)):
        columns["kwh", k] = by_day(watts) * hours / 1000
        hourly_w[k] = np.bincount(hour_of_row, watts, 25)[:24]
        if prices is not None:
            columns["cost", k] = by_day(watts * prices) * hours / 1000
        if k < len(names):
            rows, wh = find_runs(
                names[k], watts, recording.steps, recording.period_s, model.info.thresholds_w[k]
            )
            starts = rows[wh >= LEAST_RUN_WH.get(common_name(names[k]), 0)]
            columns["runs", k] = np.bincount(day_of_row[starts], minlength=len(dates))
    daily = pd.DataFrame(columns, pd.DatetimeIndex(dates))

    def figures(days: pd.DataFrame) -> Usage:
        found = _figures(days, names, model.calibration.ranges, tariff)
        if cannot_tell or not found["split_hours"]:
            found["appliances"] = {name: dict.fromkeys(part) for name, part in found["appliances"].items()}
        return found

    total = figures(daily)
    total["always_on"]["w"] = round(always_on_w)
    start, end = recording.times(recording.steps[[0, -1]] + [0, 1])
    readings = np.bincount(hour_of_row, minlength=25)[:24]
    by_hour = pd.DataFrame(hourly_w).iloc[:, :-1].div(readings, axis=0)[readings > 0].round(1)
    days = pd.DatetimeIndex(daily.index)
    return {
        "format_version": FORMAT_VERSION,
        "home": recording.house,
        "start": start.isoformat(),
        "end": end.isoformat(),
        "time_zone": recording.time_zone,
        "currency": None if tariff is None else tariff.currency,
        "use_is_hidden": recording.hidden is not None,
        "cannot_tell": cannot_tell,
        "caveats": list(model.calibration.caveats),
        "adapted_to": model.calibration.adapted_to,
        **total,
        "months": [
            {"month": month, **figures(part)} for month, part in daily.groupby(days.strftime("%Y-%m"))
        ],
        "days": [{"date": f"{day:%Y-%m-%d}", **figures(daily.iloc[k : k + 1])} for k, day in enumerate(days)],
        "average_day": [
            {
                "hour": hour,
                "appliances_w": dict.fromkeys(names) if cannot_tell else dict(zip(names, w, strict=False)),
                "always_on_w": w[-2],
                "other_w": w[-1],
            }
            for hour, w in zip(by_hour.index.tolist(), by_hour.to_numpy().tolist(), strict=True)
        ],
        "notes": remarks(model.info, recording, cannot_tell),
    }


def _calendar(
    power_w: pd.DataFrame, recording: Recording, tariff: Tariff | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """The dates on the home's clock, and each row's number among them, its hour and its price."""
    wall = pd.DatetimeIndex(power_w.index).tz_localize(None)
    days = wall.to_numpy().astype("datetime64[D]")
    dates = np.unique(days[np.append(True, days[1:] != days[:-1])])
    prices = None
    if tariff is not None:
        # What goes to the grid is paid for on other terms, so it takes nothing off the cost.
        prices = tariff.price_at(wall, recording.period_s) * (recording.aggregate_w > 0)
    return dates, dates.searchsorted(days), wall.hour.to_numpy(np.int8), prices


def _parts_w(power_w: pd.DataFrame, is_split: np.ndarray, always_on_w: float) -> Iterator[np.ndarray]:
    """The appliances and then `REMAINDERS`, one at a time, as years of minutes are large."""
    *appliances_w, rest_w = (column.to_numpy() for _, column in power_w.items())
    yield from map(np.nan_to_num, appliances_w)
    yield rest_w.clip(0, always_on_w) * is_split
    yield (rest_w - rest_w.clip(0, always_on_w)) * is_split
    yield rest_w * ~is_split


def _always_on_w(mains_w: np.ndarray, dates: np.ndarray, hours: float) -> float:
    """The level that the home falls back to on a usual day. Days with few readings may miss the night."""
    days_w = np.split(mains_w, np.flatnonzero(dates[1:] != dates[:-1]) + 1)
    whole_w = [day_w for day_w in days_w if len(day_w) * hours >= WHOLE_DAY_HOURS] or [mains_w]
    level_w = np.median([np.quantile(day_w, ALWAYS_ON_QUANTILE) for day_w in whole_w])
    return max(float(level_w), 0.0)


def _figures(
    days: pd.DataFrame, names: tuple[str, ...], ranges: Mapping[str, EnergyRange], tariff: Tariff | None
) -> Usage:
    sums: dict[str, list[float]] = {}
    for (key, _), value in zip(days.columns, days.to_numpy().sum(axis=0).tolist(), strict=True):
        sums.setdefault(key, []).append(value)
    kwh, (hours, split_hours) = sums["kwh"], sums["hours"]
    parts = [
        {"kwh": round(energy, 4), "cost": round(sums["cost"][k], 4) if tariff else None}
        for k, energy in enumerate(kwh)
    ]
    appliances = {}
    for k, name in enumerate(names):
        low = high = None
        if name in ranges:
            low, high = ranges[name].around(kwh[k], split_hours / 24)
            low, high = (
                round(low, 4),
                round(max(min(high, sum(kwh[:-1])), kwh[k]), 4),
            )  # no more than the meter
        appliances[name] = parts[k] | {"low_kwh": low, "high_kwh": high, "runs": round(sums["runs"][k])}
    standing = round(tariff.standing_charge * len(days), 4) if tariff else None
    return {
        "hours": round(hours, 4),
        "split_hours": round(split_hours, 4),
        "meter_kwh": round(sum(kwh), 4),
        "cost": None if standing is None else round(sum(sums["cost"]) + standing, 4),
        "standing_charge": standing,
        "appliances": appliances,
        **dict(zip(REMAINDERS, parts[len(names) :], strict=True)),
    }
