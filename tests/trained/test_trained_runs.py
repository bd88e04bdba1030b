"""What a finished run holds, and what can be done with it."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

import timecsl as api
from probe_method import Probe
from support import TINY, timecsl, weights
from timecsl.data.simulator import simulate
from timecsl.errors import ConfigError, DataError, StoreError
from timecsl.storage.folder import Folder
from timecsl.storage.lock import exclusive
from timecsl.trained.model import Model
from timecsl.trained.power_files import table_parts

APPLIANCES = ("fridge", "heater", "kettle")
KEYS = TINY | {"data.appliances": APPLIANCES, "train.steps": 60, "train.validate_every": 30}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "run"
    api.train(KEYS, out=folder, progress=False)
    return folder


def house(appliances=APPLIANCES, days=2, period_s=60):
    (recording,) = simulate(appliances, days=days, period_s=period_s, seed=5)
    times = pd.to_datetime(recording.steps * period_s, unit="s")
    return pd.DataFrame({"time": times, "aggregate": recording.aggregate_w + 80, **recording.appliances_w})


def test_tensorboards_own_reader_finds_everything(run):
    events = EventAccumulator(str(run)).Reload()
    scalars = events.Tags()["scalars"]
    assert {"loss/total", "loss/slot_error", "validation/error", "validation/mae_w"} <= set(scalars)
    assert [point.step for point in events.Scalars("validation/error")] == [30, 60]
    stored = json.loads((run / "metrics.json").read_text())
    assert events.Scalars("score/mae_w")[0].value == pytest.approx(stored["mae_w"])
    assert events.Images("separation")[0].encoded_image_string.startswith(b"\x89PNG")
    content = events.PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    assert metadata.parse_session_start_info_plugin_data(content).hparams["train.steps"].number_value == 60


def test_a_run_records_where_it_came_from(run):
    record = json.loads((run / "run.json").read_text())
    assert record["config"]["train"]["steps"] == 60
    assert record["packages"]["torch"] == version("torch")
    assert record["hardware"]["threads"] >= 1
    assert record["code_version"] and len(record["data_fingerprint"]) == 64
    assert all(json.loads(path.read_text())["format_version"] == 2 for path in run.glob("*.json"))


def test_evaluating_again_gives_the_stored_scores(run):
    stored = json.loads((run / "metrics.json").read_text())
    assert api.evaluate(run, {"evaluate.metrics": "disaggregation"})["mae_w"] == pytest.approx(
        stored["mae_w"]
    )


def test_evaluating_on_a_whole_other_house_leaves_out_what_it_does_not_meter(run, tmp_path):
    house(days=3).drop(columns="kettle").to_csv(tmp_path / "new.csv", index=False)
    keys = {
        "data.path": tmp_path / "new.csv",
        "data.test_houses": ["new"],
        "evaluate.metrics": "disaggregation",
    }
    scores = api.evaluate(run, keys)
    assert scores.values.get("mae_w/kettle") is None
    assert scores["mae_w"] == pytest.approx((scores["mae_w/fridge"] + scores["mae_w/heater"]) / 2)


def test_fine_tuning_starts_from_the_run_and_improves_on_the_new_house(run, tmp_path):
    keys = {"data.path": house(days=10), "evaluate.metrics": "disaggregation"}
    api.train(keys | {"train.init": run, "train.steps": 0}, out=tmp_path / "same", progress=False)
    torch.testing.assert_close(weights(tmp_path / "same"), weights(run), rtol=0, atol=0)
    tuned = api.train(keys | {"train.init": run, "train.steps": 100}, out=tmp_path / "tuned", progress=False)
    assert tuned["rmse_w"] < api.evaluate(run, keys)["rmse_w"]


def test_training_into_another_runs_folder_is_refused(run):
    before = (run / "model.safetensors").read_bytes()
    with pytest.raises(StoreError, match="holds a run with other settings"):
        api.train(KEYS | {"seed": 1}, out=run)
    with exclusive(Folder.at(run)), pytest.raises(StoreError, match="Another timecsl command"):
        api.train(KEYS, out=run)
    assert (run / "model.safetensors").read_bytes() == before


def test_someone_elses_files_are_never_overwritten(tmp_path):
    (tmp_path / "metrics.json").write_text("mine")
    with pytest.raises(StoreError, match="would be overwritten"):
        api.train(KEYS, out=tmp_path)
    assert (tmp_path / "metrics.json").read_text() == "mine"


def test_loading_never_imports_what_the_file_names(tmp_path, monkeypatch):
    api.train(TINY | {"method.name": Probe}, out=tmp_path / "run", progress=False)
    assert api.load(tmp_path / "run", method=Probe).separates
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    record = tmp_path / "run/model.json"
    record.write_text(record.read_text().replace("probe_method:Probe", "planted:Probe"))
    with pytest.raises(StoreError, match="not an installed method"):
        api.load(tmp_path / "run")
    with pytest.raises(StoreError, match="not an installed method"):
        api.train({"train.init": tmp_path / "run"}, out=tmp_path / "tuned")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", lambda content: content[:-5], "damaged"),
        ("model.json", lambda content: content[:-5], "damaged"),
        ("model.json", lambda content: content.replace(b'version": 2', b'version": 99'), "format version 99"),
    ],
)
def test_a_damaged_or_newer_run_is_refused(run, tmp_path, name, damage, message):
    copy = shutil.copytree(run, tmp_path / "copy")
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    with pytest.raises(StoreError, match=message):
        api.load(copy)


def test_sampling_and_swapping_slots(run):
    model = api.load(run)
    assert model.sample(3, seed=1).shape == (3, 3, 64)
    np.testing.assert_array_equal(model.sample(3, seed=1), model.sample(3, seed=1))
    x, donor = np.random.default_rng(0).random((2, 4, 64))
    swapped = model.swap(x, donor, ["heater"])
    np.testing.assert_allclose(swapped[:, 1], model.decode(model.encode(donor))[:, 1], atol=1e-6)
    np.testing.assert_allclose(swapped[:, [0, 2]], model.decode(model.encode(x))[:, [0, 2]], atol=1e-6)
    with pytest.raises(DataError, match="Observation 1 holds NaN"):
        model.encode(np.where(np.arange(4)[:, None] == 1, np.nan, x))


class Shares(Probe):
    def separate(self, x):
        return x * torch.tensor([0.1, 0.2, 0.3])[:, None]


@pytest.mark.parametrize("overlap", [1, 3, 4])
def test_blending_perfect_windows_returns_the_series(run, overlap):
    loaded = api.load(run)
    model = Model(Shares(Probe.Config(), loaded.info, "sources"), loaded.config)
    steps = np.concatenate([np.arange(1), np.arange(5, 70), np.arange(100, 164), np.arange(200, 9000)])
    meter = np.random.default_rng(0).random(len(steps))
    np.testing.assert_allclose(
        model.separate_series(meter, steps, overlap), np.outer([0.1, 0.2, 0.3], meter), atol=1e-5
    )


def test_disaggregation_resamples_keeps_gaps_and_adds_up(run):
    meter = house(period_s=10)[["time", "aggregate"]].drop(index=range(6000, 9000))
    model = api.load(run)
    power_w = model.disaggregate(meter)
    expected = meter.set_index("time")["aggregate"].resample("60s").mean().dropna()
    assert list(power_w.columns) == [*APPLIANCES, "rest"]
    assert power_w.index.tolist() == expected.index.tolist()
    assert (power_w >= 0).all().all()
    np.testing.assert_allclose(power_w.sum(axis=1), expected, atol=0.02)
    np.testing.assert_allclose(model.disaggregate(meter.iloc[:6000]), power_w.iloc[:1000], atol=0.021)
    with pytest.raises(ConfigError, match="fixed when the run was trained"):
        model.disaggregate(meter, period_s=10)


def test_a_formula_stays_text_in_the_output(tmp_path):
    times = pd.DatetimeIndex(["2024-03-31 00:59", "2024-03-31 01:00"], tz="UTC").tz_convert("Europe/London")
    power_w = pd.DataFrame({"=1+1": [1.5, 2], 'a,"b"': 0.0}, index=times)
    (tmp_path / "out.csv").write_bytes(b"".join(table_parts(power_w, tmp_path / "out.csv")))
    written = pd.read_csv(tmp_path / "out.csv")
    assert list(written.columns) == ["time", "'=1+1", 'a,"b"']
    assert written["time"].tolist() == ["2024-03-31 00:59:00+00:00", "2024-03-31 02:00:00+01:00"]


def test_the_disaggregate_command_needs_no_ray(run, tmp_path):
    meter = house()[["time", "aggregate"]]
    meter.to_csv(tmp_path / "meter.csv", index=False)
    (tmp_path / "ray.py").write_text("raise SystemExit('Ray was imported')")
    words = ("disaggregate", run, "meter.csv", "--out", "out.csv", "--plot", "plot.png", "--json")
    done = timecsl(*words, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    written = pd.read_csv(tmp_path / "out.csv", index_col="time")
    np.testing.assert_allclose(written.sum(axis=1), meter["aggregate"], atol=0.02)
    assert json.loads(done.stdout)["appliances"]["heater"]["kwh"] == pytest.approx(
        written["heater"].sum() / 60_000, abs=1e-4
    )
    assert "read the mains from 'aggregate' as power in W" in done.stderr
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_help_imports_nothing_heavy():
    code = (
        "import sys, timecsl.cli; print({'torch', 'ray', 'pandas', 'numpy', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
