"""Between slots (B, n, d) and curves (B, n, T)."""

import math

import torch
from torch import Tensor, nn

from timecsl.data.batch import DataInfo
from timecsl.errors import ConfigError
from timecsl_methods.layers.units import DecoderKind, ResTimeCSLUnit, dilations


def slot_count(asked: int | None, data: DataInfo) -> int:
    """One slot for each appliance and one for the rest, unless more are asked for."""
    needed = len(data.sources) + data.has_rest
    if asked is not None and asked < needed:
        rest = " and the unmetered rest" if data.has_rest else ""
        raise ConfigError(f"method.slots={asked}, but {', '.join(data.sources)}{rest} need {needed}.")
    return asked or needed


class SlotLinear(nn.Module):
    """A linear layer of its own for each slot: (B, n, in) to (B, n, out)."""

    def __init__(self, slots: int, in_size: int, out_size: int, scale: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(slots, in_size, out_size) * scale / in_size**0.5)
        self.bias = nn.Parameter(torch.zeros(slots, 1, out_size))

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, values.transpose(0, 1), self.weight).transpose(0, 1)


class SlotPosterior(nn.Module):
    """Tokens (B, patches, width) to each slot's mean and log variance, through a few channels of its own."""

    def __init__(self, patches: int, width: int, slots: int, slot_size: int, channels: int) -> None:
        super().__init__()
        self.slots = slots
        self.split = nn.Linear(width, slots * channels)
        self.summarise = SlotLinear(slots, patches * channels, 2 * slot_size, scale=0.5)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        own = self.split(tokens).unflatten(-1, (self.slots, -1)).transpose(1, 2).flatten(2)
        mean, spread = self.summarise(own).float().chunk(2, dim=-1)
        # Starting narrow lets the decoder learn to use the slots before noise drowns them.
        return mean, (spread - 6).clamp(-14, 4)


class SlotDecoder(nn.Module):
    """Curve k from slot k alone: a linear lift of its own, then units that all slots share."""

    def __init__(
        self, length: int, patch: int, slots: int, slot_size: int, width: int, depth: int, kind: DecoderKind
    ) -> None:
        super().__init__()
        self.length, self.width = length, width
        patches = math.ceil(length / patch)
        self.lift = SlotLinear(slots, slot_size, patches * width)
        self.units = nn.Sequential(*(ResTimeCSLUnit(patches, width, d, kind) for d in dilations(depth)))
        self.out = nn.Linear(width, patch)
        with torch.no_grad():
            self.out.weight.mul_(0.1)
            self.out.bias.zero_()

    def forward(self, z: Tensor) -> Tensor:
        tokens = self.lift(z).flatten(0, 1).unflatten(-1, (-1, self.width))
        return self.out(self.units(tokens)).flatten(1).unflatten(0, z.shape[:2])[..., : self.length].float()


class LinearSummary(nn.Module):
    """Makes a slot's first numbers the leading principal components of its curve, in order.

    A deep decoder alone leaves a slot free to hold its curve in any warped coordinates.
    """

    UNIT_KW = 0.05  # keeps the optimiser's steps small beside a fridge

    def __init__(self, curves: int, size: int, length: int) -> None:
        super().__init__()
        self.basis = nn.Parameter(0.1 * torch.randn(curves, size, length))
        self.centre = nn.Parameter(torch.zeros(curves, length))

    def forward(self, z: Tensor, curves: Tensor) -> Tensor:
        """Mean squared error (B, curves) of rebuilding the curves from the first 1, 2, ... numbers."""
        count, size, length = self.basis.shape
        with torch.autocast(z.device.type, enabled=False):
            z, basis = z[:, :count, :size].transpose(0, 1), self.UNIT_KW * self.basis
            target = (curves - self.UNIT_KW * self.centre).transpose(0, 1)
            # Expanding the squares spares a curve for each prefix. Number i is in `share[i]` of them.
            share = 1 - torch.arange(size, device=z.device) / size
            overlaps = (basis @ basis.mT) * torch.minimum(share, share[:, None])
            change = (z * (z @ overlaps - 2 * share * (target @ basis.mT))).sum(-1)
            return (target.square().sum(-1) + change).T / length
