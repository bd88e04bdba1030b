"""How to read power files. These keys appear under `data` in a spec."""

from pydantic import Field

from timecsl.schema import Settings


class ReadOptions(Settings):
    appliances: tuple[str, ...] | None = Field(
        None, description="Appliances to separate, in slot order. Default: chosen from the data."
    )
    period_s: float = Field(60.0, gt=0, description="Readings are averaged to this period.")
