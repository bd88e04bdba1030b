"""Scoring a finished run again, or on other data, without training."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from timecsl.config import RunConfig
from timecsl.data.catalog import Catalog
from timecsl.data.config import DataConfig
from timecsl.data.dataset import Dataset
from timecsl.data.power.own_houses import DataFunction
from timecsl.errors import ConfigError
from timecsl.evaluation.config import EvaluateConfig
from timecsl.evaluation.run import score_model
from timecsl.evaluation.scoring import score_constant_predictors
from timecsl.metrics.result import Scores
from timecsl.registry import MethodReference, installed_methods, method_name
from timecsl.schema import Settings
from timecsl.spec import flatten, nest
from timecsl.storage.folder import Folder
from timecsl.trained.model import Model
from timecsl.trained.other_data import adapt_to, model_data_keys, require_unseen_test_rows
from timecsl.trained.own_data import with_data_function
from timecsl.trained.saved import load_model, read_model_record
from timecsl.validation_messages import checked

log = logging.getLogger(__name__)

METRICS_FILE, PREDICTIONS_FILE = "metrics.json", "predictions.parquet"


class RescoringConfig(Settings):
    data: DataConfig = DataConfig()
    evaluate: EvaluateConfig = EvaluateConfig()


class Subject(NamedTuple):
    """A model, with the data that it is about to be scored on."""

    model: Model
    data: Dataset
    config: RunConfig  # the run's, with the keys of this data
    is_other_data: bool


class Rescorer:
    """Another path or `data.name` starts from default keys; anything else, from each run's own."""

    def __init__(self, overrides: Mapping[str, Any], methods: Sequence[MethodReference]) -> None:
        keys, self.methods = with_data_function(flatten(overrides)), methods
        self._data_keys = {key: keys.pop(key) for key in list(keys) if key.startswith("data.")}
        self.evaluate = checked(RescoringConfig, nest(keys)).evaluate
        self._catalog = Catalog(missing_ok=True, scoring_only=True)
        self._said: set[str] = set()

    def prepare(self, run: Folder, method: MethodReference | None) -> Subject:
        record, model = read_model_record(run, method), load_model(run, method)
        is_other_data = self._names_other_data(record["config"]["data"]["name"])
        own = {} if is_other_data else flatten({"data": record["config"]["data"]})
        keys = own | model_data_keys(record) | self._data_keys
        if isinstance(path := keys.get("data.path"), str) and path.startswith("<DataFrame"):
            raise ConfigError("This run was trained on a DataFrame. Give it again as data.path.")
        config = checked(RescoringConfig, nest(self._catalog.complete(keys))).data
        data = self._catalog.dataset(config)
        for note in data.notes:
            self._warn(note)
        if (scored := data.metered(self.evaluate.split)) is not None:
            metered = zip(data.info.sources, scored.metered_appliances, strict=True)
            if missing := [name for name, found in metered if not found]:
                self._warn(f"Left out of the means, as this data does not meter them: {', '.join(missing)}.")
        if self.evaluate.split == "test":
            if is_other_data and scored is not None and not (config.test_houses or config.test):
                self._warn(
                    f"Only the last {config.test_share:.0%} of each house is scored. "
                    "Name houses in data.test_houses to score all of their rows."
                )
            require_unseen_test_rows(model, run, data, config)
        scored_as = model.config.model_copy(update={"data": config})
        return Subject(model, adapt_to(model, data), scored_as, is_other_data)

    def method_for(self, name: str) -> MethodReference | None:
        """Which of the given classes a sweep's run needs. Its stored name is never imported."""
        if name in installed_methods():
            return None
        named = [method for method in self.methods if method_name(method) == name]
        if named:
            return named[0]
        return self.methods[0] if len(self.methods) == 1 else None  # its file may have been renamed

    def _names_other_data(self, stored_name: str) -> bool:
        """A run's own data function has to be named again, and is then no other data."""
        name = self._data_keys.get("data.name")
        is_own_function = isinstance(name, DataFunction) and name.name == stored_name
        has_path = any(key.startswith("data.path") for key in self._data_keys)
        return has_path or (name is not None and not is_own_function)

    def _warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            log.warning("%s", text)


def rescore(run: Folder, rescorer: Rescorer, out: Folder | None) -> Scores:
    """With `out`, the scores are written there, and the predictions if they are asked for."""
    if len(rescorer.methods) > 1:
        raise ConfigError(f"{run} is one run, so it takes one --method.")
    if out is not None:
        out.require_absent(METRICS_FILE, PREDICTIONS_FILE)
    model, data, config, _ = rescorer.prepare(run, next(iter(rescorer.methods), None))
    scores = score_model(model, data, config, rescorer.evaluate)
    scores.references = score_constant_predictors(data, config, rescorer.evaluate)
    if out is not None:
        if scores.predictions is not None:
            out.write(PREDICTIONS_FILE, scores.predictions.to_parquet(index=False))
            scores.settings["predictions_file"] = str(out / PREDICTIONS_FILE)
        out.write_record(METRICS_FILE, scores.values)
    elif scores.predictions is not None:
        log.info("Give --out to save the predictions. In Python they are `scores.predictions`.")
    return scores
