"""Tables of mean ± sd over seeds, or over folds."""

from collections.abc import Sequence
from math import comb
from statistics import fmean
from typing import NamedTuple

from timecsl.labels import SIGMA, key_text, keys_text, value_text
from timecsl.metrics.catalog import CORRELATED, GROUPS, REGROUPED, SAMPLED
from timecsl.report.document import Cell, Group, Mark, Table
from timecsl.report.results import MAX_COMPARED_SEEDS
from timecsl.report.setting import FOLD_MODELS, HOUSES, TRAINING_FACTS, Setting, sigma_series
from timecsl.report.study import Study, settings_of
from timecsl.report.tables.terms import inequalities
from timecsl.report.wording import BIN_MEANS, ONE_SCALE, mean_and_sd, number

MARKS = "The best of each block is bold and the second best is underlined."
READOUT = "(read-out): the errors are those of a linear map from the frozen code, fitted on true curves."
GROUP_TITLES = {
    "disaggregation": "Disaggregation",
    "slots": "Slot scores",
    "swaps": "Swap scores",
    "dimensions": "Dimension scores",
    "interventions": "Intervention scores",
    "decoder": "Decoder scores",
}
SUFFIX_TITLES = {
    "": "",
    SAMPLED: " of a posterior sample",
    CORRELATED: " on correlated test windows",
    SAMPLED + CORRELATED: " of a posterior sample on correlated test windows",
}
BY_APPLIANCE = ("mae_w", "rmse_w", "f1", "slot_mae_w", "swap_own_separated")

References = dict[str, dict[str, float]]


class Line(NamedTuple):
    """A row before it is ranked. Each column has its own setting, because σ may run across the page."""

    head: list[Cell]
    settings: Sequence[Setting | None]


def main_table(study: Study) -> Table | None:
    note = _marks_note(study) + _columns_note(study)
    if len({setting.keys["supervision"] for setting in study.settings}) > 1:
        note += " Rows with more supervision have an easier task."
    if study.is_search:
        note += " Rows are in order of validation error: choose by it, not by the test scores."
    if SIGMA in study.varying or any(CORRELATED in column for column in study.columns):
        note += " σ shapes the training windows; these scores are on test windows that it has not shaped."
    return score_table(study, "Scores", note, study.main_columns, keep_empty=True)


def paper_table(study: Study) -> Table | None:
    """The main scores with one name for each row, and in the caption whatever else differs."""
    columns, groups = study.main_columns, []
    for condition in study.conditions:
        keys = [key for key in study.varying if key not in study.data_keys(condition.settings)]
        heads = {s: [Cell(s.label(keys) + " (flagged)" * s.is_flagged)] for s in condition.settings}
        zero = {name: values for name, values in condition.scale.items() if name == "zero"}
        groups.append(Group(study.data_title([condition]), _block(study, zero, heads, columns)))
    counts = sorted({max(map(len, map(s.sample, columns))) for s in study.settings if s.scored})
    if not counts:
        return None
    count = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    note = f"Mean ± sd over {count} {' or '.join(study.units)}. {MARKS}"
    note += _columns_note(study)
    if any(setting.is_flagged for setting in study.settings):
        note += " A flagged row has a run that looks collapsed."
    differing = (found.key for found in inequalities(study))
    if unequal := dict.fromkeys("sampling" if key.startswith("sampling.") else key for key in differing):
        note += f" Rows also differ in: {', '.join(unequal)}."
    return Table("Scores", note, ["", *map(study.title, columns)], groups, 1, 1)


def agreement_table(study: Study) -> Table | None:
    note = (
        f"{_spread_note(study) if study.has_folds else 'Mean ± sd over pairs of seeds.'} "
        "Pairs share runs, so they are not independent. Seeds can agree "
        "on a code that separates nothing, so read these beside the scores."
    )
    columns = [column for column in study.columns if column in GROUPS["seeds"]]
    return score_table(study, "Agreement between seeds", note, columns)


def fold_table(study: Study) -> Table | None:
    """The first score in each held-out house."""
    folds = list(dict.fromkeys(fold for s in study.settings if s.unit == HOUSES for fold in s.folds))
    if not folds or not study.headlines:
        return None
    column, groups = study.headlines[0], []
    keys = _key_columns(study, [condition.settings for condition in study.conditions])
    for condition in study.conditions:
        settings = [setting for setting in condition.settings if setting.unit == HOUSES]
        rows = [_head([setting], keys) for setting in settings]
        for fold in folds:
            in_fold = (
                (run.scores.values.get(column) for run in s.scored if run.fold == fold) for s in settings
            )
            samples = [[value for value in values if value is not None] for values in in_fold]
            for row, sample, mark in zip(rows, samples, _marks(study, samples, column), strict=True):
                row.append(Cell(mean_and_sd(sample, column), mark))
        groups += [Group(study.data_title([condition]), rows)] if rows else []
    name, note = f"{study.title(column)} by held-out house", f"Mean ± sd over seeds. {MARKS}"
    return _table(study, name, note, keys, list(map(value_text, folds)), groups)


