"""Gradient boosting for classes, as scikit-learn does it (Friedman, 2001), whoever grows the trees."""

import numpy as np

from timecsl.metrics.trees.exact_trees import LEAVES


class Logits:
    """One label's logits on the fit rows. Each round has a tree for each class, or one for two classes."""

    def __init__(self, label: np.ndarray, rate: float) -> None:
        self.classes, numbers = np.unique(label, return_inverse=True)
        count = len(self.classes)
        self.truth = (numbers == np.arange(count)[:, None]).astype(float)  # (trees, rows)
        self.start = np.log(self.truth.mean(axis=1, keepdims=True))
        self.rate = rate * (count - 1) / count
        if count == 2:
            self.truth, self.start, self.rate = self.truth[1:], self.start[1:] - self.start[0], rate
        self.fit = self.start + np.zeros_like(self.truth)
        self.first_leaf = LEAVES * np.arange(len(self.truth))[:, None]
        self.steps: list[np.ndarray] = []

    def residuals(self) -> np.ndarray:
        """What this round's trees should fit."""
        from scipy.special import expit, softmax

        self.chance = expit(self.fit) if len(self.truth) == 1 else softmax(self.fit, axis=0)
        return self.truth - self.chance

    def step(self, leaves: np.ndarray) -> None:
        """Take a Newton step in each leaf. `leaves` is (trees, rows)."""
        leaves = leaves + self.first_leaf
        pull, curvature = (
            np.bincount(leaves.ravel(), weights.ravel(), minlength=LEAVES * len(self.truth))
            for weights in (self.truth - self.chance, self.chance * (1 - self.chance))
        )
        newton = np.divide(pull, curvature, out=np.zeros_like(pull), where=curvature > 1e-150)
        self.steps.append(self.rate * newton)
        self.fit += self.steps[-1][leaves]

    def predict(self, leaves_by_round: np.ndarray) -> np.ndarray:
        """The classes of other rows, from their leaves (rounds, trees, rows)."""
        logits = self.start + np.zeros(leaves_by_round.shape[1:])
        for step, leaves in zip(self.steps, leaves_by_round, strict=True):
            logits += step[leaves + self.first_leaf]
        return self.classes[(logits[0] > 0).astype(int) if len(logits) == 1 else logits.argmax(axis=0)]
