"""TimeCSL with a term of its loss changed: Huber's error in place of the squared plus absolute one.

timecsl train method.name=examples/own_loss_term.py:HuberTimeCSL --out runs/huber
"""

from torch import Tensor
from torch.nn import functional

from timecsl_methods.timecsl import TimeCSL
from timecsl_methods.timecsl_losses import Objective


class HuberObjective(Objective):
    def error(self, residuals: Tensor) -> Tensor:
        """Residuals (B, curves, T) in kW to one number."""
        return residuals.shape[1] * functional.smooth_l1_loss(residuals, 0 * residuals, beta=0.05)


class HuberTimeCSL(TimeCSL):
    objective = HuberObjective
