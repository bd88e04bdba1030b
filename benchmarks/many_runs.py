"""What each further run costs a sweep, in time and in the driver's memory.

python benchmarks/many_runs.py [COUNT ...]
"""

import json
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import timecsl

TINY_RUNS = {
    "size": "tiny",
    "train": {"steps": 2, "validation_rows": 8},
    "data": {"simulated_houses": 1, "simulated_days": 10, "window": 64},
    "evaluate.metrics": "disaggregation",
}


def measure(count: int) -> dict[str, float]:
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as out:
        table = timecsl.sweep(TINY_RUNS, {"seeds": count}, out=out, progress=False)
    assert table["mae_w"].count() == count
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"runs": count, "seconds": round(time.monotonic() - start, 1), "driver_peak_mb": round(peak_mb)}


def main() -> None:
    counts = [int(word) for word in sys.argv[1:]] or [10, 100, 1000]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_drivers:
        sweeps = list(fresh_drivers.map(measure, counts))
    further_s = (sweeps[-1]["seconds"] - sweeps[0]["seconds"]) / (counts[-1] - counts[0])
    print(json.dumps({"sweeps": sweeps, "seconds_per_further_run": round(further_s, 3)}))


if __name__ == "__main__":
    main()
