"""One home's split power to its energy, runs and cost: in all, by day and by month."""

from collections.abc import Mapping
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
REMAINDERS = ("always_on", "other", "not_split")  # with the appliances, these add up to the meter

Usage = dict[str, Any]


def usage(model: Model, recording: Recording, power_w: pd.DataFrame, tariff: Tariff | None = None) -> Usage:
    """Sum up what `model.split(recording)` returned, as JSON-ready data."""
    names, hours = model.info.sources, recording.period_s / 3600
    wall = pd.DatetimeIndex(power_w.index).tz_localize(None)
    dates = wall.to_numpy().astype("datetime64[D]")
    appliances_w, rest_w = power_w.iloc[:, :-1].to_numpy(), power_w.iloc[:, -1].to_numpy()
    is_split, cannot_tell = splittable_rows(recording), power_w.attrs["cannot_tell"]
    always_on_w = _always_on_w(recording.aggregate_w[is_split], dates[is_split], hours)
    base_w = np.where(is_split, np.clip(rest_w, 0, always_on_w), 0)
    watts = np.column_stack(
        [np.nan_to_num(appliances_w), base_w, (rest_w - base_w) * is_split, rest_w * ~is_split]
    )
    kwh = watts * hours / 1000
    runs = np.zeros(appliances_w.shape, np.int64)
    for k, (name, threshold_w) in enumerate(zip(names, model.info.thresholds_w, strict=True)):
        rows, wh = find_runs(name, watts[:, k], recording.steps, recording.period_s, threshold_w)
        runs[rows[wh >= LEAST_RUN_WH.get(common_name(name), 0)], k] = 1
    columns = {
        "kwh": kwh,
        "runs": runs,
        "hours": np.column_stack([np.full(len(kwh), hours), is_split * hours]),
    }
    if tariff is not None:
        # What goes to the grid is paid for on other terms, so it takes nothing off the cost.
        prices = tariff.price_at(wall, recording.period_s) * (recording.aggregate_w > 0)
        columns["cost"] = kwh * prices[:, None]
    daily = pd.concat(
        {key: pd.DataFrame(values).groupby(dates).sum() for key, values in columns.items()}, axis=1
    )

    def figures(days: pd.DataFrame) -> Usage:
        found = _figures(days, names, model.calibration.ranges, tariff)
        if cannot_tell or not found["split_hours"]:
            found["appliances"] = {name: dict.fromkeys(part) for name, part in found["appliances"].items()}
        return found

    total = figures(daily)
    total["always_on"]["w"] = round(always_on_w)
    start, end = recording.times(recording.steps[[0, -1]] + [0, 1])
    by_hour = pd.DataFrame(watts[is_split, :-1]).groupby(np.asarray(wall.hour)[is_split]).mean().round(1)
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


def _always_on_w(mains_w: np.ndarray, dates: np.ndarray, hours: float) -> float:
    """The level that the home falls back to on a usual day. Days with few readings may miss the night."""
    days = pd.Series(mains_w).groupby(dates)
    lows_w, is_whole = days.quantile(ALWAYS_ON_QUANTILE), days.size() * hours >= 20
    level_w = lows_w[is_whole].median() if is_whole.any() else np.quantile(mains_w, ALWAYS_ON_QUANTILE)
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
