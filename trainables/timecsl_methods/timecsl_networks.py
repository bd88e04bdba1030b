"""TimeCSL's three networks. Each takes observations to slots, and slots to parts that sum to them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from timecsl.data.batch import DataInfo
from timecsl.errors import ConfigError
from timecsl.rows import all_rows
from timecsl.schema import Supervision
from timecsl_methods.layers.curve_slots import CurveCode, Sharpener
from timecsl_methods.layers.frames import FrameSlots
from timecsl_methods.layers.power_features import PowerFeatures
from timecsl_methods.layers.priors import MixturePrior
from timecsl_methods.layers.pyramid import PyramidEncoder, Refiner
from timecsl_methods.layers.slots import LinearSummary, SlotDecoder, SlotPosterior, slot_count
from timecsl_methods.layers.terms import sample_posterior
from timecsl_methods.timecsl_config import TimeCSLConfig

PAPER_SLOT_SIZE = 16
SHIFTS = (0, 5, -6, 11)  # steps; each falls differently on the patches of both scales
SMALL_LOAD_KW = 0.05  # `summary` weighs all appliances alike, down to this size


class Pass(NamedTuple):
    """What a loss is computed from."""

    mean: Tensor  # (B, n, d)
    log_variance: Tensor
    z: Tensor
    slot_curves: Tensor | None  # (B, n, T), where the supervision judges them
    refined: Tensor | None = None  # (B, K, T)
    logits: Tensor | None = None  # (B, K, T), of being on


class Network(nn.Module):
    """`forward` samples the slots in training, for `members` batches end to end, and not at all for 0."""

    mixture: MixturePrior
    refiner: Refiner | None
    decoder_rate = 1.0  # of `train.lr`

    def __init__(self, config: TimeCSLConfig, data: DataInfo) -> None:
        super().__init__()
        self.data = data
        self.slots = slot_count(config.slots, data)

    def posterior(self, x: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def decode(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def separate(self, x: Tensor) -> Tensor:
        out = self(x, members=0)
        return out.slot_curves if out.refined is None else self.with_rest(out.refined, x)

    def decoding_residuals(self, out: Pass, x: Tensor) -> Tensor | None:
        """The decoder's errors, if it has a target other than the supervision's."""
        return None

    def summary_error(self, z: Tensor, curves: Tensor) -> Tensor:
        """(B, n): how badly the slots' leading numbers tell the curves."""
        raise NotImplementedError

    def summary_term(self, out: Pass, x: Tensor) -> Tensor:
        """The target is the refiner's own output, so this asks no more of the supervision."""
        assert out.refined is not None
        curves = self.with_rest(out.refined.detach(), x)
        power = all_rows(curves.square().mean(-1)).mean(0) + SMALL_LOAD_KW**2
        return (self.summary_error(out.z, curves) / power).sum(1).mean()

    def divergence(self, out: Pass) -> Tensor:
        return self.mixture.kl(out.mean, out.log_variance).mean()

    def with_rest(self, curves: Tensor, x: Tensor) -> Tensor:
        return torch.cat([curves, x - curves.sum(1, keepdim=True)], dim=1) if self.data.has_rest else curves

    def sample(self, mean: Tensor, log_variance: Tensor, members: int) -> Tensor:
        return sample_posterior(mean, log_variance, members) if members and self.training else mean


