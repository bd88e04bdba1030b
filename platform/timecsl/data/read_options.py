"""How to read power files. These keys appear under `data` in a spec."""

from typing import Literal
from zoneinfo import available_timezones

from pydantic import Field, field_validator

from timecsl.schema import Settings

Unit = Literal["W", "kW", "Wh", "kWh"]


class ReadOptions(Settings):
    appliances: tuple[str, ...] | None = Field(
        None, description="Appliances to separate, in slot order. Default: chosen from the data."
    )
    period_s: float = Field(60.0, ge=0.001, le=86400, description="Readings are averaged to this period.")
    max_gap_s: float | None = Field(
        None,
        ge=0,
        le=86400,
        description="A reading is held until the next if that comes within this time. "
        "Default: 1.5 times the usual interval, and at least 60 s in the public data sets.",
    )
    time_zone: str | None = Field(
        None, description="Zone of times that state none, such as `Europe/London`. Output uses it too."
    )
    day_first: bool | None = Field(
        None, description="Whether 01/02/2024 is 1 February. Needed only where the dates leave it open."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark. Needed only where the numbers leave it open, as 1,234 does."
    )
    unit: Unit | None = Field(
        None, description="Unit of columns whose header states none; Wh and kWh are per reading. Default: W."
    )
    time_column: str | None = Field(None, description="Header of the times. Default: recognised.")
    aggregate_column: str | None = Field(
        None, description="Column or channel that measures the whole house. Default: recognised."
    )
    sum_submeters: bool = Field(False, description="Use the sum of all sub-meters in place of the mains.")
    appliance_map: dict[str, str] = Field(
        {},
        description="Renames circuits: `{boiler: heater}`, or `{house_13/Appliance5: dryer}` in one house.",
    )

    @field_validator("appliances")
    @classmethod
    def _names_are_distinct(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if names is not None and (not names or len(set(names)) < len(names)):
            raise ValueError("name at least one appliance, and each only once")
        return names

    @field_validator("period_s")
    @classmethod
    def _period_is_whole_milliseconds(cls, period_s: float) -> float:
        if round(period_s, 3) != period_s:
            raise ValueError("must be a whole number of milliseconds")
        return period_s

    @field_validator("time_zone")
    @classmethod
    def _zone_exists(cls, zone: str | None) -> str | None:
        if zone is not None and zone not in available_timezones():
            raise ValueError(f"{zone!r} is not a time zone; use a name such as Europe/London or UTC")
        return zone
