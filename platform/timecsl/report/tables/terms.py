"""The terms on which rows were compared: what differs between them beyond their keys, and what was tuned."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from timecsl.evaluation.config import EvaluateConfig
from timecsl.labels import value_text
from timecsl.report.document import Cell, Group, Table
from timecsl.report.setting import Setting, grouped, labels, varying_keys
from timecsl.report.study import Study, settings_of
from timecsl.spec import flatten

# Those that change no score, and those that the tables' blocks and columns already give.
IGNORED = (
    *("seed", "supervision", "method.name", "data.path", "data.appliances"),
    *("train.checkpoint_every", "train.compile", "train.capture"),
    *("evaluate.metrics", "evaluate.predictions"),
)
PARTNERS = {
    "shared": "windows that share some of their very curves",
    "coactive": "independent windows, with the appliances that are on in both",
}


class Inequality(NamedTuple):
    """One thing that differs between rows which are scored on the same data."""

    block: str
    key: str
    rows_by_value: dict[str, str]


def inequalities(study: Study) -> list[Inequality]:
    found = []
    for conditions in study.data_sets:
        terms = {setting: _terms(setting) for setting in settings_of(conditions) if setting.record}
        for key in dict.fromkeys(key for own in terms.values() for key in own):
            having = [setting for setting in terms if key in terms[setting]]
            is_own = key.startswith("method.")  # it means nothing to another method
            for settings in grouped(having, lambda s: s.keys["method"]) if is_own else [having]:
                values = {setting: value_text(terms[setting][key]) for setting in settings}
                if len(set(values.values())) > 1 and not all(_is_explained(s, key) for s in settings):
                    found.append(Inequality(study.data_title(conditions), key, _rows_by_value(values)))
    return found


def inequality_table(study: Study) -> Table | None:
    groups = []
    for block in grouped(inequalities(study), lambda found: found.block):
        rows = [
            [Cell("" if index else found.key, "problem"), Cell(value), Cell(names)]
            for found in block
            for index, (value, names) in enumerate(found.rows_by_value.items())
        ]
        groups.append(Group(block[0].block, rows))
    note = "The rows above also differ in these, as they really ran. Any may explain a gap in the scores."
    return (
        Table("Other differences between rows", note, ["What", "Value", "Rows"], groups, 3)
        if groups
        else None
    )


def tuned_keys(setting: Setting) -> str:
    """Such as `train.lr = 0.01`. Each fold has a search of its own."""
    firsts = [runs[0].entry.tuned for runs in grouped(setting.runs, lambda run: run.fold)]
    keys = dict.fromkeys(key for tuned in firsts for key in tuned)
    chosen = {key: [value_text(tuned.get(key, "?")) for tuned in firsts] for key in keys}
    return "; ".join(f"{key} = {', '.join(v if len(set(v)) > 1 else v[:1])}" for key, v in chosen.items())


def tuning_table(study: Study) -> Table | None:
    named = zip(labels(study.settings), map(tuned_keys, study.settings), strict=True)
    rows = [[Cell(label), Cell(keys)] for label, keys in named if keys]
    note = (
        "What each setting's search chose on the validation split, fold by fold if there are folds. It was "
        "then frozen for all the seeds. The search's own runs are in no mean; tuning.csv lists them."
    )
    return Table("Tuned settings", note, ["Setting", "Chosen"], [Group("", rows)], 2) if rows else None


def _terms(setting: Setting) -> dict[str, Any]:
    record, scoring = setting.record, setting.how_scored
    terms = flatten(record["config"])
    if "bf16" in record:
        terms["train.precision"] = "bf16" if record["bf16"] else "float32"  # what `auto` came to
    if "trained_on" in record and not any(key.startswith("trained_on.") for key in setting.keys):
        terms["training data"] = record["trained_on"]
    terms["tuned keys"] = sorted(setting.runs[0].entry.tuned)
    if setting.keys["supervision"] == "pairs" and "partner" in scoring:
        terms["the meaning of pairs"] = PARTNERS.get(scoring["partner"], scoring["partner"])
    terms |= {f"evaluate.{key}": scoring[key] for key in EvaluateConfig.model_fields if key in scoring}
    if scoring:
        terms["scoring code"] = scoring.get("scoring_code", "not recorded")
    terms |= {f"code of {name}": own["source_hash"] for name, own in scoring.get("own_metrics", {}).items()}
    return {key: value for key, value in terms.items() if key not in IGNORED and _acts(key, terms, scoring)}


def _acts(key: str, terms: dict[str, Any], scoring: dict[str, Any]) -> bool:
    """A run stores defaults for the sampling keys that it has no use for."""
    if (
        not key.startswith("sampling.")
        or key == "sampling.remix"
        or scoring.get("partner", "shared") == "shared"
    ):
        return True
    return key != "sampling.share" and terms["sampling.remix"] > 0


def _is_explained(setting: Setting, key: str) -> bool:
    """Whether the key is in the row's name, or was chosen by its search."""
    return key in setting.keys or key in setting.runs[0].entry.tuned


def _rows_by_value(values: dict[Setting, str]) -> dict[str, str]:
    keys = _deciding_keys(values)
    return {
        values[settings[0]]: "; ".join(dict.fromkeys(setting.name(keys) for setting in settings))
        for settings in grouped(values, values.__getitem__)
    }


def _deciding_keys(values: dict[Setting, str]) -> Sequence[str]:
    """One key, such as the method, if the value follows from it alone. Otherwise all that vary."""
    varying = varying_keys(list(values))
    for key in varying:
        groups = grouped(values, lambda setting: repr(setting.keys.get(key)))  # noqa: B023
        if all(key in group[0].keys and len({values[s] for s in group}) == 1 for group in groups):
            return [key]
    return varying
