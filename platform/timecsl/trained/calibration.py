"""What was learnt about a model in homes that it did not train on."""

import numpy as np
from pydantic import Field

from timecsl.data.recording import Recording
from timecsl.schema import Settings


class Bound(Settings):
    """A multiple of the estimate, moved by some kWh.

    A make that is missed, or a load that is mistaken for the appliance, moves it by `kwh_per_day`. Single
    runs that go astray partly cancel, so they count with the root of the days.
    """

    times: float = Field(ge=0)
    kwh_per_day: float = 0
    kwh_per_root_day: float = 0

    def at(self, kwh: float, days: float) -> float:
        return max(self.times * kwh + self.kwh_per_day * days + self.kwh_per_root_day * days**0.5, 0.0)


class EnergyRange(Settings):
    """Where an appliance's true energy is likely to lie.

    Example:
        >>> EnergyRange(low=Bound(times=0.5), high=Bound(times=1.5, kwh_per_day=0.1)).around(kwh=4, days=10)
        (2.0, 7.0)
    """

    low: Bound
    high: Bound

    def around(self, kwh: float, days: float) -> tuple[float, float]:
        return self.low.at(kwh, days), self.high.at(kwh, days)


class Familiarity(Settings):
    """What the homes that a model works in have in common."""

    appliances: tuple[str, ...]  # nearly every such home has one of these, and the model finds it
    # Their least mean power, over the root of the meter's: false finds grow with a home's use, but slowly.
    least_w_per_root_w: float = Field(ge=0)
    least_days: float = Field(gt=0)  # in fewer, none of them may have run
    earliest_offset_h: float  # clocks further behind UTC belong to other lands
    homes: str  # in words

    def objection(self, recording: Recording, mains_w: np.ndarray, found_w: dict[str, float]) -> str | None:
        """Why the model cannot tell this home's appliances, given the mean power that it found for each."""
        offset = recording.times(recording.steps[:1])[0].utcoffset()
        if offset is not None and offset.total_seconds() < 3600 * self.earliest_offset_h:
            return f"its clock is in {recording.time_zone}, and the model knows only {self.homes}"
        needed_w = self.least_w_per_root_w * max(mains_w.mean(), 0) ** 0.5
        is_long = len(mains_w) * recording.period_s >= 86400 * self.least_days
        if is_long and sum(found_w[name] for name in self.appliances) < needed_w:
            *others, last = self.appliances
            return f"the model finds almost no {', '.join(others)} or {last} like those of {self.homes}"
        return None


class Calibration(Settings):
    ranges: dict[str, EnergyRange] = Field({})  # of the appliances that have a measured one
    stride: int | None = Field(None, ge=1)  # the steps between windows that it was tested with
    familiarity: Familiarity | None = None
    caveats: tuple[str, ...] = ()  # sentences that go wherever its figures do
    adapted_to: str | None = None  # the one home that it now suits
