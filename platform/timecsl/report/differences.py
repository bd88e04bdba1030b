"""Which settings are worth subtracting, and confidence intervals for their differences over seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from timecsl.report.study import Setting, grouped, varying_keys

CONFIDENCE = 0.95


class Difference(NamedTuple):
    seeds: int
    mean: float
    margin: float | None  # half of Student's interval; one seed gives none

    @property
    def excludes_zero(self) -> bool:
        return self.margin is not None and abs(self.mean) > self.margin


def paired_difference(setting: Setting, baseline: Setting, column: str) -> Difference | None:
    """`setting` minus `baseline`, over the seeds for which both have this score."""
    ours, theirs = setting.values.get(column, {}), baseline.values.get(column, {})
    gaps = np.array([value - theirs[seed] for seed, value in ours.items() if seed in theirs])
    if len(gaps) < 2:
        return Difference(1, gaps[0], None) if len(gaps) else None
    quantile = stdtrit(len(gaps) - 1, (1 + CONFIDENCE) / 2)
    return Difference(len(gaps), gaps.mean(), quantile * gaps.std(ddof=1) / np.sqrt(len(gaps)))


def contrasts(settings: Sequence[Setting]) -> list[list[Setting]]:
    """Groups of settings that differ along one axis of the sweep. The first of each is its baseline.

    Where keys only ever change together, as in a search, all the settings form one group.
    """
    # A method may bring its own supervision, and a variant its own method: these are then no axes.
    followers = [] if _along(settings, "supervision", []) else ["supervision"]
    followers += [] if _along(settings, "method", followers) else ["method"]
    axes = [key for key in varying_keys(settings) if key not in followers]
    groups = [group for axis in axes for group in _along(settings, axis, followers)]
    return groups or ([list(settings)] if len(settings) > 1 else [])


def _along(settings: Sequence[Setting], axis: str, followers: list[str]) -> list[list[Setting]]:
    groups = grouped(settings, lambda setting: setting.apart_from(axis, *followers))
    return [group for group in groups if axis in varying_keys(group)]
