"""Whether a decoder builds its output slot by slot: compositional contrast and consistency."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from timecsl.errors import DataError
from timecsl.metrics.checks import check_rows, check_shape, checked
from timecsl.metrics.linear import is_live
from timecsl.metrics.result import Scores, UndefinedError


def contrast_scores(jacobian: ArrayLike, slots: ArrayLike, latent_std: ArrayLike | None = None) -> Scores:
    """`contrast` (Brady et al., 2023) and `contrast_norm` of a decoder's Jacobian (windows, outputs, D).

    `slots` is the width of a slot, or the slot of each dimension (D,). `latent_std` (D,) defaults to 1.
    """
    jacobian = checked("jacobian", jacobian, "windows, outputs, D")
    std = np.ones(jacobian.shape[2]) if latent_std is None else checked("latent_std", latent_std, "D")
    check_shape("latent_std", std, jacobian.shape[2:], "to match the jacobian's last axis")

    def normalised() -> list[float]:
        norms = slot_norms(jacobian * std, slots)
        most = (norms.shape[2] - 1) / 2 * np.square(norms).sum()
        if most == 0:
            raise UndefinedError("the Jacobian is zero, the code is constant, or there is only one slot")
        return [pair_products(norms).sum() / most]

    scores = Scores()
    scores.record({"contrast": pair_products(slot_norms(jacobian, slots)).sum(axis=1).mean()})
    scores.compute(["contrast_norm"], normalised)
    return scores


def consistency_scores(
    codes: ArrayLike,
    round_trip: Callable[[np.ndarray], ArrayLike],
    slots: ArrayLike | None = None,
    seed: int = 0,
) -> Scores:
    """Take each slot from one of two rows at random, and measure how far `round_trip` moves the result.

    `round_trip` decodes codes, sums the parts and encodes the sum. Flat codes (N, D) need `slots`.
    """
    codes = checked("codes", codes, "N, n, d", *(() if slots is None else ("N, D",)))
    check_rows(codes=codes)
    flat = codes.reshape(len(codes), -1)
    slot_of = slot_of_each_dimension(codes.shape[2] if slots is None else slots, flat.shape[1])
    other = np.roll(flat, len(flat) // 2, axis=0)
    own = np.random.default_rng(seed).random((len(flat), slot_of.max() + 1)) < 0.5
    recombined = np.where(own[:, slot_of], flat, other).reshape(codes.shape)
    returned = checked("round_trip's result", round_trip(recombined), "N, n, d", "N, D")
    check_shape("round_trip's result", returned, codes.shape, "to match codes")
    error = np.linalg.norm((returned - recombined).reshape(flat.shape), axis=1).mean()
    scores = Scores()
    scores.record({"consistency": error})
    if is_live(flat).any():
        scores.record({"consistency_norm": error / np.linalg.norm(flat - other, axis=1).mean()})
    else:
        scores.leave_undefined(["consistency_norm"], "the code is constant")
    return scores


def slot_of_each_dimension(slots: ArrayLike, dimensions: int) -> np.ndarray:
    slots = np.asarray(slots)
    if slots.dtype.kind not in "iuf" or not np.isfinite(slots).all() or (slots != slots.round()).any():
        raise DataError(f"Slots are given by whole numbers, not by {slots}.")
    if slots.ndim == 0:
        if slots < 1 or dimensions % slots:
            raise DataError(
                f"Mismatched shapes: {dimensions} dimensions do not divide into slots of {slots}."
            )
        return np.arange(dimensions) // int(slots)
    check_shape("slots", slots, (dimensions,), "for one entry a dimension")
    return np.unique(slots, return_inverse=True)[1]


def slot_norms(jacobian: np.ndarray, slots: ArrayLike) -> np.ndarray:
    """The norm of each output's gradient within each slot: (windows, outputs, n)."""
    slot_of = slot_of_each_dimension(slots, jacobian.shape[2])
    return np.sqrt(np.square(jacobian) @ np.eye(slot_of.max() + 1)[slot_of])


def pair_products(norms: np.ndarray) -> np.ndarray:
    """Σ over j < l of a_j·a_l along the last axis. Running sums keep it exactly 0 for disjoint slots."""
    return (norms[..., 1:] * norms[..., :-1].cumsum(axis=-1)).sum(axis=-1)
