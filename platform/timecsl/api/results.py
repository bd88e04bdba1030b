"""Scoring and reporting what has been trained."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from timecsl.api.arguments import Location, Overrides
from timecsl.errors import ConfigError, StoreError

if TYPE_CHECKING:
    from timecsl.metrics.result import Scores
    from timecsl.registry import MethodReference


def evaluate(
    run: Location,
    overrides: Overrides = None,
    *,
    method: "MethodReference | Sequence[MethodReference] | None" = None,
    out: Location | None = None,
) -> Any:
    """Score a finished run, or a whole sweep, again or on other data. Only `out` is written to.

    Args:
        run: A finished run's folder, or a sweep's.
        overrides: `evaluate.*` and `data.*` keys.
        method: The run's class, if it is not an installed method. A sweep may need several.
        out: For a sweep, where its new scores and report go; `write_report` takes that folder as a sweep.
            For a run, where to save its scores, and its predictions under `evaluate.predictions`.

    Returns:
        A run's `Scores`, or a sweep's table as a DataFrame.

    Example:
        >>> timecsl.evaluate("runs/mine", {"data.path": "other-house.csv"})["mae_w"]
        >>> timecsl.evaluate("runs/redd", {"data.path": "refit"}, out="runs/redd-on-refit")
    """
    from timecsl.evaluation.rescoring import Rescorer, rescore
    from timecsl.storage.folder import Folder
    from timecsl.trained.shipped import run_folder

    methods = [] if method is None else [method] if isinstance(method, str | type) else method
    folder, rescorer = run_folder(run), Rescorer(overrides or {}, methods)
    destination = None if out is None else Folder.at(out)
    if not folder.has("sweep.json"):
        return rescore(folder, rescorer, destination)

    from timecsl.sweeps.evaluating import evaluate_sweep

    return evaluate_sweep(folder, rescorer, destination).table()


def score(file: Location, curves: Location | None = None) -> "Scores":
    """Score anyone's codes, or saved predictions, with neither Ray nor a checkpoint.

    Args:
        file: An .npz with `codes`, and `factors` or `curves`; or a .parquet of predictions.
        curves: Another .npz that holds the `curves`.

    Example:
        >>> timecsl.score("codes.npz")["mcc_strong_out"]
    """
    from timecsl.metrics import score_file

    return score_file(Path(file), None if curves is None else Path(curves))


def write_report(
    sweep: Location | Sequence[Location],
    *,
    out: Location | None = None,
    reference: str | None = None,
    columns: Sequence[str] = (),
    names: Mapping[str, str] | None = None,
    pdf: bool = False,
    show: Sequence[str] = (),
) -> str:
    """Write `report.html`, with its tables and figures under `report/`, and return where it is.

    Settings are named by values or `KEY=VALUE`s with commas between, such as `timecsl,data.sigma=0.3`.

    Args:
        sweep: A sweep's folder, or several. They may be unfinished.
        out: Where to write. Default: the sweep's own folder, if there is one sweep.
        reference: The setting that the others are tested against. Default: the first.
        columns: The scores of the main tables, such as `["mae_w", "f1/kettle"]`.
        names: What to call settings and columns, such as `{"timecsl": "Ours", "mae_w": "MAE"}`.
        pdf: Whether to save the figures as PDF too.
        show: The settings that the figures draw. The tables always hold all of them.

    Example:
        >>> timecsl.write_report(["runs/ours", "runs/rivals"], out="paper", reference="timecsl")
    """
    from timecsl.report.results import SweepResults
    from timecsl.storage.folder import Folder

    locations = [sweep] if isinstance(sweep, str | os.PathLike | Folder) else sweep
    folders = {str(folder): folder for folder in map(Folder.at, locations)}
    if not folders or (len(folders) > 1 and out is None):
        raise ConfigError("Give one sweep, or several with --out, the folder for their report.")
    sweeps = [SweepResults.read(folder) for folder in folders.values()]
    destination = sweeps[0].folder if out is None else Folder.at(out)
    if list(folders) != [str(destination)] and destination.has("sweep.json"):
        raise StoreError(
            f"{destination} holds a sweep, whose own report would be lost. Choose another --out."
        )

    from timecsl.report.choices import Choices
    from timecsl.report.writing import save_report

    if isinstance(columns, str):
        columns = [column.strip() for column in columns.split(",")]
    shown = [show] if isinstance(show, str) else show
    choices = Choices(reference=reference, columns=columns, names=names or {}, show=shown, pdf=pdf)
    return save_report(*sweeps, out=destination, choices=choices)


def summarise(sweep: Location) -> str:
    """A sweep's scores as the command line prints them: mean ± sd over seeds, beside the reference rows.

    Example:
        >>> print(timecsl.summarise("runs/quickstart"))
    """
    from timecsl.report.results import SweepResults
    from timecsl.report.summary import sweep_summary

    results = SweepResults.read(sweep)
    files = "report.html, results.csv, the runs and TensorBoard logs"
    if results.scores_of:
        files = "report.html and results.csv"
    return f"{sweep_summary(results)}\n{files} are in {results.folder}"
