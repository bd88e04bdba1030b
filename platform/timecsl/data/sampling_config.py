"""The `sampling` and `augment` keys of a run: how training windows are drawn."""

from pydantic import Field

from timecsl.schema import Settings

Augment = tuple[str, ...]


class SamplingConfig(Settings):
    remix: float = Field(0.0, ge=0, le=1, description="Share of windows that are sums of independent draws.")
