"""Windows built from appliance curves: remixed sums, and pairs that share some of their sources."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from timecsl.data.config import DataConfig
from timecsl.data.draws import Draws
from timecsl.data.power import augment
from timecsl.data.power.correlation import LARGEST_POOL, Coupling
from timecsl.data.power.library import Library, Shelves
from timecsl.data.power.window_bank import PowerSplits, WindowBank, remainder_kw
from timecsl.data.power.window_flags import known_windows
from timecsl.data.sampling_config import SamplingConfig
from timecsl.errors import DataError
from timecsl.schema import SplitName

SMALLEST_POOL = 128
REAL_CANDIDATES = 8  # for each real window that is picked under σ
SPEED_KNOTS = 8  # a stretched window changes speed this often, so a cycle's phases vary apart
SPLICES = 2
HIGH_LOAD_KW = 1.0
MOTOR_KW = 0.25  # what a source draws beyond this is taken to be a heater's


class Windows(NamedTuple):
    x: Tensor  # (B, 1, T)
    curves: Tensor  # (B, K + 1, T); the remainder is last
    known: Tensor  # (B, K) bool


class Remixer:
    def __init__(
        self,
        bank: WindowBank,
        config: SamplingConfig,
        names: tuple[str, ...],
        coupling: Coupling | None,
        library: Library | None = None,
        simulated_rows: int = 0,
    ) -> None:
        self.config, self.names, self.coupling = config, names, coupling
        self.has_rest = bank.info.has_rest
        self.offsets, self.spans, self.known = bank.offsets, bank.spans, bank.known
        self.aggregate_kw, self.sources_kw = bank.aggregate_kw, bank.sources_kw
        self.catalogue, self.list_begins, self.list_sizes = bank.catalogue
        self.starts = bank.starts()
        self.recorded_count = int((self.starts < len(self.aggregate_kw) - simulated_rows).sum())
        self.favours_recorded = 0 < self.recorded_count < len(self.starts)
        self.sources = torch.arange(len(self.sources_kw), device=bank.device)
        self.shelves = None if library is None else Shelves.of(library, bank.device)
        self.adds_rivals = bool(library and library.has_rivals and self.has_rest and config.rivals)
        if library is not None:
            *signatures, backgrounds, _ = library.plugs
            shares = [config.library if count else 0.0 for count in signatures]
            shares.append(config.background if backgrounds and self.has_rest else 0.0)
            self.borrowed_shares = bank.place(np.array(shares, np.float32))
            # An activation gives way to an activation, so that appliances are on as often as without.
            self.replaceable = functional.pad(bank.active, (0, 1), value=True)

    def windows(self, rows: int, draws: Draws) -> Windows:
        curves, known, unexplained = self._first(rows, draws)
        curves = _hide_unknown(curves, known)
        return Windows(curves.sum(1, keepdim=True) + unexplained, curves, known)

    def pairs(self, rows: int, draws: Draws) -> tuple[Windows, Windows, Tensor]:
        """Two windows and the sources (B, K + 1) that are the very same curves in both."""
        curves, known, _ = self._first(rows, draws)
        other, other_known, _ = self._independent(rows, 1.0, draws)
        shared = draws.chance(self.config.share, rows, len(self.sources))
        same_rest = shared[:, -1:]
        other_known = torch.where(same_rest, known, other_known)
        # An unmetered appliance is inside the rest, so it is shared exactly when the rest is.
        shared = torch.cat([torch.where(known & other_known, shared[:, :-1], same_rest), same_rest], dim=1)
        other = torch.where(shared[..., None], curves, other)
        if self.coupling:
            other = self._tie(other, draws, shared)
        curves, other = _hide_unknown(curves, known), _hide_unknown(other, other_known)
        return (
            Windows(curves.sum(1, keepdim=True), curves, known),
            Windows(other.sum(1, keepdim=True), other, other_known),
            shared,
        )

    def _first(self, rows: int, draws: Draws) -> tuple[Tensor, Tensor, Tensor]:
        """As `_independent`, at the configured share. Under σ, real windows are weighted and others tied."""
        if self.coupling is None:
            return self._independent(rows, self.config.remix, draws)
        pool = self._independent(max(rows, _pool_size(REAL_CANDIDATES * rows)), 0.0, draws)
        picked = self.coupling.resample(pool[0], rows, draws)
        real_curves, real_known, unexplained = (part[picked] for part in pool)
        curves, known, _ = self._independent(rows, 1.0, draws)
        remixed = draws.chance(self.config.remix, rows, 1, 1)
        return (
            torch.where(remixed, self._tie(curves, draws), real_curves),
            torch.where(remixed[:, 0], known, real_known),
            unexplained * ~remixed,
        )

    def _independent(self, rows: int, remix: float, draws: Draws) -> tuple[Tensor, Tensor, Tensor]:
        """Curves, what is known, and what a real window's meter reads beyond their sum."""
        real_rows = self._often_recorded(self.starts[draws.below(len(self.starts), rows)], draws)
        real_steps = real_rows[:, None, None] + self.offsets
        curves = self.sources_kw[self.sources[:, None], real_steps]
        known = self.known[real_rows]
        unexplained = self.aggregate_kw[real_steps] - curves.sum(1, keepdim=True)
        if remix > 0:
            remixed = draws.chance(remix, rows, 1, 1)
            drawn, first_rows, borrowed = self._vary(self.sources, rows, draws)
            if self.has_rest and self.config.distractors:
                drawn[:, -1] += self._distractors(rows, draws)
            if self.adds_rivals:
                rival = self._louder_or_quieter(self._borrow(self.sources[-1:] + 1, rows, draws), draws)
                drawn[:, -1:] += rival * draws.chance(self.config.rivals, rows, 1, 1)
            curves = torch.where(remixed, drawn, curves)
            # A background is taken to hold none of the appliances.
            known = torch.where(remixed[:, 0], self.known[first_rows[:, -1]] | borrowed[:, -1:], known)
            excess = self._apparent_excess(drawn, draws) if self.config.apparent else 0.0
            unexplained = torch.where(remixed, excess, unexplained)
        if augment.RESHAPING.intersection(self.names):
            return augment.reshape(curves, self.names, draws), known, torch.zeros_like(unexplained)
        return curves, known, unexplained

    def _vary(self, sources: Tensor, rows: int, draws: Draws) -> tuple[Tensor, Tensor, Tensor]:
        """A window of each source, as another make might run it (B, C, T); its first row (B, C); and
        whether one from the library took its place (B, C).
        """
        config, shape = self.config, (rows, len(sources))
        active_sizes, usable_sizes = self.list_sizes[:, sources]
        sizes = torch.where(draws.chance(config.active, *shape), active_sizes, usable_sizes)
        first_rows = self.catalogue[self.list_begins[sources] + draws.below(sizes, *shape)].long()
        if self.favours_recorded:
            is_rest = sources == len(self.sources) - 1
            first_rows = torch.where(is_rest, self._often_recorded(first_rows, draws), first_rows)
        curves = self.sources_kw[sources[:, None], self._steps(first_rows, self.spans, draws)]
        borrowed = torch.zeros_like(first_rows, dtype=torch.bool)
        if self.shelves is not None:
            borrowed = (draws.uniform(*shape) < self.borrowed_shares[sources]) & self.replaceable[
                first_rows, sources
            ]
            curves = torch.where(borrowed[..., None], self._borrow(sources, rows, draws), curves)
        curves = self._louder_or_quieter(curves, draws)
        return curves * ~draws.chance(config.dropout, *shape, 1), first_rows, borrowed

    def _often_recorded(self, first_rows: Tensor, draws: Draws) -> Tensor:
        """Beside thousands of simulated days, the rests of a few real houses would hardly be met."""
        if not self.favours_recorded:
            return first_rows
        recorded = self.starts[draws.below(self.recorded_count, *first_rows.shape)]
        return torch.where(draws.chance(self.config.recorded, *first_rows.shape), recorded, first_rows)

    def _borrow(self, groups: Tensor, rows: int, draws: Draws) -> Tensor:
        assert self.shelves is not None
        first_rows = self.shelves.pick(groups, rows, draws)
        return self.shelves.power_kw[self._steps(first_rows, self.shelves.spans, draws)]

    def _louder_or_quieter(self, curves: Tensor, draws: Draws) -> Tensor:
        config, shape = self.config, curves.shape[:2]
        if config.low_gain:
            low = (1 - curves / HIGH_LOAD_KW).clamp(0, 1)
            curves = curves * (config.low_gain * draws.normal(*shape, 1) * low).exp()
        return curves * (config.gain * draws.normal(*shape, 1)).exp()

    def _steps(self, first_rows: Tensor, spans: Tensor, draws: Draws) -> Tensor:
        """Rows to read, at a varying speed and with jumps. Taking the nearest keeps edges sharp."""
        if not (self.config.stretch or self.config.splice):
            return first_rows[..., None] + self.offsets
        shape = first_rows.shape
        log_speed = (draws.normal(*shape, 1) + draws.normal(*shape, SPEED_KNOTS)) * 0.5**0.5
        speed = functional.interpolate((self.config.stretch * log_speed).exp(), size=len(self.offsets))
        if self.config.splice:
            # A jump back repeats a phase of the cycle, and a jump ahead skips one.
            reach, jumps = len(self.offsets) / 4, (*shape, SPLICES)
            sizes = draws.uniform(*jumps, low=-reach, high=reach) * draws.chance(
                self.config.splice, *shape, 1
            )
            speed = speed.scatter_add(-1, draws.below(len(self.offsets), *jumps), sizes)
        elapsed = speed.cumsum(-1)
        centred = elapsed + (len(self.offsets) - elapsed[..., -1:]) / 2
        first, last = spans[:, torch.searchsorted(spans[1], first_rows), None]
        return (first_rows[..., None] + centred.long()).clamp(first, last)

    def _distractors(self, rows: int, draws: Draws) -> Tensor:
        """Loads that this house lacks: a burst, or a thermostat's train of them, averaged over each step."""
        length = len(self.offsets)
        power_kw = draws.log_uniform(rows, 1, low=0.1, high=4.0)
        on_steps = draws.log_uniform(rows, 1, low=0.5, high=60.0)
        period = on_steps * draws.log_uniform(rows, 1, low=1.3, high=8.0)
        lasts = period * draws.log_uniform(rows, 1, low=0.5, high=16.0)
        begins = draws.uniform(rows, 1) * (length + lasts) - lasts
        elapsed = (torch.arange(length + 1, device=lasts.device) - begins).clamp(min=0).minimum(lasts)
        cycles = (elapsed / period).floor()
        time_on = cycles * on_steps + (elapsed - cycles * period).minimum(on_steps)
        return time_on.diff().clamp(0, 1) * power_kw * draws.chance(self.config.distractors, rows, 1)

    def _apparent_excess(self, curves: Tensor, draws: Draws) -> Tensor:
        """What a current clamp reads beyond the curves' sum, as it counts the motors' reactive power too."""
        motors = curves[:, : self.known.shape[1]].clamp(0, MOTOR_KW)
        reactive = (motors * draws.log_uniform(*motors.shape[:2], 1, low=0.1, high=4.0)).sum(1, keepdim=True)
        active = curves.sum(1, keepdim=True)
        return (torch.hypot(active, reactive) - active) * draws.chance(
            self.config.apparent, len(curves), 1, 1
        )

    def _tie(self, curves: Tensor, draws: Draws, kept: Tensor | None = None) -> Tensor:
        """Redraw the coupled sources under σ, last of all, so that nothing after can undo it."""
        assert self.coupling is not None
        candidates = self._vary(self.coupling.tied, _pool_size(2 * len(curves)), draws)[0]
        pools = augment.reshape(candidates, self.names, draws).transpose(0, 1)
        return self.coupling.tie(curves, pools, draws, kept)


