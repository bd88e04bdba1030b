"""`LeanUnit` on tokens shaped (patches, B, width).

With time first, a shift along it is a view and mixing across it is one product, so nothing is copied.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from timecsl_methods.layers.units import LeanUnit


class _ThreeTaps(torch.autograd.Function):
    """ReLU of a convolution along the rows of (N, width), whose taps are `reach` rows apart.

    Autograd would give each tap's slice a full-sized gradient of its own.
    """

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, reach: int) -> Tensor:
        before, middle, after = weight.T.chunk(3)
        out = torch.addmm(bias, rows, middle)
        out[reach:].addmm_(rows[:-reach], before)
        out[:-reach].addmm_(rows[reach:], after)
        out.relu_()
        ctx.reach = reach
        ctx.save_for_backward(rows, weight, out)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (rows, weight, out), reach = ctx.saved_tensors, ctx.reach
        gradient = torch.ops.aten.threshold_backward(gradient, out, 0)
        early, late = gradient[:-reach], gradient[reach:]
        before, middle, after = weight.chunk(3, dim=1)
        of_rows = gradient @ middle
        of_rows[:-reach].addmm_(late, before)
        of_rows[reach:].addmm_(early, after)
        of_weight = torch.cat([late.T @ rows[:-reach], gradient.T @ rows, early.T @ rows[reach:]], dim=1)
        return of_rows, of_weight, gradient.sum(0), None


class TimeFirstUnit(LeanUnit):
    def forward(self, tokens: Tensor) -> Tensor:
        dtype, (_, batch, width) = tokens.dtype, tokens.shape
        if self.across is not None:
            mixed = (self.across.mixing @ tokens.flatten(1)).view_as(tokens)
            tokens = torch.addcmul(tokens, mixed, self.across.gain.to(dtype)).to(dtype)
        rows, conv = tokens.flatten(0, 1), self.conv
        normal = functional.layer_norm(rows, (width,)).to(dtype)
        hidden = _ThreeTaps.apply(normal, conv.weight.to(dtype), conv.bias.to(dtype), conv.dilation * batch)
        return torch.addmm(rows, hidden, self.out.weight.T).view_as(tokens)


def to_phases(signal: Tensor, patch: int) -> Tensor:
    """(B, C, T) to (C, patch, T / patch, B), which a linear layer reads as a transposed matrix of tokens."""
    return signal.unflatten(-1, (-1, patch)).permute(1, 3, 2, 0).contiguous()


def from_phases(phases: Tensor) -> Tensor:
    """(C, patch, T / patch, B) to (B, C, T)."""
    return phases.permute(3, 0, 2, 1).flatten(2)
