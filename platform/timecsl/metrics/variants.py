"""Other authors' forms of three scores, so that their numbers can be compared with. None ranks runs here."""

import numpy as np

from timecsl.metrics.composition import pair_products
from timecsl.metrics.dimensions import top_two_gap
from timecsl.metrics.information import entropy, equal_width_bins, mutual_information
from timecsl.metrics.linear import best_assignment, is_live, standardised
from timecsl.metrics.probe import MAX_ANCHORS, evenly_spaced, kernel_ridge
from timecsl.metrics.result import UndefinedError


def mig_carbonneau(codes: np.ndarray, factors: np.ndarray) -> float:
    """Ten bins on both sides, with information divided by the code's entropy (Carbonneau et al., 2022)."""
    bins = equal_width_bins(codes, 10)
    entropies = np.array([entropy(np.bincount(column)) for column in bins.T])
    information = np.stack([mutual_information(bins, f) for f in equal_width_bins(factors, 10).T], axis=1)
    return top_two_gap(information / np.where(entropies > 0, entropies, np.inf)[:, None])


def r2_by_slot(slots: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """(K, n) R² of kernel ridge from each slot (N, n, d), fitted on the first 80% (Brady et al., 2023)."""
    cut = int(0.8 * len(slots))
    anchors, targets = evenly_spaced(cut, MAX_ANCHORS), standardised(factors)
    if not is_live(targets[cut:]).all():
        raise UndefinedError("a factor is constant on the last 20% of the rows")
    errors = [
        kernel_ridge(slot[anchors], targets[anchors], slot[cut:], gamma=1 / slot.shape[1], ridge=1)
        - targets[cut:]
        for slot in map(standardised, slots.transpose(1, 0, 2))
    ]
    return (1 - np.square(errors).mean(axis=1) / targets[cut:].var(axis=0)).T


def slot_identifiability(r2: np.ndarray) -> float:
    """Each factor's R² from its matched slot, less the best from any other slot."""
    others = np.maximum(r2, 0)
    pairs = best_assignment(others)
    matched = others[pairs]
    others[pairs] = 0
    return float((matched.sum() - others.max(axis=1).sum()) / len(r2))


def weighted_contrast(norms: np.ndarray) -> float:
    """Contrast over each output's mean slot norm and the window's largest one (Brady et al., 2023)."""
    mean = norms.mean(axis=2)
    scale = mean * mean.max(axis=1, keepdims=True)
    return float((pair_products(norms) / np.where(scale > 0, scale, 1)).sum(axis=1).mean())
