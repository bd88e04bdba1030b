"""What a run takes over from the finished run that `train.init` names."""

from typing import Any

from timecsl.errors import ConfigError
from timecsl.method import Method
from timecsl.spec import Keys, flatten
from timecsl.trained.model import Model
from timecsl.trained.other_data import model_data_keys
from timecsl.trained.saved import load_model, read_model_record
from timecsl.trained.shipped import run_folder

FINE_TUNING_RATE = 0.25  # of the first training's rate, so that what was learnt is adjusted and not lost
FINE_TUNING_STEPS = 500


def inherited_keys(init: Any, keys: Keys) -> Keys:
    record = read_model_record(run_folder(init))
    config = record["config"]
    if "method.name" not in keys:
        load_model(init)  # refuses a method that is not installed, which the file must not name for us
    inherited = flatten(
        {key: config[key] for key in ("method", "supervision", "size", "sampling", "augment")}
    )
    inherited["views"] = config.get("views", ())
    kept = ("batch_size", "optimiser", "average")
    inherited |= {f"train.{key}": config["train"][key] for key in kept}
    inherited |= {"train.lr": config["train"]["lr"] * FINE_TUNING_RATE, "train.steps": FINE_TUNING_STEPS}
    return inherited | model_data_keys(record)


def require_same_architecture(initial: Model, fresh: Method) -> None:
    try:
        fresh.load_state_dict(initial.method.state_dict())
    except RuntimeError as error:
        raise ConfigError("train.init: a changed method.* key gives the model another shape.") from error
