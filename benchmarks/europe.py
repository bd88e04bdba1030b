"""A model's accuracy, energy and ranges in sub-metered homes that it did not train on.

python benchmarks/europe.py HOME.parquet ... [--model RUN] [--adapt]

Each file is a table of one home. Homes with under two days of readings are pooled.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from unseen_homes import DAY_ROWS, Pair, fit_range, pairs_of, read_home, simulated_pairs

import timecsl
from timecsl.data.recording import Recording
from timecsl.trained.model import Model
from timecsl.training.adapting import LEAST_DAYS, adapted

POOLED = "single days"


def errors(model: Model, pairs: list[Pair]) -> pd.DataFrame:
    groups: dict[tuple[str, str], list[Pair]] = {}
    for pair in pairs:
        pool = pair.home.split("_")[0]
        groups.setdefault((pair.home if pair.days > 2 else f"{pool}, {POOLED}", pair.appliance), []).append(
            pair
        )
    rows = {}
    for (home, appliance), members in groups.items():
        predicted = np.concatenate([pair.predicted_w for pair in members])
        true = np.concatenate([pair.true_w for pair in members])
        on_w = model.info.thresholds_w[model.info.sources.index(appliance)]
        said_on, is_on = predicted > on_w, true > on_w
        rows[home, appliance] = {
            "mae_w": np.abs(predicted - true).mean(),
            "zero_w": true.mean(),
            "best_constant_w": np.abs(true - np.median(true)).mean(),
            "f1": 2 * (said_on & is_on).sum() / max(said_on.sum() + is_on.sum(), 1),
            "energy_error": predicted.sum() / true.sum() - 1,
        }
    return pd.DataFrame(rows).T.sort_index()


def mean_errors(table: pd.DataFrame) -> pd.DataFrame:
    """Over the four appliances that people switch on."""
    return table.drop("fridge", level=1, errors="ignore").groupby(level=0)[["mae_w", "zero_w"]].mean()


def totals(model: Model, pairs: list[Pair]) -> pd.DataFrame:
    """Each pair's energy, with the shipped range and one that was fitted without its home."""
    simulated, rows = simulated_pairs(model), {}
    for pair in pairs:
        predicted, true = pair.kwh
        apart = fit_range(pair.appliance, [other for other in pairs if other.home != pair.home], simulated)
        low, high = apart.around(predicted, pair.days)
        shipped_low, shipped_high = model.calibration.ranges.get(pair.appliance, apart).around(
            predicted, pair.days
        )
        on_w = model.info.thresholds_w[model.info.sources.index(pair.appliance)]
        rows[pair.home, pair.appliance] = {
            "days": pair.days,
            "true_kwh": true,
            "kwh": predicted,
            "low_kwh": low,
            "high_kwh": high,
            "ran": bool((pair.true_w > on_w).any()),
            "held": low <= true <= high,
            "held_by_shipped": shipped_low <= true <= shipped_high,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def range_summary(table: pd.DataFrame) -> pd.DataFrame:
    ran, rows = table[table["ran"]], {}
    for name, part in {"all": table, "ran": ran, "over a week": ran[ran["days"] > 7]}.items():
        ratio = part["kwh"] / part["true_kwh"]
        rows[name] = {
            "pairs": len(part),
            "held": part["held"].mean(),
            "held_by_shipped": part["held_by_shipped"].mean(),
            "median_width_over_energy": ((part["high_kwh"] - part["low_kwh"]) / part["true_kwh"]).median(),
            "within_a_quarter": ((ratio - 1).abs() <= 0.25).mean(),
            "median_ratio": ratio.median(),
        }
    return pd.DataFrame(rows).T


def left_after_removal(model: Model, home: Recording, pair: Pair) -> float:
    """The share of an appliance's energy that is still reported with its curve taken out of the mains."""
    mains_w = np.maximum(home.aggregate_w - np.nan_to_num(home.appliances_w[pair.appliance]), 0)
    without = pairs_of(model, replace(home, aggregate_w=mains_w))
    return next(after.kwh[0] / pair.kwh[0] for after in without if after.appliance == pair.appliance)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("homes", nargs="+", type=Path)
    parser.add_argument("--model", default="europe")
    parser.add_argument("--adapt", action="store_true", help="Only adapt to each home that is long enough.")
    options = parser.parse_args()
    model = timecsl.load(options.model)
    homes = {home.house: home for home in map(read_home, options.homes)}
    if options.adapt:
        for home in (home for home in homes.values() if len(home.steps) >= LEAST_DAYS * DAY_ROWS):
            start = time.monotonic()
            tuned = adapted(model, home)
            print(f"{home.house}: adapted in {time.monotonic() - start:.0f} s")
            both = {"before": model, "after": tuned}
            tables = {when: errors(model, pairs_of(used, home)) for when, used in both.items()}
            show(pd.concat(tables, axis=1).loc[:, (slice(None), ["mae_w", "energy_error"])])
        return
    pairs = [pair for home in homes.values() for pair in pairs_of(model, home)]
    table, energies = errors(model, pairs), totals(model, pairs)
    energies["left_after_removal"] = [
        left_after_removal(model, homes[pair.home], pair) if ran else np.nan
        for pair, ran in zip(pairs, energies["ran"], strict=True)
    ]
    show(table, mean_errors(table), energies, range_summary(energies))


def show(*tables: pd.DataFrame) -> None:
    for table in tables:
        print(table.to_string(float_format="{:.2f}".format), end="\n\n")


if __name__ == "__main__":
    main()
