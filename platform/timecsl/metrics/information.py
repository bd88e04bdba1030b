"""Classes from continuous values, and the information that they share."""

import numpy as np

from timecsl.metrics.linear import halves


def entropy(counts: np.ndarray) -> np.ndarray:
    """In nats, along the last axis, of counts or masses. An empty distribution has none."""
    total = counts.sum(axis=-1, keepdims=True)
    shares = counts / np.where(total > 0, total, 1)
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=-1)


def mutual_information(classes: np.ndarray, label: np.ndarray) -> np.ndarray:
    """In nats, between each column of `classes` (N, D) and `label` (N,), all small whole numbers."""
    shape = (classes.shape[1], classes.max() + 1, label.max() + 1)
    cells = (np.arange(shape[0]) * shape[1] + classes) * shape[2] + label[:, None]
    joint = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
    apart = entropy(joint.sum(axis=2)) + entropy(joint.sum(axis=1))
    return np.maximum(apart - entropy(joint.reshape(shape[0], -1)), 0)


def equal_width_bins(columns: np.ndarray, bins: int) -> np.ndarray:
    inner_edges = [np.linspace(column.min(), column.max(), bins + 1)[1:-1] for column in columns.T]
    return np.stack([np.digitize(*pair) for pair in zip(columns.T, inner_edges, strict=True)], axis=1)


def quartile_classes(values: np.ndarray, off: float = -np.inf) -> np.ndarray:
    """0 up to `off`, and above it the quartile among the fit half's values that are above it."""
    fit = halves(values)[0]
    on = fit[fit > off]
    edges = np.unique(np.quantile(on, [0.25, 0.5, 0.75])) if len(on) else np.empty(0)
    return np.where(values > off, 1 + np.searchsorted(edges, values), 0)


def classes_sized_like(values: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Cut `values` into ordered classes that are as large as those of `label` on the fit half."""
    ordered = np.sort(halves(values)[0])
    cuts = np.unique(np.bincount(halves(label)[0]).cumsum())
    cuts = cuts[(cuts > 0) & (cuts < len(ordered))]
    return np.searchsorted((ordered[cuts - 1] + ordered[cuts]) / 2, values)
