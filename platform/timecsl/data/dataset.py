"""What the training loop asks of any data set."""

from typing import TYPE_CHECKING, Protocol

import torch

from timecsl.data.batch import Batch, DataInfo, Needs
from timecsl.schema import SplitName

if TYPE_CHECKING:
    from timecsl.config import RunConfig


class Sampler(Protocol):
    def draw(self, rows: int, generator: torch.Generator) -> Batch:
        """Draw a batch on the device: fixed shapes, no host sync, and no state but the generator's."""


class Dataset(Protocol):
    """Split and ready. Built once on the driver and sent to workers, so it must pickle."""

    @property
    def info(self) -> DataInfo: ...

    @property
    def fingerprint(self) -> str:
        """A hash of the contents, which changes whenever any split does."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know, such as rows that were dropped."""

    def check(self, run: "RunConfig", needs: Needs) -> None:
        """Raise, before any training starts, if this run cannot be served."""

    def sampler(self, split: SplitName, run: "RunConfig", needs: Needs, device: torch.device) -> Sampler: ...
