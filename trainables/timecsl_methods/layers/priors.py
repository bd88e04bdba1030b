"""Learned Gaussian-mixture priors over the whole latent (B, n, d), as in the paper's appendix A.4."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from timecsl.method import Mixture

Covariance = Literal["diagonal", "kronecker"]


class MixturePrior(nn.Module):
    """With `kronecker`, a component is a matrix normal: covariance across slots ⊗ covariance within one.

    Precisions are stored, as triangular factors, so that a training step inverts nothing.
    """

    def __init__(self, components: int, slots: int, slot_size: int, covariance: Covariance) -> None:
        super().__init__()
        self.covariance = covariance
        self.logits = nn.Parameter(torch.zeros(components))
        self.means = nn.Parameter(0.3 * torch.randn(components, slots, slot_size))
        if covariance == "diagonal":
            self.log_precisions = nn.Parameter(torch.zeros(components, slots, slot_size))
        else:
            self.across = nn.Parameter(torch.zeros(components, slots, slots))
            self.within = nn.Parameter(torch.zeros(components, slot_size, slot_size))

    def log_density(self, z: Tensor) -> Tensor:
        return self.expected_log_joint(z, torch.zeros_like(z)).logsumexp(-1)

    def kl(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        """KL(q(z|x) q(c|x) ‖ p(z, c)) for each row, equation A.14, at the q(c|x) that makes it least."""
        entropy = 0.5 * (log_variance + math.log(2 * math.pi * math.e)).sum((1, 2))
        return -entropy - self.expected_log_joint(mean, log_variance.exp()).logsumexp(-1)

    def expected_log_joint(self, mean: Tensor, variance: Tensor) -> Tensor:
        """(B, J): the mean of log p(z, c) over a diagonal Gaussian in z."""
        _, slots, slot_size = mean.shape
        offset = mean[:, None] - self.means
        if self.covariance == "diagonal":
            distance = (offset.square() + variance[:, None]) * self.log_precisions.exp()
            log_determinant = self.log_precisions.sum((1, 2))
        else:
            across, within = _triangular(self.across), _triangular(self.within)
            with torch.autocast(mean.device.type, enabled=False):
                whitened = across.mT @ offset @ within
            diagonal = across.square().sum(-1)[:, :, None] * within.square().sum(-1)[:, None, :]
            distance = whitened.square() + variance[:, None] * diagonal
            log_determinant = 2 * (slot_size * _trace(self.across) + slots * _trace(self.within))
        constant = slots * slot_size * math.log(2 * math.pi)
        return self.logits.log_softmax(0) + 0.5 * (log_determinant - constant - distance.sum((2, 3)))

    @torch.no_grad()
    def mixture(self) -> Mixture:
        if self.covariance == "diagonal":
            covariances = torch.diag_embed((-self.log_precisions).exp().flatten(1))
        else:
            across, within = (torch.cholesky_inverse(_triangular(raw)) for raw in (self.across, self.within))
            covariances = torch.einsum("jab,jcd->jacbd", across, within).flatten(3).flatten(1, 2)
        return Mixture(self.logits.softmax(0), self.means.flatten(1).clone(), covariances)


def _triangular(raw: Tensor) -> Tensor:
    return raw.tril(-1) + torch.diag_embed(raw.diagonal(dim1=1, dim2=2).exp())


def _trace(raw: Tensor) -> Tensor:
    return raw.diagonal(dim1=1, dim2=2).sum(-1)
