"""A VAE whose posterior may correlate its coordinates.

A diagonal posterior rewards decoders whose Jacobian has orthogonal columns. Where the true mixing has none,
that pull outweighs the prior, which is what should identify the sources.
"""

from typing import NamedTuple

from pydantic import Field
from torch import Tensor

from timecsl.data.batch import DataInfo
from timecsl.rows import row_noise
from timecsl.schema import Supervision
from timecsl_methods.layers import vae
from timecsl_methods.layers.codecs import Encoder, latent_count

MAX_CORRELATED = 16  # the encoder's output grows with the square of the latents


class CorrelatedConfig(vae.VaeConfig):
    correlated: bool = Field(
        True,
        description=f"Give the posterior a full covariance, if there are at most {MAX_CORRELATED} latents.",
    )


class Draw(NamedTuple):
    z: Tensor
    mean: Tensor
    log_variance: Tensor  # of each coordinate on its own
    dependence: Tensor  # (B,) or (B, L): the total correlation, which a divergence of the marginals lacks


class CorrelatedVae(vae.Vae):
    def __init__(self, config: CorrelatedConfig, data: DataInfo, supervision: Supervision) -> None:
        latents = latent_count(config.latents, data)
        columns = latents if config.correlated and latents <= MAX_CORRELATED else 0
        super().__init__(
            config, data, supervision, Encoder(data, (2 + columns) * latents, config.width, config.depth)
        )
        self.columns = columns

    def posterior(self, x: Tensor, aux: Tensor | None = None) -> tuple[Tensor, Tensor]:
        mean, log_variance, below = self._factors(x)
        return mean, log_variance + below.square().sum(-1).log1p()

    def draw(self, x: Tensor) -> Draw:
        """Sample the posterior of observations (B, *shape) or frames (B, L, *shape)."""
        mean, log_variance, below = self._factors(x)
        noise = row_noise(mean)
        noise = noise + (below * noise[..., None, : self.columns]).sum(-1)
        excess = below.square().sum(-1).log1p()
        return Draw(mean + noise * (log_variance / 2).exp(), mean, log_variance + excess, excess.sum(-1) / 2)

    def _factors(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The mean, and the covariance's Cholesky factor as diag(σ) (I + below), with log σ² for σ."""
        rows = x.shape[: x.ndim - len(self.data.shape)]
        output = self.encoder(x.reshape(-1, *self.data.shape)).unflatten(0, rows)
        gaussian, below = output.split([2 * self.latents, self.columns * self.latents], dim=-1)
        below = below.reshape(*rows, self.latents, self.columns).tril(-1)
        return *vae.split_gaussian(gaussian), below
