"""A report harms no file of the user's, and no damaged record stops it."""

import shutil

import pytest

import timecsl
from planted_sweep import grid, random_scores, write_sweep
from support import ROOT
from timecsl.errors import StoreError
from timecsl.metrics import Scores
from timecsl.report import writing
from timecsl.report.figures import model_views
from timecsl.report.own_files import OwnFiles
from timecsl.report.results import SweepResults
from timecsl.report.study import Study
from timecsl.storage.folder import Folder


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(writing, "draw_pictures", lambda *_: ([], []))


def plain_sweep(folder):
    return write_sweep(
        folder, grid(seed=[0, 1, 2]), lambda run: Scores({"mae_w": 4.0 + run["seed"]}), steps=0
    )


def test_the_users_own_files_are_neither_replaced_nor_deleted(tmp_path, no_figures):
    folder = plain_sweep(tmp_path).folder
    theirs = {f"report/{name}": name.encode() for name in ("tables.tex", "slots.pdf", "bars-2.png")}
    for name, content in theirs.items():
        folder.write(name, content)
    for _ in range(2):
        with pytest.raises(StoreError, match=r"edited: report/tables\.tex\. The rest"):
            timecsl.write_report(tmp_path)
    assert {name: folder.read(name) for name in theirs} == theirs
    assert b"5.00" in folder.read("report.html")


def test_a_file_of_ours_is_replaced_or_deleted_until_the_user_edits_it(tmp_path):
    folder = Folder.at(tmp_path)
    OwnFiles(folder).write({f"report/{name}": b"old" for name in "abcd"})
    for name in "bd":
        folder.write(f"report/{name}", b"edited")
    with pytest.raises(StoreError, match="edited: report/b"):
        OwnFiles(folder).write({"report/a": b"new", "report/b": b"new"})
    left = {path.name: path.read_bytes() for path in tmp_path.glob("report/?")}
    assert left == {"a": b"new", "b": b"edited", "d": b"edited"}


def test_a_sweep_json_of_the_users_is_not_taken_for_a_plan(tmp_path):
    (tmp_path / "sweep.json").write_text('{"mine": true}')
    with pytest.raises(StoreError, match="would be overwritten"):
        SweepResults(Folder.at(tmp_path), "key", {}).save_plan()


def test_a_version_1_report_is_rewritten_and_a_file_beside_it_is_not(tmp_path, no_figures):
    sweep = shutil.copytree(ROOT / "tests/stored/format-1/sweep", tmp_path / "sweep")
    shutil.copytree(ROOT / "tests/stored/format-1/sweep-report", sweep, dirs_exist_ok=True)
    before = (sweep / "report.html").read_bytes()
    assert {path.name for path in sweep.glob("report/*.p??")} == {"bars.png", "bars.pdf"}
    (sweep / "report/sigma.png").write_bytes(b"mine")
    timecsl.write_report(sweep)
    assert (sweep / "report.html").read_bytes() != before
    assert [path.name for path in sweep.glob("report/*.p??")] == ["sigma.png"]


def test_no_single_truncated_record_blocks_the_report(tmp_path, no_figures):
    results = plain_sweep(tmp_path)
    timecsl.write_report(tmp_path)
    first = results.run_folder(next(iter(results.entries))).name
    records = [
        path
        for glob in (f"runs/{first}/*", "shared-scores/*", "report/*.json")
        for path in tmp_path.glob(glob)
    ]
    assert len(records) == 9
    for path in records:
        whole = path.read_bytes()
        path.write_bytes(whole[:30])
        timecsl.write_report(tmp_path)
        page = (tmp_path / "report.html").read_text()
        is_needed = path.name.startswith(("status", "scores"))
        assert ("5.50 ± 0.71" if is_needed else "5.00 ± 1.00") in page, path.name
        assert path.name in page or path.name in ("history.json", "metrics.json", "timecsl-files.json")
        path.write_bytes(whole)


def test_metrics_json_follows_the_sweeps_latest_keys(tmp_path):
    results = plain_sweep(tmp_path)
    folder = results.run_folder(next(iter(results.entries)))
    folder.write_record("metrics.json", {"mae_w": 99.0})  # as scoring on the validation split left it
    SweepResults.read(tmp_path).save_tables()
    assert folder.read_record("metrics.json") == {"mae_w": 4.0}


def test_escape_characters_in_names_reach_no_table_figure_or_terminal(tmp_path, no_figures):
    names = ("red\x1b[31m", "bell\x07\x9b")
    results = write_sweep(
        tmp_path, grid(variant=names, seed=[0]), lambda run: random_scores(run, names, 1, 16), steps=0
    )
    timecsl.write_report(tmp_path)
    figure = model_views.separation(Study(results).settings).figure
    drawn = [axes.get_ylabel() for axes in figure.axes] + [
        t.get_text() for t in figure.legends[0].get_texts()
    ]
    written = [path.read_text() for path in (tmp_path / "report.html", *tmp_path.glob("report/table*"))]
    for text in [" ".join(drawn), timecsl.summarise(tmp_path), *written]:
        assert "bell" in text and not set(text) & set("\x1b\x07\x9b")
