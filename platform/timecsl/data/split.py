"""One split of power data, with the true curves that are known in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

MOST_DESCRIBED = 6


@dataclass(frozen=True, kw_only=True)
class Split:
    """The unbroken stretches of one split, end to end. Each is at least one window long."""

    aggregate_kw: np.ndarray  # (N,) float32
    sources_kw: np.ndarray  # (K, N) float32, 0 where unknown
    known: np.ndarray  # (K, N) bool
    steps: np.ndarray  # (N,) int64, as in Recording
    spans: np.ndarray  # (S, 2) start and stop rows; no window may cross from one to the next
    houses: tuple[str, ...]  # the house of each span

    def starts(self, length: int, stride: int = 1) -> np.ndarray:
        """First rows of the windows that fit inside a span. `stride=length` tiles without overlap."""
        return np.concatenate([np.arange(a, b - length + 1, stride) for a, b in self.spans])

    def described(self, period_s: float) -> str:
        """Such as `house_1, 2014-03-01 to 2014-03-20 (18.5 days)`, for each of its first houses."""
        owners, houses, parts = np.array(self.houses), list(dict.fromkeys(self.houses)), []
        for house in houses[:MOST_DESCRIBED]:
            spans = self.spans[owners == house]
            steps = self.steps[spans - [0, 1]]
            first, last = (
                np.datetime64(int(step * period_s // 86400), "D") for step in (steps.min(), steps.max())
            )
            parts.append(f"{house}, {first} to {last} ({np.diff(spans).sum() * period_s / 86400:,.1f} days)")
        further = [f"and {len(houses) - len(parts):,} more"] if len(houses) > len(parts) else []
        return "; ".join(parts + further)

    @property
    def metered_appliances(self) -> np.ndarray:
        """(K,): whether the split has any reading of each."""
        return np.asarray(self.known.any(axis=1))

    @cached_property
    def rest_kw(self) -> np.ndarray:
        """What the known appliances leave of the aggregate. Meters that disagree never make it negative."""
        return np.maximum(self.aggregate_kw - self.sources_kw.sum(axis=0), 0)
