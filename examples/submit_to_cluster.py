"""Send a sweep to a cluster, and fetch its table.

ray up cluster/a100.yaml --no-config-cache
ray dashboard cluster/a100.yaml          # leave this open: it is the tunnel
python examples/submit_to_cluster.py [KEY=VALUE ...]
"""

import sys

import timecsl
from timecsl.spec import parse_overrides

spec = {"seeds": 3, "grid": {"data.sigma": [0.3, float("inf")]}}
job = timecsl.submit(spec, parse_overrides(sys.argv[1:]), out="correlation")
print(f"Results go to {job.out}. The job outlives this script; find it again with {job!r}")

table = job.wait()
print(table.groupby("data.sigma")[["mae_w", "f1"]].mean())
