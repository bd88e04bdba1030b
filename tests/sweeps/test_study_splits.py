"""Folds, splits by data set and date, and data sets of the user's own."""

import json

import numpy as np
import pandas as pd
import pytest

import timecsl
from native_files import household
from nilmbench_files import HOURS, nilmbench
from probe_method import Probe
from support import ROOT, TINY
from timecsl.errors import ConfigError, DataError
from timecsl.report.results import Entry
from timecsl.storage.folder import Folder
from timecsl.sweeps.config import Spec
from timecsl.sweeps.packing import Capacity
from timecsl.sweeps.planning import plan_sweep

PROBE = {key: value for key, value in TINY.items() if "simulated" not in key} | {"method.name": Probe}
WORKSHOPS = f"{ROOT}/examples/own_data_set.py:workshops"


def planned(folder, spec, overrides=None):
    """Each run, with its data."""
    planner, runs = plan_sweep(Spec.read(spec, overrides), Folder.at(folder), Capacity(((1, 0),)))
    return [(run, planner.materials[run.materials_key].data) for run in runs]


def houses(data):
    return {name: sorted(set(split.houses)) for name, split in data.splits.items()}


def span(split, zone):
    """The times of the first and the last row."""
    times = pd.to_datetime(split.steps[[0, -1]] * 60, unit="s", utc=True).tz_convert(zone)
    return [f"{time:%Y-%m-%d %H:%M}" for time in times]


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    return nilmbench(tmp_path_factory.mktemp("archives"))


def test_each_house_is_held_out_in_turn(tmp_path):
    keys = PROBE | {"folds": "houses", "seeds": 2, "data.name": WORKSHOPS}
    found = planned(tmp_path, keys)
    names = ["north", "east", "south"]
    assert [Entry.of(run).columns["fold"] for run, _ in found] == [name for name in names for _ in range(2)]
    for run, data in found:
        others = sorted(set(names) - {run.swept["fold"]})
        assert houses(data) == {"train": others, "validation": others, "test": [run.swept["fold"]]}
    alone = planned(tmp_path, PROBE | {"data.name": WORKSHOPS, "data.test_houses": ["north"]})
    assert alone[0][0].id == found[0][0].id


def test_a_dry_run_says_which_houses_and_dates_each_split_has(tmp_path, caplog):
    keys = PROBE | {"data": {"simulated_houses": 2, "simulated_days": 10, "test_houses": [2]}}
    with caplog.at_level("INFO", "timecsl"):
        timecsl.plan(keys, out=tmp_path)
    ((_, data),) = planned(tmp_path, keys)
    first, last = (time[:10] for time in span(data.splits["test"], "UTC"))
    assert f"test: house_2, {first} to {last} (10.0 days)" in caplog.messages
    assert any(text.startswith("train: house_1") and text.endswith("(9.0 days)") for text in caplog.messages)


def test_folds_keep_to_the_houses_that_a_spec_names(tmp_path):
    data = {"simulated_houses": 5, "simulated_days": 5, "train_houses": [1, 2], "test_houses": [4]}
    found = planned(tmp_path, PROBE | {"data": data | {"validation_houses": [5]}}, {"folds": "houses"})
    assert [houses(data)["train"] for _, data in found] == [
        ["house_2", "house_4"],
        ["house_1", "house_4"],
        ["house_1", "house_2"],
    ]
    assert all(houses(data)["validation"] == ["house_5"] for _, data in found)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"data.simulated_houses": 1, "data.simulated_days": 5}, "needs two houses"),
        ({"data.name": "causal"}, "needs houses"),
        ({"data.test_houses": [1]}, "data.test_houses has no effect"),
        ({"data.train": [{"house": 1}]}, "cannot go with data.train"),
    ],
)
def test_folds_that_cannot_be_made_are_refused(tmp_path, keys, message):
    with pytest.raises(ConfigError, match=message):
        planned(tmp_path, PROBE | {"folds": "houses"} | keys)


def test_the_example_trains_on_one_data_set_and_tests_on_another(archives, tmp_path):
    spec = ROOT / "examples/across_data_sets.yaml"
    keys = PROBE | {"data.paths.redd": archives / "redd", "data.paths.refit": archives / "refit"}
    ((_, data),) = planned(tmp_path, spec, keys)
    assert houses(data) == {
        "train": ["redd/house_1", "redd/house_2"],
        "validation": ["redd/house_3"],
        "test": ["refit/house_2"],
    }
    assert len(data.splits["test"].steps) == 7 * 60 * (HOURS[1] - HOURS[0])
    scores = timecsl.train(spec, keys, out=tmp_path / "run", progress=False)
    again = timecsl.evaluate(tmp_path / "run", {"evaluate.metrics": "disaggregation"}, method=Probe)
    assert again["mae_w"] == scores["mae_w"] > 0


