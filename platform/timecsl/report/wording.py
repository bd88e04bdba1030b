"""How scores, keys and numbers are written, the same in tables, figures and the terminal."""

import math
from collections.abc import Collection, Iterable

import numpy as np

from timecsl.metrics.catalog import REGROUPED, describe

BIN_MEANS = "bin means"
ONE_SCALE = "Regrouped: to put slots and flat codes on one scale, every code is flattened and divided anew."
FACT_FORMS = {"steps": ",.0f", "train_seconds": ",.1f"}
TITLES = {
    "mae_w": "MAE (W)",
    "rmse_w": "RMSE (W)",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "sae": "SAE",
    "nde": "NDE",
    "daily_error_wh": "Daily error (Wh)",
    "slot_mae_w": "Slot MAE (W)",
    "slot_mcc_strong": "Slot MCC",
    "slot_r2": "Slot R²",
    "slot_dci": "DCI",
    "slot_rmig": "RMIG",
    "slot_tds": "TDS",
    "swap_own": "Own change, decoded",
    "swap_own_separated": "Own change, separated again",
    "swap_mae_w": "Swap MAE (W)",
    "mcc_strong_out": "Strong MCC",
    "mcc_weak_out": "Weak MCC",
    "mig": "MIG",
    "steps": "Steps",
    "train_seconds": "Training time (s)",
    "val_error": "Validation error",
}


def title(column: str) -> str:
    """A score's heading, with its unit."""
    metric = describe(column)
    name = metric.name if metric else column
    return TITLES.get(name, name) + (",\nregrouped" if REGROUPED in column else "")


def shape_text(shape: Iterable[int]) -> str:
    """Such as `5 × 16` for slots, and `80` for a flat code."""
    return " × ".join(map(str, shape))


def number(value: float, column: str, brief: bool = False, sign: str = "") -> str:
    metric = describe(column)
    if column in FACT_FORMS:
        form = FACT_FORMS[column]
    elif metric and metric.name.endswith(("_w", "_wh")) and abs(value) < 1e5:
        form = f".{2 - brief}f"
    elif metric and math.isfinite(metric.range[1]):
        form = f".{3 - brief}f"
    else:
        form = "#.3g" if metric else "#.4g"
    return f"{value:{sign}{form}}".removesuffix(".")


def mean_and_sd(values: Collection[float], column: str, brief: bool = False) -> str:
    if not values:
        return ""
    sample = np.fromiter(values, float)
    spread = sample.std(ddof=1) if len(sample) > 1 else None
    if spread is None or (column == "steps" and spread == 0):
        return number(sample.mean(), column, brief)
    mean = number(sample.mean(), column, brief)
    if "e" in mean:
        return f"{mean} ± {number(spread, column, brief)}"
    return f"{mean} ± {spread:{',' * (column in FACT_FORMS)}.{len(mean.partition('.')[2])}f}"
