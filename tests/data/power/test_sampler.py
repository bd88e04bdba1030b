import dataclasses

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from planted_households import WINDOW, draw, households, recording, simulated
from timecsl.config import RunConfig
from timecsl.data.batch import Needs
from timecsl.data.config import DataConfig
from timecsl.data.power.pairing import pairing_problems
from timecsl.errors import ConfigError, DataError

CPU = torch.device("cpu")
PLAIN = {"remix": 1, "gain": 0, "dropout": 0, "active": 0}
VARIED = {"remix": 0.7, "gain": 0.2, "low_gain": 0.3, "stretch": 0.3, "splice": 0.5, "distractors": 0.5}


def present(batch):
    return {name for name, field in batch._asdict().items() if field is not None}


def clocked():
    """Each reading is its own minute, in watts, and an hour in every 500 minutes is missing."""
    steps = np.flatnonzero(np.arange(6000) % 500 >= 60)
    return households([recording({"a": steps, "b": steps}, steps, steps=steps)], "ab")


def test_a_pairs_batch_holds_no_appliance_curves():
    batch = draw(simulated(), supervision="pairs", partner="shared")
    assert present(batch) == {"x", "clean", "partner", "partner_clean", "shared"}
    assert batch.x.shape == batch.partner.shape == (256, 1, WINDOW)
    assert batch.shared.shape == (256, 5)
    assert batch.x.untyped_storage().nbytes() == 256 * WINDOW * 4  # no view of something larger


@pytest.mark.parametrize(
    ("supervision", "needs"),
    [
        ("pairs", {"curves": True}),
        ("pairs", {"labels": True}),
        ("activity", {"curves": True}),
        ("activity", {"partner": "shared"}),
        ("none", {"labels": True}),
        ("none", {"partner": "coactive"}),
    ],
)
def test_needs_beyond_the_supervision_are_refused(supervision, needs):
    with pytest.raises(ConfigError, match=f"supervision={supervision} hides"):
        draw(simulated(), supervision=supervision, **needs)


@pytest.mark.parametrize(
    ("supervision", "needs"),
    [("activity", {"labels": True, "partner": "independent"}), ("none", {"partner": "view", "aux": True})],
)
def test_weak_supervision_builds_nothing_from_appliance_curves(supervision, needs):
    data = simulated()
    train = data.splits["train"]
    same_labels = np.where(train.sources_kw > 0.05, 9.0, 0.0).astype(np.float32)
    sources_kw = same_labels if supervision == "activity" else np.zeros_like(same_labels)
    splits = data.splits | {"train": dataclasses.replace(train, sources_kw=sources_kw)}
    scrambled = dataclasses.replace(data, splits=splits, fingerprint=f"scrambled {supervision}")
    run = {"sampling": VARIED, "augment": "all"}
    batches = [draw(d, supervision=supervision, run=run, **needs) for d in (data, scrambled)]
    torch.testing.assert_close(*batches, rtol=0, atol=0)


@pytest.mark.parametrize("sigma", ["inf", 0.3])
@pytest.mark.parametrize("rest", [True, False])
def test_a_pair_differs_only_in_the_sources_that_it_does_not_share(rest, sigma):
    run = {"sampling": VARIED | {"share": 0.7}, "augment": "all", "data": {"sigma": sigma}}
    batch = draw(simulated(rest=rest), 1024, run=run, curves=True, partner="shared")
    assert batch.shared.mean().item() == pytest.approx(0.7, abs=0.03)
    same = batch.shared.all(dim=1)
    assert same.sum() > 100
    torch.testing.assert_close(batch.clean[same], batch.partner_clean[same])
    assert (batch.clean - batch.partner_clean)[~same].abs().mean() > 0.02
    shared_kw = (batch.curves * batch.shared[:, :4, None]).sum(1, keepdim=True)
    assert (batch.partner_clean >= shared_kw - 1e-5).all()


def test_windows_stay_inside_their_split_and_cross_no_gap():
    data = clocked()
    seen = []
    for split in data.splits:
        real, remixed = (
            (draw(data, 2000, split=split, run={"sampling": sampling}, curves=True).curves * 1000).round()
            for sampling in ({}, PLAIN | {"stretch": 0.3})
        )
        assert (real.diff() == 1).all()
        assert remixed.diff().min() >= 0 and remixed.diff().max() < 10
        seen.append(set(torch.cat([real, remixed]).unique().tolist()))
        assert seen[-1] <= set(data.splits[split].steps.tolist())
    assert sum(map(len, seen)) == len(set.union(*seen))


@pytest.mark.parametrize("remix", [0, 0.3, 1])
def test_remix_is_the_share_of_windows_with_independent_sources(remix):
    curves = draw(clocked(), 2000, run={"sampling": PLAIN | {"remix": remix}}, curves=True).curves
    assert (curves[:, 0, 0] != curves[:, 1, 0]).float().mean().item() == pytest.approx(remix, abs=0.03)


def test_a_spliced_source_jumps_within_its_stretch():
    curves = draw(clocked(), 1000, run={"sampling": PLAIN | {"splice": 0.5}}, curves=True).curves
    steps = (curves * 1000).round().diff()
    assert (steps.abs() > 1).any(-1).float().mean().item() == pytest.approx(0.5, abs=0.05)
    assert steps.min() < -10 and steps.abs().max() <= WINDOW / 2 + 2


