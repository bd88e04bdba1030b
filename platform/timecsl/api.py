"""The Python calls. The command line is a thin layer over these."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from timecsl.spec import SpecSource

if TYPE_CHECKING:
    import pandas as pd

    from timecsl.metrics.result import Scores
    from timecsl.model import Model
    from timecsl.registry import MethodReference

Location = str | os.PathLike[str]
Overrides = Mapping[str, Any] | None


def sweep(
    spec: SpecSource,
    overrides: Overrides = None,
    *,
    out: Location,
    address: str | None = None,
    progress: bool = True,
) -> "pd.DataFrame":
    """Train and score every run of a spec under Ray Tune, and return one row per run.

    `spec` is a YAML file, a shipped name or a mapping. Calling again resumes. Ray starts on this machine
    unless `address`, `RAY_ADDRESS` or the caller's own `ray.init` gives a cluster. If the sweep is
    interrupted or a run fails, `IncompleteError` is raised with the table as its `results`.
    """
    from timecsl.store import Folder
    from timecsl.sweep_config import Spec

    parsed = Spec.read(spec, overrides)  # first, so that a typo is reported before the slow imports

    from timecsl.distributed.driver import run_sweep

    return run_sweep(parsed, Folder.at(out), address, progress).table()


def plan(spec: SpecSource, overrides: Overrides = None, *, out: Location) -> list[str]:
    """Check a sweep as `sweep` would on this machine, and describe each run. Nothing trains or is written."""
    from timecsl.distributed.driver import plan_sweep
    from timecsl.distributed.nodes import local_capacity
    from timecsl.run import Outcome
    from timecsl.store import Folder
    from timecsl.sweep_config import Spec

    _, runs = plan_sweep(Spec.read(spec, overrides), Folder.at(out), local_capacity())
    states = (outcome.status if (outcome := Outcome.settled(run.folder)) else "to train" for run in runs)
    return [
        f"{run.id}  {state:8}  {run.config.train.steps:6} steps  {run.label}"
        for run, state in zip(runs, states, strict=True)
    ]


def train(
    spec: SpecSource = None, overrides: Overrides = None, *, out: Location, progress: bool = True
) -> "Scores":
    """Train and score one run, the first if the spec has several. Calling again resumes."""
    from timecsl.lone_run import train_one
    from timecsl.store import Folder
    from timecsl.sweep_config import Spec

    return train_one(Spec.read(spec, overrides), Folder.at(out), progress)[2]


def load(run: Location, *, method: "MethodReference | None" = None, device: str = "cpu") -> "Model":
    """Load a finished run, without Ray. Give `method` if its class is not an installed method."""
    from timecsl.saved_model import load_model

    return load_model(run, method, device)


def evaluate(
    run: Location, overrides: Overrides = None, *, method: "MethodReference | None" = None
) -> "Scores":
    """Score a finished run again, with other `evaluate.*` keys or on other data. Nothing is written."""
    from timecsl.rescoring import rescore

    return rescore(run, overrides or {}, method)[0]
