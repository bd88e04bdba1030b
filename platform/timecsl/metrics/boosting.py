"""The boosted trees behind DCI: fitted on the first half of the rows, predicting the second."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from timecsl.errors import ConfigError, suggestion
from timecsl.metrics.linear import halves, is_live

Backend = Literal["auto", "lightgbm", "sklearn"]

ROUNDS = 100
RATE = 0.1
QUANTILE_BINS, WIDTH_BINS = 96, 48
BINS_FOR_CLASSES = 200
# On few rows the two libraries differ most (ties between splits), and the reference takes only seconds.
SMALL_ROWS, SMALL_CELLS = 1000, 32_000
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
        small = len(codes) <= SMALL_ROWS and codes.size <= SMALL_CELLS
        self.backend = backend if backend != "auto" else "sklearn" if small else "lightgbm"
        self.seed, self.rng = seed, np.random.default_rng(seed)
        self.live = is_live(halves(codes)[0])
        live = codes[:, self.live]
        # Both libraries work in float32 with absolute tolerances, so the code's units must not reach them.
        self.fit, self.score = halves((live - halves(live)[0].mean(axis=0)) / halves(live)[0].std(axis=0))

    def regress(self, target: np.ndarray) -> Fitted:
        """`target` (N,) should have about unit variance."""
        fit_target = halves(target)[0]
        if not self.live.any():
            return self._fitted(np.full(len(self.score), fit_target.mean()), np.zeros(0))
        if self.backend == "sklearn":
            from sklearn.ensemble import GradientBoostingRegressor

            return self._reference(GradientBoostingRegressor, fit_target)
        import lightgbm

        dataset, score = self._binned_once
        booster: Any = lightgbm.Booster(LIGHTGBM | {"objective": "regression"}, dataset.set_label(fit_target))
        for done in range(ROUNDS):
            _shuffle_ties(booster, done, self.rng)
            booster.update()
        return self._fitted(booster.predict(score, num_threads=1), booster.feature_importance("gain"))

    def classify(self, label: np.ndarray) -> Fitted:
        classes, fit_label = np.unique(halves(label)[0], return_inverse=True)
        if len(classes) == 1 or not self.live.any():
            commonest = classes[np.bincount(fit_label).argmax()]
            return self._fitted(np.full(len(self.score), commonest), np.zeros(0))
        if self.backend == "sklearn":
            from sklearn.ensemble import GradientBoostingClassifier

            return self._reference(GradientBoostingClassifier, classes[fit_label])
        predicted, gains = _friedman_classifier(
            *_binned(self.fit, self.score, BINS_FOR_CLASSES, fit_label), fit_label, self.rng
        )
        return self._fitted(classes[predicted], gains)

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


def _friedman_classifier(
    fit: np.ndarray, score: np.ndarray, label: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """scikit-learn's algorithm (Friedman, 2001) with LightGBM finding the splits: classes and gains.

    LightGBM's own classifier splits on second-order gain, which moves DCI by up to 0.07. So it is
    given plain residuals here, and the Newton step in each leaf is taken outside it.
    """
    import lightgbm
    from scipy.special import expit, softmax

    truth = (label == np.arange(label.max() + 1)[:, None]).astype(float)  # (classes, rows)
    start = np.log(truth.mean(axis=1, keepdims=True))
    binary = len(truth) == 2
    rate = RATE if binary else RATE * (len(truth) - 1) / len(truth)
    if binary:
        truth, start = truth[1:], start[1:] - start[0]
    parameters = LIGHTGBM | {"objective": "none", "num_class": len(truth)}
    booster: Any = lightgbm.Booster(parameters, lightgbm.Dataset(fit, np.zeros(len(fit)), params=parameters))
    logits, ones, steps = start + np.zeros_like(truth), np.ones(truth.size), []
    first_leaf = 8 * np.arange(len(truth))[:, None]
    for done in range(ROUNDS):
        chance = expit(logits) if binary else softmax(logits, axis=0)
        residual = truth - chance
        _shuffle_ties(booster, done, rng)
        derivatives = (-residual.ravel(), ones)
        if booster.update(fobj=lambda *_, given=derivatives: given):
            break  # no tree found a split
        leaves = booster.predict(fit, start_iteration=done, num_iteration=1, pred_leaf=True, num_threads=1)
        leaves = leaves.reshape(len(fit), -1).T + first_leaf
        pull, curvature = (
            np.bincount(leaves.ravel(), weights.ravel(), minlength=8 * len(truth))
            for weights in (residual, chance * (1 - chance))
        )
        steps.append(rate * np.divide(pull, curvature, out=np.zeros_like(pull), where=curvature > 1e-150))
        logits += steps[-1][leaves]

    logits = start + np.zeros((len(truth), len(score)))
    if steps:
        by_round = booster.predict(score, pred_leaf=True, num_threads=1).T.reshape(-1, *logits.shape)
        logits += sum(step[leaves + first_leaf] for step, leaves in zip(steps, by_round, strict=True))
    return (logits[0] > 0).astype(int) if binary else logits.argmax(axis=0), booster.feature_importance(
        "gain"
    )
