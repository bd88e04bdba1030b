"""What TimeCSL's encoder sees of a window (B, 1, T) in kW."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

HIGHEST_LEVEL_KW = 3.2  # what a plug can draw


@dataclass(frozen=True)
class PowerFeatures:
    pulse_steps: tuple[int, ...]  # at one minute, 7 holds a kettle and 41 a heating phase
    levels: int

    @property
    def count(self) -> int:
        return 2 * (2 + len(self.pulse_steps) + self.levels)

    def pulses(self, x: Tensor) -> Tensor:
        """(B, P, T): what stands out from x for fewer than each of `pulse_steps`, by a top-hat filter."""

        def highest(signal: Tensor, steps: int) -> Tensor:
            return functional.max_pool1d(signal, steps, stride=1, padding=steps // 2)

        return torch.cat([x - highest(-highest(-x, steps), steps) for steps in self.pulse_steps], dim=1)

    def signals(self, x: Tensor) -> Tensor:
        """(B, 4 + P, T): x, its height above the always-on load, its edges, its steps and its pulses."""
        padded = torch.cat([x[..., :1], x, x[..., -1:]], dim=-1)
        # A switch falls inside a step, so its full height shows only across two.
        edges, steps = padded[..., 2:] - padded[..., :-2], x - padded[..., :-2]
        return torch.cat([x, x - x.amin(-1, keepdim=True), edges, steps, self.pulses(x)], dim=1)

    def __call__(self, signals: Tensor) -> list[Tensor]:
        """Signals (4 + P, ...) to `count` features, in groups. The asinh shows a fridge beside a kettle."""
        x, above_base, edges, changes = signals.tensor_split([1, 2, 3])
        groups = [torch.cat([x, changes, _half_asinh(torch.cat([10 * above_base, 20 * changes]))])]
        if self.levels:
            edges, widest = edges.detach(), changes[-1:].detach()
            groups += [self._nearness(edges.abs(), 2 * edges.sign()), self._nearness(widest, 2)]
        return groups

    def _nearness(self, height_kw: Tensor, peak: Tensor | float) -> Tensor:
        """(levels, ...): how near a height is to each of evenly spaced powers. At most two are not 0.

        A tenth of a kilowatt tells one heater from another, which a network is slow to learn from one number.
        """
        place = (height_kw * (self.levels / HIGHEST_LEVEL_KW)).nan_to_num_().clamp_(0, self.levels + 1)
        below, upper_share = place.long(), place.frac() * peak
        nearness = place.new_zeros(self.levels + 3, *place.shape[1:])
        return nearness.scatter_(0, below, peak - upper_share).scatter_(0, below + 1, upper_share)[1:-2]


def _half_asinh(values: Tensor) -> Tensor:
    """Through the logarithm, which torch vectorises on a CPU."""
    return (values.abs() + (values.square() + 1).sqrt()).log() * (values.sign() / 2)
