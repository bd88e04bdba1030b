"""The baseline: what a competent user would write for the same model, objective, optimisers and budget.

A float32 eager loop over a DataLoader, one Tune trial a run, validated and scored as ours are. It writes
no checkpoints, logs or report, which is in its favour.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import ray
import torch
from ray import tune
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from timecsl.data.batch import Batch
from timecsl.data.power.households import Households
from timecsl.distributed.session import environment
from timecsl.evaluation.config import EvaluateConfig
from timecsl.evaluation.run import score_model
from timecsl.run import Run
from timecsl.trained.model import Model
from timecsl.trained.saved import build_method
from timecsl.training.muon import Muon
from timecsl.training.validation import Validation

WARM_UP_STEPS = 20
# What `RemixedPairs` draws. Our runs get the same, so that the final scores can be compared too.
SAMPLING = {"remix": 1, "gain": 0.15, "dropout": 0.2, "share": 0.5}
SAMPLING |= dict.fromkeys(("active", "low_gain", "stretch", "splice", "distractors"), 0)


class RemixedPairs(Dataset):
    """Two sums of independently drawn appliances that have some of them in common."""

    def __init__(self, data: Households, length: int, seed: int) -> None:
        self.window = data.info.shape[-1]
        self.sources = data.splits["train"].sources_kw
        self.starts = data.splits["train"].starts(self.window)
        self.length, self.seed = length, seed

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        rng, count = np.random.default_rng([self.seed, index]), len(self.sources)
        rows = self.starts[rng.integers(len(self.starts), size=(2, count, 1))] + np.arange(self.window)
        gains = np.exp(rng.normal(0, SAMPLING["gain"], (2, count, 1)))
        gains *= rng.random((2, count, 1)) > SAMPLING["dropout"]
        first, second = self.sources[np.arange(count)[:, None], rows] * gains.astype(np.float32)
        shared = rng.random(count) < SAMPLING["share"]
        partner = np.where(shared[:, None], first, second)
        return {"x": first.sum(0)[None], "partner": partner.sum(0)[None], "shared": shared.astype(np.float32)}


def train_plainly(run: Run, data: Households, device: torch.device) -> tuple[Model, float, float]:
    """Return the model, and the times at which warm-up and training ended."""
    config, on_gpu = run.config.train, device.type == "cuda"
    torch.manual_seed(run.config.seed)
    method = build_method(run.method, run.config, data.info).to(device)

    def build(parameters, kind=None, lr_scale=1.0) -> torch.optim.Optimizer:
        lr, decay = config.lr * lr_scale, config.weight_decay
        if kind == "muon":
            return Muon(parameters, lr, decay)
        return torch.optim.AdamW(parameters, lr, (config.beta1, config.beta2), weight_decay=decay)

    optimisers = method.optimisers(build)
    warmup = max(1, min(config.warmup_steps, config.steps // 10))

    def rate(step: int) -> float:
        return min(1, (step + 1) / warmup) * (1 + np.cos(np.pi * step / config.steps)) / 2

    schedules = [torch.optim.lr_scheduler.LambdaLR(optimiser, rate) for optimiser in optimisers]
    average = (
        AveragedModel(method, multi_avg_fn=get_ema_multi_avg_fn(config.average)) if config.average else None
    )
    pairs = RemixedPairs(data, config.steps * config.batch_size, run.config.seed)
    loader = DataLoader(pairs, config.batch_size, num_workers=2 if on_gpu else 0, pin_memory=on_gpu)
    validate = Validation(method, run.config, data)
    weights, warmed_up = method.weights(), time.time()
    for step, loaded in enumerate(loader, start=1):
        x, partner, shared = (
            loaded[name].to(device, non_blocking=True) for name in ("x", "partner", "shared")
        )
        terms = method.loss(Batch(x, x, partner, partner, shared))
        method.zero_grad()
        sum(weights.get(name, 1.0) * term for name, term in terms.items()).backward()
        torch.nn.utils.clip_grad_norm_(method.parameters(), config.clip_norm)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        if average is not None:
            average.update_parameters(method)
        method.progress.fill_(step / config.steps)
        if step % config.validation_interval == 0:
            validate()
        if step == WARM_UP_STEPS:
            warmed_up = time.time()
    if on_gpu:
        torch.cuda.synchronize()
    return Model(average.module if average else method, run.config), warmed_up, time.time()


def plain_sweep(
    runs: list[Run], data: Households, evaluate: EvaluateConfig, gpus_per_trial: float
) -> list[dict]:
    """Run inside a Ray session. Each result has `mae_w`, and the `span` that rates come from."""
    shared_data = ray.put(data)

    def trial(config: dict) -> dict:
        run, data = runs[config["run"]], ray.get(shared_data)
        model, warmed_up, ended = train_plainly(run, data, torch.device("cuda" if gpus_per_trial else "cpu"))
        scores = score_model(model, data, run.config, evaluate)
        span = (warmed_up, ended, run.config.train.steps - WARM_UP_STEPS)
        return {
            "span": span,
            "mae_w": scores["mae_w"],
            "slot_mcc_strong": scores.values.get("slot_mcc_strong"),
        }

    with tempfile.TemporaryDirectory() as scratch, environment({"RAY_AIR_NEW_OUTPUT": "0"}):
        results = tune.Tuner(
            tune.with_resources(trial, {"cpu": 3 if gpus_per_trial else 1, "gpu": gpus_per_trial}),
            param_space={"run": tune.grid_search(list(range(len(runs))))},
            run_config=tune.RunConfig(storage_path=str(Path(scratch)), verbose=0),
        ).fit()
        for error in results.errors:
            raise error
        return [result.metrics for result in results]
