"""Score your own model's codes, with neither Ray nor a checkpoint."""

import numpy as np

from timecsl import metrics
from timecsl.data.simulator import simulate

(house,) = simulate(("fridge", "heater", "washer"), days=45)
curves = np.stack(list(house.appliances_w.values()))[:, : 1000 * 64].reshape(3, 1000, 64).transpose(1, 0, 2)

# Stand-ins for your encoder's output, shaped (windows, slots, numbers a slot).
one_slot_each = curves.reshape(1000, 3, 8, 8).mean(axis=3)
mixed = (one_slot_each.reshape(1000, -1) @ np.random.default_rng(0).normal(size=(24, 24))).reshape(1000, 3, 8)

for name, codes in {"one slot each": one_slot_each, "mixed": mixed}.items():
    scores = metrics.slot_scores(codes, curves, metrics=["slot_mcc_weak", "slot_mcc_gap"])
    print(f"{name}: weak MCC {scores['slot_mcc_weak']:.2f}, MCC gap {scores['slot_mcc_gap']:.2f}")
