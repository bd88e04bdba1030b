"""Comparing two Gaussian mixtures (the paper's appendix B.4.1 and B.4.2)."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from timecsl.errors import DataError
from timecsl.metrics.checks import check_rows, check_shape, checked
from timecsl.metrics.linear import (
    RANK_CUT,
    best_assignment,
    halves,
    is_live,
    paired_correlations,
    principal_axes,
    whitener,
)
from timecsl.metrics.result import UndefinedError

MAX_PERMUTED_COMPONENTS = 8
MAPS_AT_ONCE = 256


class GaussianMixture(NamedTuple):
    weights: np.ndarray  # (J,)
    means: np.ndarray  # (J, D)
    covariances: np.ndarray  # (J, D, D)

    @classmethod
    def of(
        cls, weights: ArrayLike, means: ArrayLike, covariances: ArrayLike, name: str = "the mixture"
    ) -> "GaussianMixture":
        """Check the parts. Covariances of shape (J, D) are diagonals."""
        weights, means = checked(f"{name}'s weights", weights, "J"), checked(f"{name}'s means", means, "J, D")
        spread = checked(f"{name}'s covariances", covariances, "J, D, D", "J, D")
        if spread.ndim == 2:
            spread = spread[:, :, None] * np.eye(spread.shape[1])
        check_shape(f"{name}'s weights", weights, means.shape[:1], "to match the means")
        check_shape(f"{name}'s covariances", spread, (*means.shape, means.shape[1]), "to match the means")
        if (weights < 0).any() or abs(weights.sum() - 1) > 1e-3:
            raise DataError(
                f"{name}'s weights must be non-negative and sum to 1, but sum to {weights.sum():g}."
            )
        try:
            np.linalg.cholesky(spread)
        except np.linalg.LinAlgError:
            raise DataError(f"{name}'s covariances are not positive definite.") from None
        return cls(weights / weights.sum(), means, spread)

    def marginal(self, dimensions: np.ndarray) -> "GaussianMixture":
        block = self.covariances[:, dimensions[:, None], dimensions]
        return GaussianMixture(self.weights, self.means[:, dimensions], block)

    def responsibilities(self, codes: np.ndarray) -> np.ndarray:
        from scipy.linalg import solve_triangular
        from scipy.special import softmax

        log_densities = []
        for mean, root in zip(self.means, np.linalg.cholesky(self.covariances), strict=True):
            distance = np.square(solve_triangular(root, (codes - mean).T, lower=True)).sum(axis=0)
            log_densities.append(-distance / 2 - np.log(root.diagonal()).sum())
        return softmax(np.stack(log_densities, axis=1) + self.log_weights, axis=1)

    @property
    def log_weights(self) -> np.ndarray:
        return np.log(np.maximum(self.weights, np.finfo(float).tiny))

    @property
    def std(self) -> np.ndarray:
        around_mean = np.square(self.means - self.weights @ self.means)
        return np.sqrt(self.weights @ (self.covariances.diagonal(axis1=1, axis2=2) + around_mean))


def delta_l2(p: GaussianMixture, q: GaussianMixture) -> float:
    """‖p − q‖ / √(‖p‖·‖q‖) in L2, with no alignment."""
    _check_same_width(p, q)
    return float(_delta(_log_inner(p, p), _log_inner(q, q), _log_inner(p, q)))


def d_aff_l2(
    p: GaussianMixture, q: GaussianMixture, codes_p: ArrayLike | None = None, codes_q: ArrayLike | None = None
) -> float:
    """The smallest `delta_l2` from an affine image of p to q, over maps fitted to codes or to the means.

    It bounds the true minimum from above. The codes (N, D) are those of the same N observations.
    """
    _check_same_width(p, q)
    codes = None if codes_p is None or codes_q is None else _checked_codes(p, q, codes_p, codes_q)
    maps = _candidate_maps(p, q, codes)
    singular = np.linalg.svd(maps[:, :-1] * p.std[:, None] / q.std, compute_uv=False)
    maps = maps[singular[:, -1] > RANK_CUT * singular[:, 0]]
    if len(maps) == 0:
        raise UndefinedError(
            "no invertible map: that takes codes of full rank, or more components than dimensions"
        )
    log_a, log_b = _log_inner(p, p) - np.linalg.slogdet(maps[:, :-1])[1], _log_inner(q, q)
    # By Cauchy-Schwarz the norms alone bound a map's distance, which rules out most of 8! permutations.
    bounds = _delta(log_a, log_b, (log_a + log_b) / 2)
    best = np.inf
    for chunk in np.split(bounds.argsort(), range(MAPS_AT_ONCE, len(maps), MAPS_AT_ONCE)):
        if bounds[chunk[0]] >= best:
            break
        linear, offset = maps[chunk, :-1], maps[chunk, -1:]
        covariances = linear.mT[:, None] @ p.covariances @ linear[:, None]
        images = GaussianMixture(p.weights, p.means @ linear + offset, covariances)
        best = min(best, _delta(log_a[chunk], log_b, _log_inner(images, q)).min())
    return float(best)


def weak_mcc_by_means(
    p: GaussianMixture, q: GaussianMixture, codes_p: ArrayLike, codes_q: ArrayLike
) -> tuple[float, int]:
    """Held-out correlation after the map between matched means, and the directions that it covers."""
    codes = _checked_codes(p, q, codes_p, codes_q)
    whitened = []
    for mixture, code, order in zip((p, q), codes, _matched_components(p, q, *codes), strict=True):
        whiten = whitener(halves(code)[0])
        means = whiten(mixture.means[order])
        whitened.append((whiten(halves(code)[1]), means - means.mean(axis=0)))
    (score_p, means_p), (score_q, means_q) = whitened
    directions = principal_axes(means_q)[1]
    if directions.shape[1] == 0:
        raise UndefinedError("the prior's means span no direction of the code")
    mapped = score_p @ np.linalg.pinv(means_p, rtol=RANK_CUT) @ means_q
    correlation = paired_correlations(mapped @ directions, score_q @ directions).mean()
    return max(float(correlation), 0.0), directions.shape[1]


def _check_same_width(p: GaussianMixture, q: GaussianMixture) -> None:
    check_shape("the second mixture's means", q.means, (len(q.means), p.means.shape[1]), "to match the first")


def _checked_codes(
    p: GaussianMixture, q: GaussianMixture, codes_p: ArrayLike, codes_q: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    a, b = checked("codes_p", codes_p, "N, D"), checked("codes_q", codes_q, "N, D")
    check_rows(codes_p=a, codes_q=b)
    check_shape("codes_p", a, (len(a), p.means.shape[1]), "to match its mixture")
    check_shape("codes_q", b, (len(b), q.means.shape[1]), "to match its mixture")
    return a, b


def _matched_components(
    p: GaussianMixture, q: GaussianMixture, codes_p: np.ndarray, codes_q: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return best_assignment(p.responsibilities(halves(codes_p)[0]).T @ q.responsibilities(halves(codes_q)[0]))


def _candidate_maps(
    p: GaussianMixture, q: GaussianMixture, codes: tuple[np.ndarray, np.ndarray] | None
) -> np.ndarray:
    """(maps, D + 1, D): each acts on row vectors, and its last row is the offset."""
    count, width = p.means.shape
    maps = [np.empty((0, width + 1, width))]
    if codes is not None and all(is_live(halves(code)[0]).all() for code in codes):
        maps.append(_affine_fit(halves(codes[0])[0], halves(codes[1])[0][None]))
    if min(count, len(q.means)) > width:
        if count == len(q.means) <= MAX_PERMUTED_COMPONENTS:
            maps.append(_affine_fit(p.means, q.means[np.array(list(permutations(range(count))))]))
        elif codes is not None:
            of_p, of_q = _matched_components(p, q, *codes)
            maps.append(_affine_fit(p.means[of_p], q.means[of_q][None]))
    return np.concatenate(maps)


def _affine_fit(source: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Least squares from one (rows, D) to each of (maps, rows, D)."""
    mean, scale = source.mean(axis=0), np.where(is_live(source), source.std(axis=0), np.inf)
    linear = np.linalg.pinv((source - mean) / scale, rtol=RANK_CUT) @ targets / scale[:, None]
    return np.concatenate([linear, (targets.mean(axis=1) - mean @ linear)[:, None]], axis=1)


