"""The example of a whole study, through Ray, whose workers cannot import the user's metric."""

import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from latex_support import compile_paper
from support import ROOT, arguments

QUICK = {"size": "tiny", "train.steps": 2, "data.window": 64, "data.simulated_houses": 2, "resources.cpus": 1}


@pytest.mark.ray
def test_from_folds_to_the_tables_of_a_paper(tmp_path):
    command = [sys.executable, ROOT / "examples/tables_for_a_paper.py", *arguments(QUICK)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    reported, again = re.findall(r"([\d.]+) W\.", done.stdout)
    assert reported == again
    runs = pd.read_csv(tmp_path / "paper/report/results.csv")
    assert runs["sweep"].tolist() == ["folds"] * 4 + ["elsewhere"] * 4
    assert (runs["worst"] > runs["rmse_w"]).all()
    references = pd.read_csv(tmp_path / "runs/folds/references.csv")
    assert references.query("reference == 'untrained'")["method"].tolist() == ["timecsl"] * 2
    scores = (tmp_path / "paper/report/table-scores.tex").read_text()
    mean = runs.query("sweep == 'folds' and method == 's2s'")["mae_w"].mean()
    assert "(over held-out houses)" in scores and re.search(rf"Seq2Seq & \S*{mean:.2f}", scores)
    # Both folds' models met one new house, which gives no spread between houses.
    assert "(over folds' models)" in scores
    assert runs.query("sweep == 'elsewhere'")["fold"].isna().all() and runs["trained_without"].nunique() == 2
    alone = (tmp_path / "runs/elsewhere/report/tables.md").read_text()
    assert "held-out house" not in alone and "tested on the last 20% of each house" in alone
    assert "minus TimeCSL" in (tmp_path / "paper/report/table-differences.tex").read_text()
    if shutil.which("pdflatex"):
        assert "Overfull" not in compile_paper(tmp_path / "paper/report")
