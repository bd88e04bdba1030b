"""Scoring all of a sweep's models again, or on other data, into a folder that reads as a sweep."""

import logging
from dataclasses import replace
from typing import Any

from timecsl.errors import ConfigError, StoreError
from timecsl.evaluation import scoring
from timecsl.evaluation.references import reference_scores
from timecsl.evaluation.rescoring import Rescorer, Subject
from timecsl.evaluation.run import score_model
from timecsl.evaluation.stored import save_scores, scores_key
from timecsl.metrics.catalog import GROUPS
from timecsl.report.results import FOLD, TRAINED_WITHOUT, Entry, SweepResults, condition_of
from timecsl.report.writing import save_report
from timecsl.run import short_hash
from timecsl.storage.folder import Folder
from timecsl.storage.lock import exclusive

log = logging.getLogger(__name__)


def evaluate_sweep(sweep: Folder, rescorer: Rescorer, out: Folder | None) -> SweepResults:
    """The models stay where they are. What `out` already holds for the same data and keys is kept."""
    source = SweepResults.read(sweep)
    if source.scores_of:
        raise StoreError(f"{sweep} holds only scores. Their models are in {source.scores_of}.")
    if out is None:
        raise ConfigError(f"{sweep} is a sweep. Give --out, the folder for its new scores and their report.")
    _require_free(out, sweep)
    evaluation = _Evaluation(source, rescorer, out)
    with exclusive(out):
        evaluation.results.save_plan()
        try:
            evaluation.score()
        finally:
            evaluation.results.save_tables()
        save_report(evaluation.results)
    return evaluation.results


def _require_free(out: Folder, sweep: Folder) -> None:
    if not out.has("sweep.json"):
        out.require_absent("run.json", "results.csv", "references.csv", "seed_pairs.csv", "report.html")
    elif SweepResults.read(out).scores_of != str(sweep):
        raise StoreError(f"{out} holds another sweep. Choose another --out.")


def _of_training(key: str) -> str:
    return TRAINED_WITHOUT if key == FOLD else key.replace("data.", "trained_on.", 1)


class _Evaluation:
    """Every run is checked against the data before the first is scored."""

    def __init__(self, source: SweepResults, rescorer: Rescorer, out: Folder) -> None:
        self.source, self.rescorer, self.config = source, rescorer, rescorer.evaluate
        outcomes = source.outcomes
        trained = [
            e for key, e in source.entries.items() if key in outcomes and outcomes[key].status == "done"
        ]
        if not trained:
            raise StoreError(f"{source.folder} holds no finished run.")
        if left_out := len(source.entries) - len(trained):
            log.warning("Runs that have no finished model, and are left out: %d.", left_out)
        self.results = SweepResults(out, scores_key(self.config), {}, scores_of=str(source.folder))
        self.originals: dict[str, Entry] = {}
        for original in trained:
            entry = self._entry(original, self._subject(original))
            self.results.entries[entry.run_id], self.originals[entry.run_id] = entry, original

    def score(self) -> None:
        results = self.results
        for done, run_id in enumerate(results.entries):
            results.refresh(run_id)
            if run_id not in results.scores:
                log.info("Scoring run %d of %d.", done + 1, len(results.entries))
                self._score_run(run_id)
        for first, *_ in results.grouped("condition_id").values():
            if not results.has_rows(name := results.references_file(first)):
                _, data, run, _ = self._subject(self.originals[first.run_id])
                scoring.save_reference_rows(reference_scores(data, run, self.config), results.folder, name)
        for owner in {entry.run_id: entry for entry in results.floor_owners().values()}.values():
            if not results.has_rows(name := results.floor_file(owner)):
                model, data, run, _ = self._subject(self.originals[owner.run_id])
                floor = scoring.score_floor(type(model.method), run, data, self.config)
                scoring.save_reference_rows({"untrained": floor}, results.folder, name)
        if set(GROUPS["seeds"]) & set(self.config.metric_names):
            for setting in results.grouped("setting_id").values():
                self._compare_seeds(results.compared_seeds(setting))

    def _subject(self, original: Entry) -> Subject:
        method = self.rescorer.method_for(original.columns["method"])
        return self.rescorer.prepare(self.source.run_folder(original.run_id), method)

    def _entry(self, original: Entry, subject: Subject) -> Entry:
        data = (subject.data.fingerprint, subject.config.data.model_dump(mode="json"))
        run_id, columns = short_hash(original.run_id, data), original.columns
        if subject.is_other_data:  # these keys now say what a model was trained on, and no more
            columns = {_of_training(key): value for key, value in columns.items()}
        return replace(
            original,
            run_id=run_id,
            setting_id=short_hash(original.setting_id, data),
            condition_id=condition_of(subject.data.fingerprint, subject.config.data),
            folder=original.folder.removesuffix(original.run_id) + run_id,
            columns=columns,
        )

    def _score_run(self, run_id: str) -> None:
        original = self.originals[run_id]
        trained, folder = self.source.run_folder(original.run_id), self.results.run_folder(run_id)
        model, data, run, _ = self._subject(original)
        save_scores(folder, self.results.scores_key, score_model(model, data, run, self.config))
        changed: dict[str, Any] = {
            "config": run.model_dump(mode="json"),
            "data_fingerprint": data.fingerprint,
            "trained_on": model.config.data.path or model.config.data.name,
        }
        folder.write_record("run.json", self.source.record(trained, "run.json") | changed)
        folder.write_record("history.json", self.source.record(trained, "history.json"))
        replace(self.source.outcomes[original.run_id], model_bytes=None).save(folder)
        self.results.refresh(run_id)

    def _compare_seeds(self, compared: list[Entry]) -> None:
        name = self.results.seed_pairs_file(compared)
        if len(compared) > 1 and not self.results.has_rows(name):
            folders = {entry.columns["seed"]: self.results.run_folder(entry.run_id) for entry in compared}
            scoring.store_seed_pairs(folders, self.config, self.results.folder, name)
