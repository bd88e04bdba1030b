"""Slot scores: does each slot of a code hold one appliance, and only that one?"""

from collections.abc import Collection, Iterable
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from timecsl.errors import DataError
from timecsl.metrics.catalog import BY_LAYOUT, REGROUPED, expand
from timecsl.metrics.checks import check_rows, check_shape, checked
from timecsl.metrics.dci import regress_sources, slot_dci
from timecsl.metrics.information import classes_sized_like, entropy, mutual_information
from timecsl.metrics.linear import best_assignment, cca, halves, is_live, r_squared, standardised, whiten
from timecsl.metrics.ordering import RESORTED, unsorted_order
from timecsl.metrics.probe import probe
from timecsl.metrics.result import Scores, UndefinedError
from timecsl.metrics.sources import Sources
from timecsl.metrics.trees.boosting import Backend, Trees

TDS = ("slot_tds", "tds_leak")
DCI = ("slot_dci", "slot_dci_d", "slot_dci_c", "slot_dci_i", "explicitness")


def slot_scores(
    codes: ArrayLike,
    curves: ArrayLike | Sources,
    codes_swapped: ArrayLike | None = None,
    *,
    metrics: str | Iterable[str] = "slots",
    regrouped: bool = False,
    dci_backend: Backend = "auto",
    seed: int = 0,
) -> Scores:
    """Score slot codes (N, n, d), or a flat code (N, D), against appliance curves (N, K, T).

    The first N // 2 rows fit and the others are scored, so the halves should share no time steps.
    Pass `Sources.from_curves(...)` as `curves` to name appliances or to mark an unmetered rest.
    The TDS scores need `codes_swapped`: the codes of `swapped_mixtures(curves)`.

    A flat code's slots are formed with the truth's help, which lifts its scores. To compare it with slots,
    pass `regrouped`: it adds columns ending in `_regrouped`, for which any code is divided in that way.
    """
    wanted = expand(metrics)
    codes = checked("codes", codes, "N, n, d", "N, D")
    scores = Scores()
    if not isinstance(curves, Sources):
        curves = checked("curves", curves, "N, K, T")
        check_rows(codes=codes, curves=curves)
        if (order := unsorted_order(curves.mean(axis=2), seed)) is not None:
            if codes_swapped is not None:
                raise DataError(
                    "The windows are sorted by an appliance's power, and codes_swapped is tied to their "
                    "second half. Put them in order of time, and compute it again."
                )
            codes, curves, scores.settings["row_order"] = codes[order], curves[order], RESORTED
    sources = curves if isinstance(curves, Sources) else Sources.from_curves(curves)
    check_rows(codes=codes, curves=sources.power)
    swapped = None
    if codes_swapped is not None:
        swapped = checked("codes_swapped", codes_swapped, "K, N - N // 2, n, d", "K, N - N // 2, D")
        shape = (len(sources.names), *halves(codes)[1].shape)
        check_shape("codes_swapped", swapped, shape, "to hold the second half's codes for each appliance")
    view = SlotView(codes, sources)
    trees = Trees(view.codes, dci_backend, seed)

    fits = cache(lambda: regress_sources(trees, sources))

    def scores_of(view: SlotView, names: Collection[str]) -> Scores:
        found = Scores()
        found.compute(["slot_mcc_weak"], lambda: [view.weak_mcc()], names)
        found.compute(["slot_mcc_strong", "slot_mcc_gap"], lambda: view.matched_and_gap(view.mcc), names)
        found.compute(["slot_r2", "slot_sis"], lambda: view.matched_and_gap(view.r2()), names)
        found.compute(["slot_rmig"], lambda: [view.rmig()], names)
        found.compute(DCI, lambda: slot_dci(fits(), view.slots, sources), names)
        found.compute(TDS, lambda: view.tds(swapped), names)
        return found

    scores.update(scores_of(view, wanted))
    if regrouped:
        flat_view = view if codes.ndim == 2 else SlotView(view.codes, sources)
        scores.update(scores_of(flat_view, set(wanted) & set(BY_LAYOUT)).suffixed(REGROUPED))
    scores.settings |= {"dropped_appliances": sources.dropped_names, "code_shape": list(codes.shape[1:])}
    if set(DCI) & set(wanted):
        scores.settings["dci_backend"] = trees.backend
    scores.settings["slot_matrix_columns"] = sources.kept_names
    scores.keep(slot_matrix=view.mcc, matching=view.matching, slot_of_dimension=view.slot_of_dimension)
    return scores


