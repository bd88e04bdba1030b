import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import native_files
from native_files import household
from timecsl.data.config import DataConfig
from timecsl.data.inspection import inspect, render
from timecsl.data.power.runs import find_runs
from timecsl.data.readers import duplicated_recordings
from timecsl.data.recording import Recording


def test_the_summary_has_the_planted_figures():
    frame = pd.DataFrame(
        {"aggregate": np.tile([2000.0, 2000, 4000, 4000], 600), "kettle": 0.0, "dishwasher": 0.0},
        pd.date_range("2024-01-01", periods=2400, freq="30s", tz="Europe/Paris"),
    )
    frame.iloc[np.r_[0:6, 100:106, 1000:1008], 1] = 1800
    frame.iloc[np.r_[200:220, 240:260], 2] = 900  # one programme with a pause
    summary = inspect(frame.drop(frame.index[600:840]), DataConfig(window=16))
    (house,) = json.loads(json.dumps(summary, allow_nan=False))["houses"]
    assert (house["start"], house["end"]) == ("2024-01-01T00:00:00+01:00", "2024-01-01T20:00:00+01:00")
    assert (house["interval_s"], house["gaps"], house["longest_gap_s"]) == (30, 1, 7200)
    assert (house["mains_kwh"], house["metered_share"]) == pytest.approx((54, 0.6 / 54))
    assert {name: a["activations"] for name, a in house["appliances"].items()} == {
        "kettle": 3,
        "dishwasher": 1,
    }
    assert "mains 54.0 kWh" in render(summary)
    assert render(summary).endswith("Nothing looks wrong.")


FRAME = household(3000, 60).astype(float)


@pytest.mark.parametrize(
    ("frame", "warning"),
    [
        (FRAME.assign(washer=0), "washer never runs"),
        (FRAME.assign(washer=60), "washer is never off"),
        (FRAME.assign(washer=FRAME["washer"] / 1000), "another unit"),
        (FRAME.drop(columns="aggregate"), "found no mains"),
        (FRAME.iloc[::15], "too slow"),
        (FRAME.iloc[:500], "too short"),
        (FRAME.assign(aggregate=FRAME["aggregate"] - 500), "own use is unknown"),
        (FRAME.assign(aggregate=FRAME["aggregate"] / 2), "more than the mains"),
        (FRAME.assign(aggregate=FRAME["aggregate"].where(np.arange(3000) < 2700, 9000)), "is flat"),
    ],
)
def test_each_fault_is_a_warning(frame, warning):
    summary = inspect(frame, DataConfig())
    json.dumps(summary, allow_nan=False)
    assert warning in render(summary)
    assert warning not in render(inspect(FRAME, DataConfig()))


def test_one_recording_in_two_splits_is_a_warning(tmp_path):
    for house, frame in enumerate([FRAME, household(3000, 60, seed=1), FRAME], 1):
        native_files.write_redd(tmp_path, frame, house)
    assert "fridge is on in every training window" in inspect(tmp_path, DataConfig())["pairing"][0]
    assert inspect(tmp_path, DataConfig(test_houses=["3"]))["warnings"] == [
        "house_1 and house_3 hold the same recording, so it is in both the train and the test split."
    ]


def test_copies_are_found_in_part_and_at_other_dates_but_flat_lines_are_no_copies():
    first, other = (household(3000, seed=seed)["aggregate"].to_numpy(np.float32) for seed in (0, 1))
    flat = np.full(2000, 100, np.float32)
    mains = {"a": [first, flat], "b": [other[:1000], flat], "c": [other[1000:], first[500:1000]]}
    recordings = [
        Recording(
            house=house, period_s=60, steps=np.arange(sum(map(len, parts))), aggregate_w=np.hstack(parts)
        )
        for house, parts in mains.items()
    ]
    assert duplicated_recordings(recordings) == [("a", "c")]


def test_inspection_does_not_import_torch():
    code = "import sys, timecsl.data.inspection; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_dishwasher_that_only_pumps_between_its_heatings_runs_once():
    watts = np.zeros(1440)
    watts[300:390] = 30
    watts[np.r_[300:320, 370:390, 700:720]] = 2000
    rows, _ = find_runs("dishwasher", watts, np.arange(1440), 60, threshold_w=50)
    assert rows.tolist() == [300, 700]
