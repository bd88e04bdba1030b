"""Sub-metered homes as a model's scores see them, and energy ranges fitted to its errors there."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from timecsl.data.appliance_names import common_name
from timecsl.data.read_options import ReadOptions
from timecsl.data.readers import read_recordings
from timecsl.data.recording import Recording
from timecsl.data.varied.homes import varied_homes
from timecsl.trained.calibration import Bound, EnergyRange
from timecsl.trained.model import Model

DAY_ROWS = 1440
SPANS_DAYS = (1, 7, 28)
MOST_SPANS = 20  # of each length, from one home
TAIL = 0.04  # the share of totals that may lie beyond each end of a range
# So few homes cannot show that a total is nearer than this, and one missed run is no multiple of a year.
LOW_TIMES, HIGH_TIMES = (0, 0.75), (1.2, 1.5)
SIMULATED_HOMES, SIMULATED_SEED = 60, 1  # training uses seed 0
SIMULATED_WEIGHT = 1 / 3  # a handful of real homes alone cannot place six numbers


class Pair(NamedTuple):
    """One appliance of one home, in the minutes in which it is metered."""

    home: str
    appliance: str
    predicted_w: np.ndarray
    true_w: np.ndarray

    @property
    def days(self) -> float:
        return len(self.true_w) / DAY_ROWS

    @property
    def kwh(self) -> tuple[float, float]:
        """Predicted and true."""
        return self.predicted_w.sum(dtype=float) / 60_000, self.true_w.sum(dtype=float) / 60_000


def read_home(path: Path) -> Recording:
    """Plugs of one kind are summed, and freezers count as fridges."""
    (home,) = read_recordings(path, ReadOptions())
    rows, kinds = np.isfinite(home.aggregate_w), {}
    for name, watts in home.appliances_w.items():
        kind = common_name(name).replace("freezer", "fridge")
        kinds[kind] = kinds.get(kind, 0) + watts[rows]
    return replace(home, steps=home.steps[rows], aggregate_w=home.aggregate_w[rows], appliances_w=kinds)


def pairs_of(model: Model, home: Recording) -> list[Pair]:
    curves_w = 1000 * model.separate_series(home.aggregate_w / 1000, home.steps)
    pairs = []
    for name, predicted_w in zip(model.info.sources, curves_w, strict=True):
        if name in home.appliances_w:
            known = np.isfinite(home.appliances_w[name])
            pairs.append(Pair(home.house, name, predicted_w[known], home.appliances_w[name][known]))
    return pairs


def simulated_pairs(model: Model) -> list[Pair]:
    homes = varied_homes(SIMULATED_HOMES, days=max(SPANS_DAYS), seed=SIMULATED_SEED)
    return [pair for home in homes for pair in pairs_of(model, home)]


def fit_range(appliance: str, real: list[Pair], simulated: list[Pair]) -> EnergyRange:
    """Quantile regression of the true energy, in which each home of a group weighs the same."""
    spans, weights = [], []
    for pairs, share in ((real, 1 - SIMULATED_WEIGHT), (simulated, SIMULATED_WEIGHT)):
        own = [pair for pair in pairs if pair.appliance == appliance]
        for pair in own:
            by_length = list(_spans(pair))
            for alike in by_length:
                spans += alike
                weights += [share / (len(own) * len(by_length) * len(alike))] * len(alike)
    days = np.array([span.days for span in spans])
    predicted, true = np.array([span.kwh for span in spans]).T / days
    terms = np.column_stack([predicted, np.ones_like(days), days**-0.5])
    return EnergyRange(
        low=_quantile(terms, true, np.array(weights), TAIL, [LOW_TIMES, (None, 0), (None, 0)]),
        high=_quantile(terms, true, np.array(weights), 1 - TAIL, [HIGH_TIMES, (0, None), (0, None)]),
    )


def _spans(pair: Pair) -> Iterable[list[Pair]]:
    """The whole recording, then stretches of each shorter length."""
    yield [pair]
    for rows in (days * DAY_ROWS for days in SPANS_DAYS if days < pair.days):
        count = len(pair.true_w) // rows
        starts = rows * np.arange(0, count, -(-count // MOST_SPANS))
        yield [
            pair._replace(predicted_w=pair.predicted_w[i : i + rows], true_w=pair.true_w[i : i + rows])
            for i in starts
        ]


def _quantile(terms: np.ndarray, true: np.ndarray, weights: np.ndarray, level: float, limits: list) -> Bound:
    excess = sparse.eye(len(true))
    fit = linprog(
        np.concatenate([np.zeros(3), level * weights, (1 - level) * weights]),
        A_eq=sparse.hstack([terms, excess, -excess]),
        b_eq=true,
        bounds=limits + [(0, None)] * (2 * len(true)),
    )
    times, per_day, per_root_day = fit.x[:3].round(4) + 0.0
    return Bound(times=times, kwh_per_day=per_day, kwh_per_root_day=per_root_day)
