"""Simulated households, so that nothing needs downloading.

Each house draws its own make of every appliance, and each activation varies around that make.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from timecsl.data.recording import Recording
from timecsl.errors import ConfigError, suggestion

Cycle = list[tuple[float, float]]  # phases, as (minutes, watts)
DAY_MINUTES = 1440
FIRST_SECOND = 1_704_067_200  # 2024-01-01
MAX_VALUES = 2 * 10**8


def _fridge(rng: Generator) -> Cycle:
    return [(1, 190), (rng.uniform(5, 8), 125), (rng.uniform(9, 14), 110)]


def _dishwasher(rng: Generator) -> Cycle:
    wash, rinse, dry = rng.uniform(25, 40), rng.uniform(9, 13), rng.uniform(12, 22)
    return [(rng.uniform(6, 10), 90), (rng.uniform(13, 18), 2050), (wash, 110), (rinse, 2050), (dry, 45)]


def _washer(rng: Generator) -> Cycle:
    drum = [(2, watts) for _ in range(rng.integers(7, 12)) for watts in (260, 120)]
    return [(4, 70), (rng.uniform(8, 18), 1850), *drum, (rng.uniform(6, 10), 520), (2, 60)]


def _heater(rng: Generator) -> Cycle:
    on, off = rng.uniform(7, 11), rng.uniform(7, 12)
    thermostat = [phase for _ in range(rng.integers(2, 8)) for phase in ((off, 0), (on, 1200))]
    return [(rng.uniform(18, 30), 1200), *thermostat]


def _lighting(rng: Generator) -> Cycle:
    return [(rng.uniform(30, 90), 70 * int(rng.integers(1, 5))) for _ in range(rng.integers(1, 4))]


def _dryer(rng: Generator) -> Cycle:
    cycling = [phase for _ in range(rng.integers(3, 7)) for phase in ((2, 220), (4, 2700))]
    return [(rng.uniform(25, 40), 2700), *cycling, (rng.uniform(7, 11), 220)]


def _oven(rng: Generator) -> Cycle:
    holding = [phase for _ in range(rng.integers(4, 11)) for phase in ((rng.uniform(3, 5), 60), (2, 2300))]
    return [(rng.uniform(9, 14), 2300), *holding]


def _kettle(rng: Generator) -> Cycle:
    return [(rng.uniform(1.5, 4), 2850)]


def _microwave(rng: Generator) -> Cycle:
    return [(rng.uniform(1, 6), 1300)]


@dataclass(frozen=True)
class Appliance:
    cycle: Callable[[Generator], Cycle]
    pause_minutes: float  # mean time from the end of one cycle to the start of the next
    busy_hours: tuple[float, ...] = ()  # people use it around these; a thermostat has none


APPLIANCES = {
    "fridge": Appliance(_fridge, 32),
    "dishwasher": Appliance(_dishwasher, 650, (9, 14, 21)),
    "washer": Appliance(_washer, 700, (8, 12, 18)),
    "heater": Appliance(_heater, 480, (3, 7, 18, 22)),
    "lighting": Appliance(_lighting, 300, (7, 19, 22)),
    "dryer": Appliance(_dryer, 900, (11, 15, 20)),
    "oven": Appliance(_oven, 800, (12, 18)),
    "kettle": Appliance(_kettle, 240, (7, 11, 16, 20)),
    "microwave": Appliance(_microwave, 420, (8, 13, 19)),
}


def simulate(
    appliances: tuple[str, ...], *, houses: int = 1, days: int = 30, period_s: float = 60.0, seed: int = 0
) -> list[Recording]:
    """Houses whose aggregate is exactly the sum of their appliances.

    Args:
        appliances: Names from `APPLIANCES`.
        houses: How many, each with its own makes.
        days: The length of each.
        period_s: Readings are means over this long.
        seed: Seeds the makes and their use.

    Example:
        >>> (house,) = simulate(("fridge", "kettle"), days=7)
    """
    for name in appliances:
        if name not in APPLIANCES:
            raise ConfigError(f"data.appliances: cannot simulate {name!r}. {suggestion(name, APPLIANCES)}")
    count = int(days * 86400 / period_s)
    require_fits(count * houses * len(appliances), "data.simulated_days or data.simulated_houses")
    edges_minutes = np.arange(count + 1) * period_s / 60
    recordings = []
    for house in range(1, houses + 1):
        # Seeded by name, so that adding an appliance leaves the others as they were.
        power_w = {
            name: _power_w(
                APPLIANCES[name],
                edges_minutes,
                np.random.default_rng([seed, house, zlib.crc32(name.encode())]),
            )
            for name in appliances
        }
        recordings.append(
            Recording(
                house=f"house_{house}",
                period_s=period_s,
                steps=int(FIRST_SECOND / period_s) + np.arange(count),
                aggregate_w=np.sum(list(power_w.values()), axis=0),
                appliances_w=power_w,
            )
        )
    return recordings


def require_fits(values: int, keys: str) -> None:
    if values > MAX_VALUES:
        raise ConfigError(
            f"That simulation needs more than {MAX_VALUES:,} values. Lower {keys}, or raise data.period_s."
        )


def _power_w(appliance: Appliance, edges_minutes: np.ndarray, rng: Generator) -> np.ndarray:
    """Mean power between edges, from the running energy, which is exact at any period."""
    minutes, watts = np.array(list(_phases(appliance, edges_minutes[-1], rng))).T
    energy = np.interp(edges_minutes, np.cumsum(minutes), np.cumsum(minutes * watts), left=0)
    mean_w = np.diff(energy) / np.diff(edges_minutes)
    return (mean_w * rng.normal(1, 0.01, len(mean_w))).astype(np.float32)


def _phases(appliance: Appliance, end_minutes: float, rng: Generator) -> Iterator[tuple[float, float]]:
    make_power, make_pace, habit = np.exp(rng.normal(0, [0.06, 0.08, 0.15]))
    now = 0.0
    while now < end_minutes:
        pause = _pause_minutes(appliance, now, habit, rng)
        power, pace = np.exp(rng.normal(0, [0.02, 0.05]))
        cycle = [(m * make_pace * pace, w * make_power * power) for m, w in appliance.cycle(rng)]
        yield from [(pause, 0.0), *cycle]
        now += pause + sum(minutes for minutes, _ in cycle)


def _pause_minutes(appliance: Appliance, now: float, habit: float, rng: Generator) -> float:
    mean = appliance.pause_minutes * habit
    if not appliance.busy_hours:
        return mean * rng.uniform(0.8, 1.2)
    pause = 10.0
    while True:  # thinning: candidates come twice too often, and those at quiet hours are mostly dropped
        pause += rng.exponential(mean / 2)
        hour = (now + pause) % DAY_MINUTES / 60
        distance = min(abs((hour - busy + 12) % 24 - 12) for busy in appliance.busy_hours)
        if rng.random() < 0.15 + 0.85 * np.exp(-(distance**2) / 4):
            return pause
