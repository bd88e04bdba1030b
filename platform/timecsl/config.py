"""One run's settings, fully resolved: nothing is left to a preset or to the machine."""

from typing import Any

from pydantic import Field

from timecsl.data.config import DataConfig
from timecsl.data.sampling_config import Augment, SamplingConfig
from timecsl.schema import Settings, Size, Supervision
from timecsl.training.config import TrainConfig


class RunConfig(Settings):
    method: dict[str, Any] = Field(
        {"name": "timecsl"}, description="`name`, and the keys of that method's own config."
    )
    supervision: Supervision = Field("sources", description="What the loss may see. Default: the method's.")
    size: Size = Field(
        "small", description="Preset for the model and its budget. Default: `full` with a GPU, else `small`."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the weights and the draws.")
    data: DataConfig = DataConfig()
    sampling: SamplingConfig = SamplingConfig()
    augment: Augment = Field((), description="Augmentations, by name or as a named set.")
    train: TrainConfig = TrainConfig()

    @property
    def method_name(self) -> str:
        return str(self.method["name"])

    @property
    def method_settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.method.items() if key != "name"}
