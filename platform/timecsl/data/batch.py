"""What a method is told about its data, what it asks for, and what it gets each step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from torch import Tensor

DataKind = Literal["power", "vector", "image"]


@dataclass(frozen=True, kw_only=True)
class DataInfo:
    """Everything about a data set that a model is built from. Stored in each checkpoint."""

    kind: DataKind
    shape: tuple[int, ...]  # of one observation: (1, T) for power, (D,) for vectors, (C, H, W) for images
    sources: tuple[str, ...]  # appliance or factor names, in slot order; K of them
    has_rest: bool = False  # the observation holds more than the named sources
    mean: float = 0.0  # of the training observations; kW for power
    std: float = 1.0
    aux_classes: int = 1  # values of the auxiliary variable; the hour of the day for power
    period_s: float | None = None
    thresholds_w: tuple[float, ...] = ()  # each appliance counts as on above this

    def hours(self, steps: np.ndarray) -> np.ndarray:
        """The auxiliary variable of power windows that start at these steps."""
        return (steps * (self.period_s or 0) // 3600 % 24).astype(np.int64)


@dataclass(frozen=True, kw_only=True)
class Needs:
    """The optional fields of a batch that a method reads. It gets no others."""

    curves: bool = False  # `curves` and `known`; needs `sources` supervision
    labels: bool = False  # `labels` and `known`; needs `sources` or `activity`
    # "shared": the sources marked in `shared` are the very same curves, the others are redrawn.
    # "coactive": an independent window; `shared` marks the sources that are on in both.
    # "view": the same window, augmented afresh; no `shared`.
    # "independent": another window, with `partner_labels` if labels are asked for; no `shared`.
    partner: Literal["shared", "coactive", "view", "independent"] | None = None
    neighbours: int = 0  # how many preceding observations
    aux: bool = False


class Batch(NamedTuple):
    """B rows on the training device. Power is in kW. Every field has the rows first."""

    x: Tensor  # (B, *shape), what the encoder sees, after any corrupting augmentation
    clean: Tensor  # (B, *shape), the same before corruption: what to reconstruct
    partner: Tensor | None = None  # (B, *shape)
    partner_clean: Tensor | None = None
    shared: Tensor | None = None  # (B, K + has_rest) of 0 and 1; the rest is last
    curves: Tensor | None = None  # (B, K, T), 0 where unknown
    known: Tensor | None = None  # (B, K) of 0 and 1: whether the appliance is metered in this window
    labels: Tensor | None = None  # (B, K) of 0 and 1: on somewhere in the window
    partner_labels: Tensor | None = None
    partner_known: Tensor | None = None
    neighbours: Tensor | None = None  # (B, L, *shape), oldest first, ending just before x
    aux: Tensor | None = None  # (B,) int64 below DataInfo.aux_classes

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        changed: list[Any] = [None if field is None else change(field) for field in self]
        return Batch(*changed)
