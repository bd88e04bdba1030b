"""The `sampling` and `augment` keys of a run: how training windows are drawn."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from timecsl.errors import suggestion
from timecsl.schema import Settings

AUGMENT_SETS: dict[str, tuple[str, ...]] = {
    "none": (),
    "crop-mask": ("crop", "cutout", "channel_mask", "noise"),
    "scale-shift": ("scaling", "shifting", "jittering"),
}
AUGMENTATIONS = AUGMENT_SETS["all"] = AUGMENT_SETS["crop-mask"] + AUGMENT_SETS["scale-shift"]


def _expand_sets(value: Any) -> tuple[str, ...]:
    """One name, a list or null to single augmentations in one order, so equal choices are equal runs."""
    chosen: set[str] = set()
    for name in map(str, value if isinstance(value, list | tuple) else ["none" if value is None else value]):
        if name not in AUGMENT_SETS and name not in AUGMENTATIONS:
            raise ValueError(f"no augmentation {name!r}. {suggestion(name, [*AUGMENT_SETS, *AUGMENTATIONS])}")
        chosen.update(AUGMENT_SETS.get(name, [name]))
    return tuple(name for name in AUGMENTATIONS if name in chosen)


Augment = Annotated[tuple[str, ...], BeforeValidator(_expand_sets)]


class SamplingConfig(Settings):
    """Remixing needs appliance curves, so these keys act only under `sources` and `pairs`."""

    remix: float = Field(
        0.0, ge=0, le=1, description="Share of windows that are sums of independently drawn sources."
    )
    active: float = Field(
        0.3, ge=0, le=1, description="Share of an appliance's remixed draws chosen to contain an activation."
    )
    dropout: float = Field(0.1, ge=0, lt=1, description="Chance that a remixed source is left out.")
    gain: float = Field(0.15, ge=0, le=1, description="Spread of a remixed source's log amplitude.")
    low_gain: float = Field(
        0.0, ge=0, le=1, description="Further spread for loads well under 1 kW, such as a washer's motor."
    )
    stretch: float = Field(0.0, ge=0, le=1, description="Spread of a remixed source's log speed.")
    splice: float = Field(0.0, ge=0, le=1, description="Chance that a remixed source skips or repeats parts.")
    distractors: float = Field(
        0.0, ge=0, le=1, description="Chance that a remixed rest gains a random on-off load."
    )
    apparent: float = Field(
        0.0, ge=0, le=1, description="Share of remixed windows that are read as apparent power."
    )
    library: float = Field(
        0.5, ge=0, le=1, description="Share of the remixed activations that come from `data.signatures`."
    )
    rivals: float = Field(
        0.5, ge=0, le=1, description="Chance that a remixed rest gains another plug of `data.signatures`."
    )
    background: float = Field(
        0.15, ge=0, le=1, description="Share of the remixed rests that come from `data.backgrounds`."
    )
    recorded: float = Field(
        0.15,
        ge=0,
        le=1,
        description="Share of the rests kept for real houses, beside `data.varied_homes`.",
    )
    share: float = Field(0.5, gt=0, lt=1, description="Chance that a pair shares each source.")
