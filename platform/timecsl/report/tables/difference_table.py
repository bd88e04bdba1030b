"""The table of paired differences between settings."""

from timecsl.report.differences import CONFIDENCE, Difference, comparisons
from timecsl.report.document import Cell, Group, Table
from timecsl.report.setting import FOLD_MODELS, SEEDS, grouped, varying_keys
from timecsl.report.study import Study
from timecsl.report.wording import number


def difference_table(study: Study, for_paper: bool = False) -> Table | None:
    """For a paper, a cell has the mean and its p-value alone, and a row has one name."""
    columns, found, groups = study.headlines, comparisons(study), []
    for block in grouped(found, lambda comparison: comparison.baseline):
        baseline, rows = block[0].baseline, []
        for setting, _, differences in block:
            pairs = max(difference.pairs for difference in differences.values())
            changed = varying_keys([baseline, setting])
            in_title = study.data_keys([baseline, setting])
            head = [setting.label(key for key in study.varying if key not in in_title)]
            if not for_paper:
                parameters = f"{setting.parameters:,}" if setting.parameters else ""
                name = setting.label(key for key in changed if key != "supervision")
                head = [name, setting.keys["supervision"], parameters, str(pairs)]
            cells = (_cell(differences.get(column), column, pairs, for_paper) for column in columns)
            rows.append([*map(Cell, head), *cells])
        title = f"minus {baseline.label(study.varying if for_paper else baseline.keys)}"
        groups.append(Group(title + f" (over {baseline.unit})" * (len(study.units) > 1), rows))
    if not groups:
        return None
    tests = sum(gap.p is not None for comparison in found for gap in comparison.differences.values())
    units = list(dict.fromkeys(comparison.setting.unit for comparison in found))
    note = (
        f"Mean differences, paired over {' or '.join(units)}. The p-values are of two-sided t-tests, with "
        f"Holm's correction for all {tests:,}; those below {1 - CONFIDENCE:.2f} are bold."
    )
    titles = list(map(study.title, columns))
    if for_paper:
        return Table("Paired differences", note, ["", *titles], groups, 1, 1)
    note += f" The {CONFIDENCE:.0%} intervals are not corrected. Differences that never vary are not tested."
    if SEEDS in units:
        note += " Seeds cover the choice of weights and draws, not the choice of data."
    if FOLD_MODELS in units:
        note += " Folds' models cover the choice of training houses, not of test houses."
    headers = ["Changed to", "Supervision", "Parameters", "Pairs", *titles]
    return Table("Paired differences", note, headers, groups, 2, 4)


def _cell(difference: Difference | None, column: str, pairs: int, brief: bool) -> Cell:
    if difference is None:
        return Cell("")
    mean, margin, p = difference.mean, difference.margin, difference.p
    lines = [number(mean, column, sign="+")]
    if margin is not None and not brief:
        lines.append(
            f"[{number(mean - margin, column, sign='+')}, {number(mean + margin, column, sign='+')}]"
        )
    if p is not None:
        lines.append("p < 0.001" if p < 0.001 else f"p = {p:.3f}")
    if difference.pairs < pairs:
        lines[-1] += f" (n = {difference.pairs})"
    return Cell("\n".join(lines).replace("-", "−"), "best" if difference.is_significant else None)