class CurvesFirst(Network):
    """Separates the window, and encodes each curve, and the rest, into its slot."""

    refiner: Refiner
    decoder_rate = 4.0  # it is small, and its creases must be placed exactly

    def __init__(self, config: TimeCSLConfig, data: DataInfo) -> None:
        super().__init__(config, data)
        length = data.shape[-1]
        size = config.slot_size or max(PAPER_SLOT_SIZE, min(256, length // 4 + config.summary_size))
        if size < 2:
            raise ConfigError("method.slot_size=1 leaves no time axis. Use method.order=slots-first.")
        self.encoder = _encoder(config, length)
        self.refiner = Refiner(self.encoder, config.refiner_depths, 0, len(data.sources), config.gate)
        self.shifts = config.shifts
        self.code = CurveCode(length, self.slots, size, min(config.summary_size, max(1, size // 4)))
        self.decoder = Sharpener(
            self.slots, config.decoder_width or 32, config.decoder_depth or 2, config.decoder
        )
        self.mixture = MixturePrior(config.components, self.slots, size, config.covariance)

    def forward(self, x: Tensor, members: int) -> Pass:
        refined, logits = self.refiner(self.encoder(x))
        mean, log_variance = self.code(self.with_rest(refined, x))
        z = self.sample(mean.detach(), log_variance, members)  # or curves would bend to be easy to decode
        return Pass(mean, log_variance, z, None, refined, logits)

    def separate(self, x: Tensor) -> Tensor:
        return self.with_rest(self.refiner(self.encoder(x))[0], x)

    def posterior(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Outside training, the curves are a mean over shifted copies of the window.

        A doubtful pulse comes and goes with its place on the patches, and with whatever else is on.
        """
        length = x.shape[-1]
        total, count = x.new_zeros(len(x), self.slots, length), x.new_zeros(length)
        for shift in SHIFTS[: 1 if self.training else self.shifts]:
            steps = torch.arange(length, device=x.device) + shift
            is_inside = (steps >= 0) & (steps < length)
            curves = self.separate(x[..., steps.clamp(0, length - 1)])
            total = total + (curves * is_inside).roll(shift, dims=-1)
            count = count + is_inside.roll(shift)
        return self.code(total / count)

    def decode(self, z: Tensor) -> Tensor:
        return self.decoder(self.code.blurred(z))

    def decoding_residuals(self, out: Pass, x: Tensor) -> Tensor:
        """Held to the truth, the decoder would learn to hide whatever the separator is unsure of."""
        assert out.refined is not None
        return self.decode(out.z) - self.with_rest(out.refined.detach(), x).relu()

    def summary_error(self, z: Tensor, curves: Tensor) -> Tensor:
        return self.code.summary_error(curves)

    def divergence(self, out: Pass) -> Tensor:
        """The prior follows the curves. Pulling them towards it would only blur the separation."""
        return super().divergence(out._replace(mean=out.mean.detach()))


class SlotsFirst(Network):
    """The paper's order: the window to slots, and slots to curves, which a refiner may sharpen."""

    def __init__(self, config: TimeCSLConfig, data: DataInfo, refines: bool) -> None:
        super().__init__(config, data)
        length, size, slots = data.shape[-1], config.slot_size or PAPER_SLOT_SIZE, self.slots
        self.encoder = encoder = _encoder(config, length)
        self.slot_posterior = SlotPosterior(
            encoder.coarse_patches, config.widths[-1], slots, size, config.slot_channels
        )
        shape = (config.decoder_width or 16, config.decoder_depth or 1, config.decoder)
        self.decoder = SlotDecoder(length, encoder.coarse_patch, slots, size, *shape)
        self.mixture = MixturePrior(config.components, slots, size, config.covariance)
        self.refiner = None
        if refines:
            self.refiner = Refiner(encoder, config.refiner_depths, slots, len(data.sources), config.gate)
            self.summary = LinearSummary(
                len(data.sources) + data.has_rest, min(config.summary_size, size), length
            )

    def forward(self, x: Tensor, members: int) -> Pass:
        read = self.encoder(x)
        mean, log_variance = self.slot_posterior(read.scales[-1].transpose(0, 1))
        z = self.sample(mean, log_variance, members)
        curves = self.decoder(z)
        refined, logits = self.refiner(read, curves.detach()) if self.refiner else (None, None)
        return Pass(mean, log_variance, z, curves, refined, logits)

    def posterior(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.slot_posterior(self.encoder(x).scales[-1].transpose(0, 1))

    def decode(self, z: Tensor) -> Tensor:
        return self.decoder(z)

    def summary_error(self, z: Tensor, curves: Tensor) -> Tensor:
        return self.summary(z, curves)


class Frames(Network):
    """For vectors and images."""

    def __init__(self, config: TimeCSLConfig, data: DataInfo) -> None:
        super().__init__(config, data)
        size = config.slot_size or PAPER_SLOT_SIZE
        self.frames = FrameSlots(data, self.slots, size, config.widths[0], len(config.widths), config.decoder)
        self.mixture = MixturePrior(config.components, self.slots, size, config.covariance)
        self.refiner = None

    def forward(self, x: Tensor, members: int) -> Pass:
        mean, log_variance = self.frames.posterior(x)
        z = self.sample(mean, log_variance, members)
        return Pass(mean, log_variance, z, self.frames(z))

    def posterior(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.frames.posterior(x)

    def decode(self, z: Tensor) -> Tensor:
        return self.frames.decode(z)


def _encoder(config: TimeCSLConfig, length: int) -> PyramidEncoder:
    features = PowerFeatures(config.pulses, config.levels)
    return PyramidEncoder(features, length, config.patch, config.widths, config.depths)


def build_network(config: TimeCSLConfig, data: DataInfo, supervision: Supervision) -> Network:
    refines = config.refiner and supervision != "none" and data.kind == "power"
    can_separate_first = refines and slot_count(config.slots, data) == slot_count(None, data)
    if config.order == "curves-first" and not can_separate_first:
        raise ConfigError(
            "method.order=curves-first needs power data, some supervision, the refiner and no spare slots."
        )
    if data.kind != "power":
        return Frames(config, data)
    if can_separate_first and config.order != "slots-first":
        return CurvesFirst(config, data)
    return SlotsFirst(config, data, refines)
