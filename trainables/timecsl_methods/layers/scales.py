"""Parallel convolutions of several sizes."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class KernelMixture(nn.Module):
    """Kernels (out, in, *size) whose outputs are averaged, which their mean kernel does in one pass."""

    def __init__(
        self, in_size: int, out_size: int, sizes: list[tuple[int, ...]], causal: bool = False
    ) -> None:
        super().__init__()
        kernels = (nn.init.kaiming_normal_(torch.empty(out_size, in_size, *size)) for size in sizes)
        self.kernels = nn.ParameterList(kernels)
        self.bias = nn.Parameter(torch.zeros(out_size))
        self.paddings = []
        for size in sizes:
            spares = [largest - side for largest, side in zip(max(sizes), size, strict=True)]
            sides = [(spare, 0) if causal else (spare // 2, spare // 2) for spare in reversed(spares)]
            self.paddings.append([amount for side in sides for amount in side])

    def mean_kernel(self) -> Tensor:
        padded = [functional.pad(k, padding) for k, padding in zip(self.kernels, self.paddings, strict=True)]
        return torch.stack(padded).mean(0)