def _log_inner(p: GaussianMixture, q: GaussianMixture) -> np.ndarray:
    """log ∫ p·q. The means and covariances of p may have a leading axis of maps."""
    from scipy.special import logsumexp

    width, terms = p.means.shape[-1], []
    # With the difference of means as an extra row, one Cholesky factor holds both the determinant and,
    # in that row, the whitened difference. numpy has no batched triangular solve.
    bordered = np.zeros((*p.means.shape[:-1], width + 1, width + 1))
    bordered[..., -1, -1] = np.finfo(float).max
    for log_weight, mean, covariance in zip(q.log_weights, q.means, q.covariances, strict=True):
        bordered[..., :-1, :-1], bordered[..., -1, :-1] = p.covariances + covariance, p.means - mean
        root = np.linalg.cholesky(bordered)
        log_volume = np.log(np.sqrt(2 * np.pi) * root.diagonal(axis1=-2, axis2=-1)[..., :-1]).sum(axis=-1)
        terms.append(log_weight + p.log_weights - np.square(root[..., -1, :-1]).sum(axis=-1) / 2 - log_volume)
    return logsumexp(terms, axis=(0, -1))


def _delta(log_a: np.ndarray, log_b: np.ndarray, log_c: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        squared = 2 * np.cosh((log_a - log_b) / 2) - 2 * np.exp(log_c - (log_a + log_b) / 2)
    return np.sqrt(np.maximum(squared, 0))
