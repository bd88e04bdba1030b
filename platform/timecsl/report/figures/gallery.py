"""Which figures a report holds. Their number is bounded, however large the sweep."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import matplotlib.style

from timecsl.display.figures import image_bytes
from timecsl.labels import keys_text
from timecsl.report.choices import selected
from timecsl.report.document import Picture
from timecsl.report.figures import model_views, score_charts, slot_views
from timecsl.report.figures.drawing import STYLE, Drawing
from timecsl.report.setting import Setting
from timecsl.report.study import Study, settings_of

log = logging.getLogger(__name__)

DPI = 130
MAX_DATA_SETS = 5
VIEWS = {
    "separation": model_views.separation,
    "slots": model_views.slot_matrices,
    "swaps": slot_views.swaps,
    "samples": slot_views.prior_samples,
    "factors": model_views.matched_latents,
    "latents": model_views.latent_spaces,
}


def chosen_settings(study: Study, show: Sequence[str]) -> set[Setting]:
    """Those that fit any item of `show`, or all if there is none."""
    chosen = {setting for item in show for setting in selected(study.settings, item, "--show")}
    return chosen or set(study.settings)


def draw_pictures(study: Study, chosen: set[Setting], with_pdf: bool) -> tuple[list[Picture], list[str]]:
    """The figures, and a warning for each that could not be drawn."""
    pictures, warnings = [], []
    with matplotlib.style.context(["default", STYLE]):
        for name, data_title, draw in _planned(study, chosen):
            try:
                if drawing := draw():
                    pictures.append(_picture(name, data_title, drawing, with_pdf))
            except Exception as error:  # one damaged array must not cost the tables
                warnings.append(f"The figure {name} could not be drawn: {type(error).__name__}: {error}")
                log.warning("%s", warnings[-1])
    return pictures, warnings


def _picture(name: str, data_title: str, drawing: Drawing, with_pdf: bool) -> Picture:
    figure = drawing.figure
    png = image_bytes(figure, "png", DPI)
    figure.set_layout_engine("none")  # keeps the layout that the PNG found
    pdf = image_bytes(figure, "pdf", DPI) if with_pdf else None
    title = f"{drawing.title}: {data_title}" if data_title else drawing.title
    return Picture(name, title, drawing.note, figure.get_figwidth(), png, pdf)


def _planned(study: Study, chosen: set[Setting]) -> Iterator[tuple[str, str, Callable[[], Drawing | None]]]:
    """Comparisons for the first few data sets, and the views of single models for the first one."""
    everything = [setting for setting in study.settings if setting in chosen and setting.scored]
    data_sets = [
        [s for s in settings_of(conditions) if s in chosen and s.scored] for conditions in study.data_sets
    ]
    for index, settings in enumerate(islice(filter(None, data_sets), MAX_DATA_SETS)):
        suffix = f"-{index + 1}" if index else ""
        first_condition = [s for s in settings if study.condition_of(s) is study.condition_of(settings[0])]
        fitting = (group for group in (everything, settings) if len(group) <= score_charts.MAX_BARS)
        compared = next(fitting, first_condition)
        title = keys_text(study.data_keys(compared))
        if index == 0 or compared is not everything:
            yield f"bars{suffix}", title, partial(score_charts.bars, study, compared)
        yield (
            f"sigma{suffix}",
            keys_text(study.data_keys(settings)),
            partial(score_charts.sigma_lines, study, settings),
        )
        if index == 0:
            for name, view in VIEWS.items():
                yield name, "", partial(view, settings)
            yield "learning", title, partial(score_charts.learning_curves, compared)
