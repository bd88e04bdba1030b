"""The boosted trees behind DCI: fitted on the first half of the rows, predicting the second."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from timecsl.errors import ConfigError, suggestion
from timecsl.metrics.linear import halves, is_live
from timecsl.metrics.trees.exact_trees import LEAVES, ExactTrees
from timecsl.metrics.trees.logits import Logits

Backend = Literal["auto", "exact", "lightgbm", "sklearn"]

ROUNDS = 100
RATE = 0.1
QUANTILE_BINS, WIDTH_BINS = 96, 48
BINS_FOR_CLASSES = 200
# On few rows LightGBM's bins cost most, and exact splits are quick.
SMALL_ROWS, SMALL_CELLS = 1000, 32_000
TINY_CELLS = 8000  # these are done before LightGBM is imported, however many rows they make
LIGHTGBM = {
    "learning_rate": RATE,
    "max_depth": 3,
    "num_leaves": 8,
    "min_child_samples": 1,
    "min_data_in_bin": 1,
    "max_bin": 1023,  # keeps every bin of `_binned`
    "feature_pre_filter": False,
    "num_threads": 1,  # trees this small gain little from more, and OpenMP stalls on a busy machine
    "force_col_wise": True,
    "use_missing": False,
    "verbosity": -1,
}


class Fitted(NamedTuple):
    predicted: np.ndarray  # for the score half
    importance: np.ndarray  # (D,), summing to 1, or all 0 if no tree splits


class Trees:
    """Fits many targets from one code (N, D)."""

    def __init__(self, codes: np.ndarray, backend: Backend, seed: int) -> None:
        if backend not in get_args(Backend):
            raise ConfigError(f"no DCI backend {backend!r}. {suggestion(backend, get_args(Backend))}")
        small = codes.size <= (SMALL_CELLS if len(codes) <= SMALL_ROWS else TINY_CELLS)
        self.backend = backend if backend != "auto" else "exact" if small else "lightgbm"
        self.seed, self.rng = seed, np.random.default_rng(seed)
        self.live = is_live(halves(codes)[0])
        live = codes[:, self.live]
        # All the back ends work in float32 with absolute tolerances, so the code's units must not reach them.
        self.fit, self.score = halves((live - halves(live)[0].mean(axis=0)) / halves(live)[0].std(axis=0))

    def regress(self, targets: np.ndarray) -> list[Fitted]:
        """Each column of `targets` (N, M), which should have about unit variance."""
        fit_targets = halves(targets)[0].T
        if not self.live.any():
            return [self._constant(target.mean()) for target in fit_targets]
        if self.backend == "exact":
            return self._exact_regressors(fit_targets)
        if self.backend == "lightgbm":
            return [self._lightgbm_regressor(target) for target in fit_targets]
        from sklearn.ensemble import GradientBoostingRegressor

        return [self._reference(GradientBoostingRegressor, target) for target in fit_targets]

    def classify(self, labels: np.ndarray) -> list[Fitted]:
        """Each column of `labels` (N, M), whose classes are numbered from 0."""
        fit_labels = halves(labels)[0].T
        learnable = np.ptp(fit_labels, axis=1).astype(bool) & self.live.any()
        fits = iter(self._classifiers(fit_labels[learnable]) if learnable.any() else ())
        return [
            next(fits) if is_learnable else self._constant(int(np.bincount(label).argmax()))
            for label, is_learnable in zip(fit_labels, learnable, strict=True)
        ]

    def _classifiers(self, fit_labels: np.ndarray) -> list[Fitted]:
        if self.backend == "exact":
            return self._exact_classifiers(fit_labels)
        if self.backend == "lightgbm":
            return [self._lightgbm_classifier(label) for label in fit_labels]
        from sklearn.ensemble import GradientBoostingClassifier

        return [self._reference(GradientBoostingClassifier, label) for label in fit_labels]

    def _exact_regressors(self, fit_targets: np.ndarray) -> list[Fitted]:
        trees, mean = ExactTrees(self.fit, self.score, self.rng), fit_targets.mean(axis=1, keepdims=True)
        residuals, predicted = fit_targets - mean, mean.repeat(len(self.score), axis=1)
        gains, first_leaf = np.zeros((len(mean), self.fit.shape[1])), LEAVES * np.arange(len(mean))[:, None]
        for _ in range(ROUNDS):
            grown = trees.grow(residuals)
            leaves = grown.fit_leaves + first_leaf
            step = RATE * np.bincount(leaves.ravel(), residuals.ravel()) / np.bincount(leaves.ravel()).clip(1)
            residuals -= step[leaves]
            predicted += step[grown.score_leaves + first_leaf]
            gains += grown.gains
        return list(map(self._fitted, predicted, gains))

    def _exact_classifiers(self, fit_labels: np.ndarray) -> list[Fitted]:
        trees, models = ExactTrees(self.fit, self.score, self.rng), [Logits(y, RATE) for y in fit_labels]
        cuts, rounds = np.cumsum([len(model.truth) for model in models])[:-1], []
        for _ in range(ROUNDS):
            rounds.append(trees.grow(np.vstack([model.residuals() for model in models])))
            for model, leaves in zip(models, np.split(rounds[-1].fit_leaves, cuts), strict=True):
                model.step(leaves)
        score_leaves = np.split(np.stack([grown.score_leaves for grown in rounds]), cuts, axis=1)
        gains = np.split(np.sum([grown.gains for grown in rounds], axis=0), cuts)
        return [
            self._fitted(model.predict(leaves), gain.sum(axis=0))
            for model, leaves, gain in zip(models, score_leaves, gains, strict=True)
        ]

    def _lightgbm_regressor(self, fit_target: np.ndarray) -> Fitted:
        import lightgbm

        dataset, score = self._binned_once
        booster: Any = lightgbm.Booster(LIGHTGBM | {"objective": "regression"}, dataset.set_label(fit_target))
        for done in range(ROUNDS):
            _shuffle_ties(booster, done, self.rng)
            booster.update()
        return self._fitted(booster.predict(score, num_threads=1), booster.feature_importance("gain"))

    def _lightgbm_classifier(self, fit_label: np.ndarray) -> Fitted:
        """LightGBM only finds the splits: its own classifier's second-order gain moves DCI by up to 0.07."""
        import lightgbm

        (fit, score), model = (
            _binned(self.fit, self.score, BINS_FOR_CLASSES, fit_label),
            Logits(fit_label, RATE),
        )
        parameters, ones = (
            LIGHTGBM | {"objective": "none", "num_class": len(model.truth)},
            np.ones(model.truth.size),
        )
        booster: Any = lightgbm.Booster(
            parameters, lightgbm.Dataset(fit, np.zeros(len(fit)), params=parameters)
        )
        for done in range(ROUNDS):
            _shuffle_ties(booster, done, self.rng)
            derivatives = (-model.residuals().ravel(), ones)
            if booster.update(fobj=lambda *_, given=derivatives: given):
                break  # no tree found a split
            leaves = booster.predict(
                fit, start_iteration=done, num_iteration=1, pred_leaf=True, num_threads=1
            )
            model.step(leaves.reshape(len(fit), -1).T)
        by_round = (
            booster.predict(score, pred_leaf=True, num_threads=1).T if model.steps else np.empty(0, int)
        )
        predicted = model.predict(by_round.reshape(-1, len(model.truth), len(score)))
        return self._fitted(predicted, booster.feature_importance("gain"))

    def _constant(self, value: float) -> Fitted:
        return self._fitted(np.full(len(self.score), value), np.zeros(0))

    def _reference(self, estimator: Callable[..., Any], fit_target: np.ndarray) -> Fitted:
        model = estimator(random_state=self.seed).fit(self.fit, fit_target)
        return self._fitted(model.predict(self.score), np.abs(model.feature_importances_))

    def _fitted(self, predicted: np.ndarray, gains: np.ndarray) -> Fitted:
        importance = np.zeros(len(self.live))
        if gains.sum() > 0:
            importance[self.live] = gains / gains.sum()
        return Fitted(predicted, importance)

    @cached_property
    def _binned_once(self) -> tuple[Any, np.ndarray]:
        import lightgbm

        fit, score = _binned(self.fit, self.score, QUANTILE_BINS)
        return lightgbm.Dataset(fit, params=LIGHTGBM).construct(), score


