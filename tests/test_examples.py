import ipaddress
import json
import re
import shutil
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from support import ROOT, TIMECSL, TINY, arguments, timecsl
from timecsl import train

EXAMPLES = ROOT / "examples"
# Only loopback exists in here, so a fault in the product could still reach nothing.
PRIVATE_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def run_example(name, folder, *words, under=()):
    command = [*under, sys.executable, EXAMPLES / name, *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def traced(folder):
    """Words to put before a command, so that its network calls are written to `folder / "calls"`."""
    tracer = ["strace", "-f", "--seccomp-bpf", "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg", "-s", "0"]
    under = [*PRIVATE_NETWORK, *tracer, "-o", folder / "calls"]
    can_trace = (
        shutil.which("unshare") and not subprocess.run([*under, "true"], capture_output=True).returncode
    )
    return under if can_trace else []


def assert_on_loopback(folder):
    if not (folder / "calls").exists() or not (calls := (folder / "calls").read_text()):
        pytest.skip("needs strace, ip and a private network namespace")
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert "127.0.0.1" in addresses
    parsed = (ipaddress.ip_address(address.removeprefix("::ffff:")) for address in addresses)
    assert [address for address in parsed if not address.is_loopback] == []
    assert "htons(53)" not in calls  # a resolver may itself be on loopback


@pytest.fixture(scope="module")
def script_sweep(tmp_path_factory):
    """The example's folder and output."""
    folder = tmp_path_factory.mktemp("script")
    keys = TINY | {"evaluate.metrics": "default", "evaluate.windows": 200}
    return folder, run_example("sweep_from_python.py", folder, *arguments(keys), under=traced(folder))


@pytest.mark.ray
def test_a_sweep_runs_from_a_script(script_sweep):
    folder, output = script_sweep
    out = folder / "runs/correlation"
    table = pd.read_csv(out / "results.csv")
    assert table["data.sigma"].tolist() == [0.3, 0.3, float("inf"), float("inf")]
    assert (
        table[["mae_w", "rmse_w", "f1", "slot_mcc_strong", "slot_dci", "slot_rmig", "slot_tds"]]
        .notna()
        .all()
        .all()
    )
    assert table["mae_w_correlated"].notna().tolist() == [True, True, False, False]
    assert f"{table['mae_w'][:2].mean():.3f}"[:-1] in output
    references = pd.read_csv(out / "references.csv").groupby("reference").mean(numeric_only=True)
    assert references["slot_dci"]["untrained"] < 0.2 and references["slot_dci"]["oracle"] > 0.8
    assert pd.read_csv(out / "seed_pairs.csv")["seed_mcc_strong"].between(0, 1).tolist() == [True, True]
    assert (out / "report.html").exists()


@pytest.mark.ray
def test_a_local_ray_stays_on_loopback(script_sweep):
    assert_on_loopback(script_sweep[0])


@pytest.mark.ray
def test_two_workers_stay_on_loopback(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_API_SERVER_ADDRESS", "http://127.0.0.1:8")  # as for `submit` to another cluster
    (tmp_path / "spec.yaml").write_text("train.workers: 2")
    words = [*traced(tmp_path), *TIMECSL, "sweep", "spec.yaml", *arguments(TINY), "--out", "out"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert_on_loopback(tmp_path)
    assert "htons(8)" not in (tmp_path / "calls").read_text()


@pytest.mark.ray
def test_a_sweep_runs_from_a_notebook_with_a_method_defined_there(tmp_path):
    notebook = nbformat.read(EXAMPLES / "sweep_in_a_notebook.ipynb", as_version=4)
    definition = (ROOT / "tests/helpers/probe_method.py").read_text()
    keys = TINY | {"resources.cpus": 1, "seeds": 2}
    notebook.cells[1].source = f"{definition}\nspec = {keys!r} | {{'method.name': Probe}}"
    notebook.cells.append(nbformat.v4.new_code_cell("print(type(results).__name__, list(results['status']))"))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert notebook.cells[-1].outputs[0].text == "DataFrame ['done', 'done']\n"


def test_own_data(tmp_path):
    output = run_example("own_data.py", tmp_path, *arguments(TINY))
    assert re.findall(r"^(\w+) +[\d.]+$", output, re.MULTILINE) == ["fridge", "washer", "kettle", "rest"]


def test_a_changed_loss_term_changes_that_term_alone(tmp_path):
    first = {}
    for method in ("timecsl", f"{EXAMPLES / 'own_loss_term.py'}:HuberTimeCSL"):
        out = tmp_path / str(len(first))
        train(TINY | {"method.name": method, "train.steps": 1}, out=out, progress=False)
        first[method] = json.loads((out / "history.json").read_text())["history"][0]
    ours, changed = first.values()
    assert ours["loss/on_off"] == changed["loss/on_off"]
    assert ours["loss/refined_error"] != changed["loss/refined_error"]


def test_scoring_own_codes_tells_separate_slots_from_mixed_ones(tmp_path):
    weak, gap, mixed_weak, mixed_gap = map(
        float, re.findall(r"\d\.\d\d", run_example("score_own_codes.py", tmp_path))
    )
    assert min(weak, mixed_weak) > 0.9
    assert gap > 0.8 > 0.2 > mixed_gap


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["quickstart", "train.stpes=1"], "Unknown key 'train.stpes'. Did you mean 'train.steps'?"),
        (["quickstart", "resources.cpus=9999"], "resources.cpus asks for 9999"),
        (["absent.yaml"], "No spec file or shipped sweep 'absent.yaml'"),
    ],
)
def test_a_mistake_gives_one_line_and_starts_nothing(tmp_path, words, message):
    done = timecsl("sweep", *words, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: {message}") and done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())
