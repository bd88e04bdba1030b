"""Planning and training runs."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from timecsl.api.arguments import Location, Overrides
from timecsl.source.importing import rare_collections
from timecsl.spec import SpecSource

if TYPE_CHECKING:
    import pandas as pd

    from timecsl.metrics.result import Scores
    from timecsl.run import Materials
    from timecsl.sweeps.packing import PackPlan


def sweep(
    spec: SpecSource,
    overrides: Overrides = None,
    *,
    out: Location,
    address: str | None = None,
    progress: bool = True,
) -> "pd.DataFrame":
    """Train and score every run of a spec under Ray Tune, and return one row per run. Calling again resumes.

    Args:
        spec: A YAML file, a shipped sweep's name, a mapping, or a run's folder.
        overrides: Keys that beat the spec's.
        out: The sweep's folder, or an s3:// address.
        address: A Ray cluster to join. Without it, `RAY_ADDRESS` or the caller's own `ray.init`, Ray
            starts on this machine.
        progress: Whether to show how far training is.

    Raises:
        IncompleteError: The sweep was interrupted, or a run failed. Its `results` holds the table.

    Example:
        >>> timecsl.sweep({"seeds": 3, "grid": {"data.sigma": [0.3, "inf"]}}, out="runs/correlation")
    """
    from timecsl.storage.folder import Folder
    from timecsl.sweeps.config import Spec

    parsed = Spec.read(spec, overrides)  # first, so that a typo is reported before the slow imports

    with rare_collections():
        from timecsl.distributed.driver import run_sweep

        return run_sweep(parsed, Folder.at(out), address, progress).table()


def plan(spec: SpecSource, overrides: Overrides = None, *, out: Location) -> list[str]:
    """Check a sweep as `sweep` would on this machine, and describe each run. Nothing trains or is written.

    Args:
        spec, overrides, out: As for `sweep`.

    Example:
        >>> print(*timecsl.plan("quickstart", out="runs/quickstart"), sep="\\n")
    """
    from timecsl.display.text_table import aligned
    from timecsl.storage.folder import Folder
    from timecsl.sweeps.config import Spec
    from timecsl.sweeps.packing import Capacity
    from timecsl.sweeps.planning import log_splits, plan_sweep
    from timecsl.sweeps.resuming import settled

    parsed = Spec.read(spec, overrides)
    planner, runs = plan_sweep(parsed, Folder.at(out), Capacity.local())
    log_splits(planner)
    rows = []
    for purpose, listed in (("tuning: ", planner.tuning.trials), ("", runs)):
        for run in listed:
            outcome = settled(run, parsed.sweep)
            known = [run.id, outcome.status if outcome else "to train"]
            state = known if purpose or planner.tuning.is_ready(run) else ["", "after tuning"]
            rows.append([*state, f"{run.config.train.steps} steps", purpose + run.label])
    return aligned(rows, left=4)


def train(
    spec: SpecSource = None, overrides: Overrides = None, *, out: Location, progress: bool = True
) -> "Scores":
    """Train and score one run, the first if the spec has several. Calling again resumes.

    Ray starts only if `train.workers` is above 1.

    Args:
        spec, overrides, progress: As for `sweep`.
        out: The run's folder.

    Example:
        >>> timecsl.train({"data.path": "my-house.csv"}, out="runs/mine")["mae_w"]
    """
    from timecsl.storage.folder import Folder
    from timecsl.sweeps.config import Spec

    parsed = Spec.read(spec, overrides)

    with rare_collections():
        from timecsl.sweeps.lone_run import train_one

        return train_one(parsed, Folder.at(out), progress, _start_workers)


def _start_workers(pack: "PackPlan", materials: "Materials") -> AbstractContextManager[Any]:
    from timecsl.distributed.data_parallel import started_alone

    return started_alone(pack, materials)


def methods() -> dict[str, dict[str, Any]]:
    """Each installed method's `supervisions`, `data_kinds` and one-line `summary`, by name.

    Example:
        >>> timecsl.methods()["timecsl"]["supervisions"]
    """
    from timecsl.registry import find_method, installed_methods

    found = {name: find_method(name) for name in sorted(installed_methods())}
    return {
        name: {
            "supervisions": method.supervisions,
            "data_kinds": method.data_kinds,
            "summary": (method.__doc__ or "").strip().partition("\n")[0],
        }
        for name, method in found.items()
    }
