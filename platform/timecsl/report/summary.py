"""A sweep's results as text for a terminal: mean ± sd over seeds or folds, beside the reference rows."""

import textwrap

from timecsl.display.text_table import aligned
from timecsl.errors import printable
from timecsl.metrics.catalog import REGROUPED
from timecsl.report.results import SweepResults
from timecsl.report.setting import labels
from timecsl.report.study import Study
from timecsl.report.tables import terms
from timecsl.report.tables.account import damage_warnings, run_problems
from timecsl.report.wording import BIN_MEANS, ONE_SCALE, mean_and_sd, number

MAX_LISTED = 40
MAX_REMARKS = 10
LONGEST_ROWS = 80  # characters of the list of rows that have one value


def sweep_summary(results: SweepResults) -> str:
    study = Study(results)
    lines = _scores(study)
    if len(study.settings) > MAX_LISTED:
        lines.append(f"… and {len(study.settings) - MAX_LISTED} more settings, in report.html")
    if any(REGROUPED in column for column in study.main_columns):
        lines.append(f"* {ONE_SCALE}")
    for remarks in (_inequalities(study), _tuned(study), _remarks(study)):
        lines += remarks[:MAX_REMARKS]
        if len(remarks) > MAX_REMARKS:
            lines.append(f"… and {len(remarks) - MAX_REMARKS} more remarks, in report.html")
    units = " or ".join(study.units)
    lines += [
        "",
        f"Mean ± sd over {units}. Indented rows give the scale, and report.html explains each score.",
    ]
    return printable("\n".join(lines))


def _scores(study: Study) -> list[str]:
    columns, room = study.main_columns, MAX_LISTED
    headers = (f"{name.replace(REGROUPED, '*')} {study.arrow(name)}".rstrip() for name in columns)
    rows = [["", "runs" if study.has_folds else "seeds", *headers]]
    for condition in study.conditions:
        listed = condition.settings[:room]
        room -= len(listed)
        for setting in listed:
            cells = [mean_and_sd(setting.sample(name), name, brief=True) for name in columns]
            rows.append([setting.label(setting.keys), f"{len(setting.scored)}/{len(setting.runs)}", *cells])
            cells = [mean_and_sd(setting.bin_means_sample(name), name, brief=True) for name in columns]
            rows += [[f"  its {BIN_MEANS}", "", *cells]] if any(cells) else []
        for reference, values in condition.scale.items() if listed else ():
            cells = [number(values[name], name, brief=True) if name in values else "" for name in columns]
            rows += [[f"  {reference}", "", *cells]] if any(cells) else []
    return aligned(rows)


def _inequalities(study: Study) -> list[str]:
    """A method's own keys come last, as they are most often what a variant is about."""
    lines = []
    for found in sorted(terms.inequalities(study), key=lambda found: found.key.startswith("method.")):
        values = (
            f"{value} ({textwrap.shorten(rows, LONGEST_ROWS, placeholder=' …')})"
            for value, rows in found.rows_by_value.items()
        )
        lines.append(f"rows also differ in {found.key}: {', '.join(values)}")
    return list(dict.fromkeys(lines))


def _tuned(study: Study) -> list[str]:
    named = zip(labels(study.settings), map(terms.tuned_keys, study.settings), strict=True)
    return [f"tuned on validation data: {label}: {keys}" for label, keys in named if keys]


def _remarks(study: Study) -> list[str]:
    """Failures are left out: the sweep's own error names them."""
    remarks = [
        f"{status}: runs/{run.entry.folder}: {reason}"
        for run in study.runs
        for status, reason in run_problems(run)
        if status in ("diverged", "flagged")
    ]
    undefined = dict.fromkeys(reason for run in study.runs for reason in run.scores.reasons.values())
    return damage_warnings(study) + remarks + [f"some scores are undefined: {why}" for why in undefined]
