"""Energy, runs and cost for a householder, many homes at once, and readings as they arrive."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import timecsl
from meter_forms import known_load, sunshine
from probe_method import Probe
from timecsl.cli import app
from timecsl.errors import ConfigError, DataError, IncompleteError
from timecsl.household.tariff import Tariff
from timecsl.household.text import render
from timecsl.household.wording import money, rough
from timecsl.trained.calibration import Bound, Calibration, EnergyRange

TIMES = pd.date_range("2025-01-30", periods=4 * 1440, freq="min", name="time")  # Thursday to Sunday
KETTLE = 2000.0 * ((TIMES.hour.isin([3, 17])) & (TIMES.minute < 6))  # 0.2 kWh, twice a day
HOME = pd.Series(100 + KETTLE + 300.0 * (TIMES.hour == 12), TIMES, name="power")


class KnowsTheKettle(Probe):
    def separate(self, x):
        return (x > 1) * torch.tensor([0, 0, 2.0])[:, None]


@pytest.fixture(scope="module")
def model(small_run):
    loaded = timecsl.load(small_run)
    return replace(loaded, method=KnowsTheKettle(Probe.Config(), loaded.info, "sources"), output_order=None)


def test_energy_runs_and_the_always_on_load_are_the_planted_ones(model):
    use = json.loads(json.dumps(timecsl.energy_use(model, HOME), allow_nan=False))
    assert use["appliances"]["kettle"] == {
        "kwh": 1.6,
        "low_kwh": None,
        "high_kwh": None,
        "runs": 8,
        "cost": None,
    }
    assert (use["always_on"]["w"], use["always_on"]["kwh"], use["other"]["kwh"]) == (100, 9.6, 1.2)
    assert use["meter_kwh"] == 12.4
    assert [(d["date"], d["appliances"]["kettle"]["runs"]) for d in use["days"]] == [
        (day, 2) for day in ("2025-01-30", "2025-01-31", "2025-02-01", "2025-02-02")
    ]
    assert [(m["month"], m["appliances"]["kettle"]["kwh"]) for m in use["months"]] == [
        ("2025-01", 0.8),
        ("2025-02", 0.8),
    ]
    assert "no measured range in homes that the model has not seen" in render(use, "day")


@pytest.mark.parametrize(
    ("tariff", "kettle_cost"),
    [
        (0.25, 0.4),
        ("0.25, 23:30-05:30=0.05", 0.8 * 0.25 + 0.8 * 0.05),
        ("0.25, mon-fri 16:00-19:00=1, sun=0", 0.4 * 1 + 0.8 * 0.25),
    ],
)
def test_cost_follows_the_tariff(model, tariff, kettle_cost):
    use = timecsl.energy_use(model, HOME, tariff=tariff, standing_charge=0.5)
    assert use["appliances"]["kettle"]["cost"] == pytest.approx(kettle_cost)
    parts = kettle_cost + use["always_on"]["cost"] + use["other"]["cost"]
    assert use["cost"] == pytest.approx(parts + 2) == sum(day["cost"] for day in use["days"])


def test_a_tariff_goes_by_the_clock_on_the_wall(model):
    in_utc, tariff = HOME.tz_localize("America/New_York").tz_convert("UTC"), "0, 17:00-18:00=1"
    with pytest.raises(ConfigError, match=r"data\.time_zone"):
        timecsl.energy_use(model, in_utc, tariff=tariff)
    use = timecsl.energy_use(model, in_utc, tariff=tariff, time_zone="America/New_York")
    assert (use["appliances"]["kettle"]["cost"], len(use["days"])) == (0.8, 4)


@pytest.mark.parametrize("text", ["0,28", "cheap", "0.2,25:00-03:00=1", "00:00-07:00=0.1", "0.2,=1", "nan"])
def test_a_tariff_that_is_unclear_is_refused(text):
    with pytest.raises(ConfigError, match="--tariff"):
        Tariff.parse(text)


def test_ranges_come_from_the_models_calibration_and_never_pass_the_meter(model):
    ranges = {
        "kettle": EnergyRange(low=Bound(times=0.5), high=Bound(times=1.5, kwh_per_day=0.1)),
        "heater": EnergyRange(low=Bound(times=1), high=Bound(times=1, kwh_per_day=99)),
    }
    use = timecsl.energy_use(replace(model, calibration=Calibration(ranges=ranges)), HOME)
    assert {name: (a["low_kwh"], a["high_kwh"]) for name, a in use["appliances"].items()} == {
        "fridge": (None, None),
        "heater": (0, 12.4),
        "kettle": (0.8, 2.8),
    }
    assert "0.8 to 2.8" in render(use)
    assert "None was measured for fridge" in render(use)


def test_estimates_are_printed_to_two_figures():
    assert [rough(value) for value in (0, 0.012, 0.46, 4.27, 43.7, 1372)] == [
        "0",
        "<0.1",
        "0.5",
        "4.3",
        "44",
        "1,400",
    ]
    costs = [money(amount, "£", is_estimate=True) for amount in (0.001, 0.0371, 0.4713, 4.27, 43.7)]
    assert costs == ["<£0.01", "£0.04", "£0.47", "£4.30", "£44"]


def test_a_few_hours_give_no_yearly_figure_and_say_why(model, tmp_path):
    for name, readings, is_short in (("hours", HOME[700:820], True), ("days", HOME, False)):
        use = timecsl.energy_use(model, readings, html=tmp_path / f"{name}.html")
        page = (tmp_path / f"{name}.html").read_text()
        assert ("a year" not in page) == ("under a day" in page) == ("under a day" in render(use)) == is_short


def test_a_models_caveats_and_its_home_go_wherever_its_figures_do(model, tmp_path):
    tuned = replace(model, calibration=Calibration(caveats=("It misses toasters.",), adapted_to="cottage"))
    use = timecsl.energy_use(tuned, HOME, html=tmp_path / "page.html")
    for text in (render(use), (tmp_path / "page.html").read_text()):
        assert "It misses toasters." in text and "adapted to cottage" in text


def test_time_that_cannot_be_split_gets_no_appliance_figures(model, tmp_path):
    mixed = pd.concat([HOME[:1440].resample("h").mean(), HOME[1440:]])
    use = timecsl.energy_use(model, mixed, html=tmp_path / "mixed.html")
    assert use["days"][0]["appliances"]["kettle"]["kwh"] is None
    assert (use["appliances"]["kettle"]["kwh"], use["not_split"]["kwh"], use["meter_kwh"]) == (1.2, 3.1, 12.4)
    assert "not split (24.0 h)" in render(use, "day")
    timecsl.energy_use(model, HOME - sunshine(TIMES), html=tmp_path / "solar.html")
    assert "generation hides what you used" in (tmp_path / "solar.html").read_text()


def test_the_page_needs_nothing_else_and_keeps_names_as_text(model, tmp_path):
    HOME.to_csv(tmp_path / "<img src=x>.csv")
    timecsl.energy_use(
        model, tmp_path / "<img src=x>.csv", tariff=0.25, currency="<b>", html=tmp_path / "x.html"
    )
    page = (tmp_path / "x.html").read_text()
    assert "12.4 kWh" in page and "&lt;img src=x&gt;" in page and "&lt;b&gt;3.10" in page
    assert not any(text in page for text in ("<img", "<script", "http:", "https:", "<link"))
    with pytest.raises(ConfigError, match="--force"):
        timecsl.energy_use(model, HOME, html=tmp_path / "x.html")


@pytest.mark.parametrize("name", ["all.csv", "all.parquet"])
def test_a_folder_and_a_long_table_give_each_home_its_own_figures(small_run, tmp_path, name):
    homes = {f"h{k}": known_load(k, hours=6).rename("power") for k in range(3)}
    (tmp_path / "homes").mkdir()
    for home, watts in homes.items():
        watts.to_csv(tmp_path / f"homes/{home}.csv")
    model = timecsl.load(small_run)
    alone = {home: timecsl.energy_use(model, watts)["appliances"] for home, watts in homes.items()}
    for source in (tmp_path / "homes", pd.concat(homes, names=["home_id"]).reset_index()):
        use = timecsl.energy_use(model, source, out=tmp_path / name, html=tmp_path / "all.html", force=True)
        assert {home: figures["appliances"] for home, figures in use["homes"].items()} == alone
    written = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(tmp_path / name)
    energies = written.groupby("home")["fridge"].sum() / 60_000
    assert energies.to_dict() == pytest.approx({h: a["fridge"]["kwh"] for h, a in alone.items()}, abs=1e-4)


def test_one_bad_home_fails_the_command_and_costs_no_other_its_figures(small_run, tmp_path):
    HOME.to_csv(tmp_path / "good.csv")
    (tmp_path / "bad.csv").write_text("")
    done = CliRunner().invoke(app, ["disaggregate", str(small_run), str(tmp_path), "--by", "month"])
    assert isinstance(done.exception, IncompleteError) and "bad" in str(done.exception)
    assert "12.40" in done.stdout and "2025-02" in done.stdout


@pytest.mark.parametrize("on_change", [False, True])
@pytest.mark.parametrize("overlap", [1, 3, 4])
def test_a_stream_gives_the_rows_of_a_batch_after_its_delay(small_run, on_change, overlap):
    watts = known_load(hours=12, noise_w=0 if on_change else 3).tz_localize("Europe/Paris")
    watts = watts.drop(watts.index[np.r_[900:1500, 1600:1620, 3000:3007]])
    watts = watts[watts.diff() != 0] if on_change else watts
    model, max_gap_s = timecsl.load(small_run), 1800 if on_change else 90
    marks = {"time_marks": "change"} if on_change else {}
    batch = model.disaggregate(watts, overlap, max_gap_s=max_gap_s, **marks)
    stream = timecsl.stream(model, on_change=on_change, max_gap_s=max_gap_s, overlap=overlap)
    cuts = np.sort(np.random.default_rng(overlap).integers(1, len(watts), 40))
    rows = []
    for start, stop in zip([0, *cuts], [*cuts, len(watts)], strict=True):
        rows.append(stream.add(watts.iloc[start:stop]))
        due = batch.index <= watts.index[stop - 1] - pd.Timedelta(seconds=stream.delay_s)
        assert sum(map(len, rows)) >= due.sum()
    pd.testing.assert_frame_equal(pd.concat([*rows, stream.close()]), batch, atol=0.05, check_freq=False)


def test_a_stream_refuses_a_reading_out_of_order_and_goes_on(model):
    stream = timecsl.stream(model)
    stream.add(HOME[:10])
    with pytest.raises(DataError, match="later than the one before"):
        stream.add(HOME[9:11])
    stream.add(HOME[10:20])
    assert len(stream.close()) == 20
    with pytest.raises(DataError, match="too slow"):
        timecsl.stream(model).add(HOME[::15])
    with pytest.raises(DataError, match="must be a Series"):
        timecsl.stream(model).add(300.0)


def test_a_stream_takes_a_loggers_text_as_a_file_would(model):
    states = HOME[:20].astype(str).mask(TIMES[:20].minute.isin([5, 6, 7]), "unavailable")
    rows = {}
    for name, readings in (("text", states), ("numbers", HOME[:20].mask(states == "unavailable"))):
        stream = timecsl.stream(model)
        rows[name] = pd.concat([stream.add(readings), stream.close()])
    pd.testing.assert_frame_equal(rows["text"], rows["numbers"])
    assert 0 < len(rows["text"]) < 20


@pytest.mark.parametrize("name", ["watts.csv", "watts.csv.gz", "watts.csv.bz2"])
def test_a_table_that_is_written_in_parts_reads_back_whole(model, tmp_path, monkeypatch, name):
    monkeypatch.setattr("timecsl.trained.power_files.ROWS_AT_A_TIME", 1000)
    timecsl.energy_use(model, HOME, out=tmp_path / name)
    np.testing.assert_array_equal(pd.read_csv(tmp_path / name, index_col="time"), model.disaggregate(HOME))
