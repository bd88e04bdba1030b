"""Loss terms on slots (B, n, d) and curves (B, n, T). Each is a mean over rows and 0 at its optimum."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from timecsl.rows import row_noise


def _directions(z: Tensor) -> Tensor:
    return z * (z.square().sum(-1, keepdim=True) + 1e-8).rsqrt()


def sample_posterior(mean: Tensor, log_variance: Tensor, members: int) -> Tensor:
    """One draw for `members` batches end to end, each with the noise it would get on a single worker."""
    noise = torch.cat([row_noise(member) for member in mean.chunk(members)])
    return mean + noise * (log_variance / 2).exp()


def flags_for_slots(shared: Tensor, slots: int, has_rest: bool) -> Tensor:
    """(B, K + has_rest) to (B, n). Spare slots divide the rest; without a rest they are never shared."""
    spare = shared[:, -1:].expand(-1, slots - shared.shape[1])
    return torch.cat([shared, spare * has_rest], dim=1)


def alignment(z: Tensor, partner: Tensor, shared: Tensor) -> Tensor:
    """Σ over shared slots of 1 − cos(z_k, z′_k)."""
    return ((1 - (_directions(z) * _directions(partner)).sum(-1)) * shared).sum(1).mean()


def sparsity(z: Tensor, allowance: float) -> Tensor:
    """max(0, mean |z| − η)."""
    return (z.abs().mean((1, 2)) - allowance).relu().mean()


def compose(z: Tensor, partner: Tensor) -> Tensor:
    """Each slot from either member at random; no gradient reaches the partner."""
    return torch.where(row_noise(z[..., :1]) > 0, z, partner.detach())


def invariance(z: Tensor) -> Tensor:
    """Σ over j ≠ k of cos²(z_j, z_k)."""
    directions = _directions(z)
    return 2 * (directions @ directions.mT).float().triu(1).square().sum((1, 2)).mean()


def consistency(z: Tensor, encode: Callable[[Tensor], Tensor], decode: Callable[[Tensor], Tensor]) -> Tensor:
    """‖encode(Σ decode(z)) − z‖. The target z is held fixed, or shrinking it would satisfy the term."""
    z = z.detach()
    return torch.linalg.vector_norm(encode(decode(z).sum(1, keepdim=True)) - z, dim=(1, 2)).mean()


def swap_residuals(curves: Tensor, clean: Tensor, shared: Tensor) -> Tensor:
    """What is left of each window (2B, 1, T) once its shared curves come from the other member.

    `curves` and `clean` hold the B windows and then their B partners.
    """
    swapped = torch.lerp(curves, curves.roll(len(shared), dims=0), shared.repeat(2, 1)[..., None])
    return swapped.sum(1, keepdim=True) - clean


def source_residuals(curves: Tensor, clean: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """Errors of the metered appliances, then of everything else together if there are further curves."""
    count = truth.shape[1]
    errors = (curves[:, :count] - truth) * known[..., None]
    if curves.shape[1] == count:
        return errors
    others = curves.sum(1, keepdim=True) - clean - errors.sum(1, keepdim=True)
    return torch.cat([errors, others], dim=1)


def misses_weighted(residuals: Tensor, weights: Tensor) -> Tensor:
    """Scale the first K curves' shortfalls by `weights` (K, 1).

    An absolute error aims at the median, which is 0 wherever an appliance is less likely on than off.
    """
    weights = functional.pad(weights, (0, 0, 0, residuals.shape[1] - len(weights)), value=1.0)
    return residuals * torch.where(residuals < 0, weights, 1.0)


def contrast_residuals(curves: Tensor, difference: Tensor, label_difference: Tensor) -> Tensor:
    """Weak labels as regression, on the curves (B, K, T) of the sum of two windows.

    An appliance that is on in only one of them belongs wholly to that one, so it explains that part of
    their `difference`. Everything else is as likely in either, and averages out.
    """
    return (curves * label_difference[..., None]).sum(1, keepdim=True) - difference


def on_off(logits: Tensor, on: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy of each step's state, summed over the metered appliances."""
    entropy = functional.binary_cross_entropy_with_logits(logits, on.float(), reduction="none")
    return (entropy.mean(-1) * known).sum(1).mean()


def on_somewhere(logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy of each window's labels (B, K), with a soft maximum over its steps."""
    pooled = (logits * logits.softmax(-1)).sum(-1)
    entropy = functional.binary_cross_entropy_with_logits(pooled, labels, reduction="none")
    return (entropy * known).sum(1).mean()


def on_off_from_differences(logits: Tensor, clean: Tensor, shared: Tensor, on_kw: Tensor) -> Tensor:
    """Cross-entropy of what the difference within a pair shows of the appliances that it does not share.

    Where a member is the higher, one of them is on in it. Where both are level, all are off. A pair that
    does not share its rest shows nothing. `logits` (2B, K, T) and `clean` hold both members in turn.
    """
    shared = shared.repeat(2, 1)[..., None]
    redrawn, same_rest = 1 - shared[:, : logits.shape[1]], shared[:, logits.shape[1] :].prod(1)
    excess = (clean - clean.roll(len(clean) // 2, dims=0))[:, 0]
    log_all_off = (functional.logsigmoid(-logits) * redrawn).sum(1) - 1e-6
    likelihood = (excess > on_kw) * (-log_all_off.expm1()).log() + (excess.abs() <= on_kw) * log_all_off
    return -(likelihood * same_rest * redrawn.amax(1)).mean()