def _pool_size(wanted: int) -> int:
    return min(max(wanted, SMALLEST_POOL), LARGEST_POOL)


def _hide_unknown(curves: Tensor, known: Tensor) -> Tensor:
    return curves * functional.pad(known.float(), (0, 1), value=1.0)[..., None]


def draw_curves(
    data: PowerSplits,
    split: SplitName,
    count: int,
    *,
    rows: tuple[int, int] | None = None,
    config: DataConfig | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Remixed windows as curves (count, K + has_rest, T) in kW, which sum to the observation.

    Every window lies inside `rows` (start, stop) of the split. Sources are independent unless `config`
    has a finite σ. An appliance that is metered nowhere in the range is all zero.
    """
    part, length = data.splits[split], data.info.shape[-1]
    first, stop = rows or (0, len(part.aggregate_kw))
    starts = part.starts(length)
    starts = starts[(starts >= first) & (starts + length <= stop)]
    if len(starts) == 0:
        raise DataError(f"Rows {first} to {stop} of the {split} split hold no window of {length} steps.")
    known = known_windows(part, length)[:, starts]
    series = list(part.sources_kw)
    usable = [starts[metered] for metered in known]
    if data.info.has_rest:
        # A rest that hides an unmetered appliance would add a second one to the mixture.
        series.append(remainder_kw(part, data.info))
        usable.append(starts[known.sum(axis=0) == known.sum(axis=0).max()])
    draws = Draws(torch.Generator().manual_seed(seed))

    def windows(source: int, how_many: int) -> np.ndarray:
        if len(usable[source]) == 0:
            return np.zeros((how_many, length), dtype=np.float32)
        picked = usable[source][draws.below(len(usable[source]), how_many).numpy()]
        return series[source][picked[:, None] + np.arange(length)]

    curves = np.stack([windows(source, count) for source in range(len(series))], axis=1)
    if config is not None and (coupling := Coupling.of(data, config, torch.device("cpu"))):
        # Fresh pools for each block keep repeated windows rare.
        for block in np.array_split(curves, math.ceil(8 * count / LARGEST_POOL)):
            pools = np.stack([windows(source, LARGEST_POOL) for source in coupling.sources])
            block[:] = coupling.tie(torch.from_numpy(block), torch.from_numpy(pools), draws).numpy()
    return curves
