"""Whitening, correlation and CCA. The first half of the rows fits, and the second half is scored."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

RANK_CUT = 1e-5


def halves(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


def is_live(columns: np.ndarray) -> np.ndarray:
    """Which columns vary by more than rounding."""
    return columns.std(axis=0) > 1e-8 + 1e-6 * np.abs(columns.mean(axis=0))


def varies_in_both_halves(rows: np.ndarray) -> bool:
    return all(is_live(half).any() for half in halves(rows))


def standardised(columns: np.ndarray) -> np.ndarray:
    """Zero mean and unit variance. Dead columns become 0, so their correlations do too."""
    centred = columns - columns.mean(axis=0)
    return np.divide(centred, centred.std(axis=0), out=np.zeros_like(centred), where=is_live(columns))


def correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Pearson's r of every column of `a` with every column of `b`."""
    return np.clip(standardised(a).T @ standardised(b) / len(a), -1, 1)


def paired_correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.clip((standardised(a) * standardised(b)).mean(axis=0), -1, 1)


def principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Singular values (r,) above the rank cut, and their directions (D, r)."""
    _, singular, directions = np.linalg.svd(centred, full_matrices=False)
    kept = singular > RANK_CUT * singular.max(initial=0)
    return singular[kept], directions[kept].T


def whitener(fit: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The affine map to r uncorrelated columns of unit variance on `fit`; r is 0 if all are dead."""
    live = is_live(fit)
    mean, std = fit[:, live].mean(axis=0), fit[:, live].std(axis=0)
    singular, directions = principal_axes((fit[:, live] - mean) / std)
    matrix = directions * (np.sqrt(len(fit)) / singular) / std[:, None]
    return lambda rows: (rows[:, live] - mean) @ matrix


def whiten(rows: np.ndarray) -> np.ndarray:
    return whitener(halves(rows)[0])(rows)


class Canonical(NamedTuple):
    fit: float
    score: float


def cca(white_a: np.ndarray, white_b: np.ndarray, pairs: int) -> Canonical:
    """Mean canonical correlation of two whitened arrays over `pairs` pairs. Missing pairs count 0."""
    (fit_a, score_a), (fit_b, score_b) = halves(white_a), halves(white_b)
    left, singular, right = np.linalg.svd(fit_a.T @ fit_b / len(fit_a), full_matrices=False)
    held_out = paired_correlations(score_a @ left[:, :pairs], score_b @ right[:pairs].T)
    return Canonical(float(singular[:pairs].sum() / pairs), max(float(held_out.sum() / pairs), 0.0))


def r_squared(true: np.ndarray, predicted: np.ndarray) -> float:
    """Over all columns together, and never below 0."""
    return max(float(1 - np.square(true - predicted).sum() / np.square(true - true.mean(axis=0)).sum()), 0.0)


def best_assignment(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of the one-to-one pairing with the largest total."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(gains, maximize=True)
