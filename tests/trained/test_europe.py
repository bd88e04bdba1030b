"""The shipped model, in homes that it did not train on."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import timecsl
from timecsl.cli import app
from timecsl.data.varied.homes import varied_homes
from timecsl.errors import DataError, StoreError
from timecsl.storage.folder import Folder
from timecsl.sweeps.config import Spec
from timecsl.sweeps.planning import Planner
from timecsl.trained.shipped import SHIPPED
from timecsl.training import adapting

SWITCHED = ["kettle", "dishwasher", "washer", "microwave"]


@pytest.fixture(scope="module")
def europe():
    return timecsl.load("europe")


@pytest.fixture(scope="module")
def homes():
    """Neither its training nor its ranges used this seed."""
    return [
        pd.DataFrame({"aggregate": home.aggregate_w, **home.appliances_w}, home.times(home.steps))
        for home in varied_homes(12, days=15, seed=2)
    ]


def mains(home):
    return home["aggregate"].rename("power")


def test_it_is_small_and_names_no_path_of_the_machine_that_trained_it(europe):
    assert sum(path.stat().st_size for path in (SHIPPED / "europe").iterdir()) < 6e6
    assert "/" not in (SHIPPED / "europe/model.json").read_text()
    assert europe.calibration.ranges.keys() == set(europe.info.sources) == {*SWITCHED, "fridge"}


def test_it_is_what_its_recipe_describes(europe, tmp_path):
    (point,) = Spec.read("europe").points()
    recipe = Planner(Folder.at(tmp_path), "small").resolve(point.keys)[0]
    for group in ("method", "sampling", "train"):
        assert recipe.model_dump(mode="json")[group] == europe.config.model_dump(mode="json")[group]


def test_planted_appliances_are_found_and_most_ranges_hold(europe, homes):
    true = pd.concat(homes)
    found = pd.concat([europe.disaggregate(mains(home)) for home in homes])
    errors = {name: np.abs(found[name].to_numpy() - true[name].to_numpy()).mean() for name in SWITCHED}
    assert sum(errors.values()) < 0.4 * true[SWITCHED].mean().sum()
    held = [
        figures["low_kwh"] <= home[name].sum() / 60_000 <= figures["high_kwh"]
        for home in homes
        for name, figures in timecsl.energy_use(europe, mains(home))["appliances"].items()
    ]
    assert np.mean(held) >= 0.8


@pytest.mark.parametrize("name", ["kettle", "dishwasher", "washer"])
def test_an_appliance_that_is_taken_out_is_no_longer_reported(europe, homes, name):
    home = pd.concat([home for home in homes if home[name].any()])
    before, after = (
        europe.separate_series(watts.to_numpy() / 1000, np.arange(len(home)))[europe.info.sources.index(name)]
        for watts in (home["aggregate"], home["aggregate"] - home[name])
    )
    assert after.sum() < before.sum() / 4


def american_home():
    """An air conditioner, and a 5 kW dryer every third day."""
    minutes = np.arange(10 * 1440)
    drying = (minutes % 4320 < 70) & (minutes % 7 < 5)
    watts = 350 + 3400.0 * (minutes % 50 < 18) + 5200.0 * drying + 140.0 * (minutes % 67 < 25)
    return pd.Series(watts, pd.date_range("2025-07-01", periods=len(watts), freq="min"), name="power")


@pytest.mark.parametrize(
    ("mains_w", "found_w", "is_refused"),
    [(230, 10, True), (1500, 22, True), (360, 16, False), (1700, 60, False)],
)
def test_a_home_that_uses_more_must_show_more_of_the_appliances(europe, mains_w, found_w, is_refused):
    (week,) = varied_homes(1, days=7, seed=2)
    found = {"kettle": 0, "dishwasher": 0, "washer": found_w}
    objection = europe.calibration.familiarity.objection(week, np.full(7 * 1440, mains_w), found)
    assert (objection is not None) == is_refused


def test_where_it_cannot_tell_it_says_why_and_gives_no_figure(europe, homes, tmp_path):
    files = {"html": tmp_path / "page.html", "plot": tmp_path / "plot.png", "out": tmp_path / "watts.csv"}
    use = timecsl.energy_use(europe, american_home(), tariff=0.2, **files)
    assert "almost no kettle" in use["cannot_tell"] and use["cannot_tell"] in files["html"].read_text()
    for period in (use, *use["days"], *use["months"]):
        assert {value for figures in period["appliances"].values() for value in figures.values()} == {None}
    assert use["always_on"]["w"] == 350
    assert use["always_on"]["kwh"] + use["other"]["kwh"] == pytest.approx(use["meter_kwh"])
    assert pd.read_csv(files["out"])[SWITCHED].isna().all(axis=None)
    one_day = mains(homes[0])[:1440]
    assert "Chicago" in timecsl.energy_use(europe, one_day.tz_localize("America/Chicago"))["cannot_tell"]
    assert timecsl.energy_use(europe, one_day.tz_localize("Europe/Lisbon"))["cannot_tell"] is None
    with pytest.raises(DataError, match="cannot adapt"):
        timecsl.adapt(europe, pd.concat([american_home(), american_home().shift(10, freq="D")]))


def test_one_command_takes_a_home_assistant_export_to_a_summary(homes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "europe").mkdir()  # no run, so it does not hide the model
    home = next(home for home in homes if home["dishwasher"].any())
    rows = [f"sensor.power,{watts:.1f},{time:%Y-%m-%dT%H:%M:%S}.000Z" for time, watts in mains(home).items()]
    (tmp_path / "history.csv").write_text("\n".join(["entity_id,state,last_changed", *rows]))
    result = CliRunner().invoke(
        app, ["disaggregate", "europe", "history.csv", "--html", "page.html", "--json"]
    )
    dishwasher = json.loads(result.stdout)["appliances"]["dishwasher"]
    assert dishwasher["low_kwh"] < dishwasher["kwh"] < dishwasher["high_kwh"]
    assert dishwasher["kwh"] == pytest.approx(home["dishwasher"].sum() / 60_000, rel=0.25)
    assert "Likely range" in (tmp_path / "page.html").read_text()


def test_a_stream_gives_what_a_batch_gives(europe, homes):
    readings, stream = mains(homes[0])[:2000], timecsl.stream("europe")
    rows = [stream.add(readings[first : first + 170]) for first in range(0, len(readings), 170)]
    batch = europe.disaggregate(readings)
    np.testing.assert_allclose(pd.concat([*rows, stream.close()]), batch, atol=0.1)


def test_an_adapted_model_is_saved_as_a_run_and_the_original_stays(europe, homes, tmp_path, monkeypatch):
    monkeypatch.setattr(adapting, "STEPS", 3)
    readings, weights = mains(homes[0]), {k: v.clone() for k, v in europe.method.state_dict().items()}
    use = timecsl.energy_use(europe, readings, save_adapted=tmp_path / "mine")
    assert timecsl.energy_use(tmp_path / "mine", readings) == use != timecsl.energy_use(europe, readings)
    torch.testing.assert_close(europe.method.state_dict(), weights, rtol=0, atol=0)
    with pytest.raises(StoreError, match="not empty"):
        timecsl.adapt(europe, readings, out=tmp_path / "mine")
    with pytest.raises(DataError, match="needs 14 days of readings, and it has 2"):
        timecsl.adapt(europe, readings[:2880])
    with pytest.raises(timecsl.TimeCSLError, match="`sources`"):
        timecsl.adapt(
            replace(europe, config=europe.config.model_copy(update={"supervision": "pairs"})), readings
        )


def test_it_can_be_scored_and_fine_tuned_by_name(homes, tmp_path):
    home = homes[0][["aggregate", "kettle", "fridge"]]
    scores = timecsl.evaluate("europe", {"data.path": home, "evaluate.metrics": "mae_w"})
    assert scores["mae_w"] < scores.references["zero"]["mae_w"]
    keys = {"train.init": "europe", "data.path": home, "train.steps": 2, "evaluate.metrics": "mae_w"}
    assert timecsl.train(keys, out=tmp_path, progress=False)["mae_w"] < scores.references["zero"]["mae_w"]


def test_real_homes_that_it_never_saw(europe, shared):
    folder = shared / "data/unseen"
    assert timecsl.energy_use(europe, folder / "us_williams.parquet")["cannot_tell"]
    true = pd.read_parquet(folder / "ukdale_1_day.parquet")
    found = europe.disaggregate(folder / "ukdale_1_day.parquet")
    for name in ("dishwasher", "washer"):
        assert np.abs(found[name].to_numpy() - true[name].to_numpy()).mean() < true[name].mean() / 3
