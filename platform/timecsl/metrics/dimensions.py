"""Dimension scores: does each single dimension of a code follow one scalar factor?"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from timecsl.errors import DataError
from timecsl.metrics.catalog import expand
from timecsl.metrics.checks import check_rows, check_shape, checked, names_for
from timecsl.metrics.dci import dimension_dci, factor_explicitness
from timecsl.metrics.information import entropy, equal_width_bins, mutual_information, quartile_classes
from timecsl.metrics.linear import best_assignment, cca, correlations, halves, varies_in_both_halves, whiten
from timecsl.metrics.ordering import RESORTED, unsorted_order
from timecsl.metrics.result import Scores, UndefinedError
from timecsl.metrics.trees.boosting import Backend, Trees

MIG_BINS = 20
MAX_CLASSES = 100  # DCI grows a hundred trees for each
DCI = ("dci_d", "dci_c", "dci_i")


def dimension_scores(
    codes: ArrayLike,
    factors: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    names: Sequence[str] | None = None,
    metrics: str | Iterable[str] = "dimensions",
    dci_backend: Backend = "auto",
    seed: int = 0,
) -> Scores:
    """Score codes (N, D), or slots that are flattened, against factors (N, K) and their classes (N, K).

    Without `labels`, a factor of a few whole numbers is its own label, and any other is cut at its quartiles.
    The first half of the rows fits and the second is scored, after any sort by a factor is undone.
    Ask for `explicitness` by name to get it for these factors.
    """
    wanted = expand(metrics)
    codes, factors = _flat_pair(codes, factors, "factors")
    has_labels = labels is not None
    labels = checked("labels", _labels_of(factors) if labels is None else labels, "N, K")
    check_shape("labels", labels, factors.shape, "to match factors")
    scores = Scores()
    if (order := unsorted_order(np.hstack([factors, labels]) if has_labels else factors, seed)) is not None:
        codes, factors, scores.settings["row_order"] = codes[order], factors[order], RESORTED
        labels = labels[order] if has_labels else _labels_of(factors)
    kept = np.array([varies_in_both_halves(factor[:, None]) for factor in factors.T])
    if not kept.any():
        raise UndefinedError("no factor varies in both halves of the rows")
    dropped = [name for name, keep in zip(names_for(len(kept), names), kept, strict=True) if not keep]
    factors, classes = factors[:, kept], np.stack([_numbered(label) for label in labels.T[kept]], axis=1)
    classes = classes[:, classes.any(axis=0)]
    trees = Trees(codes, dci_backend, seed)

    def of_classes(score: str) -> Sequence[float]:
        if classes.size == 0:
            raise UndefinedError("every label has one class")
        return [_mig(codes, classes)] if score == "mig" else dimension_dci(trees, classes)

    scores.settings["dropped_factors"] = dropped
    scores.compute(["mcc_strong_in"], lambda: [strong_mcc(codes, factors, held_out=False)], wanted)
    scores.compute(["mcc_strong_out"], lambda: [strong_mcc(codes, factors)], wanted)
    scores.compute(["mcc_weak_out"], lambda: [weak_mcc(codes, factors)], wanted)
    scores.compute(["mig"], lambda: of_classes("mig"), wanted)
    scores.compute(["sap"], lambda: [_sap(codes, factors)], wanted)
    scores.compute(DCI, lambda: of_classes("dci"), wanted)
    scores.compute(["explicitness"], lambda: [factor_explicitness(trees, factors)], wanted)
    if {*DCI, "explicitness"} & set(wanted):
        scores.settings["dci_backend"] = trees.backend
    return scores


def strong_mcc(a: ArrayLike, b: ArrayLike, *, held_out: bool = True) -> float:
    """Mean absolute correlation of columns paired one to one: on the fit half, or else on all rows."""
    a, b = _flat_pair(a, b)
    if not held_out:
        strength = np.abs(correlations(a, b))
        return float(strength[best_assignment(strength)].mean())
    fit, score = (np.abs(correlations(*pair)) for pair in zip(halves(a), halves(b), strict=True))
    return float(score[best_assignment(fit)].mean())


def weak_mcc(a: ArrayLike, b: ArrayLike) -> float:
    """Mean held-out canonical correlation, over as many pairs as the narrower array has columns."""
    a, b = _flat_pair(a, b)
    return cca(whiten(a), whiten(b), min(a.shape[1], b.shape[1])).score


def top_two_gap(matrix: np.ndarray) -> float:
    """The mean over columns of the largest entry less the second largest."""
    ordered = np.sort(np.vstack([matrix, np.zeros(matrix.shape[1])]), axis=0)
    return float((ordered[-1] - ordered[-2]).mean())


def _mig(codes: np.ndarray, classes: np.ndarray) -> float:
    bins = equal_width_bins(codes, MIG_BINS)
    shares = [mutual_information(bins, label) / entropy(np.bincount(label)) for label in classes.T]
    return top_two_gap(np.stack(shares, axis=1))


def _sap(codes: np.ndarray, factors: np.ndarray) -> float:
    return top_two_gap(correlations(halves(codes)[0], halves(factors)[0]) ** 2)


def _flat_pair(a: ArrayLike, b: ArrayLike, second: str = "the second array") -> tuple[np.ndarray, np.ndarray]:
    a, b = checked("codes", a, "N, D", "N, n, d"), checked(second, b, "N, K", "N, n, d")
    check_rows(**{"codes": a, second: b})
    return a.reshape(len(a), -1), b.reshape(len(b), -1)


def _labels_of(factors: np.ndarray) -> np.ndarray:
    return np.stack([_classes(factor) for factor in factors.T], axis=1)


def _classes(factor: np.ndarray) -> np.ndarray:
    if (factor == factor.round()).all() and len(np.unique(factor)) <= min(MAX_CLASSES, len(factor) // 10):
        return factor
    return quartile_classes(factor, off=0 if factor.min() == 0 else -np.inf)


def _numbered(label: np.ndarray) -> np.ndarray:
    classes, numbers = np.unique(label, return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"A column of labels has {len(classes)} classes, and the limit is {MAX_CLASSES}. "
            "Give continuous values as factors, and leave labels out."
        )
    return numbers
