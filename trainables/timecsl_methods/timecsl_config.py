"""TimeCSL's keys, and their presets for each size and supervision level."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from timecsl.schema import Settings, Size, Supervision
from timecsl_methods.layers.priors import Covariance
from timecsl_methods.layers.units import DecoderKind

Widths = tuple[Annotated[int, Field(ge=4, le=2048)], ...]
Depths = tuple[Annotated[int, Field(ge=0, le=32)], ...]
# The keys that weigh a term of the loss.
TERMS = (
    *("slot_error", "refined_error", "summary", "on_off", "difference", "silence", "additivity"),
    *("negative", "output", "alignment", "sparsity", "invariance", "consistency", "kl"),
)


class TimeCSLConfig(Settings):
    order: Literal["curves-first", "slots-first"] | None = Field(
        None,
        description="Separate and then encode each curve, or encode the window and refine the slots' curves. "
        "Default: `curves-first` on power, unless there is no refiner, no supervision or a spare slot.",
    )
    slots: int | None = Field(None, ge=1, le=256, description="Default: one a source. More divide the rest.")
    slot_size: int | None = Field(
        None,
        ge=1,
        le=256,
        description="Numbers in a slot. Default: 16, or for `curves-first` one for every 4 steps "
        "and `summary_size` more.",
    )
    summary_size: int = Field(8, ge=1, le=256, description="Leading numbers of a slot that `summary` orders.")
    shifts: int = Field(4, ge=1, le=4, description="Shifted copies that `encode` averages (`curves-first`).")
    slot_channels: int = Field(4, ge=1, le=256, description="Encoder channels of each slot (`slots-first`).")
    pulses: tuple[Annotated[int, Field(ge=3, le=1023)], ...] = Field(
        (3, 7, 15, 41),
        min_length=1,
        description="The encoder sees what stands out for fewer steps than each.",
    )
    levels: int = Field(24, ge=0, le=64, description="Powers that edges and pulses are compared with.")
    patch: int = Field(4, ge=1, le=256, description="Steps in the finest patch; each scale merges four.")
    widths: Widths = Field((48, 96), min_length=1, max_length=4, description="Channels at each scale.")
    depths: Depths = Field((1, 3), description="Encoder units at each scale.")
    decoder: DecoderKind = Field("relu", description="`gelu` and `attention` are not piecewise affine.")
    decoder_width: int | None = Field(
        None,
        ge=4,
        le=2048,
        description="Channels in the slot decoder. Default: 16, or 32 for `curves-first`.",
    )
    decoder_depth: int | None = Field(
        None, ge=1, le=32, description="Its units. Default: 1, or 2 for `curves-first`."
    )
    refiner: bool = Field(
        True, description="Without it, as under `supervision=none`, the slots' curves are the output."
    )
    refiner_depths: Depths = Field((2, 1), description="Refiner units at each scale.")
    gate: bool = Field(True, description="Multiply each refined curve by a chance of being on.")
    covariance: Covariance = Field("diagonal", description="Of the prior's components.")
    components: int = Field(8, ge=1, le=256, description="Gaussians in the prior.")
    muon: bool = Field(True, description="Update hidden matrices with Muon, the rest with `train.optimiser`.")
    absolute: float = Field(0.4, ge=0, description="A curve's error is squared kW plus this × absolute kW.")
    missed: dict[str, Annotated[float, Field(gt=0, le=100)]] = Field(
        {},
        description="For each appliance, the false watts that a missed one counts as (`sources`).",
    )
    anneal: float = Field(
        0.9, ge=0, le=1, description="Share of the squared error that fades out in training."
    )
    centre: bool = Field(True, description="Subtract the batch mean before aligning slots.")
    match: bool = Field(True, description="Pair windows of like energy (`activity`).")
    eta: float = Field(0.01, ge=0, description="Mean |z| that the sparsity term lets pass.")
    slot_error: float = Field(1.0, ge=0, description="Weight of the slot decoder's error.")
    refined_error: float = Field(1.0, ge=0, description="Weight of the refiner's error.")
    summary: float = Field(
        0.03, ge=0, description="Weight of making a slot's first numbers principal components."
    )
    on_off: float = Field(
        0.6, ge=0, description="Weight of the gate's cross-entropy (`sources`, `activity`)."
    )
    difference: float = Field(1.0, ge=0, description="The same, from a pair's difference (`pairs`).")
    silence: float = Field(0.5, ge=0, description="Weight of output that is labelled off (`activity`).")
    additivity: float = Field(1.0, ge=0, description="Weight of agreement with a summed window (`activity`).")
    negative: float = Field(1.0, ge=0, description="Weight of negative output (not `sources`).")
    output: float = Field(0.0, ge=0, description="Weight of the appliances' mean size (not `sources`).")
    alignment: float = Field(0.03, ge=0, description="Weight of shared slots' cosine (`pairs`, `none`).")
    sparsity: float = Field(0.0, ge=0, description="Weight of the slots' mean size.")
    invariance: float = Field(0.0, ge=0, description="Weight of the cosines between different slots.")
    consistency: float = Field(0.0, ge=0, description="Weight of re-encoding a decoded composition.")
    kl: float = Field(1e-5, ge=0, description="Weight of the divergence from the prior, in nats a window.")

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        for key in ("depths", "refiner_depths") if self.refiner else ("depths",):
            if len(getattr(self, key)) != len(self.widths):
                raise ValueError(f"{key} needs one entry for each of the {len(self.widths)} widths")
        if any(steps % 2 == 0 for steps in self.pulses):
            raise ValueError("pulses must be odd numbers of steps")
        return self


SIZES: dict[Size, dict[str, Any]] = {
    "tiny": {
        "method.widths": (8, 16),
        "method.depths": (0, 1),
        "method.refiner_depths": (1, 0),
        "method.decoder_width": 8,
        "method.slot_size": 4,
        "method.components": 2,
        "train.lr": 6e-3,
    },
    "small": {"train.lr": 6e-3},
    "full": {
        "method.widths": (96, 192),
        "method.depths": (2, 5),
        "method.refiner_depths": (3, 2),
        "method.decoder_width": 64,
        "method.decoder_depth": 2,
        "train.lr": 3e-3,
    },
}
_SHARP = {"method.slot_error": 0.2, "method.summary": 0.01, "method.anneal": 0.97}
LEVELS: dict[Supervision, dict[str, Any]] = {
    "sources": _SHARP | {"method.absolute": 1.5},
    "pairs": _SHARP | {"method.absolute": 0.6},
    "activity": {"method.absolute": 1.0, "method.output": 0.8, "method.on_off": 0.3, "method.silence": 1.5},
    "none": {},
}


def preset(size: Size, supervision: Supervision) -> dict[str, Any]:
    return {"train.weight_decay": 0.1} | SIZES[size] | LEVELS[supervision]
