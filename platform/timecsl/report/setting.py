"""One row of a report: the runs of one configuration, and their scores by seed or by held-out house."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, TypeVar

from timecsl.evaluation.stored import read_scores
from timecsl.labels import SIGMA, keys_text
from timecsl.metrics.result import Scores
from timecsl.report.results import FOLD, TRAINED_WITHOUT, Entry, SweepResults
from timecsl.run import Outcome

TRAINING_FACTS = ("steps", "train_seconds", "val_error")
# What a setting's mean and spread are over.
SEEDS, HOUSES, FOLD_MODELS = "seeds", "held-out houses", "folds' models"

T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Groups in the order in which they first appear."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


@dataclass(frozen=True, eq=False)
class StoredRun:
    """One run, in the sweep that holds it."""

    results: SweepResults
    entry: Entry

    @property
    def seed(self) -> int:
        return self.entry.columns["seed"]

    @property
    def fold(self) -> Any:
        return self.entry.columns.get(FOLD, self.entry.columns.get(TRAINED_WITHOUT))

    @property
    def outcome(self) -> Outcome | None:
        return self.results.outcomes.get(self.entry.run_id)

    @property
    def scores(self) -> Scores:
        return self.results.scores.get(self.entry.run_id, Scores())

    @property
    def status(self) -> str:
        status = self.outcome.status if self.outcome else "pending"
        return "unscored" if status == "done" and self.entry.run_id not in self.results.scores else status

    def with_arrays(self) -> Scores:
        folder = self.results.run_folder(self.entry.run_id)
        return read_scores(folder, self.results.scores_key, with_arrays=True) or Scores()

    def read(self, name: str) -> dict[str, Any]:
        """One of its records; empty if it is damaged, or the run has not got that far."""
        return self.results.record(self.results.run_folder(self.entry.run_id), name)


@dataclass(eq=False)
class Setting:
    """The seeds of one configuration, in each of its folds if it has any."""

    runs: list[StoredRun]
    keys: dict[str, Any]  # method, supervision and each swept key
    # By column, then by seed or pair of seeds; with folds, by fold, as the mean of its seeds.
    values: dict[str, dict[Hashable, float]] = field(default_factory=dict)
    floor: dict[str, float] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # the user's words for some of the keys

    @cached_property
    def scored(self) -> list[StoredRun]:
        return [run for run in self.runs if run.status == "done"]

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(run.status for run in self.runs)

    @cached_property
    def folds(self) -> list[Any]:
        return [fold for fold in dict.fromkeys(run.fold for run in self.runs) if fold is not None]

    @property
    def unit(self) -> str:
        columns = self.runs[0].entry.columns
        return HOUSES if FOLD in columns else FOLD_MODELS if TRAINED_WITHOUT in columns else SEEDS

    @property
    def is_flagged(self) -> bool:
        return any(run.scores.flags for run in self.scored)

    @cached_property
    def record(self) -> dict[str, Any]:
        """`run.json` of the first fold's first run that has ended; empty if none has."""
        ended = (run for run in self.runs if run.outcome and run.fold == self.runs[0].fold)
        return next(filter(None, (run.read("run.json") for run in ended)), {})

    @property
    def how_scored(self) -> dict[str, Any]:
        return self.scored[0].scores.settings if self.scored else {}

    @property
    def parameters(self) -> int | None:
        return next((r.outcome.parameters for r in self.runs if r.outcome and r.outcome.parameters), None)

    @property
    def has_readout(self) -> bool:
        return bool(self.how_scored.get("readout"))

    def sample(self, column: str) -> list[float]:
        return list(self.values.get(column, {}).values())

    def bin_means_sample(self, column: str) -> list[float]:
        """What the bin means of this setting's curves reach on a slot score."""
        return self.sample(column.replace("slot_", "bins_")) if column.startswith("slot_") else []

    def apart_from(self, *ignored: str) -> str:
        """Equal for settings that differ in these keys alone."""
        return repr(sorted((item for item in self.keys.items() if item[0] not in ignored), key=repr))

    def name(self, keys: Iterable[str]) -> str:
        parts = (self.names.get(key, keys_text({key: self.keys[key]})) for key in keys if key in self.keys)
        return (
            ", ".join(dict.fromkeys(filter(None, parts))) or self.names.get("method") or self.keys["method"]
        )

    def label(self, keys: Iterable[str]) -> str:
        """The name as it stands beside scores."""
        return f"{self.name(keys)} (read-out)" if self.has_readout else self.name(keys)

    def add(self, rows: Iterable[tuple[Any, Hashable, Mapping[str, Any]]]) -> None:
        """Each row is a fold or None, a seed or pair of seeds, and its values."""
        for unit in grouped(rows, lambda row: row[1] if row[0] is None else row[0]):
            fold, source, _ = unit[0]
            for column, value in means(values for _, _, values in unit).items():
                self.values.setdefault(column, {})[source if fold is None else fold] = value


def means(rows: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """Of each column, over the rows in which it is a finite number."""
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            if isinstance(value, int | float) and math.isfinite(value):
                columns.setdefault(name, []).append(value)
    return {name: fmean(values) for name, values in columns.items()}


def varying_keys(settings: Sequence[Setting]) -> list[str]:
    keys = dict.fromkeys(key for setting in settings for key in setting.keys)
    return [key for key in keys if len({repr(setting.keys.get(key)) for setting in settings}) > 1]


def labels(settings: Sequence[Setting]) -> list[str]:
    """Names that say only what tells these settings apart."""
    keys = varying_keys(settings)
    return [setting.label(keys) for setting in settings]


def sigma_series(settings: Sequence[Setting]) -> tuple[list[Any], list[dict[Any, Setting]]]:
    """The swept values of σ, weakest correlation first, and the settings that differ only in it."""
    swept = [setting for setting in settings if SIGMA in setting.keys]
    sigmas = sorted({setting.keys[SIGMA] for setting in swept}, key=float, reverse=True)
    groups = grouped(swept, lambda setting: setting.apart_from(SIGMA))
    return sigmas, [{setting.keys[SIGMA]: setting for setting in group} for group in groups]
