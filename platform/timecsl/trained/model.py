"""A trained method with numpy in and out: what scoring, `disaggregate` and users call."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from timecsl.config import RunConfig
from timecsl.data.batch import DataInfo
from timecsl.data.recording import Recording, unbroken_spans
from timecsl.errors import ConfigError, DataError
from timecsl.method import Method
from timecsl.trained.calibration import Calibration
from timecsl.trained.clipping import within_meter
from timecsl.trained.disaggregation import options_for_model, power_table, remarks, splittable_rows
from timecsl.trained.readout import Readout

if TYPE_CHECKING:
    import pandas as pd

    from timecsl.data.readers.layouts import Source

log = logging.getLogger(__name__)

CPU_ROWS, CPU_STEPS = 128, 2**15  # the most at a time, to keep a layer's activations in the cache
GPU_ROWS = 2048
CLIPPED_ROWS = 2**16  # at a time, as clipping makes several copies
USUAL_OVERLAP, MAX_OVERLAP = 4, 64


@dataclass
class Model:
    """What `timecsl.load` returns. Arrays are in kW, and curves come in the order of `info.sources`.

    Example:
        >>> model = timecsl.load("runs/mine")
        >>> curves_kw = model.decode(model.encode(windows_kw))
    """

    method: Method
    config: RunConfig
    output_order: tuple[int, ...] | None = None  # the output matched to each appliance, if it needed matching
    head: Readout | None = None  # turns codes into curves for a method that does not separate
    calibration: Calibration = field(default_factory=Calibration)
    marks: dict[str, Tensor] = field(default_factory=dict, repr=False)  # of the rows that it trained on

    def __post_init__(self) -> None:
        self.method.eval()

    @property
    def info(self) -> DataInfo:
        return self.method.data

    @property
    def device(self) -> torch.device:
        return self.method.progress.device

    @property
    def separates(self) -> bool:
        return self.info.kind == "power" and (self.method.offers("separate") or self.head is not None)

    @property
    def encodes(self) -> bool:
        return self.method.offers("encode")

    @property
    def readout(self) -> str | None:
        return None if self.head is None else "linear"

    def encode(
        self, x: np.ndarray, aux: np.ndarray | None = None, sample_seed: int | None = None
    ) -> np.ndarray:
        """Observations to posterior means: slots (N, n, d), or a flat code (N, D).

        Args:
            x: Windows (N, T), or observations of `info.shape`.
            aux: Each row's label (N,), for a method that reads one.
            sample_seed: Return one draw from the posterior, with this seed, in place of its mean.
        """
        x = self._observations(x)
        codes = self.in_chunks(self._ability("encode"), x, aux)
        if sample_seed is None:
            return codes
        std = self.in_chunks(self._ability("posterior_std"), x, aux)
        return codes + std * np.random.default_rng(sample_seed).standard_normal(codes.shape, np.float32)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Codes to parts that sum to the observation: (N, P, T) for power, one for each slot."""
        decode = self._ability("decode")
        return self.in_chunks(lambda z, _: decode(z), codes)

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """Decode draws from the learned prior (the paper's Algorithm 1) into parts, as `decode` does.

        Args:
            count: How many to draw.
            seed: Seeds the draws.
        """
        weights, means, covariances = (t.detach().double().cpu().numpy() for t in self._ability("prior")())
        rng = np.random.default_rng(seed)
        components = rng.choice(len(weights), count, p=weights / weights.sum())
        codes = rng.standard_normal((count, means.shape[1]))
        for j in np.unique(components):
            codes[components == j] = means[j] + codes[components == j] @ np.linalg.cholesky(covariances[j]).T
        code_shape = self.encode(np.zeros((1, *self.info.shape)), np.zeros(1, np.int64)).shape[1:]
        return self.decode(codes.reshape(count, *code_shape))

    def swap(self, x: np.ndarray, donor: np.ndarray, slots: list[str | int]) -> np.ndarray:
        """Decode windows with some of their slots taken from other windows.

        Args:
            x, donor: Windows (N, T).
            slots: Appliance names or slot numbers.

        Example:
            >>> model.swap(windows_kw, others_kw, ["washer"])
        """
        codes, given = self.encode(x), self.encode(donor)
        if codes.ndim != 3:
            raise ConfigError(f"{self.config.method_name} has a flat code, so it has no slots to swap.")
        by_name = dict(zip(self.info.sources, self.output_order or range(codes.shape[1]), strict=False))
        for slot in slots:
            if slot not in by_name and slot not in range(codes.shape[1]):
                raise ConfigError(f"No slot {slot!r}. Give an index or one of: {', '.join(by_name)}.")
            index = by_name[slot] if isinstance(slot, str) else slot
            codes[:, index] = given[:, index]
        return self.decode(codes)

    def separate(
        self, x_kw: np.ndarray, aux: np.ndarray | None = None, slots_only: bool = False
    ) -> np.ndarray:
        """Windows to curves (N, K, T) that are non-negative and sum to at most the window.

        Args:
            x_kw: Windows (N, T).
            aux: As for `encode`.
            slots_only: Give the curves that the slots alone hold.
        """
        return self.in_chunks(
            lambda x, u: within_meter(self._curves(x, u, slots_only), x), self._observations(x_kw), aux
        )

    def disaggregate(
        self, meter: "Source", overlap: int | None = None, **read_options: Any
    ) -> "pd.DataFrame":
        """Split a meter into watts per appliance and the rest, indexed by time.

        Appliances are NaN where generation hides the home's use, or where readings are too far apart.
        They are NaN throughout in a home that a shipped model cannot tell: `attrs["cannot_tell"]` says why.

        Args:
            meter: A file, a DataFrame or a Series.
            overlap: Windows blended at each step. Default: 4, or what a shipped model was tested with.
            read_options: `data` keys that say how to read it, such as `unit="kW"`.

        Example:
            >>> timecsl.load("runs/mine").disaggregate("meter.csv")["washer"]
        """
        from timecsl.data.readers import read_meter  # the readers load slowly

        self.require_can_split(overlap)  # before the slow reading
        recording = read_meter(meter, options_for_model(self.info, read_options))
        power_w = self.split(recording, overlap)
        for remark in remarks(self.info, recording, power_w.attrs["cannot_tell"]):
            log.warning("%s", remark)
        return power_w

    def split(self, recording: Recording, overlap: int | None = None) -> "pd.DataFrame":
        """As `disaggregate`, for a meter that `read_meter` has read at the model's period."""
        pa.default_memory_pool().release_unused()  # Arrow keeps what the parsed file took
        rows = splittable_rows(recording)
        mains_w, objection = recording.aggregate_w[rows], None
        curves_kw = self.separate_series(mains_w / 1000, recording.steps[rows], overlap)
        if (familiarity := self.calibration.familiarity) is not None:
            found_w = dict(zip(self.info.sources, 1000 * curves_kw.mean(axis=1), strict=True))
            if objection := familiarity.objection(recording, mains_w, found_w):
                rows, curves_kw = np.zeros_like(rows), curves_kw[:, :0]
        power_w = power_table(self.info, recording, rows, curves_kw)
        power_w.attrs["cannot_tell"] = objection
        return power_w

    def require_can_split(self, overlap: int | None) -> None:
        if not self.separates:
            raise ConfigError(f"This {self.config.method_name} run was not trained to separate power.")
        if overlap is not None and not 1 <= overlap <= MAX_OVERLAP:
            raise ConfigError(f"overlap should be from 1 to {MAX_OVERLAP}, not {overlap}.")

    def stride(self, overlap: int | None) -> int:
        """The steps between windows."""
        self.require_can_split(overlap)
        if overlap is None and self.calibration.stride:
            return min(self.calibration.stride, self.info.shape[-1])
        return max(1, self.info.shape[-1] // (overlap or USUAL_OVERLAP))

    @torch.no_grad()
    def separate_series(
        self,
        aggregate_kw: np.ndarray,
        steps: np.ndarray,
        overlap: int | None = None,
        slots_only: bool = False,
    ) -> np.ndarray:
        """Readings (N,) at increasing `steps` to curves (K, N), blending `overlap` windows at each step.

        No window crosses a gap; a stretch shorter than a window is continued with its last reading.
        """
        length = self.info.shape[-1]
        starts, stops = _covering_windows(unbroken_spans(steps), length, self.stride(overlap))
        meter = torch.tensor(aggregate_kw, dtype=torch.float32, device=self.device)
        total = meter.new_zeros(len(self.info.sources), len(meter))
        weight = torch.zeros_like(meter)
        offsets = torch.arange(length, device=self.device)
        # A window knows least about its ends.
        taper = torch.sin(torch.pi * (offsets + 0.5) / length) ** 2 + 1e-3
        for chunk in self._chunks(len(starts)):
            first, stop, aux = (
                torch.tensor(a, device=self.device)
                for a in (starts[chunk], stops[chunk], self.info.hours(steps[starts[chunk]]))
            )
            rows = first[:, None] + offsets
            trust = taper * (rows < stop[:, None])
            rows = torch.minimum(rows, stop[:, None] - 1)
            curves = self._curves(meter[rows][:, None], aux, slots_only) * trust[:, None]
            total.index_add_(1, rows.flatten(), curves.transpose(0, 1).flatten(1))
            weight.index_add_(0, rows.flatten(), trust.flatten())
        for row in range(0, len(meter), CLIPPED_ROWS):
            part = slice(row, row + CLIPPED_ROWS)
            curves = total[:, part] / weight[part]
            curves[curves.isinf()] = torch.nan  # or clipping would pass it off as the meter's power
            total[:, part] = within_meter(curves, meter[None, part])
        return total.cpu().numpy()

    @torch.no_grad()
    def in_chunks(
        self,
        function: Callable[[Tensor, Tensor | None], Tensor],
        x: np.ndarray,
        aux: np.ndarray | None = None,
    ) -> np.ndarray:
        parts = []
        for chunk in self._chunks(len(x)):
            u = None if aux is None else torch.tensor(aux[chunk], device=self.device)
            rows = torch.tensor(x[chunk], dtype=torch.float32, device=self.device)
            parts.append(function(rows, u).float().cpu().numpy())
        return np.concatenate(parts)

    def _chunks(self, count: int) -> list[slice]:
        rows = min(CPU_ROWS, CPU_STEPS // self.info.shape[-1]) if self.device.type == "cpu" else GPU_ROWS
        return [slice(first, first + rows) for first in range(0, count, rows)]

    def _curves(self, x: Tensor, aux: Tensor | None, slots_only: bool) -> Tensor:
        if self.head is not None:
            return self.head(self.method.encode(x, aux))
        curves = (self.method.slot_curves if slots_only else self._ability("separate"))(x)
        return curves[:, list(self.output_order or range(len(self.info.sources)))].float()

    def _ability(self, name: str) -> Callable[..., Tensor]:
        if not self.method.offers(name):
            raise ConfigError(f"The method {self.config.method_name} does not offer `{name}`.")
        return getattr(self.method, name)

    def _observations(self, x: np.ndarray) -> np.ndarray:
        x = np.asarray(x)
        if self.info.kind == "power" and x.ndim == 2:
            x = x[:, None]
        if x.shape[1:] != self.info.shape or len(x) == 0:
            raise DataError(f"Expected one or more observations of shape {self.info.shape}, not {x.shape}.")
        if not np.isfinite(x).all():
            raise DataError(f"Observation {np.argwhere(~np.isfinite(x))[0, 0]} holds NaN or infinity.")
        return x


def _covering_windows(spans: np.ndarray, length: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window's first row and the stop of its span. A span's last window ends with the span."""
    room = np.maximum(spans[:, 1] - spans[:, 0] - length, 0)
    counts = -(-room // stride) + 1
    span = np.repeat(np.arange(len(spans)), counts)
    position = np.arange(len(span)) - np.repeat(np.cumsum(counts) - counts, counts)
    return spans[span, 0] + np.minimum(position * stride, room[span]), spans[span, 1]
