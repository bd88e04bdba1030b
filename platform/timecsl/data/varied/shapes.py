"""The pieces that a simulated run is joined from: watts at every tick."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

TICK_S = 6
TICKS_A_MINUTE = 60 // TICK_S

Runs = Iterator[np.ndarray]  # one machine's runs, without end


def ticks(minutes: float) -> int:
    return max(1, round(minutes * TICKS_A_MINUTE))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def about(rng: Generator, value: float, spread: float) -> float:
    return value * rng.lognormal(0, spread)


def steady(minutes: float, watts: float) -> np.ndarray:
    return np.full(ticks(minutes), float(watts))


def ramp(minutes: float, first_w: float, last_w: float) -> np.ndarray:
    return first_w + (last_w - first_w) * np.arange(ticks(minutes)) / ticks(minutes)


def switched(rng: Generator, minutes: float, on: float, off: float, spread: float = 0.15) -> np.ndarray:
    """0 for about `off` minutes, then 1 for about `on`, and so on."""
    cycles = int(2 * minutes / (on + off)) + 2
    switches = (rng.lognormal(0, spread, (cycles, 2)) * [off, on]).cumsum()
    return np.searchsorted(switches, np.arange(ticks(minutes)) / TICKS_A_MINUTE) % 2.0


def wander(rng: Generator, count: int, spread: float, minutes: float) -> np.ndarray:
    """`count` factors near 1, which take about `minutes` to change."""
    step = ticks(minutes)
    knots = rng.lognormal(0, spread, count // step + 2)
    return np.interp((np.arange(count) + rng.integers(step)) / step, np.arange(len(knots)), knots)


def overlaid(first: np.ndarray, second: np.ndarray, after_minutes: float) -> np.ndarray:
    start = ticks(after_minutes)
    total = np.zeros(max(len(first), start + len(second)))
    total[: len(first)] = first
    total[start : start + len(second)] += second
    return total
