"""Tuning a model on a home's own mains, with what it finds there standing in for sub-meters."""

import logging
import tempfile
from dataclasses import asdict, replace

import numpy as np

from timecsl.config import RunConfig
from timecsl.data.config import DataConfig
from timecsl.data.dataset import Dataset
from timecsl.data.power.households import Households
from timecsl.data.power.splits import SPLITS, Piece
from timecsl.data.recording import Recording
from timecsl.errors import ConfigError, DataError, IncompleteError, StoreError
from timecsl.run import Materials, Run
from timecsl.storage.folder import Folder
from timecsl.trained.disaggregation import splittable_rows
from timecsl.trained.model import Model
from timecsl.trained.other_data import adapt_to, power_settings
from timecsl.trained.saved import load_model, save_model
from timecsl.training.loop import Trainer

log = logging.getLogger(__name__)

LEAST_DAYS, MOST_DAYS = 14, 365
STEPS, BATCH_SIZE = 1000, 24
RATE = 0.1  # of the model's own
QUIET_W = 15
PAUSE_STEPS = 10  # a longer silence ends a run
LEAST_PEAK, HIGHEST_PEAK = 0.5, 1.05  # of the usual one
REMIX = 0.9  # on real windows it would only learn to repeat itself
OVERLAP = 8  # the labels are worth more blending than a plain split


def require_adaptable(model: Model, out: Folder | None) -> None:
    if model.config.supervision != "sources" or not model.method.offers("separate"):
        raise ConfigError("Only a model that was trained on appliances' curves (`sources`) can adapt.")
    if out is not None and out.names():
        raise StoreError(f"{out} is not empty. Choose a new folder for the adapted model.")


def adapted(model: Model, recording: Recording, out: Folder | None = None) -> Model:
    """A copy of the model for this home. Its ranges stay the original's."""
    home, names = _labelled(model, recording), model.info.sources
    config = _config(model)
    # The labels are the model's own, so no rows could validate or test it.
    pieces = [Piece(split, home, np.arange(len(home.steps))) for split in SPLITS]
    data = Households.from_pieces(pieces, names, config.data)
    log.info("Adapting to %s, which takes a minute or two.", recording.house)
    calibration = model.calibration.model_copy(update={"adapted_to": recording.house})
    tuned = replace(
        _trained(model, config, adapt_to(model, data)), calibration=calibration, marks=model.marks
    )
    if out is not None:
        save_model(tuned, out)
    return tuned


def _trained(model: Model, config: RunConfig, data: Dataset) -> Model:
    with tempfile.TemporaryDirectory(prefix="timecsl-") as scratch:
        run = Run(
            id="adapting",
            setting_id="adapting",
            label="adapting",
            folder=Folder.at(scratch),
            config=config,
            method=type(model.method),
            method_hash="",
            data_fingerprint=data.fingerprint,
            materials_key="",
        )
        trainer = Trainer(run, Materials(data, model.method.state_dict()), model.device)
        while trainer.outcome is None:
            trainer.advance()
        if trainer.outcome.status != "done":
            raise IncompleteError(f"Adapting failed: {trainer.outcome.reason}.")
        return load_model(run.folder, run.method, str(model.device))


def _labelled(model: Model, recording: Recording) -> Recording:
    """The home's latest readings, with the model's own curves as its sub-meters."""
    rows = np.flatnonzero(splittable_rows(recording))[-int(MOST_DAYS * 86400 / recording.period_s) :]
    if (days := len(rows) * recording.period_s / 86400) < LEAST_DAYS:
        raise DataError(
            f"{recording.house}: adapting needs {LEAST_DAYS} days of readings, and it has {days:.1f}."
        )
    home = replace(
        recording,
        steps=recording.steps[rows],
        aggregate_w=recording.aggregate_w[rows],
        coarse=None,
        hidden=None,
    )
    power_w = model.split(home, OVERLAP)
    if cause := power_w.attrs["cannot_tell"]:
        raise DataError(f"{home.house}: the model cannot adapt, because {cause}.")
    curves_w = {name: _cleaned(power_w[name].to_numpy(np.float32)) for name in model.info.sources}
    return replace(home, appliances_w=curves_w)


def _cleaned(curve_w: np.ndarray) -> np.ndarray:
    """A home has one make of each appliance, so runs that peak well below its usual power are mistakes."""
    curve_w = curve_w * (curve_w >= QUIET_W)
    on = np.flatnonzero(curve_w)
    if len(on) == 0:
        return curve_w
    firsts = np.flatnonzero(np.diff(on, prepend=-np.inf) > PAUSE_STEPS)
    peaks_w, energies = np.maximum.reduceat(curve_w[on], firsts), np.add.reduceat(curve_w[on], firsts)
    usual_w = np.quantile(peaks_w, 0.5, weights=energies, method="inverted_cdf")
    curve_w[on] *= np.repeat(peaks_w >= LEAST_PEAK * usual_w, np.diff(firsts, append=len(on)))
    return np.minimum(curve_w, HIGHEST_PEAK * usual_w)


def _config(model: Model) -> RunConfig:
    config = model.config
    data = DataConfig(name="files", **power_settings(asdict(model.info)))
    train: dict[str, object] = {
        "steps": STEPS,
        "batch_size": BATCH_SIZE,
        "lr": RATE * config.train.lr,
        "workers": 1,
    }
    train |= {"validate_every": STEPS, "checkpoint_every": 2 * STEPS, "validation_rows": 2, "keep": "last"}
    return config.model_copy(
        update={
            "data": data,
            "sampling": config.sampling.model_copy(update={"remix": REMIX}),
            "train": config.train.model_copy(update=train),
        }
    )
