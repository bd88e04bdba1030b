"""Figures of what single models learnt, from the arrays that are stored with their scores."""

from collections.abc import Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from timecsl.labels import keys_text
from timecsl.metrics.linear import principal_axes, standardised
from timecsl.metrics.result import Scores
from timecsl.report.figures.drawing import WIDTH_IN, Drawing, add_legend, colour, grid, wrapped
from timecsl.report.setting import Setting, StoredRun, grouped, labels

MAX_SEARCHED = 40  # settings whose arrays are read in the hope of finding one to draw
MAX_APPLIANCES = 12
MAX_LATENT_SEEDS = 4
MAX_ANNOTATED_CELLS = 64


class Shown(NamedTuple):
    setting: Setting
    label: str
    scores: Scores  # of its first scored seed


def first_with(settings: Sequence[Setting], array: str, count: int) -> list[Shown]:
    """In the sweep's order, one of each method before a second of any. Test scores play no part."""
    by_method = grouped(settings, lambda setting: setting.keys["method"])
    settings = [setting for turn in zip_longest(*by_method) for setting in turn if setting]
    loaded = ((setting, setting.scored[0].with_arrays()) for setting in settings[:MAX_SEARCHED])
    found = list(islice(((setting, scores) for setting, scores in loaded if array in scores.arrays), count))
    names = labels([setting for setting, _ in found])
    return [Shown(setting, name, scores) for (setting, scores), name in zip(found, names, strict=True)]


def drawn_for(shown: list[Shown]) -> str:
    """Say what the panels' labels leave out."""
    first = shown[0].setting
    shared = [key for key in first.keys if all(s.setting.keys.get(key) == first.keys[key] for s in shown)]
    return f" Drawn for: {keys_text({key: first.keys[key] for key in shared})}." if shared else ""


def minutes_of(shown: Shown, steps: int) -> np.ndarray:
    period_s = shown.setting.record["config"]["data"]["period_s"]
    return np.arange(steps) * period_s / 60


def separation(settings: Sequence[Setting]) -> Drawing | None:
    shown = first_with(settings, "example_predicted_w", 3)
    if not shown:
        return None
    arrays, names = shown[0].scores.arrays, shown[0].scores.settings["appliances"][:MAX_APPLIANCES]
    minutes = minutes_of(shown[0], len(arrays["example_aggregate_w"]))
    figure, panels = grid(len(names) + 1, 1, 0.85 * len(names) + 1.4, sharex=True)
    truths = [arrays["example_aggregate_w"], *arrays["example_true_w"]]
    for axes, name, true_w in zip(panels.flat, ["meter", *names], truths, strict=False):
        area = axes.fill_between(minutes, true_w, step="mid", color="0.8", linewidth=0)
        axes.set_ylabel(wrapped(name, 14), rotation=0, ha="right", va="center", fontweight="bold")
        axes.locator_params(axis="y", nbins=2)
    for k, axes in enumerate(panels.flat[1:]):
        lines = [
            axes.step(minutes, one.scores.arrays["example_predicted_w"][k], where="mid", color=colour(index))[
                0
            ]
            for index, one in enumerate(shown)
        ]
        axes.set_ylim(0, max(axes.get_ylim()[1], 10))
    panels[0, 0].set_ylim(0, None)
    panels[-1, 0].set(xlabel="time (minutes)", xlim=(0, minutes[-1]))
    figure.align_ylabels()
    figure.supylabel("power (W)")
    add_legend(figure, [area, *lines], ["true", *(one.label for one in shown)])
    note = "One window, true against predicted, from each setting's first seed. Each row has its own scale."
    return Drawing("A window split into appliances", note + drawn_for(shown), figure)


def slot_matrices(settings: Sequence[Setting]) -> Drawing | None:
    shown = first_with(settings, "slot_matrix", 4)
    if not shown:
        return None
    rows = max(len(one.scores.arrays["slot_matrix"]) for one in shown)
    figure, (panels,) = grid(1, len(shown), min(2 + 0.25 * rows, 8), min(1.5 + 3 * len(shown), WIDTH_IN + 1))
    for axes, one in zip(panels, shown, strict=True):
        matrix = one.scores.arrays["slot_matrix"]
        matched = [int(slot) for slot in one.scores.arrays["matching"] if slot >= 0]
        order = matched + [slot for slot in range(len(matrix)) if slot not in matched]
        image = _heat_map(
            axes, matrix[order], list(map(str, order)), one.scores.settings["slot_matrix_columns"]
        )
        axes.set(xlabel="source", ylabel="slot", title=wrapped(one.label, 30))
    figure.colorbar(image, ax=panels, label="canonical correlation", ticks=[0, 0.5, 1])
    note = (
        "How much of each source a slot holds, on held-out windows, from each setting's first seed. Slots "
        "are in the order of their matching, so one slot for each source shows as a dark diagonal alone."
    )
    return Drawing("Slots against sources", note + drawn_for(shown), figure)


