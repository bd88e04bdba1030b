"""A run's own random state, so that neither its pack-mates nor a restart can change its draws."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


class RandomState:
    """One generator for drawing batches, and one that stands in for torch's default inside the method."""

    def __init__(self, seed: int, device: torch.device, stream: int = 0) -> None:
        seeds = np.random.SeedSequence([seed, stream]).generate_state(2)
        self.device = device
        self.data, self.model = (torch.Generator(device).manual_seed(int(value)) for value in seeds)

    @contextmanager
    def as_default(self) -> Iterator[None]:
        if self.device.type == "cuda":
            # This shares the state instead of copying it, which a CUDA graph needs.
            default = torch.cuda.default_generators[self.device.index]
            outer = default.graphsafe_get_state()
            default.graphsafe_set_state(self.model)
            try:
                yield
            finally:
                default.graphsafe_set_state(outer)
        else:
            outer_state = torch.get_rng_state()
            torch.set_rng_state(self.model.get_state())
            try:
                yield
            finally:
                self.model.set_state(torch.get_rng_state())
                torch.set_rng_state(outer_state)

    def state(self) -> dict[str, torch.Tensor]:
        return {"data": self.data.get_state(), "model": self.model.get_state()}

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        self.data.set_state(state["data"])
        self.model.set_state(state["model"])
