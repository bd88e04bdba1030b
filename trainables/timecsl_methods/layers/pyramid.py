"""An encoder that reads a window at several time scales, and the refiner that climbs back through them."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from timecsl_methods.layers.power_features import PowerFeatures
from timecsl_methods.layers.time_first import TimeFirstUnit, from_phases, to_phases
from timecsl_methods.layers.units import dilations, pad_to_patches, to_patches

MERGED = 4  # patches that become one at the next scale


class Reading(NamedTuple):
    scales: list[Tensor]  # tokens (patches, B, width) at each scale, finest first
    pulses: Tensor  # (P, patch, patches, B)
    length: int


def _stage(width: int, depth: int, patches: int | None) -> nn.Sequential:
    return nn.Sequential(*(TimeFirstUnit(width, dilation, patches) for dilation in dilations(depth)))


class PyramidEncoder(nn.Module):
    """Only the coarsest scale mixes across the whole window."""

    def __init__(
        self,
        features: PowerFeatures,
        length: int,
        patch: int,
        widths: tuple[int, ...],
        depths: tuple[int, ...],
    ) -> None:
        super().__init__()
        self.features, self.patch, self.widths = features, patch, widths
        self.coarse_patch = patch * MERGED ** (len(widths) - 1)
        self.coarse_patches = math.ceil(length / self.coarse_patch)
        sizes = [features.count * patch, *(MERGED * width for width in widths[:-1])]
        self.entries = nn.ModuleList(map(nn.Linear, sizes, widths))
        self.stages = self.stages_of(depths)

    def stages_of(self, depths: tuple[int, ...]) -> nn.ModuleList:
        patches = [*[None] * (len(depths) - 1), self.coarse_patches]
        return nn.ModuleList(map(_stage, self.widths, depths, patches))

    def forward(self, x: Tensor) -> Reading:
        signals = to_phases(self.features.signals(pad_to_patches(x, self.coarse_patch)), self.patch)
        groups = [group.flatten(2).flatten(0, 1) for group in self.features(signals)]
        first, *others = cast(Iterable[nn.Linear], self.entries)
        tokens: Tensor = first.bias
        for group, weight in zip(groups, first.weight.split([len(g) for g in groups], dim=1), strict=True):
            tokens = torch.addmm(tokens, group.T, weight.T)
        scales = [self.stages[0](tokens.unflatten(0, (-1, len(x))))]
        for entry, stage in zip(others, list(self.stages)[1:], strict=True):
            scales.append(stage(entry(scales[-1].unflatten(0, (-1, MERGED)).transpose(1, 2).flatten(2))))
        return Reading(scales, signals[-len(self.features.pulse_steps) :], x.shape[-1])


class Refiner(nn.Module):
    """Climbs from the encoder's coarsest scale to each step's power, guided by the curves of any `slots`."""

    def __init__(
        self, encoder: PyramidEncoder, depths: tuple[int, ...], slots: int, outputs: int, gated: bool
    ) -> None:
        super().__init__()
        widths = encoder.widths
        self.patch, self.coarse_patch, self.gated = encoder.patch, encoder.coarse_patch, gated
        self.outputs = outputs
        self.read_slots = nn.Linear(slots * self.coarse_patch, widths[-1]) if slots else None
        self.stages = encoder.stages_of(depths)
        self.expansions = nn.ModuleList(nn.Linear(coarse, MERGED * fine) for fine, coarse in pairwise(widths))
        self.out = nn.Linear(
            widths[0], (1 + len(encoder.features.pulse_steps) + gated) * outputs * self.patch
        )
        with torch.no_grad():
            self.out.weight.mul_(0.1)
            self.out.bias.zero_()

    def forward(self, read: Reading, slot_curves: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """Curves (B, outputs, T) and the logits of being on. A curve is a level plus shares of x's pulses."""
        scales, pulses, length = read
        tokens = scales[-1]
        if self.read_slots is not None and slot_curves is not None:
            padded = pad_to_patches(slot_curves, self.coarse_patch)
            tokens = tokens + self.read_slots(to_patches(padded, self.coarse_patch)).transpose(0, 1)
        tokens = self.stages[-1](tokens)
        for level in reversed(range(len(self.expansions))):
            expanded = self.expansions[level](tokens).unflatten(-1, (MERGED, -1)).transpose(1, 2)
            tokens = self.stages[level]((scales[level].view(expanded.shape) + expanded).flatten(0, 1))
        normal = functional.layer_norm(tokens, tokens.shape[-1:]).flatten(0, 1)
        heads = torch.addmm(self.out.bias[:, None], self.out.weight, normal.T).float()
        level_kw, *shares = heads.view(-1, self.outputs, *pulses.shape[1:])
        # Starting with some of every pulse gives rare appliances a gradient before their gates close.
        curves = level_kw + 1.6 * pulses.mean(0)
        for share, pulse_kw in zip(shares, pulses, strict=False):
            curves = torch.addcmul(curves, share, pulse_kw)
        if not self.gated:
            return from_phases(curves / 4)[..., :length], None
        logits = 2 * shares[-1] - 1
        return from_phases(curves * logits.sigmoid() / 4)[..., :length], from_phases(logits)[..., :length]
