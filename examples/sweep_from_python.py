"""Sweep the correlation σ from Python.

python examples/sweep_from_python.py [KEY=VALUE ...]
"""

import sys

import timecsl
from timecsl.spec import parse_overrides

spec = {
    "supervision": "pairs",
    "train": {"steps": 1000},
    "grid": {"data.sigma": [0.3, float("inf")]},
    "seeds": 2,
}
results = timecsl.sweep(spec, parse_overrides(sys.argv[1:]), out="runs/correlation")
print(results.groupby("data.sigma")[["mae_w", "slot_mcc_strong", "slot_tds"]].agg(["mean", "std"]))
