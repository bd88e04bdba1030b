"""Identifiability: how far two runs' codes of the same observations agree."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from timecsl.metrics.checks import check_rows, checked
from timecsl.metrics.dimensions import strong_mcc
from timecsl.metrics.linear import best_assignment, cca, whiten
from timecsl.metrics.mixtures import GaussianMixture, d_aff_l2, weak_mcc_by_means
from timecsl.metrics.result import Scores, UndefinedError


class Latent:
    """One run's codes, (N, n, d) or (N, D), and its prior over the flattened code if it has one."""

    def __init__(self, codes: ArrayLike, prior: GaussianMixture | None = None) -> None:
        codes = checked("codes", codes, "N, n, d", "N, D")
        self.flat, self.prior = codes.reshape(len(codes), -1), prior
        self.slots = np.arange(self.flat.shape[1]).reshape(codes.shape[1:]) if codes.ndim == 3 else None

    @cached_property
    def white(self) -> np.ndarray:
        return whiten(self.flat)

    @cached_property
    def white_slots(self) -> list[np.ndarray]:
        return [] if self.slots is None else [whiten(self.flat[:, slot]) for slot in self.slots]


def agreement_scores(a: Latent, b: Latent) -> Scores:
    """Strong and weak MCC and d_aff,L2 between two runs: for the whole code, and within matched slots."""
    check_rows(**{"the first run's codes": a.flat, "the second run's codes": b.flat})
    scores = Scores()

    def priors() -> tuple[GaussianMixture, GaussianMixture]:
        if a.prior is None or b.prior is None:
            raise UndefinedError("the method has no Gaussian-mixture prior")
        return a.prior, b.prior

    def by_means() -> list[float]:
        value, scores.settings["gmm_directions"] = weak_mcc_by_means(*priors(), a.flat, b.flat)
        return [value]

    def slot_distance() -> list[float]:
        p, q = priors()
        distances = [
            d_aff_l2(p.marginal(i), q.marginal(j), a.flat[:, i], b.flat[:, j])
            for i, j, _ in _matched_slots(a, b)
        ]
        scores.keep(d_aff_l2_by_slot=np.array(distances))
        return [float(np.mean(distances))]

    width = min(a.flat.shape[1], b.flat.shape[1])
    scores.record(
        {"seed_mcc_strong": strong_mcc(a.flat, b.flat), "seed_mcc_weak": cca(a.white, b.white, width).score}
    )
    scores.compute(["seed_mcc_weak_gmm"], by_means)
    scores.compute(["seed_slot_mcc"], lambda: [float(np.mean([r for *_, r in _matched_slots(a, b)]))])
    scores.compute(["d_aff_l2"], lambda: [d_aff_l2(*priors(), a.flat, b.flat)])
    scores.compute(["d_aff_l2_slot"], slot_distance)
    return scores


def _matched_slots(a: Latent, b: Latent) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """For each pair of slots matched on the fit half: their dimensions, and their held-out CCA."""
    if a.slots is None or b.slots is None:
        raise UndefinedError("the code is flat, so it has no slots to match")
    width = min(len(a.slots[0]), len(b.slots[0]))
    pairs = np.array([[cca(i, j, width) for j in b.white_slots] for i in a.white_slots])
    return [
        (a.slots[i], b.slots[j], pairs[i, j, 1]) for i, j in zip(*best_assignment(pairs[..., 0]), strict=True)
    ]
