"""Counting the times that an appliance runs."""

import numpy as np

from timecsl.data.appliance_names import common_name

# These rest within one programme. Between its two heatings, a dishwasher's pump may stay below the threshold.
PAUSES_S = {"dishwasher": 3600, "washer": 1800, "dryer": 600}


def find_runs(
    appliance: str, power_w: np.ndarray, steps: np.ndarray, period_s: float, threshold_w: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row of each stretch above the threshold, and its energy in Wh."""
    on = np.flatnonzero(power_w > threshold_w)
    if not len(on):
        return on, np.empty(0)
    pauses_s = (np.diff(steps[on]) - 1) * period_s
    firsts = np.flatnonzero(np.append(True, pauses_s > PAUSES_S.get(common_name(appliance), 0)))
    return on[firsts], np.add.reduceat(power_w[on], firsts, dtype=np.float64) * period_s / 3600
