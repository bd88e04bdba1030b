"""Residual units on patch tokens, shaped (B, patches, width)."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

DecoderKind = Literal["relu", "leaky_relu", "gelu", "attention"]
ACTIVATIONS = {"relu": nn.ReLU, "leaky_relu": nn.LeakyReLU, "gelu": nn.GELU, "attention": nn.GELU}


def to_patches(signal: Tensor, patch: int) -> Tensor:
    """(B, C, T) to (B, T / patch, C · patch)."""
    return signal.unflatten(-1, (-1, patch)).transpose(1, 2).flatten(2)


def from_patches(tokens: Tensor, patch: int) -> Tensor:
    """(B, T / patch, C · patch) to (B, C, T)."""
    return tokens.unflatten(-1, (-1, patch)).transpose(1, 2).flatten(2)


def pad_to_patches(signal: Tensor, patch: int) -> Tensor:
    """Repeat the last step of (B, C, T) until whole patches fit."""
    missing = -signal.shape[-1] % patch
    return torch.cat([signal, signal[..., -1:].expand(-1, -1, missing)], dim=-1) if missing else signal


class DilatedConv(nn.Linear):
    """Three taps along the patches, as one matrix product, which spares two transposes."""

    def __init__(self, width: int, out_width: int, dilation: int) -> None:
        super().__init__(3 * width, out_width)
        self.dilation = dilation

    def forward(self, tokens: Tensor) -> Tensor:
        padded = functional.pad(tokens, (0, 0, self.dilation, self.dilation))
        reach = 2 * self.dilation
        return super().forward(torch.cat([padded[:, :-reach], tokens, padded[:, reach:]], dim=-1))


class AcrossPatches(nn.Module):
    """A linear layer along time, with a gain for each channel."""

    def __init__(self, patches: int, width: int) -> None:
        super().__init__()
        self.mixing = nn.Parameter(torch.randn(patches, patches) / patches**0.5)
        self.gain = nn.Parameter(torch.full((width,), 0.1))

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.bmm(self.mixing.expand(len(tokens), -1, -1), tokens) * self.gain.to(tokens.dtype)


class SelfAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, 3 * width)
        self.gain = nn.Parameter(torch.full((width,), 0.1))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.project(tokens).chunk(3, dim=-1)
        attended = (query @ key.mT / query.shape[-1] ** 0.5).softmax(-1) @ value
        return attended * self.gain.to(tokens.dtype)


class ResTimeCSLUnit(nn.Module):
    """The paper's unit (B.5): a layer across patches, an MLP and a dilated convolution, each with a skip.

    Its two affine layers are absorbed by the linear layers next to them. Nothing is normalised, so the
    unit is piecewise affine with ReLU or LeakyReLU. `attention` replaces the layer across patches.
    """

    def __init__(self, patches: int, width: int, dilation: int, kind: DecoderKind = "relu") -> None:
        super().__init__()
        self.across = SelfAttention(width) if kind == "attention" else AcrossPatches(patches, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), ACTIVATIONS[kind](), nn.Linear(2 * width, width)
        )
        self.conv = DilatedConv(width, width, dilation)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.across(tokens)
        tokens = tokens + self.mlp(tokens)
        return tokens + self.conv(tokens)


class LeanUnit(nn.Module):
    """A cheaper unit for where affinity does not matter: the convolution is the MLP's first layer."""

    def __init__(self, width: int, dilation: int, patches: int | None = None) -> None:
        super().__init__()
        self.across = AcrossPatches(patches, width) if patches else None
        self.conv = DilatedConv(width, width, dilation)
        self.out = nn.Linear(width, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        if self.across is not None:
            tokens = tokens + self.across(tokens)
        return tokens + self.out(self.conv(functional.layer_norm(tokens, tokens.shape[-1:])).relu())


def dilations(depth: int) -> list[int]:
    return [2 ** (i % 3) for i in range(depth)]
