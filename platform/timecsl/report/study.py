"""The settings of one or more sweeps, by the data that they are scored on, and the columns that they fill."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from timecsl.errors import ConfigError, suggestion
from timecsl.labels import keys_text
from timecsl.metrics.catalog import BY_LAYOUT, CORRELATED, METRICS, REGROUPED, Metric, describe
from timecsl.report import wording
from timecsl.report.choices import Choices, rename, shorten_paths
from timecsl.report.gathering import SPLIT, SWEEP, condition_id, gather
from timecsl.report.results import SweepResults, mixes_layouts
from timecsl.report.setting import TRAINING_FACTS, Setting, StoredRun, grouped, means, varying_keys

HEADLINES = ("mae_w", "rmse_w", "f1", "slot_mcc_strong", "slot_r2", "slot_dci", "slot_rmig", "slot_tds")
DIMENSION_HEADLINES = ("mcc_strong_out", "mcc_weak_out", "mig")  # for data that is not power


@dataclass(eq=False)
class Condition:
    """Settings that share their data and correlation, and so their reference rows."""

    settings: list[Setting]

    @cached_property
    def references(self) -> dict[str, dict[str, float]]:
        """Zero, mean and the oracle, or whichever rows this kind of data has. Folds are averaged."""
        runs = (run for setting in self.settings for run in setting.runs)
        rows: dict[tuple[str, str], dict[str, Any]] = {}  # by reference and fold
        for run, *_ in grouped(runs, lambda run: (id(run.results), run.entry.condition_id)):
            for row in run.results.references_of(run.entry.condition_id):
                key = row["reference"], run.entry.condition_id
                rows[key] = row | rows.get(key, {})
        return {keys[0][0]: means(rows[key] for key in keys) for keys in grouped(rows, lambda key: key[0])}

    @cached_property
    def floors(self) -> dict[str, dict[str, float]]:
        """By method, and by the size of its code where a method has several."""
        floors = {}
        for alike in grouped((s for s in self.settings if s.floor), lambda setting: setting.keys["method"]):
            sizes = grouped(alike, lambda setting: repr(setting.how_scored.get("code_shape")))
            for setting, *_ in sizes:
                name = setting.keys["method"]
                if all(other.names.get("method") == setting.names.get("method") for other in alike):
                    name = setting.names.get("method") or name
                if len(sizes) > 1:
                    name += f", code {wording.shape_text(setting.how_scored.get('code_shape', ()))}"
                floors[name] = setting.floor
        return floors

    @cached_property
    def scale(self) -> dict[str, dict[str, float]]:
        """All the reference rows in the order of a table, which ends with the ceiling."""
        rows = self.references | {f"untrained {name}": values for name, values in self.floors.items()}
        return dict(sorted(rows.items(), key=lambda row: row[0] == "oracle"))

    @property
    def record(self) -> dict[str, Any]:
        return next(filter(None, (setting.record for setting in self.settings)), {})

    @property
    def data_id(self) -> Hashable:
        """Shared by conditions that differ only in correlation: they are tested on the same windows."""
        first = self.settings[0]
        fingerprint = self.record.get("data_fingerprint") or first.runs[0].entry.condition_id
        return fingerprint, tuple(first.folds), first.runs[0].results.split


class Study:
    def __init__(self, *sweeps: SweepResults, choices: Choices | None = None) -> None:
        self.sweeps, self.choices = sweeps, choices or Choices()
        self.settings = gather(sweeps)
        self.conditions = [
            Condition(sorted(settings, key=_search_rank) if self.is_search else settings)
            for settings in grouped(self.settings, condition_id)
        ]
        self._conditions = {s: condition for condition in self.conditions for s in condition.settings}
        self.data_sets = grouped(self.conditions, lambda condition: condition.data_id)
        known = [*self.columns, *TRAINING_FACTS]
        for column in self.choices.columns:
            if column not in known:
                raise ConfigError(f"--columns: no run has the score {column!r}. {suggestion(column, known)}")
        shorten_paths(self.settings)
        rename(self.settings, {old: new for old, new in self.choices.names.items() if old not in known})

    @cached_property
    def runs(self) -> list[StoredRun]:
        return [run for setting in self.settings for run in setting.runs]

    @cached_property
    def has_folds(self) -> bool:
        return any(setting.folds for setting in self.settings)

    @cached_property
    def units(self) -> list[str]:
        return list(dict.fromkeys(setting.unit for setting in self.settings))

    @cached_property
    def mixes_layouts(self) -> bool:
        return mixes_layouts(run.scores for run in self.runs)

    @cached_property
    def is_search(self) -> bool:
        """Whether one method's settings compete, so that the validation error is what ranks them."""
        varying = varying_keys(self.settings)
        if not varying or len(self.sweeps) > 1 or {"method", "supervision", "variant"} & set(varying):
            return False
        pruned = any(setting.statuses["pruned"] for setting in self.settings)
        return pruned or all(len(setting.runs) == 1 for setting in self.settings)

    @cached_property
    def own_metrics(self) -> dict[str, Metric]:
        """As they were described when they ran. Their code is never imported."""
        return {
            name: Metric(name, "own", said["meaning"], said["higher_is_better"], (-math.inf, math.inf))
            for setting in self.settings
            for name, said in setting.how_scored.get("own_metrics", {}).items()
        }

    def describe(self, column: str) -> Metric | None:
        return self.own_metrics.get(column.partition("/")[0].removesuffix(CORRELATED)) or describe(column)

    def arrow(self, column: str) -> str:
        metric = self.describe(column)
        return metric.arrow if metric else "↓" if column == "val_error" else ""

    def title(self, column: str) -> str:
        """A column's heading, with its unit and direction."""
        names, (score, _, appliance) = self.choices.names, column.partition("/")
        name = ", ".join(filter(None, [names.get(score) or wording.title(score), appliance]))
        return f"{names.get(column) or name} {self.arrow(column)}".rstrip()

    @cached_property
    def columns(self) -> list[str]:
        """Every score that some run has, in the catalogue's order."""
        found = dict.fromkeys(column for setting in self.settings for column in setting.values)
        order = {name: index for index, name in enumerate([*METRICS, *self.own_metrics])}
        ranks = {column: order[metric.name] for column in found if (metric := self.describe(column))}
        return sorted(ranks, key=ranks.__getitem__)

    @cached_property
    def headlines(self) -> list[str]:
        if self.choices.columns:
            return list(self.choices.columns)
        wanted = HEADLINES if "mae_w" in self.columns else DIMENSION_HEADLINES + HEADLINES
        present = {*self.columns, *(name.replace("bins_", "slot_") for name in self.columns)}
        shown = [name for name in wanted if name in present][: len(HEADLINES)]
        if "bins_mae_w" in self.columns:
            shown.insert(sum(not name.startswith("slot_") for name in shown), "slot_mae_w")
        shown = [*map(self.on_one_scale, shown), *(name for name in self.own_metrics if name in present)]
        return shown or [name for name in self.columns if "/" not in name][: len(HEADLINES)]

    def on_one_scale(self, column: str) -> str:
        """The column in which slots and flat codes compare, if there are both."""
        return column + REGROUPED if self.mixes_layouts and column in BY_LAYOUT else column

    @cached_property
    def main_columns(self) -> list[str]:
        needs_error = (self.is_search and not self.choices.columns) or not self.headlines
        return [*self.headlines, "val_error"] if needs_error else self.headlines

    def leading(self, *preferred: str) -> list[str]:
        """As many headlines as are preferred, with others in place of those that this sweep lacks."""
        wanted = set(map(self.on_one_scale, preferred))
        ranked = sorted(self.headlines, key=lambda name: name not in wanted)[: len(wanted)]
        return [name for name in self.headlines if name in ranked]

    @cached_property
    def varying(self) -> list[str]:
        return varying_keys(self.settings)

    def condition_of(self, setting: Setting) -> Condition:
        return self._conditions[setting]

    def data_keys(self, settings: Sequence[Setting]) -> dict[str, Any]:
        """What these settings share about their data, and the rest of the study does not."""
        if len(self.conditions) == 1:
            return {}
        differing = varying_keys(settings)
        return {
            key: settings[0].keys.get(key)
            for key in self.varying
            if key.startswith(("data.", "variant", SPLIT, SWEEP)) and key not in differing
        }

    def data_title(self, conditions: Sequence[Condition]) -> str:
        settings = settings_of(conditions)
        keys = {key: value for key, value in self.data_keys(settings).items() if value is not None}
        parts = (settings[0].names.get(key, keys_text({key: value})) for key, value in keys.items())
        title = ", ".join(filter(None, parts))
        if len(self.units) == 1:
            return title
        return f"{title} (over {' or '.join(dict.fromkeys(s.unit for s in settings))})".lstrip()


def settings_of(conditions: Iterable[Condition]) -> list[Setting]:
    return [setting for condition in conditions for setting in condition.settings]


def _search_rank(setting: Setting) -> tuple[int, float]:
    """Finished seeds come first, since a pruned run's error is from an earlier step."""
    errors = setting.sample("val_error")
    return -setting.statuses["done"], sum(errors) / len(errors) if errors else math.inf
