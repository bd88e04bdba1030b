"""Depth-3 regression trees with exact splits, for many targets at once.

These are scikit-learn's trees. On a few hundred rows, nearly all of its time goes to its import and to
checking the arguments of each tree, and LightGBM's bins cost too much accuracy.
"""

from typing import NamedTuple

import numpy as np

DEPTH = 3
LEAVES = 2**DEPTH
SMALLEST_GAP = 1e-7  # closer values are one value
PURE = 2.3e-16  # a node whose variance is below this is not split


class Grown(NamedTuple):
    fit_leaves: np.ndarray  # (targets, fit rows)
    score_leaves: np.ndarray  # (targets, score rows)
    gains: np.ndarray  # (targets, D): the squared error that each dimension's splits removed


class ExactTrees:
    """Grows trees on the rows of `fit` (N, D), and sends those of `score` down them."""

    def __init__(self, fit: np.ndarray, score: np.ndarray, rng: np.random.Generator) -> None:
        self.fit, self.score, self.rng = fit.T.astype(np.float32), score.T.astype(np.float32), rng
        self.order, self.in_order = self.fit.argsort(axis=1), np.sort(self.fit, axis=1)
        # Once it has freed a block this large, glibc stops returning each temporary to the kernel.
        np.empty(2**21)

    def grow(self, targets: np.ndarray) -> Grown:
        """One tree for each row of `targets`."""
        count, trees = len(targets), np.arange(len(targets))[:, None]
        fit_nodes, score_nodes = (np.zeros((count, x.shape[1]), np.uint8) for x in (self.fit, self.score))
        gains = np.zeros((count, len(self.fit)))
        for depth in range(DEPTH):
            dimension, threshold, gain = self._best_splits(targets, fit_nodes, 2**depth)
            np.add.at(gains, (trees, dimension), gain)
            fit_nodes, score_nodes = (
                2 * nodes + (x[dimension[trees, nodes], np.arange(x.shape[1])] > threshold[trees, nodes])
                for x, nodes in ((self.fit, fit_nodes), (self.score, score_nodes))
            )
        return Grown(fit_nodes, score_nodes, gains)

    def _best_splits(self, targets: np.ndarray, nodes: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
        """The dimension, threshold and gain of each node (targets, width). Unsplit ones send all left."""
        (count, rows), dimensions = targets.shape, len(self.fit)
        cells = nodes + width * np.arange(count)[:, None]
        sizes = np.bincount(cells.ravel(), minlength=count * width)
        centred = targets - (np.bincount(cells.ravel(), targets.ravel(), len(sizes)) / sizes.clip(1))[cells]
        impure = np.bincount(cells.ravel(), np.square(centred).ravel(), len(sizes)) > PURE * sizes

        # For each dimension, all the nodes end to end, each with its rows in order: (D, targets · rows).
        by_node = np.ascontiguousarray(nodes.take(self.order, axis=1).transpose(1, 0, 2))
        by_node = by_node.argsort(axis=2, kind="stable")
        by_node += rows * np.arange(dimensions)[:, None, None]
        ordered = self.order.take(by_node)
        values = self.in_order.take(by_node).reshape(dimensions, -1)
        # Each node's centred targets sum to zero, so one running sum serves them all.
        left = centred.take(ordered + rows * np.arange(count)[:, None]).cumsum(axis=2).reshape(dimensions, -1)
        starts, cell = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
        before = np.arange(1, count * rows + 1) - starts[cell]
        after = sizes[cell] - before
        gain = np.square(left, out=left)
        gain *= sizes[cell] * (impure[cell] & (after > 0)) / (before * after).clip(1)
        gain[:, :-1] *= np.diff(values) > SMALLEST_GAP

        by_dimension = np.zeros((dimensions, len(sizes)))
        by_dimension[:, sizes > 0] = np.maximum.reduceat(gain, starts[sizes > 0], axis=1)
        # Equal splits fall at random, so that a copied dimension shows.
        dimension = (by_dimension * (1 + 1e-9 * self.rng.random(by_dimension.shape))).argmax(axis=0)
        best = by_dimension[dimension, np.arange(len(sizes))]
        reached = np.flatnonzero(
            (gain[dimension[cell], np.arange(len(cell))] == best[cell]) & (best[cell] > 0)
        )
        split, first = np.unique(cell[reached], return_index=True)
        threshold = np.full(len(sizes), np.inf)
        threshold[split] = np.mean([values[dimension[split], reached[first] + k] for k in (0, 1)], 0, float)
        return tuple(found.reshape(count, width) for found in (dimension, threshold, best))
