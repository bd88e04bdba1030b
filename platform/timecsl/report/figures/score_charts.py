"""Figures that compare settings: bars, scores against σ, and learning curves."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from timecsl.labels import SIGMA, value_text
from timecsl.report.figures.drawing import Drawing, add_legend, colour, grid, wrapped
from timecsl.report.setting import Setting, labels, sigma_series, varying_keys
from timecsl.report.study import Study

MAX_BARS = 24
MAX_SERIES = 24
MAX_CURVES = 10
MAX_CURVE_SEEDS = 5
MARKERS = "osD^vPX"
REFERENCE_LINES = {"zero": ("always zero", "--"), "untrained": ("floor", ":"), "oracle": ("ceiling", "-.")}
CURVE_LABELS = {
    "loss/total": "training loss",
    "validation/mae_w": "validation MAE (W)",
    "validation/error": "validation error",
}


def bars(study: Study, settings: Sequence[Setting]) -> Drawing | None:
    columns = study.leading("rmse_w", "slot_mcc_strong", "slot_dci", "mcc_strong_out")
    shown = settings[:MAX_BARS]
    if not columns:
        return None
    names = [wrapped(label, 42) for label in labels(shown)]
    row_in = 0.26 + 0.13 * max(name.count("\n") for name in names)
    figure, (panels,) = grid(1, len(columns), 0.9 + row_in * len(shown), sharey=True)
    legend: dict[str, Any] = {}
    unit = "fold" if study.has_folds else "seed"
    for axes, column in zip(panels, columns, strict=True):
        samples = {row: sample for row, setting in enumerate(shown) if (sample := setting.sample(column))}
        axes.barh(list(samples), list(map(fmean, samples.values())), height=0.7, color="#9dc3e6")
        dots = np.array([(value, row) for row, sample in samples.items() for value in sample]).reshape(-1, 2)
        (legend[f"one {unit}"],) = axes.plot(*dots.T, "o", color="#1f4e79", markersize=3)
        for reference, (name, style) in REFERENCE_LINES.items():
            # Each row has the references of its own data, and its own floor.
            rows = (study.condition_of(s).references | {"untrained": s.floor} for s in shown)
            levels = [row.get(reference, {}).get(column) or np.nan for row in rows]
            if np.isfinite(levels).any():
                edges = np.arange(len(shown)).repeat(2) + np.tile([-0.5, 0.5], len(shown))
                (legend[name],) = axes.plot(np.repeat(levels, 2), edges, style, color="0.35", linewidth=1)
        axes.set(xlabel=wrapped(study.title(column), 30), xlim=(dots[:, 0].min(initial=0) * 1.05, None))
    panels[0].set_yticks(range(len(shown)), names)
    panels[0].set_ylim(len(shown) - 0.5, -0.5)
    add_legend(figure, list(legend.values()), list(legend))
    return Drawing("Settings side by side", f"Bars are means over {unit}s." + _cut(shown, settings), figure)


def sigma_lines(study: Study, settings: Sequence[Setting]) -> Drawing | None:
    sigmas, series = sigma_series(settings)
    columns, shown = study.leading("rmse_w", "slot_dci", "slot_rmig"), series[:MAX_SERIES]
    if len(sigmas) < 2 or not columns:
        return None
    figure, (panels,) = grid(1, len(columns), 3.2)
    for axes, column in zip(panels, columns, strict=True):
        handles = []
        for index, by_sigma in enumerate(shown):
            samples = [by_sigma[sigma].sample(column) if sigma in by_sigma else [] for sigma in sigmas]
            means = np.array([fmean(sample) if sample else np.nan for sample in samples])
            spreads = np.array([stdev(sample) if len(sample) > 1 else 0 for sample in samples])
            x = np.arange(len(sigmas)) + 0.2 * (index - (len(shown) - 1) / 2) / len(shown)
            handles += axes.plot(
                x, means, marker=MARKERS[index % len(MARKERS)], markersize=4, color=colour(index)
            )
            axes.vlines(x, means - spreads, means + spreads, color=colour(index), linewidth=0.8)
        stride = -(-len(sigmas) // 6)
        axes.set_xticks(range(0, len(sigmas), stride), list(map(value_text, sigmas[::stride])))
        axes.set(xlabel="σ in training (stronger correlation →)", ylabel=wrapped(study.title(column), 40))
    firsts = [next(iter(by_sigma.values())) for by_sigma in shown]
    keys = [key for key in varying_keys(firsts) if key != SIGMA]
    add_legend(figure, handles, [setting.label(keys) for setting in firsts])
    note = "Mean ± sd over seeds, on the same test windows for every σ." + _cut(shown, series)
    return Drawing("Score against σ", note, figure)


def learning_curves(settings: Sequence[Setting]) -> Drawing | None:
    shown = settings[:MAX_CURVES]
    histories = [
        [run.read("history.json").get("history", []) for run in setting.runs[:MAX_CURVE_SEEDS]]
        for setting in shown
    ]
    logged = {tag for seeds in histories for history in seeds for point in history for tag in point}
    tags = [tag for tag in CURVE_LABELS if tag in logged][:2]
    if not tags:
        return None
    figure, (panels,) = grid(1, len(tags), 3.2)
    for axes, tag in zip(panels, tags, strict=True):
        # Two methods' losses have nothing in common but their shape.
        rescale = tag != "validation/mae_w" and "method" in varying_keys(shown)
        handles = [_curves(axes, seeds, tag, colour(index), rescale) for index, seeds in enumerate(histories)]
        low, high = axes.dataLim.intervaly
        if 0 < 30 * low < high:
            axes.set_yscale("log")
        axes.set(
            xlabel="training step",
            xlim=(0, None),
            ylabel=f"{CURVE_LABELS[tag]} (share of its range)" if rescale else CURVE_LABELS[tag],
        )
    add_legend(figure, handles, labels(shown))
    note = f"One line for each of up to {MAX_CURVE_SEEDS} seeds." + _cut(shown, settings)
    return Drawing("Learning curves", note, figure)


def _curves(axes: Axes, histories: list[list[dict[str, float]]], tag: str, shade: Any, rescale: bool) -> Any:
    """All the seeds as one line, broken between them."""
    points = []
    for history in histories:
        points += [(point["step"], point[tag]) for point in history if tag in point] + [(np.nan, np.nan)]
    marker = "." if len(points) <= 12 * len(histories) else ""
    steps, values = np.array(points).T
    if rescale and np.isfinite(values).any():
        values -= np.nanmin(values)
        values /= np.nanmax(values) or 1
    return axes.plot(steps, values, color=shade, marker=marker, linewidth=1, alpha=0.8)[0]


def _cut(shown: Sequence[Any], available: Sequence[Any]) -> str:
    if len(shown) == len(available):
        return ""
    return f" These are the first {len(shown)} of {len(available):,}; --show chooses others."
