"""A method from outside the package: dilated convolutions that share the meter out among the appliances.

timecsl sweep examples/own_method.yaml --out runs/own-method
"""

from pydantic import Field
from torch import Tensor, nn

from timecsl.data.batch import Batch, DataInfo
from timecsl.method import Method
from timecsl.schema import Settings, Size, Supervision


class SharesConfig(Settings):
    width: int = Field(32, ge=1, description="Channels in each convolution.")
    depth: int = Field(6, ge=1, le=12, description="Convolutions, each of twice the last one's dilation.")


class Shares(Method):
    """Predicts each appliance's share of the meter at every step."""

    Config = SharesConfig  # its fields become the `method.*` keys
    supervisions = ("sources",)  # so each batch holds the true curves

    def __init__(self, config: SharesConfig, data: DataInfo, supervision: Supervision) -> None:
        super().__init__(config, data, supervision)
        width = config.width
        self.first = nn.Conv1d(1, width, 5, padding="same")
        self.layers = nn.ModuleList(
            nn.Conv1d(width, width, 3, dilation=2**i, padding="same") for i in range(config.depth)
        )
        self.last = nn.Conv1d(width, len(data.sources) + 1, 1)  # one more, for everything unmetered

    @classmethod
    def defaults(cls, size: Size, supervision: Supervision) -> dict[str, object]:
        return {"train.lr": 5e-3}

    def separate(self, x: Tensor) -> Tensor:
        """Windows (B, 1, T) to curves (B, K + 1, T), in kW."""
        hidden = self.first((x - self.data.mean) / self.data.std)
        for layer in self.layers:
            hidden = hidden + layer(hidden.relu())
        return self.last(hidden).float().softmax(dim=1) * x

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        # `known` is 0 where a house does not meter the appliance.
        errors = (self.separate(batch.x)[:, :-1] - batch.curves) * batch.known[..., None]
        return {"squared": errors.square().mean(), "absolute": errors.abs().mean()}
