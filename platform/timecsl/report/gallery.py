"""Which figures a report holds. Their number is bounded, however large the sweep."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import matplotlib.style

from timecsl.errors import ConfigError
from timecsl.figures import image_bytes
from timecsl.report import model_views, score_charts
from timecsl.report.document import Picture
from timecsl.report.drawing import STYLE, Drawing
from timecsl.report.study import Setting, Study, settings_of
from timecsl.report.wording import keys_text

log = logging.getLogger(__name__)

DPI = 130
MAX_DATA_SETS = 5
VIEWS = {
    "separation": model_views.separation,
    "slots": model_views.slot_matrices,
    "factors": model_views.matched_latents,
    "latents": model_views.latent_spaces,
}
FIGURE_FILE = re.compile(rf"({'|'.join(VIEWS)}|learning|bars|sigma)(-\d+)?\.(png|pdf)")


def chosen_settings(study: Study, show: Sequence[str]) -> set[Setting]:
    """Those that fit any item of `show`. An item lists values or `KEY=VALUE`s, with commas between."""
    chosen = set() if show else set(study.settings)
    for item in show:
        wanted = {word.strip() for word in item.split(",")}
        found = {setting for setting in study.settings if wanted <= _words(setting)}
        if not found:
            example = ",".join(f"{key}={value}" for key, value in study.settings[0].keys.items())
            raise ConfigError(f"--show {item} fits no setting. The first one is {example}.")
        chosen |= found
    return chosen


def _words(setting: Setting) -> set[str]:
    return {word for key, value in setting.keys.items() for word in (str(value), f"{key}={value}")}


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
    drawn = 0
    for conditions in study.data_sets:
        settings = [setting for setting in settings_of(conditions) if setting in chosen]
        scored = [setting for setting in settings if setting.scored]
        if not scored:
            continue
        drawn += 1
        suffix, title = f"-{drawn}" if drawn > 1 else "", keys_text(study.data_keys(settings))
        first = [s for s in scored if s.entries[0].condition_id == scored[0].entries[0].condition_id]
        compared = scored if len(scored) <= score_charts.MAX_BARS else first
        compared_title = keys_text(study.data_keys(compared))
        yield f"bars{suffix}", compared_title, partial(score_charts.bars, study, conditions[0], compared)
        yield f"sigma{suffix}", title, partial(score_charts.sigma_lines, study, settings)
        if drawn == 1:
            for name, view in VIEWS.items():
                yield name, "", partial(view, study, scored)
            yield "learning", compared_title, partial(score_charts.learning_curves, study, compared)
        if drawn == MAX_DATA_SETS:
            return
