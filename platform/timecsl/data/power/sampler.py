"""Batches of household windows, drawn on the device, holding only what the supervision allows."""

import numpy as np
import torch
from torch import Tensor

from timecsl.data.batch import Batch, Needs
from timecsl.data.dataset import Request
from timecsl.data.draws import Draws
from timecsl.data.power import augment
from timecsl.data.power.correlation import Coupling, coupled_sources
from timecsl.data.power.remix import Remixer, Windows
from timecsl.data.power.window_bank import PowerSplits, WindowBank
from timecsl.data.sampling_config import SamplingConfig
from timecsl.errors import ConfigError, DataError
from timecsl.schema import SplitName, Supervision

WITH_CURVES = ("sources", "pairs")


def can_remix(supervision: Supervision, needs: Needs) -> bool:
    """A remixed window takes appliance curves to make, and has no past, no hour and no second view."""
    return supervision in WITH_CURVES and not (needs.neighbours or needs.aux or needs.partner == "view")


def check_run(data: PowerSplits, run: Request, needs: Needs) -> None:
    """Raise if the method asks for more than the supervision allows, or than the data holds."""
    for asked, what, levels in (
        (needs.curves, "appliance curves", ("sources",)),
        (needs.labels, "on/off labels", ("sources", "activity")),
        (needs.partner == "shared", "pairs that share sources", WITH_CURVES),
        (needs.partner == "coactive", "co-active pairs", (*WITH_CURVES, "activity")),
    ):
        if asked and run.supervision not in levels:
            raise ConfigError(
                f"{run.method_name} asks for {what}, which supervision={run.supervision} hides. "
                f"Use {' or '.join(levels)}."
            )
    if needs.partner == "shared" and (needs.neighbours or needs.aux):
        raise ConfigError(f"{run.method_name}: a remixed pair has no preceding windows and no time of day.")
    coupled_sources(run.data, data.info.sources)
    steps = (needs.neighbours + 1) * data.info.shape[-1]
    splits: tuple[SplitName, ...] = ("train", "validation")
    for name in splits:
        longest = np.diff(data.splits[name].spans).max()
        if longest < steps:
            raise DataError(
                f"{run.method_name} reads {needs.neighbours + 1} windows in a row, {steps} steps, and the "
                f"longest stretch of the {name} split has {longest}. Use more data, or lower data.window."
            )


class HouseholdSampler:
    """Real windows, or remixed ones where the supervision allows. Only the training split is varied."""

    def __init__(
        self, data: PowerSplits, split: SplitName, run: Request, needs: Needs, device: torch.device
    ) -> None:
        check_run(data, run, needs)
        self.info, self.needs = data.info, needs
        views = run.views if needs.partner == "view" else ()
        self.names = run.augment + views if split == "train" else ()
        self.bank = bank = WindowBank.of(data, split, device)
        self.thresholds_kw = torch.tensor(data.info.thresholds_w, device=device) / 1000
        coupling = Coupling.of(data, run.data, device)
        self.remixer: Remixer | None = None
        if can_remix(run.supervision, needs):
            plain = SamplingConfig(active=0, dropout=0, gain=0)
            sampling, library = (run.sampling, data.library) if split == "train" else (plain, None)
            simulated_rows = data.simulated_rows if split == "train" else 0
            self.remixer = Remixer(bank, sampling, self.names, coupling, library, simulated_rows)
            return
        self.starts = bank.starts(needs.neighbours)
        self.history = torch.arange(-needs.neighbours * bank.length, 0, device=device)
        # The aggregate, and the curves only for a method that may see them.
        self.aggregate_kw = bank.aggregate_kw
        self.sources_kw = bank.sources_kw if needs.curves else None
        labelled = needs.curves or needs.labels or needs.partner == "coactive"
        self.flags = (bank.known, bank.active) if labelled else None
        self.hours = bank.hours if needs.aux else None
        self.cumulative_chance: Tensor | None = None
        if coupling:
            chances = coupling.window_weights(bank.split, self.starts.cpu().numpy())
            self.cumulative_chance = bank.place(chances.cumsum()[:-1])

    def draw(self, rows: int, generator: torch.Generator) -> Batch:
        draws, needs = Draws(generator), self.needs
        first, second, shared = (
            self._remixed(self.remixer, rows, draws) if self.remixer else self._real(rows, draws)
        )
        batch = first._replace(
            x=self._corrupt(first.x, draws),
            curves=first.curves if needs.curves else None,
            known=first.known if needs.curves or needs.labels else None,
            labels=first.labels if needs.labels else None,
        )
        if second is None:
            return batch
        if needs.partner == "coactive":
            assert first.labels is not None and second.labels is not None
            shared = torch.nn.functional.pad(first.labels * second.labels, (0, 1), value=1.0)
        return batch._replace(
            partner=self._corrupt(second.x, draws),
            partner_clean=second.clean,
            shared=None if shared is None else shared[:, : len(self.info.sources) + self.info.has_rest],
            partner_labels=second.labels if needs.labels else None,
            partner_known=second.known if needs.labels else None,
        )

    def _corrupt(self, x: Tensor, draws: Draws) -> Tensor:
        return augment.corrupt(x, self.names, self.info.mean, self.info.std, draws)

    def _remixed(
        self, remixer: Remixer, rows: int, draws: Draws
    ) -> tuple[Batch, Batch | None, Tensor | None]:
        if self.needs.partner == "shared":
            first, second, shared = remixer.pairs(rows, draws)
            return self._describe(first), self._describe(second), shared.float()
        alone = self._describe(remixer.windows(rows, draws))
        return alone, self._describe(remixer.windows(rows, draws)) if self.needs.partner else None, None

    def _describe(self, windows: Windows) -> Batch:
        curves = windows.curves[:, :-1].contiguous()
        labels = (curves.amax(-1) > self.thresholds_kw).float()
        return Batch(windows.x, windows.x, curves=curves, known=windows.known.float(), labels=labels)

    def _real(self, rows: int, draws: Draws) -> tuple[Batch, Batch | None, None]:
        starts = self._pick(rows, draws)
        first = self._read(starts, draws)
        if self.needs.neighbours:
            before = self.aggregate_kw[starts[:, None] + self.history]
            first = first._replace(neighbours=before.view(rows, -1, *self.info.shape))
        if self.hours is not None:
            first = first._replace(aux=self.hours[starts].long())
        if self.needs.partner is None:
            return first, None, None
        others = starts if self.needs.partner == "view" else self._pick(rows, draws)
        return first, self._read(others, draws), None

    def _pick(self, rows: int, draws: Draws) -> Tensor:
        if self.cumulative_chance is None:
            return self.starts[draws.below(len(self.starts), rows)]
        level = draws.below(2**53, rows).double() / 2**53
        return self.starts[torch.searchsorted(self.cumulative_chance, level, right=True)]

    def _read(self, starts: Tensor, draws: Draws) -> Batch:
        steps = starts[:, None] + self.bank.offsets
        channels = self.aggregate_kw[steps][:, None]
        if self.sources_kw is not None:
            channels = torch.cat([channels, self.sources_kw[:-1, steps].transpose(0, 1)], dim=1)
        channels = augment.reshape(channels, self.names, draws, together=True)
        x = channels[:, :1].contiguous()
        if self.flags is None:
            return Batch(x, x)
        known, active = (flag[starts].float() for flag in self.flags)
        curves = None if self.sources_kw is None else channels[:, 1:] * known[..., None]
        # A window that was masked out has nothing on.
        return Batch(x, x, curves=curves, known=known, labels=active * (x.amax(-1) > 0))