def swapped_mixtures(curves: ArrayLike) -> np.ndarray:
    """The second half's mixtures with each appliance in turn taken from another row: (K, N − N // 2, T)."""
    scored = halves(checked("curves", curves, "N, K, T"))[1]
    change = np.roll(scored, len(scored) // 2, axis=0) - scored
    return scored.sum(axis=1) + change.transpose(1, 0, 2)


class SlotView:
    """One code's slots, matched to the sources. Matrices are (slots, sources)."""

    def __init__(self, codes: np.ndarray, sources: Sources) -> None:
        self.sources = sources
        self.codes = codes.reshape(len(codes), -1)
        if codes.ndim == 3:
            count, self.slot_of_dimension = codes.shape[1], np.arange(codes.shape[1]).repeat(codes.shape[2])
        else:
            count, self.slot_of_dimension = len(sources.kept), self._best_source_of_each_dimension()
        self.slots = [np.flatnonzero(self.slot_of_dimension == j) for j in range(count)]
        self.white = [whiten(self.codes[:, slot]) for slot in self.slots]
        pairs = [[cca(slot, f, f.shape[1]) for f in sources.white_features] for slot in self.white]
        fit_values, self.mcc = np.moveaxis(np.array(pairs), 2, 0)
        slots, matched = best_assignment(fit_values)
        self.matching = np.full(len(sources.kept), -1)  # each source's slot; too few slots leave some at -1
        self.matching[matched] = slots

    def _best_source_of_each_dimension(self) -> np.ndarray:
        fit = standardised(halves(self.codes)[0])
        shared = [np.square(fit.T @ halves(f)[0]).sum(axis=1) for f in self.sources.white_features]
        return np.argmax(shared, axis=0)

    def matched_and_gap(self, matrix: np.ndarray, counted: np.ndarray | None = None) -> tuple[float, float]:
        """The mean matched entry, and its mean lead over the largest other in its row or column."""
        matched, gap = np.zeros((2, len(self.matching)))
        for k in np.flatnonzero(self.matching >= 0):
            j = self.matching[k]
            rival = max(np.delete(matrix[j], k).max(initial=0), np.delete(matrix[:, k], j).max(initial=0))
            matched[k], gap[k] = matrix[j, k], max(matrix[j, k] - rival, 0)
        counted = self.sources.counted if counted is None else counted
        return float(matched[counted].mean()), float(gap[counted].mean())

    def weak_mcc(self) -> float:
        whole = whiten(self.codes)
        values = np.array([cca(whole, f, f.shape[1]).score for f in self.sources.white_features])
        return float(values[self.sources.counted].mean())

    @cached_property
    def _probed(self) -> list[list[np.ndarray]]:
        """For each slot, its predictions of each source's features and, last, of all mean powers."""
        targets = [*self.sources.features, self.sources.power]
        ends = np.cumsum([target.shape[1] for target in targets])[:-1]
        return [np.split(probe(slot, np.hstack(targets)), ends, axis=1) for slot in self.white]

    def r2(self) -> np.ndarray:
        true = [halves(features)[1] for features in self.sources.features]
        return np.array(
            [[r_squared(t, halves(probed[k])[1]) for k, t in enumerate(true)] for probed in self._probed]
        )

    def rmig(self) -> float:
        shares = np.zeros_like(self.mcc)
        entropies = np.array([entropy(np.bincount(label)) for label in halves(self.sources.labels)[1].T])
        if not entropies[self.sources.counted].any():
            raise UndefinedError("every appliance has one power class in the scored half")
        for k in np.flatnonzero(entropies):
            label = self.sources.labels[:, k]
            guesses = np.stack(
                [classes_sized_like(probed[-1][:, k], label) for probed in self._probed], axis=1
            )
            shares[:, k] = mutual_information(halves(guesses)[1], halves(label)[1]) / entropies[k]
        return self.matched_and_gap(shares.clip(max=1), self.sources.counted & (entropies > 0))[1]

    def tds(self, swapped: np.ndarray | None) -> tuple[float, float]:
        if swapped is None:
            raise UndefinedError("needs codes_swapped: the codes after swapping each appliance in turn")
        scored = halves(self.codes)[1]
        moved = np.square(swapped[self.sources.kept].reshape(-1, *scored.shape) - scored).mean(axis=1)
        live, variance = is_live(scored), scored.var(axis=0)
        change = np.zeros_like(self.mcc)
        for j, slot in enumerate(self.slots):
            if live[slot].any():
                change[j] = moved[:, slot].sum(axis=1) / (2 * variance[slot].sum())
        totals = change.sum(axis=1, keepdims=True)
        unmatched = np.arange(len(self.slots))[:, None] != self.matching
        leak = change[unmatched].sum() / len(self.slots)
        return self.matched_and_gap(change / np.where(totals > 0, totals, 1))[1], float(leak)
