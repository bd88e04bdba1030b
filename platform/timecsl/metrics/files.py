"""Scoring the arrays in an .npz file: whichever metrics its arrays allow."""

import os
import zlib
from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from timecsl.errors import DataError
from timecsl.metrics.checks import check_shape, checked
from timecsl.metrics.composition import contrast_scores, slot_norms, slot_of_each_dimension
from timecsl.metrics.dci import dci_from_importance
from timecsl.metrics.dimensions import dimension_scores
from timecsl.metrics.interventions import intervention_scores
from timecsl.metrics.mixtures import GaussianMixture, d_aff_l2, delta_l2
from timecsl.metrics.ordering import unsorted_order
from timecsl.metrics.predictions import score_predictions
from timecsl.metrics.result import Scores
from timecsl.metrics.slots import slot_scores
from timecsl.metrics.sources import Sources
from timecsl.metrics.trees.boosting import Backend
from timecsl.metrics.variants import mig_carbonneau, r2_by_slot, slot_identifiability, weighted_contrast

Arrays = Mapping[str, np.ndarray]

_NAMES = (
    *("codes", "codes_swapped", "curves", "factors", "labels", "slot_dim"),
    *("importance", "mixing", "offset", "noise_std", "jacobian", "latent_std"),
)
_MIXTURE_PARTS = ("_weights", "_means", "_covs")
_UNREADABLE = (OSError, ValueError, EOFError, BadZipFile, zlib.error, MemoryError, RuntimeError)


