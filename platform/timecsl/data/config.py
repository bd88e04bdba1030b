"""The `data` keys of a run."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, field_serializer, model_validator

from timecsl.data.factor_options import FactorOptions
from timecsl.data.read_options import ReadOptions

Scenario = Literal["last-two", "none", "washer-dryer", "dryer-oven", "random-pair", "one-to-two"]

# These shape the draws, not the recordings, so runs that differ only here share one data set.
CORRELATION_KEYS = frozenset({"sigma", "correlation", "correlation_seed", "alpha"})


class DataConfig(FactorOptions, ReadOptions):
    name: str = Field("simulated", description="Which data set; `files` whenever only `data.path` is given.")
    path: str | None = Field(None, description="A table, a folder of houses, or a public data set's folder.")
    window: int = Field(256, ge=8, le=8192, description="Steps in a window.")
    validation_share: float = Field(0.1, gt=0, lt=1, description="Share of each house's rows that validates.")
    test_share: float = Field(
        0.2, gt=0, lt=1, description="Share of each house's rows that tests, unless `test_houses` is set."
    )
    train_houses: tuple[str, ...] = Field((), description="Houses to train on. Default: all the others.")
    validation_houses: tuple[str, ...] = Field((), description="Whole houses to validate on.")
    test_houses: tuple[str, ...] = Field((), description="Whole houses to test on.")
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

    @field_serializer("sigma", when_used="json")
    def _json_has_no_infinity(self, sigma: float) -> float | str:
        return "inf" if math.isinf(sigma) else sigma

    @model_validator(mode="after")
    def _splits_are_possible(self) -> Self:
        if not self.test_houses and self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share leave nothing to train on")
        return self
