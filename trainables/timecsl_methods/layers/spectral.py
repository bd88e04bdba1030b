"""A learned complex linear map for each frequency."""

import torch
from torch import Tensor, nn


class FourierMap(nn.Module):
    """Tokens (B, L, in) to (B, L, out) through the given `modes` alone. Each head maps its own channels."""

    def __init__(self, modes: Tensor, in_size: int, out_size: int, heads: int = 1) -> None:
        super().__init__()
        self.modes = nn.Buffer(modes)  # saved with the weights, since it may have been drawn at random
        shape = (len(modes), heads, in_size // heads, out_size // heads, 2)
        self.weight = nn.Parameter(torch.randn(shape) * (2 * in_size / heads) ** -0.5)

    def forward(self, tokens: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(tokens.float(), dim=1)
        chosen = spectrum.index_select(1, self.modes).unflatten(-1, (self.weight.shape[1], -1))
        mapped = torch.einsum("bmhi,mhio->bmho", chosen, torch.view_as_complex(self.weight)).flatten(2)
        silence = mapped.new_zeros(*spectrum.shape[:2], mapped.shape[-1])
        return torch.fft.irfft(silence.index_add(1, self.modes, mapped), tokens.shape[1], dim=1)
