"""Figures of what slots decode to: swapped between real windows, and drawn from the prior."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from timecsl.report.figures.drawing import Drawing, add_legend, colour, grid, wrapped
from timecsl.report.figures.model_views import Shown, drawn_for, first_with, minutes_of
from timecsl.report.setting import Setting

MAX_APPLIANCES = 6
LEAST_SCALE_W = 100  # or the noise of an idle appliance would fill its panel


def swaps(settings: Sequence[Setting]) -> Drawing | None:
    """A column for each swapped slot, and a row for each appliance's curve."""
    shown = first_with(settings, "swap_decoded_w", 1)
    if not shown:
        return None
    arrays, names = shown[0].scores.arrays, _appliances(shown[0])
    swapped = [int(k) for k in arrays["swap_appliances"] if k < len(names)]
    minutes = minutes_of(shown[0], arrays["swap_donor_w"].shape[1])
    figure, panels = grid(len(names), len(swapped), 1.05 * len(names) + 0.9, sharex=True, sharey="row")
    legend = {}
    for column, slot in enumerate(swapped):
        (before, decoded), separated = arrays["swap_decoded_w"][column], arrays["swap_separated_w"][column, 1]
        panels[0, column].set_title(wrapped(f"{names[slot]} slot swapped", 24), fontweight="bold")
        panels[slot, column].set_facecolor("#fff7e6")
        for k, axes in enumerate(panels[:, column]):
            legend["before"] = axes.fill_between(minutes, before[k], step="mid", color="0.8", linewidth=0)
            (legend["after, as decoded"],) = axes.step(minutes, decoded[k], where="mid", color=colour(0))
            (legend["after, summed and separated again"],) = axes.step(
                minutes, separated[k], where="mid", color=colour(1), linewidth=0.7
            )
        (legend["true curve in the other window"],) = panels[slot, column].step(
            minutes, arrays["swap_donor_w"][column], ":", where="mid", color="black", linewidth=0.8
        )
    _label_rows(panels[:, 0], names, minutes)
    add_legend(figure, list(legend.values()), list(legend))
    note = (
        "One real window of the scored split takes one slot from another window. Only the shaded panel of "
        "each column should change. The truth alone chooses the windows; the swap scores cover many more."
    )
    return Drawing("Swapping one slot", note + drawn_for(shown), figure)


def prior_samples(settings: Sequence[Setting]) -> Drawing | None:
    """A column for each draw, and a row for each slot."""
    shown = first_with(settings, "prior_samples_w", 1)
    if not shown:
        return None
    samples_w, names = shown[0].scores.arrays["prior_samples_w"], _appliances(shown[0])
    rows = list(range(len(names)))
    if samples_w[:, -1].any():
        names, rows = [*names, "(rest)"], [*rows, -1]
    minutes = minutes_of(shown[0], samples_w.shape[2])
    figure, panels = grid(len(rows), len(samples_w), 0.8 * len(rows) + 0.8, sharex=True, sharey="row")
    for (row, column), axes in np.ndenumerate(panels):
        axes.fill_between(minutes, samples_w[column, rows[row]], step="mid", color=colour(row), linewidth=0.5)
    _label_rows(panels[:, 0], names, minutes)
    note = "Each column is one draw from the learnt prior, decoded slot by slot. None was picked or left out."
    return Drawing("Samples from the prior", note + drawn_for(shown), figure)


def _appliances(shown: Shown) -> list[str]:
    return shown.scores.settings["appliances"][:MAX_APPLIANCES]


def _label_rows(first_column: Sequence[Axes] | np.ndarray, names: list[str], minutes: np.ndarray) -> None:
    for axes, name in zip(first_column, names, strict=True):
        axes.set_ylabel(wrapped(name, 14), rotation=0, ha="right", va="center", fontweight="bold")
        axes.set(xlim=(0, minutes[-1]), ylim=(0, max(axes.get_ylim()[1], LEAST_SCALE_W)))
        axes.locator_params(nbins=2)
    figure = first_column[0].figure
    figure.align_ylabels()
    figure.supxlabel("time (minutes)")
    figure.supylabel("power (W)")
