"""A sweep's tables, built from its folder. Storage is the record, so this also works on an unfinished one."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from timecsl.errors import DamagedError, StoreError
from timecsl.evaluation.stored import read_scores
from timecsl.metrics.catalog import BY_LAYOUT, REGROUPED, describe
from timecsl.metrics.result import Scores
from timecsl.report.wording import shape_text
from timecsl.run import Outcome, Run, short_hash
from timecsl.storage.csv_text import to_csv
from timecsl.storage.folder import Folder

if TYPE_CHECKING:
    from timecsl.data.config import DataConfig

MAX_COMPARED_SEEDS = 16  # pairs grow with the square
FOLD = "fold"
TRAINED_WITHOUT = "trained_without"  # a fold's house, where its models are scored on other data
NO_OWN_SLOTS = f"a flat code has no slots of its own, so compare the columns that end in {REGROUPED}"
Row = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """One run, as `sweep.json` lists it."""

    run_id: str
    setting_id: str  # shared by its seeds
    condition_id: str  # shared by runs that are scored on the same data, and so have the same references
    folder: str
    columns: Row  # method, supervision, seed and each swept key
    tuned: Row = field(default_factory=dict)  # what a search chose for it

    @classmethod
    def of(cls, run: Run, tuned: Row | None = None) -> "Entry":
        config = run.config
        columns = {"method": config.method_name, "supervision": config.supervision, "seed": config.seed}
        condition = condition_of(run.data_fingerprint, config.data)
        return cls(run.id, run.setting_id, condition, run.folder.name, columns | run.swept, tuned or {})


def condition_of(fingerprint: str, data: "DataConfig") -> str:
    from timecsl.data.config import CORRELATION_KEYS

    correlation = data.model_dump(mode="json", include=set(CORRELATION_KEYS))
    return short_hash(fingerprint, correlation if math.isfinite(data.sigma) else None)


@dataclass
class SweepResults:
    folder: Folder
    scores_key: str
    entries: dict[str, Entry]  # by run id, in the sweep's order
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    scores: dict[str, Scores] = field(default_factory=dict)
    damaged: dict[str, None] = field(default_factory=dict)  # the files that were found so, in order
    scores_of: str | None = None  # the sweep whose models these scores are of, if it is another one

    @classmethod
    def read(cls, location: str | os.PathLike[str] | Folder) -> "SweepResults":
        folder = Folder.at(location)
        if not folder.has("sweep.json"):
            again = f" It is one run: `timecsl sweep {folder} --out DIR` trains it as a sweep."
            hint = again if folder.has("run.json") else ""
            raise StoreError(f"{folder} holds no sweep (sweep.json is missing).{hint}")
        try:
            record = folder.read_record("sweep.json")
            entries = {run["run_id"]: Entry(**run) for run in record["runs"]}
            results = cls(folder, record["scores_key"], entries, scores_of=record.get("scores_of"))
        except (DamagedError, KeyError, TypeError) as error:
            raise DamagedError(
                f"{folder / 'sweep.json'} is damaged, or timecsl did not write it. "
                "The sweep's own command writes it again, and keeps the runs that are finished."
            ) from error
        with ThreadPoolExecutor(1 if folder.is_local else 16) as pool:
            list(pool.map(results.refresh, results.entries))
        return results

    def save_plan(self) -> None:
        if self.folder.has("sweep.json") and not self._is_ours():
            raise StoreError(f"{self.folder / 'sweep.json'} would be overwritten. Choose another --out.")
        runs = [asdict(entry) for entry in self.entries.values()]
        plan = {"scores_key": self.scores_key, "runs": runs}
        self.folder.write_record(
            "sweep.json", plan | ({"scores_of": self.scores_of} if self.scores_of else {})
        )

    def _is_ours(self) -> bool:
        """A damaged plan is known by the runs beside it."""
        runs = self.folder / "runs"
        is_plan = b'"scores_key"' in self.folder.read("sweep.json")[:100]
        return is_plan or any((runs / name).has("run.json") for name in runs.names())

    def run_folder(self, run_id: str) -> Folder:
        return self.folder / "runs" / self.entries[run_id].folder

    def refresh(self, run_id: str) -> None:
        folder = self.run_folder(run_id)
        file = str(folder / f"scores-{self.scores_key}.json")
        if outcome := Outcome.read(folder):
            self.outcomes[run_id] = outcome
            try:
                if outcome.status == "done" and (scores := read_scores(folder, self.scores_key)):
                    self.scores[run_id] = scores
                self.damaged.pop(file, None)
            except DamagedError:
                self.damaged[file] = None

    def record(self, folder: Folder, name: str) -> Row:
        """Empty if the file is absent, or damaged, which is noted."""
        try:
            return folder.read_record(name) if folder.has(name) else {}
        except DamagedError:
            self.damaged[str(folder / name)] = None
            return {}

    def has_rows(self, name: str) -> bool:
        """Whether a file of shared scores is whole. If it is not, it is about to be written again."""
        whole = "rows" in self.record(self.folder, name)
        self.damaged.pop(str(self.folder / name), None)
        return whole

    @property
    def split(self) -> str:
        return next((scores.settings.get("split", "test") for scores in self.scores.values()), "test")

    def grouped(self, by: str) -> dict[str, list[Entry]]:
        groups: dict[str, list[Entry]] = {}
        for entry in self.entries.values():
            groups.setdefault(getattr(entry, by), []).append(entry)
        return groups

    def references_file(self, first: Entry) -> str:
        """Named by a condition's first run."""
        return f"shared-scores/references-{short_hash(first.run_id, self.scores_key)}.json"

    def references_of(self, condition_id: str) -> list[Row]:
        first = next(entry for entry in self.entries.values() if entry.condition_id == condition_id)
        return [row for row in self._rows(self.references_file(first)) if row["reference"] != "untrained"]

    def floor_file(self, owner: Entry) -> str:
        return f"shared-scores/floor-{short_hash(owner.run_id, self.scores_key)}.json"

    def floor_owners(self) -> dict[str, Entry]:
        """For each scored run, the first of its data, method and size of code: untrained, its floor."""
        firsts: dict[tuple[str, ...], Entry] = {}
        owners = {}
        for run_id, entry in self.entries.items():
            if run_id in self.scores:
                kind = (entry.condition_id, entry.columns["method"], _code(self.scores[run_id]))
                owners[run_id] = firsts.setdefault(kind, entry)
        return owners

    def floors(self) -> dict[str, Row]:
        """The untrained scores that belong to each scored run."""
        owners = self.floor_owners()
        floors = {run_id: self._floor(owner) for run_id, owner in owners.items() if owner.run_id == run_id}
        return {run_id: floors[owner.run_id] for run_id, owner in owners.items()}

    def _floor(self, owner: Entry) -> Row:
        rows = self._rows(self.floor_file(owner))
        # Format version 1 has one floor among a condition's references: that of its first run.
        rows = rows or [r for r in self._rows(self.references_file(owner)) if r["reference"] == "untrained"]
        return rows[0] if rows else {}

    def compared_seeds(self, setting: list[Entry]) -> list[Entry]:
        return [entry for entry in setting if entry.run_id in self.scores][:MAX_COMPARED_SEEDS]

    def seed_pairs_file(self, compared: list[Entry]) -> str:
        return f"shared-scores/seeds-{short_hash([entry.run_id for entry in compared], self.scores_key)}.json"

    def pairs_of(self, setting: list[Entry]) -> list[Row]:
        compared = self.compared_seeds(setting)
        return self._rows(self.seed_pairs_file(compared)) if len(compared) > 1 else []

    def table(self, beside_slots: bool = False) -> pd.DataFrame:
        """One row per run. An undefined score is an empty cell, with its reason under `undefined`."""
        heads, values, tails = [], [], []
        beside_slots = beside_slots or mixes_layouts(self.scores.values())
        for run_id, entry in self.entries.items():
            outcome, scores = self.outcomes.get(run_id), self.scores.get(run_id, Scores())
            borrowed = borrowed_slot_scores(scores) if beside_slots else []
            reasons = scores.reasons | dict.fromkeys(borrowed, NO_OWN_SLOTS)
            heads.append(
                {"run_id": run_id, "status": outcome.status if outcome else "pending", **_cells(entry)}
            )
            values.append(scores.values | dict.fromkeys(borrowed))
            facts = ("val_error", "steps", "parameters", "train_seconds", "reason")
            tails.append(
                {name: getattr(outcome, name, None) for name in facts}
                | {
                    "split": scores.settings.get("split"),
                    "readout": scores.settings.get("readout"),
                    "code": _code(scores),
                    "flags": "; ".join(scores.flags),
                }
                | {"undefined": _reasons(reasons), "folder": f"runs/{entry.folder}"}
            )
            if name := scores.settings.get("predictions_file"):
                tails[-1]["predictions"] = f"runs/{entry.folder}/{name}"
        scored = pd.DataFrame(values, index=range(len(values)), dtype=float)
        means_first = sorted(scored.columns, key=lambda name: "/" in name)
        return pd.concat([pd.DataFrame(heads), scored[means_first], pd.DataFrame(tails)], axis=1)

    def references(self) -> pd.DataFrame:
        """The zero, mean, untrained and oracle rows of each condition, with the keys that tell it apart."""
        conditions = self.grouped("condition_id")
        rows, owners, floors = [], self.floor_owners(), self.floors()
        for condition_id, entries in conditions.items():
            cells = [_cells(entry) for entry in entries]
            common = {k: v for k, v in cells[0].items() if all(other.get(k) == v for other in cells)}
            keys = {
                k: v
                for k, v in common.items()
                if k.startswith(("data.", "variant", FOLD)) and len(conditions) > 1
            }
            own = self.references_of(condition_id) + [
                floors[e.run_id] | {"method": e.columns["method"], "code": _code(self.scores[e.run_id])}
                for e in entries
                if owners.get(e.run_id) is e and floors[e.run_id]
            ]
            own.sort(key=lambda row: row["reference"] == "oracle")  # the ceiling comes last
            rows += [{"condition_id": condition_id, **keys, **row} for row in own]
        return pd.DataFrame(rows)

    def seed_pairs(self) -> pd.DataFrame:
        """One row for each pair of a setting's seeds."""
        rows = []
        for setting_id, entries in self.grouped("setting_id").items():
            keys = {"setting_id": setting_id} | {k: v for k, v in _cells(entries[0]).items() if k != "seed"}
            rows += [keys | p | {"undefined": _reasons(p["undefined"])} for p in self.pairs_of(entries)]
        return pd.DataFrame(rows)

    def save_tables(self, complete: bool = True) -> None:
        self.folder.write("results.csv", to_csv(self.table()))
        if complete:
            self._save_metrics()
            for name, table in (("references.csv", self.references()), ("seed_pairs.csv", self.seed_pairs())):
                if len(table):
                    self.folder.write(name, to_csv(table))
                else:
                    self.folder.delete(name)

    def _save_metrics(self) -> None:
        """A run that was not scored again may still hold the `metrics.json` of other `evaluate` keys."""
        for run_id, scores in self.scores.items():
            folder = self.run_folder(run_id)
            if self.record(folder, "metrics.json") != scores.values:
                folder.write_record("metrics.json", scores.values)
                self.damaged.pop(str(folder / "metrics.json"), None)

    def _rows(self, name: str) -> list[Row]:
        return self.record(self.folder, name).get("rows", [])


def mixes_layouts(all_scores: Iterable[Scores]) -> bool:
    """Whether some codes come in slots and others are flat."""
    return {len(scores.settings.get("code_shape", ())) for scores in all_scores} >= {1, 2}


def borrowed_slot_scores(scores: Scores) -> list[str]:
    """A flat code's slot scores. The truth formed its slots, so they must not stand beside a model's own."""
    if len(scores.settings.get("code_shape", ())) != 1:
        return []
    own = (column for column in scores.values if REGROUPED not in column)
    return [column for column in own if (metric := describe(column)) and metric.name in BY_LAYOUT]


def _code(scores: Scores) -> str:
    return shape_text(scores.settings.get("code_shape", ()))


def _cells(entry: Entry) -> Row:
    """JSON has no infinity, and a table cell should be hashable."""
    return {
        key: math.inf if value == "inf" else json.dumps(value) if isinstance(value, list | dict) else value
        for key, value in entry.columns.items()
    }


def _reasons(reasons: Mapping[str, str]) -> str:
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names_by_reason.setdefault(reason, []).append(name)
    return "; ".join(f"{', '.join(names)}: {reason}" for reason, names in names_by_reason.items())
