"""Time start-up, loading, scoring and disaggregation, by command line and from Python.

python benchmarks/interfaces.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import timecsl
from timecsl.data.config import DataConfig
from timecsl.data.inspection import inspect
from timecsl.data.simulator import simulate
from timecsl.metrics import score_file

# A parent of this size would show up in its child's peak memory.
PEAK_OF_CHILD = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
)
PEAK_OF_CHILD += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"


def timed(words: list[object], call: Callable[[], object] | None = None) -> dict[str, float]:
    command = [sys.executable, "-S", "-c", PEAK_OF_CHILD, sys.executable, "-m", "timecsl", *map(str, words)]
    start = time.monotonic()
    peak_kb = int(subprocess.check_output(command))
    result = {"command_s": round(time.monotonic() - start, 2), "command_peak_mb": round(peak_kb / 1024)}
    if call is not None:
        start = time.monotonic()
        call()
        result["python_s"] = round(time.monotonic() - start, 2)
    return result


def write_meter(path: Path, days: int) -> Path:
    (house,) = simulate(("fridge", "dishwasher", "washer", "kettle"), days=min(days, 365), seed=9)
    power_w = np.resize(house.aggregate_w.round(1) + 80, days * 1440)
    pd.DataFrame({"time": 1_400_000_040 + 60 * np.arange(len(power_w)), "power": power_w}).to_csv(
        path, index=False
    )
    return path


def write_codes(path: Path, rows: int, dimensions: int) -> Path:
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(rows, 5))
    codes = factors @ rng.normal(size=(5, dimensions)) + rng.normal(size=(rows, dimensions))
    np.savez(path, codes=codes, factors=factors, labels=np.digitize(factors, [-0.7, 0, 0.7]))
    return path


def main() -> None:
    results = {"help": timed(["--help"])}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        timecsl.train({"size": "small", "train.steps": 20}, out="run", progress=False)
        for label, days in (("a week", 7), ("a year", 365), ("ten years", 3650)):
            meter = write_meter(Path("meter.csv"), days)
            results[f"inspect, {label}"] = timed(["inspect", meter], lambda m=meter: inspect(m, DataConfig()))
            results[f"disaggregate, {label}"] = timed(
                ["disaggregate", "europe", meter, "--out", "out.csv", "--force"],
                lambda m=meter: timecsl.load("europe").disaggregate(m),
            )
            results[f"summary, {label}"] = timed(
                ["disaggregate", "europe", meter, "--html", "out.html", "--force"],
                lambda m=meter: timecsl.energy_use("europe", m, html="out.html", force=True),
            )
        Path("homes").mkdir()
        for number in range(50):
            write_meter(Path(f"homes/{number}.csv"), 30)
        results["50 homes, a month each"] = timed(
            ["disaggregate", "europe", "homes"], lambda: timecsl.energy_use("europe", "homes")
        )
        for rows, dimensions in ((600, 10), (10_000, 80)):
            codes = write_codes(Path("codes.npz"), rows, dimensions)
            results[f"score, {rows} × {dimensions}"] = timed(["score", codes], lambda c=codes: score_file(c))
        results["evaluate, default metrics"] = timed(["evaluate", "run"], lambda: timecsl.evaluate("run"))
    print(pd.DataFrame(results).T.to_string(na_rep=""))
    print(json.dumps(results, ensure_ascii=False))


if __name__ == "__main__":
    main()
