"""Train on your own table, then split a meter that has no sub-meters.

python examples/own_data.py [KEY=VALUE ...]
"""

import sys

import pandas as pd

import timecsl
from timecsl.data.simulator import simulate
from timecsl.spec import parse_overrides

# A stand-in for your readings: time, the whole house, and one column of watts per sub-metered appliance.
(house,) = simulate(("fridge", "washer", "kettle"), days=60)
table = pd.DataFrame(
    {
        "time": pd.to_datetime(house.steps * 60, unit="s"),
        "aggregate": house.aggregate_w + 60,
        **house.appliances_w,
    }
)

spec = {"data.path": table, "train.steps": 1000}  # or the path of a CSV or Parquet file
scores = timecsl.train(spec, parse_overrides(sys.argv[1:]), out="runs/own-data")
print(f"Mean absolute error on the held-out days: {scores['mae_w']:.1f} W")

last_week = table[["time", "aggregate"]].tail(7 * 1440)
power_w = timecsl.load("runs/own-data").disaggregate(last_week)
print((power_w.sum() / 60_000).round(2).rename("kWh").to_frame())
