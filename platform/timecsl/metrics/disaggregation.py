"""How close predicted appliance power is to the truth."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from timecsl.metrics.catalog import expand
from timecsl.metrics.checks import check_shape, checked, names_for
from timecsl.metrics.result import Scores

NEVER_METERED = "not metered in the scored data"
_WHY_UNDEFINED = {
    "mae_w": NEVER_METERED,
    "rmse_w": NEVER_METERED,
    "f1": "never on in the scored data",
    "sae": "uses no energy in the scored data",
}


def disaggregation_scores(
    predicted_w: ArrayLike,
    true_w: ArrayLike,
    thresholds_w: ArrayLike,
    *,
    known: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    metrics: str | Iterable[str] = "disaggregation",
) -> Scores:
    """Score series (K, T) or windows (N, K, T): per appliance as `mae_w/<name>`, and their mean as `mae_w`.

    An appliance is on above its entry in `thresholds_w` (K,). Steps where `known` is false are left out.
    Which appliances a mean covers depends on the truth alone, so the means of two models compare.
    """
    true = checked("true_w", true_w, "K, T", "N, K, T")
    predicted = checked("predicted_w", predicted_w, "K, T", "N, K, T")
    check_shape("predicted_w", predicted, true.shape, "to match true_w")
    thresholds = checked("thresholds_w", thresholds_w, "K")
    check_shape("thresholds_w", thresholds, (true.shape[-2],), "for one value an appliance")
    mask = np.ones(true.shape, dtype=bool) if known is None else np.asarray(known, dtype=bool)
    check_shape("known", mask, true.shape, "to match true_w")

    by_appliance = {}
    for k, name in enumerate(names_for(len(thresholds), names)):
        steps = mask[..., k, :]
        by_appliance[name] = _errors(predicted[..., k, :][steps], true[..., k, :][steps], thresholds[k])
    scores = Scores()
    for metric in (metric for metric in expand(metrics) if metric in _WHY_UNDEFINED):
        defined = {
            f"{metric}/{name}": found[metric] for name, found in by_appliance.items() if metric in found
        }
        if defined:
            scores.record({metric: float(np.mean(list(defined.values())))} | defined)
        else:
            scores.leave_undefined([metric], f"every appliance: {_WHY_UNDEFINED[metric]}")
        for name, found in by_appliance.items():
            if metric not in found:
                scores.leave_undefined(
                    [f"{metric}/{name}"], _WHY_UNDEFINED[metric] if found else NEVER_METERED
                )
    return scores


def _errors(predicted: np.ndarray, true: np.ndarray, threshold: float) -> dict[str, float]:
    if len(true) == 0:
        return {}
    error = predicted - true
    found = {"mae_w": np.abs(error).mean(), "rmse_w": np.sqrt(np.square(error).mean())}
    on, said_on = true > threshold, predicted > threshold
    if on.any():
        found["f1"] = 2 * np.count_nonzero(on & said_on) / (np.count_nonzero(on) + np.count_nonzero(said_on))
    if (energy := true.sum()) > 0:
        found["sae"] = abs(error.sum()) / energy
    return found
