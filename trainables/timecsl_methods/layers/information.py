"""Estimates of shared information from one batch. Every worker computes them on the rows of all."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from timecsl.rows import all_rows


def view_contrast(first: Tensor, second: Tensor, temperature: float = 1.0) -> Tensor:
    """InfoNCE on two views (B, ..., C): by dot products, each row must find its other view among all."""
    views = torch.cat([all_rows(first), all_rows(second)]).movedim(0, -2)
    count = views.shape[-2]
    itself = torch.eye(count, dtype=torch.bool, device=views.device)
    logits = ((views @ views.mT).float() / temperature).masked_fill(itself, -math.inf)
    return -logits.log_softmax(-1).roll(count // 2, dims=-1).diagonal(dim1=-2, dim2=-1).mean()


def cosine_contrast(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    return view_contrast(
        functional.normalize(first, dim=-1), functional.normalize(second, dim=-1), temperature
    )


def cross_log_densities(z: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """(B, B, ...): each number of row i's draw under row j's Gaussian, less the constant."""
    z, mean, log_variance = all_rows(z), all_rows(mean), all_rows(log_variance)
    return -((z[:, None] - mean).square() * (-log_variance).exp() + log_variance) / 2


def aggregate_log_density(cross: Tensor) -> Tensor:
    """(B, B, ...) to (B, ...): the log density under the mixture of the batch's posteriors."""
    return cross.logsumexp(1) - math.log(len(cross))
