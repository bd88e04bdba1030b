"""Disentanglement, completeness and informativeness (Eastwood and Williams, 2018)."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from timecsl.errors import DataError
from timecsl.metrics.checks import checked
from timecsl.metrics.information import entropy
from timecsl.metrics.linear import halves, r_squared
from timecsl.metrics.sources import Sources
from timecsl.metrics.trees.boosting import Fitted, Trees


class SlotDCI(NamedTuple):
    combined: float
    disentanglement: float
    completeness: float
    informativeness: float
    explicitness: float


def dci_from_importance(importance: ArrayLike) -> tuple[float, float]:
    """Disentanglement and completeness of a (codes, factors) matrix of importances."""
    matrix = checked("importance", importance, "D, K")
    if (matrix < 0).any():
        raise DataError("importance holds negative values.")
    return _concentration(matrix, matrix.sum(axis=1)), _concentration(matrix.T, matrix.sum(axis=0))


def dimension_dci(trees: Trees, labels: np.ndarray) -> tuple[float, float, float]:
    fits = trees.classify(labels)
    accuracy = np.mean(np.stack([fit.predicted for fit in fits], axis=1) == halves(labels)[1])
    return *dci_from_importance(np.stack([fit.importance for fit in fits], axis=1)), float(accuracy)


def regress_sources(trees: Trees, sources: Sources) -> list[Fitted]:
    """Each source's features from the whole code. It does not depend on how the code divides into slots."""
    return _regress(trees, sources.features)


def slot_dci(fits: Sequence[Fitted], slots: Sequence[np.ndarray], sources: Sources) -> SlotDCI:
    """`fits` come from `regress_sources`, and `slots` lists the columns that make up each slot."""
    importance = np.zeros((len(slots), len(sources.features)))
    informativeness, explicit = np.zeros((2, len(sources.features)))
    for k, (features, (predicted, by_dimension)) in enumerate(zip(sources.features, fits, strict=True)):
        informativeness[k] = r_squared(halves(features)[1], predicted)
        explicit[k] = _explicitness(features, predicted)
        importance[:, k] = [informativeness[k] * by_dimension[slot].sum() for slot in slots]
    counted = importance[:, sources.counted]
    d = _concentration(importance, counted.sum(axis=1))
    c = _concentration(counted.T, counted.sum(axis=0))
    i = float(informativeness[sources.counted].mean())
    return SlotDCI(i * np.sqrt(d * c), d, c, i, float(explicit[sources.counted].mean()))


def factor_explicitness(trees: Trees, factors: np.ndarray) -> float:
    return _explicitness(factors, _regress(trees, [factors])[0].predicted)


def _regress(trees: Trees, groups: Sequence[np.ndarray]) -> list[Fitted]:
    """For each group of columns: score-half predictions, and importances averaged by share of variance."""
    means, stds = ([moment(halves(group)[0], axis=0) for group in groups] for moment in (np.mean, np.std))
    columns = iter(trees.regress((np.hstack(groups) - np.hstack(means)) / np.hstack(stds)))
    fits = []
    for mean, std in zip(means, stds, strict=True):
        predicted, importances = zip(*islice(columns, len(std)), strict=True)
        fits.append(Fitted(np.stack(predicted, 1) * std + mean, np.average(importances, 0, weights=std**2)))
    return fits


def _explicitness(factors: np.ndarray, predicted: np.ndarray) -> float:
    """1 − 6·MSE of score-half predictions, with each factor's fit-half range scaled to [0, 1]."""
    fit, true = halves(factors)
    return max(float(1 - 6 * np.square((predicted - true) / np.ptp(fit, axis=0)).mean()), 0.0)


def _concentration(rows: np.ndarray, weights: np.ndarray) -> float:
    """The weighted mean of 1 − entropy over rows, with the row's length as the base."""
    if weights.sum() == 0:
        return 0.0
    spread = entropy(rows) / np.log(max(rows.shape[1], 2))
    return float(np.clip(1 - np.average(spread, weights=weights), 0, 1))
