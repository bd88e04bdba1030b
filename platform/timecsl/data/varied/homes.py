"""Who owns what, when they use it, and how their meter sees it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from timecsl.data.recording import Recording
from timecsl.data.simulator import FIRST_SECOND, require_fits
from timecsl.data.varied import appliances, rivals
from timecsl.data.varied.shapes import TICK_S, Runs, about, log_uniform, ticks, wander

DAY_TICKS = 86400 // TICK_S
MEALS, EVENING, WAKING = (7, 12, 18, 18), (7, 18, 20, 21), (7, 7, 9, 12, 15, 18, 19, 21)
DAYTIME, ANY_TIME = (9, 11, 14, 18), tuple(range(0, 24, 3))


class Load(NamedTuple):
    make: Callable[[Generator], Runs]
    owned: tuple[float, ...]  # the chance of each machine that a home may have
    runs_a_day: float | None  # in a typical home; None for one run after another
    hours: tuple[int, ...] = ()  # runs start around these
    is_punctual: bool = False  # started by someone in the kitchen, within minutes of the others


METERED = {
    "kettle": Load(appliances.kettle, (0.85,), 4, WAKING, is_punctual=True),
    "dishwasher": Load(appliances.dishwasher, (0.7,), 0.8, (1, 9, 14, 19, 21, 22)),
    "washer": Load(appliances.washer, (0.9,), 0.8, DAYTIME),
    "microwave": Load(appliances.microwave, (0.85,), 2, MEALS, is_punctual=True),
    "fridge": Load(appliances.fridge, (0.98, 0.5, 0.2), None),
    "dryer": Load(rivals.dryer, (0.5,), 0.7, (11, 14, 17, 20)),
}
UNMETERED = (
    Load(rivals.oven, (0.85,), 1.1, (12, 17, 18, 18)),
    Load(rivals.hob, (0.5,), 1.2, MEALS),
    Load(rivals.water_heater, (0.2,), 1.2, (2, 6, 17)),
    Load(rivals.shower, (0.4,), 1.6, (7, 7, 8, 21)),
    Load(rivals.heat_pump, (0.1,), 2.5, ANY_TIME),
    Load(rivals.car_charger, (0.1,), 0.6, (0, 18, 23)),
    Load(rivals.room_heater, (0.18, 0.05), 1.2, (1, *EVENING)),
    Load(rivals.toaster, (0.7,), 0.7, (7, 7, 9, 12), is_punctual=True),
    Load(rivals.plain_heater, (0.7, 0.4), 0.6, WAKING),
    Load(rivals.coffee_machine, (0.35,), 1.6, (7, 9, 12, 15), is_punctual=True),
    Load(rivals.iron, (0.8, 0.3), 0.25, WAKING),
    Load(rivals.hand_tool, (0.9, 0.6), 0.3, WAKING),
    Load(rivals.boiler, (0.55,), 3, (6, *WAKING)),
    Load(rivals.lights, (1, 1, 0.8, 0.5), 4, EVENING),
    Load(rivals.electronics, (0.95, 0.7, 0.4), 1.6, (9, 14, 18, 20)),
)
# A meter may give a minute's mean, or keep one reading for this many ticks.
HELD_TICKS, HELD_CHANCES = (1, 2, 5, 10), (0.6, 0.24, 0.08, 0.08)


def varied_homes(homes: int, days: int = 2, period_s: float = 60.0, seed: int = 0) -> list[Recording]:
    """Homes that meter the appliances of `METERED`. One that a home lacks is all zero.

    Args:
        homes: How many.
        days: The length of each. Many short homes have more makes than a few long ones.
        period_s: Readings are means over this long.
        seed: Seeds the makes and their use.

    Example:
        >>> (home,) = varied_homes(1, days=14)
        >>> home.appliances_w["washer"].max()
    """
    count = int(days * 86400 / period_s)
    require_fits(count * homes * len(METERED), "data.varied_homes")
    edges = np.arange(count + 1) * period_s / TICK_S
    recordings = []
    for home in range(1, homes + 1):
        rng = np.random.default_rng([seed, home])
        held = rng.choice(HELD_TICKS, p=HELD_CHANCES)
        *metered_w, rest_w = (_as_read(power, held, edges) for power in _powers_w(days, rng))
        recordings.append(
            Recording(
                house=f"varied_{home}",
                period_s=period_s,
                steps=int(FIRST_SECOND / period_s) + np.arange(count),
                aggregate_w=np.sum([*metered_w, rest_w], axis=0),
                appliances_w=dict(zip(METERED, metered_w, strict=True)),
            )
        )
    return recordings


def _powers_w(days: int, rng: Generator) -> Iterator[np.ndarray]:
    """Each metered appliance at every tick, then all the rest."""
    # The day before the first is simulated too, so that something may be running at the start.
    # A household keeps one clock, so the kettle and the microwave often run while the oven does.
    clock = np.arange(24 * (days + 1)).reshape(-1, 24) + rng.normal(0.3, 0.8, (days + 1, 24))
    for load in METERED.values():
        yield _power_w(load, clock, rng)
    count = days * DAY_TICKS
    always_on = log_uniform(rng, 30, 400) * wander(rng, count, log_uniform(rng, 0.01, 0.12), 90)
    noise = rng.normal(0, log_uniform(rng, 1, 25), count)
    yield np.maximum(always_on + noise + sum(_power_w(load, clock, rng) for load in UNMETERED), 0)


def _power_w(load: Load, clock: np.ndarray, rng: Generator) -> np.ndarray:
    """`clock` (days, 24) holds the hour at which the household does what belongs to each hour."""
    power = np.zeros(len(clock) * DAY_TICKS)
    for chance in load.owned:
        if rng.random() >= chance:
            continue
        runs, free_from = load.make(rng), 0
        for wanted in _wanted_starts(load, clock, rng):
            start = max(wanted, free_from)
            if start >= len(power):
                break
            run = next(runs)[: len(power) - start]
            power[start : start + len(run)] += run
            free_from = start + len(run) + (0 if load.runs_a_day is None else ticks(log_uniform(rng, 2, 40)))
    return power[DAY_TICKS:]


def _wanted_starts(load: Load, clock: np.ndarray, rng: Generator) -> list[int]:
    days = len(clock)
    if load.runs_a_day is None:
        return [int(rng.integers(DAY_TICKS // 2, DAY_TICKS))] * (days * 24 * 6)
    count = rng.poisson(about(rng, load.runs_a_day, 0.45) * days)
    spreads_h = rng.choice([0.015, 0.015, 0.05, 0.25], count) if load.is_punctual else 0.25
    hours = clock[rng.integers(days, size=count), rng.choice(load.hours, count)]
    hours += rng.laplace(0, spreads_h, count)
    return sorted((hours.clip(min=0) * DAY_TICKS / 24).astype(int))


def _as_read(power_w: np.ndarray, held: int, edges: np.ndarray) -> np.ndarray:
    energy = np.concatenate([[0], power_w[::held].repeat(held).cumsum()])
    return (np.diff(np.interp(edges, np.arange(len(energy)), energy)) / np.diff(edges)).astype(np.float32)
