import os
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

from support import ROOT, TINY, arguments


def test_imports_point_one_way():
    # In a process of its own, as it switches off every logger.
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("timecsl", "timecsl_methods", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_rays_private_names_are_in_one_file():
    sources = (ROOT / "platform").rglob("*.py")
    assert [path.name for path in sources if "._private" in path.read_text()] == ["ray_private.py"]


@pytest.mark.parametrize("folder", ["platform/timecsl", "platform/timecsl/data", "tests"])
def test_few_files_lie_loose(folder):
    assert len(list((ROOT / folder).glob("*.py"))) <= 15


def test_a_dry_run_imports_no_ray(tmp_path):
    words = ["sweep", "asha", *arguments(TINY), "data.name=simulated", "--dry-run", "--out", str(tmp_path)]
    script = (
        f"import sys; from timecsl.cli import app; app({words}, standalone_mode=False); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "to train" in done.stdout
    assert "ray" not in done.stdout.split()


@pytest.mark.parametrize(("own", "expected"), [({}, "2000"), ({"GOMP_SPINCOUNT": "7"}, "7")])
def test_threads_spin_briefly_unless_the_user_says_otherwise(own, expected):
    others = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    script = "import os, sys, timecsl; print(os.environ['GOMP_SPINCOUNT'], 'torch' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], env=others | own, text=True)
    assert printed.split() == [expected, "False"]