def test_oversampling_and_dropout_set_how_often_an_appliance_is_on():
    run = {"sampling": PLAIN | {"active": 1, "dropout": 0.25}}
    labels = draw(simulated(), 2000, run=run, labels=True).labels
    np.testing.assert_allclose(labels.mean(0), 0.75, atol=0.03)


def test_validation_windows_are_real_and_not_augmented():
    batch = draw(clocked(), split="validation", run={"sampling": VARIED, "augment": "all"}, curves=True)
    assert torch.equal(batch.x, batch.clean)
    torch.testing.assert_close(batch.x[:, 0], 3 * batch.curves[:, 1])


def test_neighbours_end_just_before_the_window_and_aux_is_its_hour():
    batch = draw(clocked(), supervision="none", neighbours=2, aux=True)
    minutes = (torch.cat([batch.neighbours.flatten(1), batch.x[:, 0]], dim=1) * 1000 / 3).round().long()
    assert (minutes.diff() == 1).all()
    assert torch.equal(batch.aux, minutes[:, 2 * WINDOW] // 60 % 24)
    with pytest.raises(DataError, match="9 windows in a row"):
        draw(clocked(), supervision="none", neighbours=8)


def test_coactive_pairs_share_what_is_on_in_both():
    batch = draw(simulated(), supervision="activity", labels=True, partner="coactive")
    assert torch.equal(batch.shared[:, :4], batch.labels * batch.partner_labels)
    assert batch.shared[:, :4].any() and batch.shared[:, 4].all()


@pytest.mark.parametrize("remix", [0, 1])
def test_an_unmetered_appliance_is_unknown_and_moves_with_the_rest(remix):
    ones = np.ones(2000)
    metered = recording({"a": 100 * ones, "b": 1000 * ones}, 10)
    unmetered = recording({"a": 100 * ones}, 5000, house="house_2")
    run = {"sampling": PLAIN | {"remix": remix}}
    batch = draw(households([metered, unmetered], "ab"), run=run, curves=True, partner="shared")
    hidden = batch.x[:, 0, 0] > 5
    assert 0 < hidden.sum() < len(hidden)
    assert torch.equal(batch.known[:, 1] == 0, hidden)
    torch.testing.assert_close(batch.curves[:, 1, 0], (~hidden).float())
    assert torch.equal(batch.shared[hidden, 1], batch.shared[hidden, 2])


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.append(func.overloadpacket.__name__)
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    ("supervision", "needs"),
    [
        ("pairs", Needs(partner="shared")),
        ("activity", Needs(labels=True, partner="view", neighbours=1, aux=True)),
    ],
)
def test_a_draw_could_be_captured_in_a_graph(supervision, needs):
    run = RunConfig(supervision=supervision, sampling=VARIED, augment="all", data={"sigma": 0.3})
    sampler = simulated().sampler("train", run, needs, CPU)
    default_state, traces = torch.get_rng_state(), []
    for rows in (4, 64):
        with Operations() as operations:
            sampler.draw(rows, torch.Generator().manual_seed(rows))
        traces.append(operations.names)
    assert traces[0] == traces[1]
    assert not {"_local_scalar_dense", "nonzero", "lift_fresh", "masked_select"} & set(traces[0])
    assert torch.equal(torch.get_rng_state(), default_state)


def test_runs_share_one_copy_of_the_data():
    first, second = (simulated().sampler("train", RunConfig(seed=s), Needs(curves=True), CPU) for s in (0, 1))
    assert first.remixer.sources_kw is second.remixer.sources_kw


def test_the_pairing_check_names_the_appliance_that_breaks_it():
    minute = np.arange(6000)
    washer, kettle = 1000 * (minute % 600 < 100), 2000 * (minute % 430 < 3)

    def problems(**others):
        power_w = {"washer": washer, "kettle": kettle} | others
        data = households([recording(power_w)], power_w)
        return pairing_problems(
            data.splits["train"], data.info.sources, DataConfig(window=data.info.shape[-1])
        )

    assert problems() == []
    (always,) = problems(fridge=100 * (minute % 40 < 15))
    assert "fridge is on in every training window" in always
    (never,) = problems(oven=0 * minute)
    assert "oven is never on" in never
    (tied,) = problems(dryer=1000 * (abs(minute % 600 - 50) < 10))
    assert "dryer on while washer is off" in tied


def test_a_clamp_overstates_motors_far_more_than_heaters_and_leaves_the_curves_in_watts():
    power_w = np.tile(np.repeat([0.0, 200.0, 2200.0], 8), 100)
    data = households([recording({"washer": power_w}, 100)], ["washer"])
    batch = draw(data, 2000, run={"sampling": PLAIN | {"apparent": 0.5}}, curves=True)
    washer_w, read_w = (1000 * batch.curves[:, 0]).round(), 1000 * batch.x[:, 0]
    assert set(washer_w.unique().tolist()) == {0, 200, 2200}
    off, motor, heater = ((read_w * (washer_w == level)).amax(1) for level in (0, 200, 2200))
    clamped = motor > 300.1
    assert clamped.float().mean() == pytest.approx(0.5, abs=0.04)
    torch.testing.assert_close(off, torch.full_like(off, 100))
    reactive_share = (motor[clamped] ** 2 - 300**2).sqrt() / 200
    assert 0.099 < reactive_share.min() < 0.11 and 3.8 < reactive_share.max() < 4.001
    torch.testing.assert_close(heater[clamped], (2300**2 + (250 * reactive_share) ** 2).sqrt())
