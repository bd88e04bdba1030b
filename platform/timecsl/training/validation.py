"""Validation error, from only what a run's supervision may see."""

import math

import numpy as np
import torch

from timecsl.config import RunConfig
from timecsl.data.dataset import Dataset
from timecsl.data.households import Households
from timecsl.data.splits import Split
from timecsl.method import Method
from timecsl.model import Model
from timecsl.rows import own_rows
from timecsl.training.randomness import RandomState
from timecsl.training.step import mean_over_workers

VALIDATION_STREAM = 1


def validate(method: Method, config: RunConfig, data: Dataset) -> dict[str, float]:
    """`error` selects the checkpoint. `mae_w` is only shown, unless the run may see the true curves."""
    model = Model(method, config)
    scores = {}
    if isinstance(data, Households) and model.separates and method.names_appliances:
        scores["mae_w"] = _mae_w(model, data.splits["validation"], config.train.validation_rows)
    # Real windows hold the combinations that a finite σ keeps out of training.
    if "mae_w" in scores and config.supervision == "sources" and math.isinf(config.data.sigma):
        scores["error"] = scores["mae_w"]
    else:
        scores["error"] = _own_error(method, config, data)
    method.train()
    agreed = mean_over_workers(torch.tensor(list(scores.values()), device=model.device))
    return dict(zip(scores, agreed.tolist(), strict=True))


@torch.no_grad()
def _own_error(method: Method, config: RunConfig, data: Dataset) -> float:
    device, rows = method.progress.device, config.train.batch_size
    random = RandomState(0, device, VALIDATION_STREAM)  # every validation of every seed sees the same draws
    sampler = data.sampler("validation", config, method.needs(), device)
    with random.as_default():
        errors = [
            method.validation_error(sampler.draw(rows, random.data).map(own_rows))
            for _ in range(math.ceil(config.train.validation_rows / rows))
        ]
    return float(torch.stack(errors).mean())


def _mae_w(model: Model, split: Split, count: int) -> float:
    rows = spread_windows(split, model.info.shape[-1], count)
    predicted = model.separate(split.aggregate_kw[rows]).transpose(1, 0, 2)
    known = split.known[:, rows]
    totals, counts = (np.abs(predicted - split.sources_kw[:, rows]) * known).sum((1, 2)), known.sum((1, 2))
    return 1000 * float(np.mean(totals[counts > 0] / counts[counts > 0]))


def spread_windows(split: Split, length: int, count: int) -> np.ndarray:
    """Rows (N, length) of at most `count` disjoint windows, spread evenly over the split."""
    starts = split.starts(length, length)
    chosen = np.linspace(0, len(starts) - 1, min(count, len(starts))).astype(int)
    return starts[chosen, None] + np.arange(length)
