"""The nonlinear probe that reads an appliance from one slot."""

import numpy as np

from timecsl.metrics.linear import halves

RIDGE = 0.1
MAX_ANCHORS = 2000
BLOCK_ROWS = 512  # keeps the kernel's memory flat in the number of rows


def gaussian_kernel(a: np.ndarray, b: np.ndarray, gamma: float) -> np.ndarray:
    """exp(−gamma·‖a − b‖²) for every pair of rows."""
    exponent = (2 * gamma * a) @ b.T
    exponent -= gamma * np.square(a).sum(axis=1)[:, None]
    exponent -= gamma * np.square(b).sum(axis=1)
    # The floor keeps far outliers from making denormal numbers, which slow the solve tenfold.
    return np.exp(exponent.clip(-100, 0, out=exponent), out=exponent)


def kernel_ridge(
    anchors: np.ndarray, targets: np.ndarray, rows: np.ndarray, *, gamma: float, ridge: float
) -> np.ndarray:
    """Fit `targets` at `anchors` and predict at `rows`."""
    from scipy.linalg import cho_factor, cho_solve

    gram = gaussian_kernel(anchors, anchors, gamma)
    gram[np.diag_indices_from(gram)] += ridge
    weights = cho_solve(cho_factor(gram.T, overwrite_a=True, check_finite=False), targets, check_finite=False)
    blocks = (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows), BLOCK_ROWS))
    return np.concatenate([gaussian_kernel(block, anchors, gamma) @ weights for block in blocks])


def evenly_spaced(count: int, at_most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, at_most)).astype(int)


def probe(white_slot: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Predict every row of `targets` (N, M): least squares, then kernel ridge on what that leaves.

    All targets share the slot's one factorisation, so pass them together.
    """
    fit_slot, fit_targets = halves(white_slot)[0], halves(targets)[0]
    mean = fit_targets.mean(axis=0)
    # On whitened inputs, least squares is a covariance.
    linear = mean + white_slot @ (fit_slot.T @ (fit_targets - mean) / len(fit_slot))
    rank = white_slot.shape[1]
    if rank == 0:
        return linear
    anchors = evenly_spaced(len(fit_slot), MAX_ANCHORS)
    residuals = targets[anchors] - linear[anchors]
    return linear + kernel_ridge(fit_slot[anchors], residuals, white_slot, gamma=0.5 / rank, ridge=RIDGE)
