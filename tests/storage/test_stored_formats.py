"""What each format version wrote must open whole. Never regenerate these folders: add a migration."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import timecsl
from support import CPU, ROOT, TINY, plan
from timecsl.errors import StoreError
from timecsl.report.results import SweepResults
from timecsl.storage.folder import Folder
from timecsl.trained.migration import read_migrated
from timecsl.training.loop import Trainer


@pytest.fixture(params=sorted(path.name for path in (ROOT / "tests/stored").iterdir()))
def stored(request, tmp_path):
    return shutil.copytree(ROOT / f"tests/stored/{request.param}", tmp_path / "stored")


def test_models_predict_what_they_did(stored):
    predictions = json.loads((stored / "predictions.json").read_text())
    assert len(predictions) == 2
    for name, expected in predictions.items():
        found = timecsl.load(stored / "sweep/runs" / name).separate(np.linspace(0.1, 2.5, 32)[None])
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_results_read_back_and_make_a_report(stored):
    written = pd.read_csv(stored / "sweep/results.csv", dtype={"run_id": str})
    columns = ["run_id", "status", "method", "mae_w", "f1", "val_error"]
    pd.testing.assert_frame_equal(SweepResults.read(stored / "sweep").table()[columns], written[columns])
    timecsl.write_report(stored / "sweep")
    assert f"{written['mae_w'][0]:.2f}" in (stored / "sweep/report.html").read_text()


def test_a_checkpoint_resumes(stored, tmp_path):
    folder = Folder.at(stored / "unfinished")
    (run,), materials = plan(tmp_path, read_migrated(folder, "run.json")["config"])
    trainer = Trainer(replace(run, folder=folder), materials, CPU)
    assert trainer.position.step == int(trainer.step.updater.count) == 10
    while trainer.outcome is None:
        trainer.advance()
    assert trainer.outcome.status == "done"


of_earlier_formats = pytest.mark.parametrize("stored", ["format-1"], indirect=True)


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@of_earlier_formats
def test_an_unfinished_run_names_the_command_that_finishes_it(stored):
    run = stored / "unfinished"
    before = files_of(run)
    with pytest.raises(StoreError, match=f"To finish that run: timecsl train {run} --out {run}"):
        timecsl.train(TINY, out=run, progress=False)
    assert files_of(run) == before
    assert timecsl.train(run, out=run, progress=False)["mae_w"] > 0
    history = json.loads((run / "history.json").read_text())["history"]
    assert [entry["step"] for entry in history] == [10, 20]
    assert history[0]["time"] < (run / "model.json").stat().st_mtime - 60  # of the first ten steps


@of_earlier_formats
def test_finished_runs_are_never_trained_over(stored):
    sweep = stored / "sweep"
    before = files_of(sweep)
    with pytest.raises(StoreError, match="earlier"):
        timecsl.sweep(TINY, out=sweep, progress=False)
    for run in sweep.glob("runs/*"):
        with pytest.raises(StoreError, match="holds a run with other"):
            timecsl.train(TINY, out=run, progress=False)
    assert files_of(sweep) == before
    for run in sweep.glob("runs/*"):
        timecsl.train(run, {"evaluate.metrics": "disaggregation"}, out=run, progress=False)
    after = files_of(sweep)
    assert [path.name for path in before if after[path] != before[path]] == ["metrics.json"] * 2
