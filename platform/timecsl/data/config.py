"""The `data` keys of a run."""

import math
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from timecsl.data.factor_options import FactorOptions
from timecsl.data.read_options import ReadOptions
from timecsl.schema import Settings

Scenario = Literal["last-two", "none", "washer-dryer", "dryer-oven", "random-pair", "one-to-two"]

# These shape the draws, not the recordings, so runs that differ only here share one data set.
CORRELATION_KEYS = frozenset({"sigma", "correlation", "correlation_seed", "alpha"})
LIBRARY_KEYS = ("data.signatures", "data.backgrounds")
SPLIT_KEYS = frozenset(
    {"validation_share", "test_share", "train_houses", "validation_houses", "test_houses"}
    | {"train", "validation", "test"}
)


class Part(Settings):
    """One entry of `train`, `validation` or `test`: a data set's house, between two dates."""

    dataset: str | None = Field(None, description="A name in `data.paths`, or inside the folder `data.path`.")
    house: str | None = Field(None, description="Default: every house.")
    start: datetime | None = Field(None, description="Without an offset, on the recording's own clock.")
    end: datetime | None = Field(None, description="The first time that is left out.")
    circuits: dict[str, str] = Field({}, description="An appliance to the circuit that stands for it here.")

    @field_validator("start", "end", mode="before")
    @classmethod
    def _is_no_number(cls, time: Any) -> Any:
        if isinstance(time, int | float) or str(time).isdecimal():
            raise ValueError("write a date, such as 2014-05-01 or 2014-05-01 10:00")
        return time

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.start and self.end and self.end.replace(tzinfo=None) <= self.start.replace(tzinfo=None):
            raise ValueError("end must come after start")
        return self


class DataConfig(FactorOptions, ReadOptions):
    name: str = Field(
        "simulated",
        description="A data set, or your own as `file.py:function`; `files` if only a path is given.",
    )
    path: str | None = Field(None, description="A table, a folder of houses, or a public data set's folder.")
    paths: dict[str, str] = Field({}, description="Where each `dataset` of the splits' entries is.")
    window: int = Field(256, ge=8, le=8192, description="Steps in a window.")
    validation_share: float = Field(0.1, gt=0, lt=1, description="Share of each house's rows that validates.")
    test_share: float = Field(
        0.2, gt=0, lt=1, description="Share of each house's rows that tests, unless `test_houses` is set."
    )
    train_houses: tuple[str, ...] = Field((), description="Houses to train on. Default: all the others.")
    validation_houses: tuple[str, ...] = Field((), description="Whole houses to validate on.")
    test_houses: tuple[str, ...] = Field((), description="Whole houses to test on.")
    train: tuple[Part, ...] = Field(
        (), description="What to train on, as entries of `dataset`, `house`, `start`, `end` and `circuits`."
    )
    validation: tuple[Part, ...] = Field(
        (), description="Likewise. Default: `validation_share` of each training entry."
    )
    test: tuple[Part, ...] = Field((), description="Likewise. Default: `test_share` of each training entry.")
    signatures: tuple[str, ...] = Field(
        (), description="Files or folders of single appliances' recordings, for remixed training windows."
    )
    backgrounds: tuple[str, ...] = Field(
        (), description="Files or folders of other homes' mains, for the rests of remixed training windows."
    )
    varied_homes: int = Field(
        0,
        ge=0,
        description="Simulated homes of two days, with varied makes and rival loads, to train on too.",
    )
    thresholds_w: dict[str, Annotated[float, Field(ge=0)]] = Field(
        {}, description="Power above which an appliance counts as on, where the built-in value does not suit."
    )
    sigma: float = Field(
        math.inf, gt=0, allow_inf_nan=True, description="Correlation: smaller is stronger, `inf` is none."
    )
    correlation: Scenario = Field("last-two", description="Which appliances `sigma` couples.")
    correlation_seed: int = Field(0, ge=0, description="Picks the appliances of `random-pair`.")
    alpha: float = Field(1.0, description="Slope between the coupled appliances' energy ranks.")
    simulated_houses: int = Field(4, ge=1, le=1000, description="Houses to simulate.")
    simulated_days: int = Field(120, ge=1, le=3660, description="Days to simulate in each.")
    noise_w: float = Field(0.0, ge=0, description="Gaussian noise on a simulated or synthetic aggregate.")
    seed: int = Field(0, ge=0, description="Seed of generated data. The run's `seed` never changes the data.")

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.train + self.validation + self.test

    @property
    def is_own(self) -> bool:
        """Whether a user's function makes the data."""
        return ":" in self.name

    @property
    def is_simulated(self) -> bool:
        return self.path is None and not self.paths and not self.is_own and self.name != "files"

    @field_serializer("sigma", when_used="json")
    def _json_has_no_infinity(self, sigma: float) -> float | str:
        return "inf" if math.isinf(sigma) else sigma

    @model_validator(mode="after")
    def _splits_are_possible(self) -> Self:
        if self.parts and (self.train_houses or self.validation_houses or self.test_houses):
            raise ValueError("give the splits either as train, validation and test, or as houses")
        if self.paths and not any(part.dataset for part in self.parts):
            raise ValueError("paths has no effect, as no entry of train or test names a dataset")
        if not (self.test_houses or self.test) and self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share leave nothing to train on")
        return self
