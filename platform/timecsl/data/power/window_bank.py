"""One split on the training device, indexed by window, and shared by every sampler that reads it."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from timecsl.data.batch import DataInfo
from timecsl.data.power.library import Library
from timecsl.data.power.window_flags import active_windows, known_windows
from timecsl.data.split import Split
from timecsl.schema import SplitName

_BANKS: "WeakValueDictionary[tuple[str, str, torch.device], WindowBank]" = WeakValueDictionary()


@dataclass(frozen=True, kw_only=True, eq=False)
class PowerSplits:
    """What samplers read."""

    info: DataInfo
    splits: dict[SplitName, Split]
    fingerprint: str  # of the splits alone, so that runs with and without a library are compared
    library: Library | None = None
    simulated_rows: int = 0  # of varied homes, which end the training split


def remainder_kw(split: Split, info: DataInfo) -> np.ndarray:
    """The unmetered rest or, where there is none, the meter's noise."""
    return split.rest_kw if info.has_rest else split.aggregate_kw - split.sources_kw.sum(axis=0)


class WindowBank:
    """Tensors are built on first use. Samplers take theirs on construction, never inside a step."""

    def __init__(self, split: Split, info: DataInfo, device: torch.device) -> None:
        self.split, self.info, self.device = split, info, device
        self.length = info.shape[-1]
        self.offsets = torch.arange(self.length, device=device)
        self._starts: dict[int, Tensor] = {}

    @classmethod
    def of(cls, data: PowerSplits, split: SplitName, device: torch.device) -> "WindowBank":
        fresh = cls(data.splits[split], data.info, device)
        return _BANKS.setdefault((data.fingerprint, split, device), fresh)

    def place(self, array: np.ndarray) -> Tensor:
        # A copy: arrays that arrive through an object store are read-only.
        return torch.tensor(array, device=self.device)

    def starts(self, neighbours: int = 0) -> Tensor:
        """First rows of the windows that have this many whole windows before them."""
        if neighbours not in self._starts:
            history = neighbours * self.length
            self._starts[neighbours] = self.place(self.split.starts(history + self.length) + history)
        return self._starts[neighbours]

    @cached_property
    def aggregate_kw(self) -> Tensor:
        return self.place(self.split.aggregate_kw)

    @cached_property
    def sources_kw(self) -> Tensor:
        """(K + 1, N); the remainder is last."""
        return self.place(np.vstack([self.split.sources_kw, remainder_kw(self.split, self.info)]))

    @cached_property
    def known(self) -> Tensor:
        """(first rows, K)"""
        return self.place(known_windows(self.split, self.length).T.copy())

    @cached_property
    def active(self) -> Tensor:
        """(first rows, K)"""
        return (
            self.place(active_windows(self.split, self.info.thresholds_w, self.length).T.copy()) & self.known
        )

    @cached_property
    def hours(self) -> Tensor:
        return self.place(self.info.hours(self.split.steps).astype(np.uint8))

    @cached_property
    def spans(self) -> Tensor:
        """(2, S): first and last rows."""
        return self.place((self.split.spans - [0, 1]).T.copy())

    @cached_property
    def catalogue(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each source's usable first rows, active ones first, end to end; where each list begins (K + 1,);
        and how many are active and usable (2, K + 1).
        """
        starts = self.starts()
        lists, counts = [], []
        for known, active in zip(self.known[starts].T, self.active[starts].T, strict=True):
            usable = torch.cat([starts[active], starts[known & ~active]]) if known.any() else starts[:1]
            lists.append(usable.int())
            counts.append((int(active.sum()) or len(usable), len(usable)))
        sizes = self.place(np.array([*counts, (len(starts), len(starts))]).T.copy())
        return torch.cat([*lists, starts.int()]), sizes[1].cumsum(0) - sizes[1], sizes