def further_tables(study: Study) -> list[Table]:
    tables = [_appliance_table(study, score) for score in (*BY_APPLIANCE, *study.own_metrics)]
    wanted = {}
    for suffix, ending in SUFFIX_TITLES.items():
        for group, name in GROUP_TITLES.items():
            columns = [metric + suffix for metric in GROUPS[group] if metric + suffix in study.columns]
            wanted[name + ending] = columns if set(columns) - set(study.headlines) else []
        if study.mixes_layouts:
            regrouped = (metric + REGROUPED + suffix for metric in GROUPS["slots"])
            wanted[f"Regrouped slot scores{ending}"] = [c for c in regrouped if c in study.columns]
    tables += [score_table(study, name, _marks_note(study), columns) for name, columns in wanted.items()]
    note = "Validation error is in each method's own terms, so it ranks only the settings of one method."
    return [table for table in [*tables, score_table(study, "Training", note, TRAINING_FACTS)] if table]


def _appliance_table(study: Study, score: str) -> Table | None:
    columns = [column for column in study.columns if column.startswith(f"{score}/")]
    headers = [f"{column.partition('/')[2]} {study.arrow(column)}".rstrip() for column in columns]
    return score_table(
        study, f"{study.title(score)} by appliance", _marks_note(study), columns, headers=headers
    )


def _marks_note(study: Study) -> str:
    return f"{_spread_note(study)} {MARKS}"


def _spread_note(study: Study) -> str:
    note = f"Mean ± sd over {' or '.join(study.units)}."
    if study.has_folds:
        note += " A fold counts once, as the mean of its seeds."
    if FOLD_MODELS in study.units:
        note += " On other data, all folds' models meet the same rows, so their spread is not that of houses."
    return note


def _columns_note(study: Study) -> str:
    note = f" {ONE_SCALE}" if any(REGROUPED in column for column in study.main_columns) else ""
    if any(any(map(setting.bin_means_sample, study.main_columns)) for setting in study.settings):
        note += " Bin means are the row above's own curves, averaged in equal bins and scored as slots."
    return note


def score_table(
    study: Study,
    name: str,
    note: str,
    columns: Sequence[str],
    keep_empty: bool = False,
    headers: list[str] | None = None,
) -> Table | None:
    """A block for each condition. With `keep_empty`, settings that have no such score keep their rows."""
    keys = _key_columns(study, [condition.settings for condition in study.conditions])
    groups = []
    for condition in study.conditions:
        shown = [s for s in condition.settings if keep_empty or any(_has(s, column) for column in columns)]
        if shown:
            heads = {setting: _head([setting], keys) for setting in shown}
            groups.append(
                Group(study.data_title([condition]), _block(study, condition.scale, heads, columns))
            )
    return _table(study, name, note, keys, headers or list(map(study.title, columns)), groups)


def _has(setting: Setting, column: str) -> bool:
    return bool(setting.sample(column) or setting.bin_means_sample(column))


def _block(
    study: Study, references: References, heads: dict[Setting, list[Cell]], columns: Sequence[str]
) -> list[list[Cell]]:
    """Each setting with its bin means below it, and then the reference rows."""
    lines = [Line(head, [setting] * len(columns)) for setting, head in heads.items()]
    width, rows = len(lines[0].head), []
    for setting, row in zip(heads, _ranked(study, lines, columns), strict=True):
        binned = [mean_and_sd(setting.bin_means_sample(column), column) for column in columns]
        rows += [row, *_reference_row(f"its {BIN_MEANS}", width, binned)]
    return rows + _reference_rows(references, width, columns)


def sigma_table(study: Study) -> Table | None:
    """The layout of the paper's Tables 5 to 7."""
    sigmas, scores = sigma_series(study.settings)[0], study.leading("rmse_w", "slot_dci", "slot_rmig")
    if len(sigmas) < 2 or not scores:
        return None
    keys = [key for key in _key_columns(study, list(map(settings_of, study.data_sets))) if key != SIGMA]
    columns, groups = scores * len(sigmas), []
    for conditions in study.data_sets:
        lines = [
            Line(_head(list(series.values()), keys), [series.get(sigma) for sigma in sigmas for _ in scores])
            for series in sigma_series(settings_of(conditions))[1]
        ]
        if not lines:
            continue
        rows = _ranked(study, lines, columns) + _reference_rows(
            conditions[0].scale, len(lines[0].head), columns
        )
        groups.append(Group(study.data_title(conditions), rows))
    headers = [f"{keys_text({SIGMA: sigma})}\n{study.title(name)}" for sigma in sigmas for name in scores]
    note = _marks_note(study)
    note += " A smaller σ is a stronger correlation in training; the test windows stay the same."
    return _table(study, "Scores against σ", note, keys, headers, groups)


