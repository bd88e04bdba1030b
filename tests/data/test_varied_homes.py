import numpy as np
import pytest
import torch

from timecsl.config import RunConfig
from timecsl.data.batch import Needs
from timecsl.data.catalog import Catalog
from timecsl.data.config import DataConfig
from timecsl.data.sampling_config import SamplingConfig
from timecsl.data.varied import rivals
from timecsl.data.varied.homes import METERED, varied_homes
from timecsl.data.varied.shapes import TICK_S
from timecsl.errors import ConfigError


@pytest.mark.parametrize(
    ("make", "kwh", "peak_kw"),
    [
        (METERED["kettle"].make, (0.08, 0.13), (2.0, 2.9)),  # a litre takes 0.11 kWh
        (METERED["dishwasher"].make, (0.9, 1.6), (1.9, 2.4)),
        (METERED["washer"].make, (0.5, 1.0), (1.9, 2.5)),
        (METERED["microwave"].make, (0.03, 0.12), (1.2, 1.5)),
        (rivals.oven, (0.6, 1.5), (1.9, 2.6)),
        (rivals.hob, (0.3, 0.9), (1.5, 3.0)),
        (rivals.dryer, (1.3, 2.8), (1.7, 2.5)),
        (rivals.water_heater, (2, 4), (2.3, 3.1)),
        (rivals.plain_heater, (0.3, 0.6), (1.5, 2.4)),
        (rivals.shower, (0.4, 1.1), (7, 10)),
        (rivals.heat_pump, (2, 6), (1, 3)),
        (rivals.car_charger, (7, 16), (3, 8)),
    ],
)
def test_the_typical_run_has_a_real_machines_energy_and_power(make, kwh, peak_kw):
    runs = [next(make(np.random.default_rng(seed))) for seed in range(100)]
    assert kwh[0] < np.median([run.sum() * TICK_S / 3.6e6 for run in runs]) < kwh[1]
    assert peak_kw[0] < np.median([run.max() / 1000 for run in runs]) < peak_kw[1]
    assert min(run.min() for run in runs) >= 0


def test_homes_repeat_keep_their_energy_at_any_period_and_may_lack_an_appliance():
    minutes, again, slow = varied_homes(12), varied_homes(3), varied_homes(12, period_s=45)
    np.testing.assert_array_equal(minutes[2].aggregate_w, again[2].aggregate_w)
    for home, other in zip(minutes, slow, strict=True):
        assert home.aggregate_w.mean() == pytest.approx(other.aggregate_w.mean(), rel=1e-4)
        assert (home.aggregate_w >= sum(home.appliances_w.values()) - 0.01).all()
    assert 0 < sum(not home.appliances_w["dishwasher"].any() for home in minutes) < 12


def test_a_kettle_and_a_microwave_run_together_far_more_often_than_by_chance():
    homes = varied_homes(150)
    kettle, microwave = (
        np.concatenate([home.appliances_w[name] > 500 for home in homes]) for name in ("kettle", "microwave")
    )
    assert kettle[microwave].mean() > 4 * kettle.mean()


def dataset(**keys):
    config = DataConfig(appliances=("kettle", "heater"), simulated_houses=1, simulated_days=20, **keys)
    return config, Catalog().dataset(config)


def test_they_join_the_training_split_alone_and_say_nothing_of_other_appliances():
    (_, plain), (_, joined) = dataset(), dataset(varied_homes=5)
    for split in ("validation", "test"):
        np.testing.assert_array_equal(joined.splits[split].aggregate_kw, plain.splits[split].aggregate_kw)
    np.testing.assert_array_equal(joined.contents("train"), plain.contents("train"))
    added = joined.splits["train"].known[:, len(plain.contents("train")) :]
    assert added.shape[1] == 5 * 2 * 1440 and added[0].all() and not added[1].any()


@pytest.mark.parametrize("remix", [0, 1])
def test_recorded_houses_keep_their_share_of_the_rests(remix):
    config, data = dataset(varied_homes=63)  # nine times the house's training days
    run = RunConfig(data=config, sampling=SamplingConfig(remix=remix, recorded=0.5))
    batch = data.sampler("train", run, Needs(curves=True), torch.device("cpu")).draw(4000, torch.Generator())
    assert batch.known[:, 1].mean() == pytest.approx(0.55, abs=0.03)  # only the house meters its heater


def test_homes_that_meter_none_of_the_appliances_are_refused():
    with pytest.raises(ConfigError, match="none of heater"):
        Catalog().dataset(DataConfig(appliances=("heater",), varied_homes=1))