def latent_spaces(settings: Sequence[Setting]) -> Drawing | None:
    shown = first_with(settings, "codes", 4)
    if not shown:
        return None
    columns = min(MAX_LATENT_SEEDS, max(len(_seeds(one.setting)) for one in shown))
    figure, panels = grid(len(shown), columns, 0.5 + 1.9 * len(shown), 2.6 + 1.85 * max(columns, 2))
    for row, one in zip(panels, shown, strict=True):
        row[0].set_ylabel(wrapped(one.label, 18, lines=6), rotation=0, ha="right", va="center")
        for axes, run in zip_longest(row, _seeds(one.setting)[:columns]):
            arrays = run.with_arrays().arrays if run else {}
            axes.set(xticks=[], yticks=[], visible="codes" in arrays)
            if "codes" in arrays:
                factors = standardised(arrays["factors"].astype(float))
                points, leading = principal_plane(arrays["codes"], factors), factors.argmax(axis=1)
                axes.scatter(*points.T, s=4, linewidths=0, color=[colour(k) for k in leading])
                axes.set_title(f"seed {run.seed}")
    figure.supxlabel("first principal component of the code (arbitrary units)")
    figure.supylabel("second component")
    names = _factor_names(shown[0].scores, shown[0].scores.arrays["factors"].shape[1])[:20]
    add_legend(figure, [Line2D([], [], marker="o", ls="", color=colour(k)) for k in range(len(names))], names)
    note = (
        "The same windows as each seed encodes them, coloured by the source that is furthest above its own "
        "mean. An identifiable model gives the same shape in every column, up to an affine map. Two "
        "components show only part of a code, so judge by the table of agreement between seeds."
    )
    return Drawing("Latent spaces across seeds", note + drawn_for(shown), figure)


def _seeds(setting: Setting) -> list[StoredRun]:
    """Those of one fold, which were scored on the same windows."""
    return [run for run in setting.scored if run.fold == setting.scored[0].fold]


def principal_plane(codes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """(N, 2). Each axis points towards the factor that it follows most, so that seeds agree on its sign."""
    flat = codes.reshape(len(codes), -1).astype(float)
    flat -= flat.mean(axis=0)
    directions = principal_axes(flat)[1][:, :2]
    points = np.zeros((len(flat), 2))
    points[:, : directions.shape[1]] = flat @ directions
    pulls = points.T @ factors
    return points * np.where(pulls.max(axis=1) >= -pulls.min(axis=1), 1, -1)


def matched_latents(settings: Sequence[Setting]) -> Drawing | None:
    """The paper's Figure 14: the MCC matrix, and for video the frames along each matched latent."""
    shown = first_with(settings, "mcc_matrix", 4)
    if not shown:
        return None
    if any("traversals" in one.scores.arrays for one in shown):
        figure, panels = grid(len(shown), 2, 2.9 * len(shown), width_ratios=[1, 2.6])
    else:
        figure, panels = grid(1, len(shown), 3.4, min(1.5 + 3 * len(shown), WIDTH_IN + 1))
        panels = panels.T
    for row, one in zip(panels, shown, strict=True):
        matrix = one.scores.arrays["mcc_matrix"]
        latents = [str(k + 1) for k in range(len(matrix))]
        image = _heat_map(row[0], matrix, latents, _factor_names(one.scores, matrix.shape[1]))
        row[0].set(xlabel="true factor", ylabel="matched latent", title=wrapped(one.label, 30))
        for axes in row[1:]:
            _filmstrips(axes, one.scores.arrays.get("traversals"), latents)
    figure.colorbar(
        image, ax=panels, label="absolute correlation", ticks=[0, 0.5, 1], aspect=10 * len(panels) + 10
    )
    note = "Held-out correlation of each factor with the latents matched to them, from the first seed."
    if panels.shape[1] > 1:
        note += " Beside it, the frames that are decoded as that row's latent moves."
    return Drawing("Latents against factors", note + drawn_for(shown), figure)


def _filmstrips(axes: Axes, frames: np.ndarray | None, latents: list[str]) -> None:
    """`frames` is (latents, steps, height, width)."""
    if frames is None:
        axes.set_visible(False)
        return
    framed = np.pad(frames, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=0.6)
    count, steps = frames.shape[:2]
    sheet = np.block([list(strip) for strip in framed])
    axes.imshow(sheet, cmap="gray", vmin=0, vmax=1, extent=(0.5, steps + 0.5, count - 0.5, -0.5))
    axes.set_yticks(range(count), latents[:count])
    axes.set(xticks=range(1, steps + 1), xlabel="step along the latent, low to high", ylabel="latent moved")


def _heat_map(axes: Axes, matrix: np.ndarray, rows: list[str], columns: Sequence[str]) -> AxesImage:
    image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    down, across = -(-len(rows) // 12), -(-len(columns) // 10)
    axes.set_yticks(range(0, len(rows), down), rows[::down])
    names = [wrapped(name, 16, lines=1) for name in columns[::across]]
    axes.set_xticks(range(0, len(columns), across), names, rotation=45, ha="right", rotation_mode="anchor")
    if matrix.size <= MAX_ANNOTATED_CELLS and len(columns) <= 8:
        for (row, column), value in np.ndenumerate(matrix):
            shade, text = "white" if value > 0.6 else "black", f"{value:.2f}".removeprefix("0")
            axes.text(column, row, text, ha="center", va="center", color=shade, fontsize=7, in_layout=False)
    return image


def _factor_names(scores: Scores, count: int) -> list[str]:
    known = (scores.settings.get(key, ()) for key in ("factors", "slot_matrix_columns", "appliances"))
    return next((names for names in known if len(names) == count), [f"factor {k + 1}" for k in range(count)])
