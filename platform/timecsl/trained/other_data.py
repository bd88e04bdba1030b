"""What a trained model fixes about any data that it meets later, and which rows it may be tested on."""

import logging
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

from timecsl.data.catalog import Catalog
from timecsl.data.config import DataConfig
from timecsl.data.dataset import Dataset
from timecsl.errors import ConfigError, DataError, TimeCSLError
from timecsl.spec import Keys, flatten, nest
from timecsl.storage.folder import Folder
from timecsl.trained.model import Model
from timecsl.trained.seen_rows import SeenRows
from timecsl.validation_messages import checked

log = logging.getLogger(__name__)


def adapt_to(model: Model, data: Any) -> Dataset:
    """The data set as the trained model expects to see it."""
    for field in ("kind", "shape", "sources", "period_s"):
        if (ours := getattr(model.info, field)) != (theirs := getattr(data.info, field)):
            raise ConfigError(f"The run was trained with {field} {ours}, and this data has {theirs}.")
    return replace(data, info=replace(model.info, thresholds_w=data.info.thresholds_w))


def model_data_keys(record: dict[str, Any]) -> Keys:
    """The data keys that a trained model fixes, whatever data it meets next."""
    if record["data"]["kind"] == "power":
        settings = power_settings(record["data"])
    else:
        settings = {key: value for key, value in record["config"]["data"].items() if key != "path"}
    return {f"data.{key}": value for key, value in settings.items()}


def power_settings(info: dict[str, Any]) -> dict[str, Any]:
    """The `data` settings that give a model's windows, from its `DataInfo` as it is stored."""
    return {
        "appliances": info["sources"],
        "window": info["shape"][-1],
        "period_s": info["period_s"],
        "thresholds_w": dict(zip(info["sources"], info["thresholds_w"], strict=True)),
    }


def require_unseen_test_rows(model: Model, run: Folder, data: Dataset, config: DataConfig) -> SeenRows | None:
    """Refuse data whose test split holds rows that this run, or one that it was tuned from, has seen.

    Args:
        model, run: A finished run's model, and its folder.
        data: The data set that `config` describes.
        config: Its keys.

    Returns:
        The marks of those rows, or None for a run that stored none and whose data is gone.
    """
    seen = SeenRows.from_tensors(model.marks) or _rebuilt_rows(run, config.path, ancestors=())
    if seen is not None and data.fingerprint != _own_fingerprint(run) and seen.occur_in(data, "test"):
        raise DataError(
            f"The test split of {config.path or config.name} holds rows that the model in {run} was "
            "trained or validated on. Test on other houses or dates, or on the run's own test split."
        )
    return seen


def _own_fingerprint(run: Folder) -> str | None:
    return run.read_record("run.json").get("data_fingerprint") if run.has("run.json") else None


def _rebuilt_rows(run: Folder, other_path: str | None, ancestors: tuple[str, ...]) -> SeenRows | None:
    """Format version 1 stored no marks. They can be made again from the run's data, or from a copy."""
    record = run.read_record("model.json")
    keys, seen = flatten({"data": record["config"]["data"]}), None
    for path in dict.fromkeys([keys["data.path"], other_path]):
        catalog = Catalog(missing_ok=True)
        with suppress(TimeCSLError):
            config = checked(DataConfig, nest(catalog.complete(keys | {"data.path": path}))["data"])
            data = catalog.dataset(config)
            same_scale = all(math.isclose(getattr(data.info, k), record["data"][k]) for k in ("mean", "std"))
            if same_scale or data.fingerprint == _own_fingerprint(run):
                seen = SeenRows.of(data)
                break
    if seen is None:
        log.warning(
            "%s does not record its training rows, and its data has changed or gone. "
            "Make sure yourself that the test split holds none of them.",
            run,
        )
    init = record["config"]["train"]["init"]
    if init is None or init in ancestors or not Folder.at(init).has("model.json"):
        return seen
    earlier = _rebuilt_rows(Folder.at(init), other_path, (*ancestors, init))
    return seen | earlier if seen and earlier else seen or earlier
