"""C-DSVAE with the factorised support term of Roth et al. 2023 switched on."""

from typing import Any

from timecsl.schema import Size, Supervision
from timecsl_methods.c_dsvae import CDsvae


class CDsvaeHdf(CDsvae):
    """C-DSVAE, plus a Hausdorff penalty on combinations of latents that never occur."""

    @classmethod
    def defaults(cls, size: Size, supervision: Supervision) -> dict[str, Any]:
        return super().defaults(size, supervision) | {"method.hdf": 1.0}
