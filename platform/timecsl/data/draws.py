"""Random numbers from one generator, on its device, in forms that a CUDA graph can replay."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Draws:
    generator: torch.Generator

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
        return torch.empty(shape, device=self.generator.device).uniform_(low, high, generator=self.generator)

    def log_uniform(self, *shape: int, low: float, high: float) -> Tensor:
        return self.uniform(*shape, low=math.log(low), high=math.log(high)).exp()

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self.generator.device, generator=self.generator)

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.uniform(*shape) < probability

    def below(self, count: int | Tensor, *shape: int) -> Tensor:
        """Integers from 0 to `count` - 1. Scaling a float32 would skip rows beyond 16 million."""
        return torch.randint(2**62, shape, device=self.generator.device, generator=self.generator) % count

    def category(self, log_weights: Tensor) -> Tensor:
        """One index along the last axis for each row."""
        totals = log_weights.softmax(-1).cumsum(-1)
        level = self.uniform(*log_weights.shape[:-1], 1) * totals[..., -1:]
        return torch.searchsorted(totals, level, right=True)[..., 0].clamp(max=log_weights.shape[-1] - 1)