def _table(
    study: Study, name: str, note: str, keys: list[str], headers: list[str], groups: list[Group]
) -> Table | None:
    if any(setting.has_readout for setting in study.settings):
        note += f" {READOUT}"
    names = ["Method", "Supervision", *map(key_text, keys)]
    headers = [*names, "Parameters", "Runs" if study.has_folds else "Seeds", *headers]
    return Table(name, note, headers, groups, len(names), len(names) + 2) if groups else None


def _key_columns(study: Study, blocks: list[list[Setting]]) -> list[str]:
    """The swept keys that the blocks' titles do not already give."""
    in_titles = set.intersection(*(set(study.data_keys(block)) for block in blocks))
    return [key for key in study.varying if key not in {"method", "supervision", *in_titles}]


def _head(settings: list[Setting], keys: list[str]) -> list[Cell]:
    first = settings[0]
    texts = [first.label(["method"]), *(_value(first, key) for key in ["supervision", *keys])]
    counts = [_seed_count(setting) for setting in settings]
    is_hurt = any(setting.statuses["failed"] or setting.statuses["diverged"] for setting in settings)
    seeds = Cell(counts[0] if len(set(counts)) == 1 else "; ".join(counts), "problem" if is_hurt else None)
    return [*map(Cell, texts), Cell(_parameters(settings)), seeds]


def _value(setting: Setting, key: str) -> str:
    return setting.names.get(key) or value_text(setting.keys.get(key, ""))


def _parameters(settings: list[Setting]) -> str:
    return next((f"{setting.parameters:,}" for setting in settings if setting.parameters), "")


def _seed_count(setting: Setting) -> str:
    missing = ", ".join(f"{count} {status}" for status, count in setting.statuses.items() if status != "done")
    return f"{len(setting.scored)} ({missing})" if missing else str(len(setting.scored))


def _ranked(study: Study, lines: list[Line], columns: Sequence[str]) -> list[list[Cell]]:
    rows = [list(line.head) for line in lines]
    for index, column in enumerate(columns):
        settings = [line.settings[index] for line in lines]
        samples = [setting.sample(column) if setting else [] for setting in settings]
        for row, setting, sample, mark in zip(
            rows, settings, samples, _marks(study, samples, column), strict=True
        ):
            is_partial = setting and 0 < len(sample) < _full_sample(setting, column)
            row.append(
                Cell(mean_and_sd(sample, column) + (f" (n = {len(sample)})" if is_partial else ""), mark)
            )
    return rows


def _full_sample(setting: Setting, column: str) -> int:
    if setting.folds:
        return len(setting.folds)
    seeds = len(setting.scored)
    return comb(min(seeds, MAX_COMPARED_SEEDS), 2) if column in GROUPS["seeds"] else seeds


def _marks(study: Study, samples: list[list[float]], column: str) -> list[Mark | None]:
    """Means that print alike share a mark, and last place gets none."""
    metric = study.describe(column)
    if metric is None or metric.higher_is_better is None:
        return [None] * len(samples)
    means = [float(number(fmean(sample), column)) if sample else None for sample in samples]
    ranking = sorted({mean for mean in means if mean is not None}, reverse=metric.higher_is_better)
    places: tuple[Mark, ...] = ("best", "second")
    marks: dict[float | None, Mark] = dict(zip(ranking[:-1], places, strict=False))
    return [marks.get(mean) for mean in means]


def _reference_rows(references: References, width: int, columns: Sequence[str]) -> list[list[Cell]]:
    rows = []
    for name, values in references.items():
        role = " (ceiling)" if name == "oracle" else " (floor)" if name.startswith("untrained") else ""
        cells = [number(values[column], column) if column in values else "" for column in columns]
        rows += _reference_row(name + role, width, cells)
    return rows


def _reference_row(name: str, width: int, cells: list[str]) -> list[list[Cell]]:
    """One row whose head is `width` cells wide, or none if it would be empty."""
    texts = [name, *[""] * (width - 1), *cells]
    return [[Cell(text, "reference") for text in texts]] if any(cells) else []
