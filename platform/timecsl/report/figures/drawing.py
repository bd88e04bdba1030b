"""What the report's figures share: their style, their legends and the wrapping of users' names."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from timecsl.display.figures import plain_text
from timecsl.errors import printable

WIDTH_IN = 10
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "figure.labelsize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # a fixed place saves measuring every tick label again
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}
_PALETTE = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])


class Drawing(NamedTuple):
    title: str
    note: str
    figure: Figure


def colour(index: int) -> Any:
    return _PALETTE[index % len(_PALETTE)]


def grid(
    rows: int, columns: int, height_in: float, width_in: float = WIDTH_IN, **options: Any
) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(width_in, height_in), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False, **options)
    for axes in panels.flat:
        axes.locator_params(nbins=4)
    return figure, panels


def wrapped(text: str, width: int, lines: int = 3) -> str:
    return plain_text(
        textwrap.fill(printable(text), width, max_lines=lines, placeholder="…", break_on_hyphens=False)
    )


def add_legend(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Above the panels, which keep their height however long the legend is."""
    texts = [wrapped(name, 110, lines=1) for name in names]
    columns = max(1, min(len(texts), int(12 * figure.get_figwidth()) // (max(map(len, texts)) + 6)))
    figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(texts) // columns))
    figure.legend(handles, texts, loc="outside upper center", ncols=columns)
