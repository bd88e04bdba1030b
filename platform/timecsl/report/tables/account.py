"""The report's account of the sweep itself: what ran, on what, and what went wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from timecsl.labels import value_text
from timecsl.report.document import Cell, Group, Table
from timecsl.report.setting import HOUSES, StoredRun, grouped
from timecsl.report.study import Condition, Study

LONGEST_REASON = 400
STATUS_WORDS = {"unscored": "trained but not scored", "pending": "not finished"}


def summary(study: Study) -> list[str]:
    counts = _status_counts(study)
    states = ", ".join(f"{count:,} {STATUS_WORDS.get(status, status)}" for status, count in counts.items())
    lines = [f"Settings: {len(study.settings):,}. Runs: {counts.total():,} ({states})."]
    if splits := _distinct(run.scores.settings.get("split") for run in study.runs):
        lines[0] += f" Scores are on the {splits} split."
    records = [condition.record for condition in study.conditions if condition.record]
    if records:
        hardware = (record.get("hardware", {}) for record in records)
        devices = _distinct(found.get("gpu") or found.get("cpu") for found in hardware) or "unknown hardware"
        versions = _distinct(record.get("code_version") for record in records)
        lines.append(f"The first run of each block trained on {devices}, with timecsl {versions}.")
    if sources := _distinct(results.scores_of for results in study.sweeps):
        lines.append(f"Scored apart from their training: the models of {sources}.")
    return lines


def warnings(study: Study) -> list[str]:
    counts, found = _status_counts(study), []
    if waiting := counts["pending"] + counts["unscored"]:
        found.append(f"This sweep is unfinished. Runs that have no scores yet: {waiting:,}.")
    if lost := counts["failed"] + counts["diverged"]:
        found.append(f"Runs that failed or diverged, and are left out of the means: {lost:,}.")
    return found + damage_warnings(study)


def damage_warnings(study: Study) -> list[str]:
    files = [file for results in study.sweeps for file in results.damaged]
    return [f"Damaged, and left out: {_short(', '.join(files))}"] if files else []


def problem_table(study: Study) -> Table | None:
    rows = []
    for setting in study.settings:
        problems = [
            (problem, run.seed if run.fold is None else f"{run.seed} in {run.fold}")
            for run in setting.runs
            for problem in run_problems(run)
        ]
        for alike in grouped(problems, lambda found: found[0]):
            status, reason = alike[0][0]
            seeds = ", ".join(str(seed) for _, seed in alike)
            label = setting.label(setting.keys)
            rows.append([Cell(label), Cell(seeds), Cell(status, "problem"), Cell(_short(reason))])
    note = "A flagged run looks collapsed. It still counts in the means."
    headers = ["Setting", "Seeds", "Status", "Reason"]
    return Table("Failed and flagged runs", note, headers, [Group("", rows)], 4) if rows else None


def run_problems(run: StoredRun) -> Iterator[tuple[str, str]]:
    outcome = run.outcome
    if outcome and outcome.status in ("failed", "diverged"):
        yield outcome.status, outcome.reason
    elif outcome and run.status == "unscored" and outcome.reason:
        yield "unscored", outcome.reason
    for flag in run.scores.flags:
        yield "flagged", flag


def undefined_table(study: Study) -> Table | None:
    names: dict[str, dict[str, None]] = {}
    runs: Counter[str] = Counter()
    for scores in (run.scores for run in study.runs):
        runs.update(set(scores.reasons.values()))
        for name, reason in scores.reasons.items():
            names.setdefault(reason, {})[name] = None
    rows = [
        [Cell(_short(reason)), Cell(_short(", ".join(names[reason]))), Cell(f"{runs[reason]:,}")]
        for reason in names
    ]
    headers = ["Reason", "Scores", "Runs"]
    return Table("Undefined scores", "Why cells are empty.", headers, [Group("", rows)], 2) if rows else None


def data_table(study: Study) -> Table | None:
    rows = []
    for condition in study.conditions:
        if condition.record:
            data = condition.record["config"]["data"]
            source = ", ".join(str(data[key]) for key in ("name", "path") if data.get(key))
            rows.append([Cell(study.data_title([condition]) or "all"), Cell(source), Cell(_facts(condition))])
    note = "Every other key is in each run's run.json."
    return Table("Data", note, ["Block", "Source", "Details"], [Group("", rows)], 3) if rows else None


def _facts(condition: Condition) -> str:
    appliances = next((s.how_scored.get("appliances") for s in condition.settings if s.scored), None)
    if not appliances:
        return ""
    data = condition.record["config"]["data"]
    facts = [value_text(appliances), f"windows of {data['window']} × {data['period_s']:g} s"]
    if data["sigma"] != "inf":
        facts.append(f"σ = {data['sigma']:g} ({data['correlation']})")
    if (first := condition.settings[0]).unit == HOUSES:
        facts.append(f"tested in turn on {value_text(first.folds)}")
    elif data["test_houses"]:
        facts.append(f"tested on houses {value_text(data['test_houses'])}")
    elif not data.get("test"):
        facts.append(f"tested on the last {data['test_share']:.0%} of each house")
    return "; ".join(facts)


def glossary(study: Study) -> Table | None:
    metrics = dict.fromkeys(filter(None, map(study.describe, study.columns)))
    rows = [[Cell(study.title(metric.name)), Cell(metric.name), Cell(metric.meaning)] for metric in metrics]
    note = (
        "↑ higher is better, ↓ lower is better. The rows zero and mean predict a constant, a floor is that "
        "method's model before training, and the ceiling is given the true sources."
    )
    headers = ["Score", "Column", "Meaning"]
    return Table("What the scores mean", note, headers, [Group("", rows)], 3) if rows else None


def _status_counts(study: Study) -> Counter[str]:
    return sum((setting.statuses for setting in study.settings), Counter())


def _distinct(values: Iterable[Any]) -> str:
    return ", ".join(dict.fromkeys(str(value) for value in values if value))


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_REASON else text[:LONGEST_REASON] + "…"
