"""Operations across the rows of a batch that give the same result on one worker or several."""

import torch
import torch.distributed as dist
from torch import Tensor


def worker_rank_and_count() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def own_rows(whole: Tensor) -> Tensor:
    """This worker's part of a global batch."""
    rank, count = worker_rank_and_count()
    return whole if count == 1 else whole.chunk(count)[rank]


def all_rows(own: Tensor) -> Tensor:
    """The rows of every worker, differentiably. Use it for loss terms that couple rows."""
    if not dist.is_initialized():
        return own
    from torch.distributed.nn.functional import all_gather

    return torch.cat(all_gather(own.contiguous()))


def row_noise(like: Tensor) -> Tensor:
    """Standard normal noise for a tensor with one entry per batch row along its first axis."""
    count = worker_rank_and_count()[1]
    return own_rows(torch.randn(like.shape[0] * count, *like.shape[1:], device=like.device)).to(like.dtype)
