"""The one training loop. A lone run, each member of a pack and each Ray Train worker go through it."""

import math
import re
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from timecsl.rows import worker_rank_and_count
from timecsl.run import Materials, Outcome, Run, Status
from timecsl.storage.events import write_scalars
from timecsl.trained.saved import build_method, save_model
from timecsl.training.allocator import keep_freed_memory
from timecsl.training.checkpoints import latest_checkpoint, remove_checkpoints, save_checkpoint
from timecsl.training.finishing import finish_model
from timecsl.training.provenance import provenance
from timecsl.training.randomness import RandomState
from timecsl.training.step import Step
from timecsl.training.validation import Validation

LEFT_BY_AN_EARLIER_TRY = re.compile(r"status\.json|error\.txt|scores-[0-9a-f]{12}\.(json|safetensors)")


@dataclass
class Position:
    """Where a run stands. With the tensors, this is all that resuming needs."""

    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    validations: int = 0
    last_error: float | None = None
    kept_error: float | None = None
    kept_step: int = 0
    best_error: float | None = None
    stale_validations: int = 0


class Trainer:
    """Call `advance` until `outcome` is set. It resumes from the run's newest readable checkpoint."""

    def __init__(
        self,
        run: Run,
        materials: Materials,
        device: torch.device,
        compile_loss: bool = False,
        stream: torch.cuda.Stream | None = None,
    ) -> None:
        keep_freed_memory()
        self.run = run
        self.data = materials.data
        self.marks = materials.marks
        self.config = run.config.train
        self.method = build_method(run.method, run.config, self.data.info)
        if materials.initial_weights is not None:
            self.method.load_state_dict(materials.initial_weights)
        self.method.to(device).train()
        self.random = RandomState(run.config.seed, device)
        sampler = self.data.sampler("train", run.config, self.method.needs(), device)
        self.step = Step(self.method, sampler, self.config, self.random, compile_loss, stream)
        self.validation = Validation(self.method, run.config, self.data)
        self.position = Position()
        self.outcome: Outcome | None = None
        self._kept_weights: dict[str, Tensor] = {}
        self._writes = worker_rank_and_count()[0] == 0
        self._log_interval = max(20, self.config.steps // 100)
        self._resume()
        self._shown = len(self.position.history)
        self._clock = time.monotonic()
        if self._writes:
            for name in filter(LEFT_BY_AN_EARLIER_TRY.fullmatch, run.folder.names()):
                run.folder.delete(name)
            setup = {"bf16": self.step.bf16, "compiled": self.step.compiled}
            run.folder.write_record("run.json", run.record() | provenance(device) | setup)

    def advance(self) -> None:
        position, config = self.position, self.config
        if position.step < config.steps:
            self.step()
            position.step += 1
        is_last = position.step == config.steps
        validates = is_last or position.step % config.validation_interval == 0
        saves = position.step % config.checkpoint_interval == 0
        if validates or saves or position.step % self._log_interval == 0:
            with self.step.on_own_stream():
                self._attend(validates, saves, is_last)

    def _attend(self, validates: bool, saves: bool, is_last: bool) -> None:
        position = self.position
        scalars = (
            {f"loss/{name}": mean for name, mean in self.step.take_means().items()} if position.step else {}
        )
        if validates and all(map(math.isfinite, scalars.values())):
            scalars |= {f"validation/{name}": value for name, value in self._validate().items()}
        now = time.monotonic()
        position.seconds += now - self._clock
        self._clock = now
        if broken := [name for name, value in scalars.items() if not math.isfinite(value)]:
            self._end("diverged", f"{broken[-1]} was not finite by step {position.step}")
            return
        position.history.append({"step": position.step, "time": time.time(), **scalars})
        if is_last or position.stale_validations == self.config.patience:
            self.method.load_state_dict(self._kept_weights)
            model = finish_model(self.method, self.run.config, self.data)
            if self._writes:
                save_model(replace(model, marks=self.marks), self.run.folder)
            self._end("done")
        elif self._writes and (validates or saves):
            self._show_history()
            if saves:
                self._save()

    def _validate(self) -> dict[str, float]:
        position = self.position
        with self.step.updater.averaged_weights():
            scores = self.validation()
            error = position.last_error = scores["error"]
            improved = position.best_error is None or error < position.best_error
            if improved or self.config.keep == "last":
                self._kept_weights = {name: value.clone() for name, value in self.method.state_dict().items()}
                position.kept_error, position.kept_step = error, position.step
        position.validations += 1
        position.best_error = error if improved else position.best_error
        position.stale_validations = 0 if improved else position.stale_validations + 1
        return scores

    def _end(self, status: Status, reason: str = "") -> None:
        position = self.position
        outcome = Outcome(
            status=status,
            reason=reason,
            steps=position.step,
            kept_step=position.kept_step,
            val_error=None if status == "diverged" else position.kept_error,
            train_seconds=round(position.seconds, 3),
            parameters=sum(parameter.numel() for parameter in self.step.updater.parameters),
            model_bytes=self.run.folder.size("model.safetensors"),
        )
        if self._writes:
            self._show_history()
            outcome.save(self.run.folder)
            remove_checkpoints(self.run.folder)
        self.outcome = outcome

    def _show_history(self) -> None:
        write_scalars(self.run.folder, self.position.history[self._shown :])
        self.run.folder.write_record("history.json", {"history": self.position.history})
        self._shown = len(self.position.history)

    def _save(self) -> None:
        groups = {
            "weights": self.method.state_dict(),
            "kept": self._kept_weights,
            "updater": self.step.updater.state(),
            f"random-{self.random.device.type}": self.random.state(),
        }
        save_checkpoint(self.run.folder, self.position.step, groups, asdict(self.position))

    def _resume(self) -> None:
        if (checkpoint := latest_checkpoint(self.run.folder)) is None:
            return
        groups = checkpoint.groups
        self.position = Position(**checkpoint.record)
        self._kept_weights = groups.get("kept", {})
        if checkpoint.format_version == 1 and self._kept_weights:  # its errors are on another scale
            self.method.load_state_dict(self._kept_weights)
            self.position.best_error = self.position.kept_error = self.validation()["error"]
        self.method.load_state_dict(groups["weights"])
        self.step.updater.restore(groups["updater"])
        # CPU and CUDA generators are different algorithms, so a run that moved between them draws afresh.
        if random := groups.get(f"random-{self.random.device.type}"):
            self.random.restore(random)
