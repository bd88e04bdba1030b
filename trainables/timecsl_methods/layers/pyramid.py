"""An encoder that reads a window at several time scales, and the refiner that climbs back through them."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from timecsl_methods.layers.units import LeanUnit, dilations, from_patches, pad_to_patches, to_patches

MERGED = 4  # patches that become one at the next scale
FEATURES = 8
PULSE_STEPS = (7, 41)  # at one minute: a kettle, and a heating phase


def power_features(x: Tensor) -> Tensor:
    """(B, 1, T) in kW to (B, FEATURES, T). The asinh makes a fridge visible beside a kettle."""
    changes = torch.cat([x.diff(prepend=x[..., :1]), pulses(x)], dim=1)
    above_base = x - x.amin(-1, keepdim=True)  # the always-on load differs from house to house
    return torch.cat([x, changes, (10 * above_base).asinh() / 2, (20 * changes).asinh() / 2], dim=1)


def pulses(x: Tensor) -> Tensor:
    """(B, 2, T): what stands out from x for fewer than each of PULSE_STEPS, by a top-hat filter."""

    def highest(signal: Tensor, steps: int) -> Tensor:
        return functional.max_pool1d(signal, steps, stride=1, padding=steps // 2)

    return torch.cat([x - highest(-highest(-x, steps), steps) for steps in PULSE_STEPS], dim=1)


def _stage(width: int, depth: int, patches: int | None) -> nn.Sequential:
    return nn.Sequential(*(LeanUnit(width, dilation, patches) for dilation in dilations(depth)))


class PyramidEncoder(nn.Module):
    """Only the coarsest scale mixes across the whole window."""

    def __init__(self, length: int, patch: int, widths: tuple[int, ...], depths: tuple[int, ...]) -> None:
        super().__init__()
        self.patch, self.widths = patch, widths
        self.coarse_patch = patch * MERGED ** (len(widths) - 1)
        self.coarse_patches = math.ceil(length / self.coarse_patch)
        sizes = [FEATURES * patch, *(MERGED * width for width in widths[:-1])]
        self.entries = nn.ModuleList(map(nn.Linear, sizes, widths))
        self.stages = self.stages_of(depths)

    def stages_of(self, depths: tuple[int, ...]) -> nn.ModuleList:
        patches = [*[None] * (len(depths) - 1), self.coarse_patches]
        return nn.ModuleList(map(_stage, self.widths, depths, patches))

    def forward(self, x: Tensor) -> list[Tensor]:
        """Tokens at each scale, finest first."""
        tokens = to_patches(power_features(pad_to_patches(x, self.coarse_patch)), self.patch)
        scales: list[Tensor] = []
        for entry, stage in zip(self.entries, self.stages, strict=True):
            scales.append(
                stage(entry(scales[-1].unflatten(1, (-1, MERGED)).flatten(2) if scales else tokens))
            )
        return scales


class Refiner(nn.Module):
    """Sharpens the slots' curves with the encoder's fine scales: a few numbers cannot place every spike."""

    def __init__(
        self, encoder: PyramidEncoder, depths: tuple[int, ...], slots: int, outputs: int, gated: bool
    ) -> None:
        super().__init__()
        widths = encoder.widths
        self.patch, self.coarse_patch, self.gated = encoder.patch, encoder.coarse_patch, gated
        self.read_slots = nn.Linear(slots * self.coarse_patch, widths[-1])
        self.stages = encoder.stages_of(depths)
        self.expansions = nn.ModuleList(nn.Linear(coarse, MERGED * fine) for fine, coarse in pairwise(widths))
        self.out = nn.Linear(widths[0], (3 + gated) * outputs * self.patch)
        with torch.no_grad():
            self.out.weight.mul_(0.1)
            self.out.bias.zero_()

    def forward(self, x: Tensor, scales: list[Tensor], slot_curves: Tensor) -> tuple[Tensor, Tensor | None]:
        """Curves (B, outputs, T) and the logits of being on. A curve is a level plus shares of x's pulses."""
        hint = self.read_slots(to_patches(pad_to_patches(slot_curves, self.coarse_patch), self.coarse_patch))
        tokens = self.stages[-1](scales[-1] + hint)
        for level in reversed(range(len(self.expansions))):
            expanded = self.expansions[level](tokens).view_as(scales[level])
            tokens = self.stages[level](scales[level] + expanded)
        heads = self.out(functional.layer_norm(tokens, tokens.shape[-1:]))
        heads = from_patches(heads, self.patch)[..., : x.shape[-1]].float()
        constant, short_share, long_share, *gate = heads.chunk(3 + self.gated, dim=1)
        short_kw, long_kw = (pulses(x) / 4).chunk(2, dim=1)
        # Starting with some of every pulse gives rare appliances a gradient before their gates close.
        curves = constant / 4 + (short_share + 0.8) * short_kw + (long_share + 0.8) * long_kw
        if not gate:
            return curves, None
        logits = 2 * gate[0] - 1
        return curves * logits.sigmoid(), logits