def test_nilmbench_has_its_tasks_dates_thresholds_and_seeds(archives, tmp_path):
    found = planned(tmp_path, "nilmbench", {"data.path": archives, "method.name": Probe})
    tasks = {run.swept["variant"]: data for run, data in found}
    assert [run.config.seed for run, _ in found] == [10, 20, 42] * 8
    redd = tasks["T1 REDD"].splits  # its dates are on the clock in Boston
    assert span(redd["train"], "America/New_York")[0] == "2011-04-18 10:00"
    assert span(redd["validation"], "America/New_York")[1] == "2011-05-17 09:59"
    assert span(redd["test"], "America/New_York")[1] == "2011-05-24 09:59"
    refit = tasks["T1 REFIT"]
    assert [len(split.steps) for split in refit.splits.values()] == [days * 480 for days in (24, 6, 7)]
    assert refit.info.thresholds_w == (50, 20, 10, 10)
    assert houses(tasks["T3 REFIT to REDD"])["train"] == [f"refit/house_{n}" for n in (2, 5, 6)]
    shared = tasks["T2 UK-DALE"]
    _, washer, microwave, _ = shared.splits["test"].sources_kw
    assert shared.splits["test"].known.all() and washer.any() and np.array_equal(washer, microwave)
    assert "ukdale/house_4: kettle is the whole circuit 'kettle_radio'" in shared.notes


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ({"train": [{"end": "2014-03-05"}], "test": [{"start": "2014-03-04"}]}, ConfigError, "already has"),
        ({"train": [{"start": "2015-01-01"}]}, DataError, "It runs from 2014-03-01 to 2014-03-07"),
        ({"train": [{"start": 2014}]}, ConfigError, "write a date"),
        ({"train": [{"start": "2014-03-05", "end": "2014-03-02"}]}, ConfigError, "end must come after"),
        ({"train": [{"house": 7}]}, ConfigError, "no house '7'"),
        ({"train": [{}], "test_houses": [1]}, ConfigError, "either as train"),
        ({"test": [{}]}, ConfigError, "data.train is missing"),
        ({"paths": {"redd": "."}}, ConfigError, "paths has no effect"),
    ],
)
def test_splits_that_leak_or_name_nothing_are_refused(tmp_path, data, error, message):
    with pytest.raises(error, match=message):
        planned(tmp_path, PROBE | {"data": data | {"path": household(10_000, 60)}})


def test_one_archive_under_two_names_is_refused(archives, tmp_path):
    data = {"paths": dict.fromkeys("ab", archives / "redd"), "appliances": ["fridge"]}
    data |= {"train": [{"dataset": "a", "house": 2}], "test": [{"dataset": "b", "house": 2}]}
    with pytest.raises(DataError, match="same recording"):
        planned(tmp_path, PROBE | {"data": data})


def test_a_house_that_meters_nothing_is_named_and_never_scored(tmp_path, caplog):
    for number in (1, 2):
        household(5000, 60, seed=number).to_parquet(tmp_path / f"house_{number}.parquet")
    household(5000, 60, seed=3)[["aggregate"]].to_parquet(tmp_path / "house_3.parquet")
    keys = PROBE | {"data.path": tmp_path}
    assert [run.swept["fold"] for run, _ in planned(tmp_path, keys | {"folds": "houses"})] == [
        "house_1",
        "house_2",
    ]
    assert "house_3: meters none of" in caplog.text
    with pytest.raises(DataError, match="The test split has no readings"):
        planned(tmp_path, keys | {"data.test_houses": [3]})


def test_the_example_data_set_is_used_only_when_the_user_names_it(tmp_path):
    keys = {"data.name": WORKSHOPS, "data.test_houses": ["south"]}
    scores = timecsl.train(PROBE | keys, out=tmp_path, progress=False)
    assert (
        json.loads((tmp_path / "run.json").read_text())["config"]["data"]["name"] == "own_data_set:workshops"
    )
    assert timecsl.evaluate(tmp_path, keys, method=Probe)["mae_w/lathe"] == scores["mae_w/lathe"]
    for stored_name_alone in (
        lambda: timecsl.evaluate(tmp_path, method=Probe),
        lambda: timecsl.plan(tmp_path, {"method.name": Probe}, out=tmp_path / "again"),
    ):
        with pytest.raises(ConfigError, match=r"data\.name=FILE\.py:FUNCTION"):
            stored_name_alone()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: 1 / 0, r"test_study_splits\.py, line \d+\) raised ZeroDivisionError"),
        (lambda: [], "should return"),
    ],
)
def test_a_mistake_in_an_own_data_set_is_named(tmp_path, function, message):
    with pytest.raises(DataError, match=message):
        planned(tmp_path, PROBE | {"data.name": function})
