"""The base of every config, and the names that several layers share."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Supervision = Literal["sources", "pairs", "activity", "none"]
Size = Literal["tiny", "small", "full"]
SplitName = Literal["train", "validation", "test"]


class Settings(BaseModel):
    """An immutable group of keys that rejects unknown ones."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        validate_default=True,
    )