def score_file(
    path: str | os.PathLike[str],
    curves: str | os.PathLike[str] | None = None,
    *,
    dci_backend: Backend = "auto",
    seed: int = 0,
) -> Scores:
    """Score an .npz file, or saved predictions. `curves` names a second file with the array `curves`."""
    if Path(path).suffix == ".parquet":
        if curves is not None:
            raise DataError(f"{path} holds its own truth, so it takes no file of curves.")
        return score_predictions(path)
    arrays = _read(path)
    if curves is not None:
        if "curves" not in (other := _read(curves)):
            raise DataError(f"{curves} holds no array named `curves`.")
        arrays["curves"] = other["curves"]
    try:
        return _score(arrays, dci_backend, seed)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def _read(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    """Only the arrays that scoring knows, so that whatever else was saved beside them does no harm."""
    place = "as an .npz file"
    try:
        with Path(path).open("rb") as stream, NpzFile(stream, allow_pickle=False) as file:
            of_mixtures = [
                name + part for name in _mixture_names(file) for part in (*_MIXTURE_PARTS, "_codes")
            ]
            arrays = {}
            for name in (*_NAMES, *of_mixtures):
                if name in file:
                    place = f"at its array `{name}`"
                    arrays[name] = np.asarray(file[name])
            return arrays
    except FileNotFoundError:
        raise DataError(f"{path}: no such file.") from None
    except _UNREADABLE as error:
        raise DataError(f"{path} cannot be read {place}: {error}") from None


def _score(arrays: Arrays, backend: Backend, seed: int) -> Scores:
    scores = Scores()
    if "codes" in arrays and arrays.keys() & {"curves", "factors"}:
        scores.update(_code_scores(arrays, backend, seed))
    if "importance" in arrays:
        names = ("dci_d_from_importance", "dci_c_from_importance")
        scores.compute(names, lambda: dci_from_importance(arrays["importance"]))
    if "jacobian" in arrays:
        if "slot_dim" not in arrays:
            raise DataError("`jacobian` needs `slot_dim`, the width of a slot.")
        scores.update(contrast_scores(arrays["jacobian"], arrays["slot_dim"], arrays.get("latent_std")))
        norms = slot_norms(arrays["jacobian"].astype(float), arrays["slot_dim"])
        scores.record({"contrast_weighted": weighted_contrast(norms)})
    scores.update(_mixture_scores(arrays))
    if not scores.values:
        raise DataError(
            "nothing to score. Save `codes` with `factors` or `curves` (which may be in a second file), "
            "or a `jacobian` with `slot_dim`, or two mixtures as NAME_weights, NAME_means and NAME_covs. "
            f"Of these it holds: {', '.join(arrays) or 'none'}."
        )
    return scores


def _code_scores(arrays: Arrays, backend: Backend, seed: int) -> Scores:
    codes, swapped = checked("codes", arrays["codes"], "N, D", "N, n, d"), arrays.get("codes_swapped")
    flat = codes.reshape(len(codes), -1)
    if codes.ndim == 2 and "slot_dim" in arrays:
        width = checked("slot_dim", arrays["slot_dim"].reshape(-1), "1")[0]
        codes = flat.reshape(len(flat), slot_of_each_dimension(width, flat.shape[1])[-1] + 1, -1)
        if swapped is not None and swapped.shape[2:] == flat.shape[1:]:
            swapped = swapped.reshape(*swapped.shape[:2], *codes.shape[1:])
    scores = Scores()
    if "factors" in arrays:
        factors = checked("factors", arrays["factors"], "N, K")
        wanted = ("dimensions", "explicitness")
        labels = arrays.get("labels")
        scores.update(dimension_scores(flat, factors, labels, metrics=wanted, dci_backend=backend, seed=seed))
        scores.record({"mig_carbonneau": mig_carbonneau(flat, factors)})
        if codes.ndim == 3:
            rows = _scoring_rows(factors, seed)
            scores.compute(["sis"], lambda: [slot_identifiability(r2_by_slot(codes[rows], factors[rows]))])
        if "mixing" in arrays:
            scores.update(_linear_encoder_scores(arrays, factors, seed))
    if "curves" in arrays:
        curves = checked("curves", arrays["curves"], "N, K, T")
        scores.update(slot_scores(codes, curves, swapped, regrouped=True, dci_backend=backend, seed=seed))
        if codes.ndim == 2 and "factors" not in arrays:
            rows = _scoring_rows(curves.mean(axis=2), seed)
            flat, sources = flat[rows], Sources.from_curves(curves[rows])
            scores.update(
                dimension_scores(flat, sources.power, sources.labels, dci_backend=backend, seed=seed)
            )
    return scores


def _scoring_rows(factors: np.ndarray, seed: int) -> np.ndarray:
    order = unsorted_order(factors, seed)
    return np.arange(len(factors)) if order is None else order


def _linear_encoder_scores(arrays: Arrays, factors: np.ndarray, seed: int) -> Scores:
    """A file can hold one kind of encoder: code = factors @ mixing + offset + noise_std · normal noise."""
    mixing = checked("mixing", arrays["mixing"], "K, D")
    check_shape("mixing", mixing, (factors.shape[1], mixing.shape[1]), "for one row a factor")
    extra = {n: checked(n, arrays.get(n, np.zeros(mixing.shape[1])), "D") for n in ("offset", "noise_std")}
    for name, values in extra.items():
        check_shape(name, values, mixing.shape[1:], "for one value a column of mixing")
    rng = np.random.default_rng([seed, 2])

    def encode(picks: np.ndarray) -> np.ndarray:
        clean = np.take_along_axis(factors, picks, axis=0) @ mixing + extra["offset"]
        return clean + extra["noise_std"] * rng.standard_normal(clean.shape)

    return intervention_scores(encode, *factors.shape, train_points=2000, test_points=4000, seed=seed)


def _mixture_names(keys: Iterable[str]) -> list[str]:
    return sorted(key.removesuffix("_covs") for key in keys if key.endswith("_covs"))


def _mixture_scores(arrays: Arrays) -> Scores:
    mixtures = {}
    for name in _mixture_names(arrays):
        if missing := [name + part for part in _MIXTURE_PARTS if name + part not in arrays]:
            raise DataError(f"`{name}_covs` needs `{missing[0]}`.")
        weights, means, covariances = (arrays[name + part] for part in _MIXTURE_PARTS)
        mixtures[name] = GaussianMixture.of(weights, means, covariances, name)
    scores = Scores()

    def compare(a: str, b: str) -> None:
        p, q, codes = mixtures[a], mixtures[b], (arrays.get(f"{a}_codes"), arrays.get(f"{b}_codes"))
        scores.record({f"delta_l2_{a}_{b}": delta_l2(p, q)})
        scores.compute([f"d_aff_l2_{a}_{b}"], lambda: [d_aff_l2(p, q, *codes)])

    for pair in combinations(mixtures, 2):
        compare(*pair)
    return scores
