"""The Python calls. The command line is a thin layer over these."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from timecsl.errors import ConfigError
from timecsl.spec import SpecSource

if TYPE_CHECKING:
    import pandas as pd

    from timecsl.distributed.jobs import Job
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


def submit(
    spec: SpecSource,
    overrides: Overrides = None,
    *,
    address: str | None = None,
    out: Location | None = None,
    data_on_cluster: bool = False,
) -> "Job":
    """Send a sweep, with its methods and data, to the cluster whose dashboard is at `address`.

    It returns once the cluster has accepted the sweep. `out` is a name in the cluster's results folder,
    a full path there or an s3:// address; the default is the spec's name. Submitting again resumes.
    """
    from timecsl.sweep_config import Spec

    parsed = Spec.read(spec, overrides)
    if not out:
        if not isinstance(spec, str | os.PathLike):
            raise ConfigError("This spec has no name, so give `out`.")
        out = Path(spec).stem

    from timecsl.distributed.jobs import Cluster

    return Cluster(address).submit(parsed, str(out), data_on_cluster)


def job(job_id: str | None = None, *, address: str | None = None) -> "Job":
    """Find a submitted sweep again, by default the newest."""
    from timecsl.distributed.jobs import Cluster

    return Cluster(address).job(job_id)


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


def write_report(sweep: Location, *, pdf: bool = False, show: Sequence[str] = ()) -> str:
    """Write a sweep's `report.html`, with its tables and figures under `report/`, and return where it is.

    The sweep may be unfinished. `pdf` also saves the figures as PDF. `show` picks the settings that the
    figures draw, such as `["timecsl,data.sigma=0.3", "tdrl"]`; the tables always hold all of them.
    """
    from timecsl.results import SweepResults

    results = SweepResults.read(sweep)

    from timecsl.report.writing import save_report

    return save_report(results, pdf, [show] if isinstance(show, str) else show)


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
