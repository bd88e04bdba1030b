"""How far a model's energy for an appliance was off, in homes that it did not train on."""

from pydantic import Field

from timecsl.schema import Settings


class EnergyRange(Settings):
    """The true energy lies between `low` and `high` times the estimate, widened by some kWh for each day.

    Example:
        >>> EnergyRange(low=0.5, high=1.5, above_kwh_per_day=0.1).around(kwh=4, days=10)
        (2.0, 7.0)
    """

    low: float = Field(ge=0, le=1)
    high: float = Field(ge=1)
    below_kwh_per_day: float = Field(0, ge=0)  # for what is found in a home that lacks the appliance
    above_kwh_per_day: float = Field(0, ge=0)  # for a make that is missed altogether

    def around(self, kwh: float, days: float) -> tuple[float, float]:
        return (
            max(self.low * kwh - self.below_kwh_per_day * days, 0.0),
            self.high * kwh + self.above_kwh_per_day * days,
        )
