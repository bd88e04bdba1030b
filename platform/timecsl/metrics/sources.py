"""The truth that codes are scored against: each appliance's features, mean power and power class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from timecsl.metrics.checks import check_rows, check_shape, checked, names_for
from timecsl.metrics.information import quartile_classes
from timecsl.metrics.linear import halves, principal_axes, varies_in_both_halves, whiten
from timecsl.metrics.result import UndefinedError

COMPONENTS = 4


@dataclass(frozen=True, kw_only=True)
class Sources:
    """Depends on the curves alone, so one serves every model that is scored on the same windows."""

    names: tuple[str, ...]  # of all the sources given, dropped ones included
    kept: np.ndarray  # (K,) positions in `names` of those that vary; the arrays below follow it
    counted: np.ndarray  # (K,) bool: false for the rest, which is matched but left out of the means
    features: tuple[np.ndarray, ...]  # each (N, up to 4): principal components, unscaled
    white_features: tuple[np.ndarray, ...]
    power: np.ndarray  # (N, K), mean over the window
    labels: np.ndarray  # (N, K): 0 when off, otherwise the quartile of the power

    @classmethod
    def from_curves(
        cls,
        curves: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        has_rest: bool = False,
        off_threshold: ArrayLike = 0.0,
    ) -> "Sources":
        """`curves` is (N, K, T). With `has_rest`, the last one is the unmetered rest.

        `off_threshold`, one value or K, is the mean power up to which a window counts as off.
        """
        curves = checked("curves", curves, "N, K, T")
        check_rows(curves=curves)
        count = curves.shape[1]
        off = checked(
            "off_threshold",
            np.full(count, off_threshold) if np.ndim(off_threshold) == 0 else off_threshold,
            "K",
        )
        check_shape("off_threshold", off, (count,), "for one value an appliance")
        kept = np.flatnonzero([varies_in_both_halves(curves[:, k]) for k in range(count)])
        counted = kept < count - has_rest
        if not counted.any():
            raise UndefinedError("no appliance's curves vary in both halves of the windows")
        features = tuple(_principal_components(curves[:, k]) for k in kept)
        power = curves.mean(axis=2)
        return cls(
            names=names_for(count, names),
            kept=kept,
            counted=counted,
            features=features,
            white_features=tuple(map(whiten, features)),
            power=power[:, kept],
            labels=np.stack([quartile_classes(power[:, k], off[k]) for k in kept], axis=1),
        )

    @property
    def kept_names(self) -> list[str]:
        return [self.names[k] for k in self.kept]

    @property
    def dropped_names(self) -> list[str]:
        return [name for k, name in enumerate(self.names) if k not in self.kept]


def _principal_components(curves: np.ndarray) -> np.ndarray:
    centred = curves - halves(curves)[0].mean(axis=0)
    return centred @ principal_axes(halves(centred)[0])[1][:, :COMPONENTS]
