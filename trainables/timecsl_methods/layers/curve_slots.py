"""Slots (B, n, d) that keep a time axis, taken from curves (B, n, T) that are already separated."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from timecsl_methods.layers.slots import SlotLinear
from timecsl_methods.layers.units import ACTIVATIONS, DecoderKind, SelfAttention

PATCH = 8  # steps that the decoder writes at a time
CONTEXT = 8  # steps that it also reads on either side
UNIT_KW = 0.1  # a slot's numbers are in this unit, so that a running appliance stands out from the noise


def hats(length: int, count: int) -> Tensor:
    """(count, length): overlapping triangles that sum to 1 at every step."""
    places = ((torch.arange(length) + 0.5) * count / length - 0.5).clamp(0, count - 1)
    return (1 - (places - torch.arange(count)[:, None]).abs()).clamp(min=0)


class CurveCode(nn.Module):
    """A linear code: a curve's leading principal components, then what they leave of its local means.

    The means overlap, so two neighbours tell where between them a pulse lies. Plain bins lose that.
    """

    def __init__(self, length: int, slots: int, slot_size: int, summary_size: int) -> None:
        super().__init__()
        count = slot_size - summary_size
        shapes = hats(length, count)
        self.spread = nn.Buffer(UNIT_KW * shapes, persistent=False)
        self.gather = nn.Buffer(shapes.T / shapes.sum(1).clamp(min=1e-6) / UNIT_KW, persistent=False)
        cosines = torch.cos(
            torch.pi * torch.arange(summary_size)[:, None] * (torch.arange(count) + 0.5) / count
        )
        self.axes = nn.Parameter(functional.normalize(cosines, dim=1).repeat(slots, 1, 1))
        self.log_variance = nn.Parameter(torch.full((slots, slot_size), -6.0))

    def forward(self, curves: Tensor) -> tuple[Tensor, Tensor]:
        """Each slot's mean and log variance."""
        with torch.autocast(curves.device.type, enabled=False):
            means = (curves @ self.gather).transpose(0, 1)
            axes = self.axes.detach()  # only `summary_error` turns them
            leading = means @ axes.mT
            mean = torch.cat([leading, means - leading @ axes], dim=-1).transpose(0, 1)
        return mean, self.log_variance.expand_as(mean)

    def blurred(self, z: Tensor) -> Tensor:
        """The curves, as far as the local means show them."""
        with torch.autocast(z.device.type, enabled=False):
            leading, remainder = z.transpose(0, 1).tensor_split([self.axes.shape[1]], dim=-1)
            return (remainder + leading @ self.axes.detach()).transpose(0, 1) @ self.spread

    def summary_error(self, curves: Tensor) -> Tensor:
        """Mean squared kW (B, n) left by the first 1, 2, ... axes. It is least for principal components."""
        with torch.autocast(curves.device.type, enabled=False):
            means = UNIT_KW * (curves @ self.gather)
            # Expanding the squares spares a curve for each prefix. Axis i is in `share[i]` of them.
            size = self.axes.shape[1]
            share = 1 - torch.arange(size, device=curves.device) / size
            along = means.transpose(0, 1) @ self.axes.mT
            overlaps = (self.axes @ self.axes.mT) * torch.minimum(share, share[:, None])
            change = (along * (along @ overlaps - 2 * share * along)).sum(-1).T
            return (means.square().sum(-1) + change) / means.shape[-1]


class Sharpener(nn.Module):
    """Gives a blurred curve its edges and spikes back, a patch at a time, from that curve alone.

    Nothing is normalised, so it is piecewise affine with ReLU or LeakyReLU.
    """

    def __init__(self, slots: int, width: int, depth: int, kind: DecoderKind) -> None:
        super().__init__()
        self.lift = SlotLinear(slots, PATCH + 2 * CONTEXT, width, scale=2.0)
        self.activation = ACTIVATIONS[kind]()
        self.attention = SelfAttention(width) if kind == "attention" else None
        self.hidden = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.out = nn.Linear(width, PATCH)
        with torch.no_grad():
            self.out.weight.mul_(0.1)
            self.out.bias.zero_()

    def forward(self, blurred: Tensor) -> Tensor:
        rows, slots, length = blurred.shape
        patches = math.ceil(length / PATCH)
        padded = functional.pad(blurred, (CONTEXT, CONTEXT + patches * PATCH - length))
        seen = padded.unfold(-1, PATCH + 2 * CONTEXT, PATCH).permute(0, 2, 1, 3).flatten(0, 1)
        tokens = self.activation(self.lift(seen).transpose(0, 1)).reshape(slots * rows, patches, -1)
        if self.attention is not None:
            tokens = tokens + self.attention(tokens)
        for layer in self.hidden:
            tokens = tokens + self.activation(layer(tokens))
        change = self.out(tokens).view(slots, rows, -1).transpose(0, 1)[..., :length]
        return (blurred + change).relu()