def _shuffle_ties(booster: Any, done: int, rng: np.random.Generator) -> None:
    """Make equal splits fall at random, as in scikit-learn.

    LightGBM takes the first dimension, so a copied one would go unseen and the order of slots would matter.
    """
    if done < 20 or done % 5 == 0:  # it costs half a round, and the early rounds hold most of the gain
        rank = rng.permutation(booster.num_feature())
        booster.reset_parameter({"feature_contri": (1 + 1e-8 * rank).tolist()})


def _binned(
    fit: np.ndarray, score: np.ndarray, quantiles: int, label: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Bin numbers. Quantile bins alone make the trees blame unrelated dimensions for what a bin hides.

    Edges of equal width keep a rare appliance's large values apart, and edges at the ends of each long
    run of one class keep the exact class boundaries of a good code.
    """
    step = -(-len(fit) // quantiles)
    edges = []
    for column in fit.T:
        order = column.argsort()
        ordered = column[order]
        cuts = [
            np.searchsorted(ordered, ordered[step - 1 :: step], side="right"),
            np.searchsorted(ordered, np.linspace(ordered[0], ordered[-1], WIDTH_BINS)[1:]),
        ]
        if label is not None:
            runs = np.flatnonzero(np.diff(label[order], prepend=-1, append=-1))
            long = np.diff(runs) >= step
            cuts += [runs[:-1][long], runs[1:][long]]
        inner = np.setdiff1d(np.concatenate(cuts), [0, len(fit)])
        edges.append((ordered[inner - 1] + ordered[inner]) / 2)

    def binned(rows: np.ndarray) -> np.ndarray:
        return np.stack(list(map(np.searchsorted, edges, rows.T)), axis=1).astype(np.float32)

    return binned(fit), binned(score)
