"""What makes a comparison fair: one scale, own floors, equal terms, folds and corrected tests."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import timecsl
from latex_support import compile_paper, needs_latex
from planted_sweep import column, grid, table_of, write_sweep
from timecsl.cli import app
from timecsl.errors import ConfigError, StoreError
from timecsl.metrics import Scores
from timecsl.report.differences import comparisons, holm
from timecsl.report.study import Study
from timecsl.report.summary import sweep_summary

MAE, OTHERS = "MAE (W) ↓", "Other differences between rows"


def errors(run):
    offset = {"a": 0, "b": 3, "c": 0.1}[run["method"]]
    noise = np.random.default_rng([run["seed"], ord(run["method"])]).normal(size=2)
    return Scores({"mae_w": 10 + offset + 0.3 * noise[0], "f1": 0.5 + 0.01 * noise[1]})


def texts(table, header, group=0):
    return [text for text, _ in column(table, header, group)]


def test_slots_and_flat_codes_meet_only_in_the_regrouped_column(tmp_path):
    def result(run):
        own, shape = (0.04, [5, 16]) if run["method"] == "slots" else (0.23, [80])
        return Scores({"slot_dci": own, "slot_dci_regrouped": 0.23}, settings={"code_shape": shape})

    results = write_sweep(tmp_path, grid(method=["slots", "flat"], seed=[0]), result)
    table = table_of(results, "Scores")
    assert table.headers[4:] == ["DCI,\nregrouped ↑"] and texts(table, table.headers[4]) == ["0.230"] * 2
    assert "0.04" not in sweep_summary(results)
    assert "flat" not in texts(table_of(results, "Slot scores"), "Method")
    assert results.table()["slot_dci"].isna().tolist() == [False, True]


def test_each_method_and_size_of_code_has_its_own_floor(tmp_path):
    runs = grid(method=["a"], method__slot_size=[2, 8], seed=[0, 1]) + grid(method=["b"], seed=[0, 1])

    def result(run):
        return Scores({"slot_dci": 0.5}, settings={"code_shape": [5, run.get("method.slot_size", 2)]})

    results = write_sweep(tmp_path, runs, result)
    owners = {owner.run_id: owner for owner in results.floor_owners().values()}
    for floor, owner in zip([0.1, 0.2, 0.3], owners.values(), strict=True):
        row = {"reference": "untrained", "slot_dci": floor}
        results.folder.write_record(results.floor_file(owner), {"rows": [row]})
    table = table_of(results, "Scores")
    assert list(zip(texts(table, "Method"), texts(table, "DCI ↑"), strict=True))[3:6] == [
        ("untrained a, code 5 × 2 (floor)", "0.100"),
        ("untrained a, code 5 × 8 (floor)", "0.200"),
        ("untrained b (floor)", "0.300"),
    ]
    assert results.references().query("reference == 'untrained'")["method"].tolist() == ["a", "a", "b"]


def test_bin_means_stand_below_their_model(tmp_path):
    scores = Scores({"mae_w": 3.0, "slot_dci": 0.5, "bins_mae_w": 9.0, "bins_dci": 0.4})
    results = write_sweep(tmp_path, grid(seed=[0]), lambda _: scores)
    row = table_of(results, "Scores").groups[0].rows[1]
    assert [cell.text for cell in row if cell.text] == ["its bin means", "9.00", "0.400"]
    assert sweep_summary(results).splitlines()[2].split() == ["its", "bin", "means", "9.0", "0.40"]


def test_whatever_else_differs_between_rows_is_shown_beside_their_scores(tmp_path):
    runs = grid(method=["a", "b"], supervision=["pairs"], train__lr=[0.1, 0.2], seed=[0, 1])

    def record(run):
        is_a = run["method"] == "a"
        config = {
            "train.lr": run["train.lr"],
            "train.steps": 50 if is_a else 3000,
            "sampling.remix": 0.5 * is_a,
            "sampling.gain": 0.04 if is_a else 0.15,  # neither acts on b, so they are no difference
            "sampling.share": 0.7 if is_a else 0.5,
        }
        config |= {"train.precision": "auto", "method.width": 8 if is_a else 64, "train.beta1": 0.9}
        return {f"config.{key}": value for key, value in config.items()} | {"bf16": is_a}

    def result(run):
        of_b = {"partner": "coactive", "readout": "linear"}  # which marks its scores, not its terms
        return Scores({"mae_w": 1.0}, settings={"partner": "shared"} if run["method"] == "a" else of_b)

    results = write_sweep(tmp_path, runs, result, record=record)
    differing = ["train.steps", "train.precision", "sampling.remix", "the meaning of pairs"]
    assert list(filter(None, texts(table_of(results, OTHERS), "What"))) == differing
    assert "rows also differ in train.steps: 50 (a), 3000 (b)" in sweep_summary(results)


@pytest.mark.parametrize("tuned", ["ab", "a"])
def test_tuned_winners_are_named_and_only_unequal_tuning_is_a_difference(tmp_path, tuned):
    def record(run):
        rate = {"a": 0.01, "b": 0.003}[run["method"]]
        return {"config.train.lr": rate, "tuned": {"train.lr": rate} if run["method"] in tuned else {}}

    results = write_sweep(tmp_path, grid(method=["a", "b"], seed=[0]), errors, record=record)
    assert "tuned on validation data: a: train.lr = 0.01" in sweep_summary(results)
    assert len(table_of(results, "Tuned settings").groups[0].rows) == len(tuned)
    assert ("differ in tuned keys" in sweep_summary(results)) == (tuned == "a")
    assert (table_of(results, OTHERS) is None) == (tuned == "ab")


def test_p_values_are_students_with_holms_correction_over_the_whole_table(tmp_path):
    assert holm([0.01, 0.04, 0.03, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.6])
    study = Study(write_sweep(tmp_path, grid(method=["a", "b", "c"], seed=range(5)), errors))
    a, *others = study.settings
    raw = [stats.ttest_rel(s.sample(c), a.sample(c)).pvalue for s in others for c in ("mae_w", "f1")]
    found = [gap for comparison in comparisons(study) for gap in comparison.differences.values()]
    assert [gap.p for gap in found] == pytest.approx(holm(raw))
    assert found[0].p == pytest.approx(4 * raw[0])
    assert [gap.is_significant for gap in found] == [True, False, False, False]


def test_folds_are_averaged_over_seeds_first_and_tested_over_houses(tmp_path):
    by_house = {"a": {"h1": 10, "h2": 20, "h3": 60}, "b": {"h1": 11, "h2": 23, "h3": 62}}

    def result(run):
        is_missing = (run["fold"], run["seed"]) == ("h3", 1)
        return None if is_missing else Scores({"mae_w": by_house[run["method"]][run["fold"]]})

    results = write_sweep(tmp_path, grid(method=["a", "b"], fold=["h1", "h2", "h3"], seed=[0, 1]), result)
    table = table_of(results, "Scores")
    assert len(table.groups) == 1 and texts(table, MAE)[:3] == ["30.00 ± 26.46", "32.00 ± 26.66", "72.00"]
    (comparison,) = comparisons(Study(results))
    gap = comparison.differences["mae_w"]
    assert (gap.pairs, gap.p) == pytest.approx((3, stats.ttest_rel([11, 23, 62], [10, 20, 60]).pvalue))
    assert texts(table_of(results, f"{MAE} by held-out house"), "h3") == ["60.00", "62.00"]
    assert "over held-out houses" in timecsl.summarise(tmp_path)


def test_sweeps_join_their_seeds_and_keep_apart_what_differs(tmp_path):
    first = write_sweep(tmp_path / "first", grid(method=["a"], seed=[0, 1]), errors)
    more = write_sweep(tmp_path / "more", grid(method=["a", "b"], seed=[1, 2]), errors)
    assert texts(table_of([first, more], "Scores"), "Seeds")[:2] == ["3", "2"]

    def on_validation(run):
        return Scores({"mae_w": 1.0}, settings={"split": "validation"})

    other = write_sweep(tmp_path / "other", grid(method=["c"], seed=[0]), on_validation)
    titles = [group.title for group in table_of([first, other], "Scores").groups]
    assert titles == ["evaluate.split = test", "evaluate.split = validation"]
    first.scores_key = "scored by other code"
    assert texts(table_of([first, more], "Scores"), "sweep")[:3] == ["first", "more", "more"]


@pytest.fixture(scope="module")
def two_sweeps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweeps")
    write_sweep(folder / "ours", grid(method=["a"], data__sigma=["inf"], seed=range(3)), errors, steps=0)
    write_sweep(
        folder / "theirs", grid(method=["b", "c"], data__sigma=["inf"], seed=range(3)), errors, steps=0
    )
    names = ["--name", "a=Ours & co, σ = 1", "--name", "method=b=B_2", "--name", "mae_w=Error"]
    words = [folder / "ours", folder / "theirs", "--out", folder / "paper", "--reference", "b", *names]
    done = CliRunner().invoke(app, ["report", *map(str, words), "--columns", "mae_w"], catch_exceptions=False)
    assert done.exit_code == 0
    return folder


def test_one_report_from_two_sweeps_follows_the_users_choices(two_sweeps):
    report = two_sweeps / "paper/report"
    scores, differences = ((report / f"table-{name}.tex").read_text() for name in ("scores", "differences"))
    assert r"Ours \& co, $\sigma$ = 1 &" in scores and r"Error $\downarrow$" in scores and "F1" not in scores
    assert r"minus B\_2" in differences and "correction for all 2;" in differences
    assert pd.read_csv(report / "results.csv")["sweep"].tolist() == ["ours"] * 3 + ["theirs"] * 6
    assert not (two_sweeps / "ours/report").exists()


@needs_latex
def test_the_single_tables_compile_within_a_column(two_sweeps):
    assert "Overfull" not in compile_paper(two_sweeps / "paper/report")


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"out": None}, "several with --out"),
        ({"reference": "sources"}, "fits 3 settings on the same data"),
        ({"reference": "d"}, "--reference d fits no setting"),
        ({"columns": ["mae"]}, "Did you mean 'mae_w'"),
        ({"names": {"d": "D"}}, "--name d fits no setting"),
    ],
)
def test_a_wrong_choice_is_named_and_writes_nothing(two_sweeps, tmp_path, choices, message):
    with pytest.raises(ConfigError, match=message):
        timecsl.write_report([two_sweeps / "ours", two_sweeps / "theirs"], **{"out": tmp_path} | choices)
    assert not list(tmp_path.iterdir())


def test_a_joint_report_does_not_replace_a_sweeps_own(two_sweeps):
    with pytest.raises(StoreError, match="holds a sweep"):
        timecsl.write_report([two_sweeps / "ours", two_sweeps / "theirs"], out=two_sweeps / "ours")


def test_a_papers_table_names_each_appliances_score_and_marks_collapsed_runs(tmp_path):
    def result(run):
        flags = ("output collapsed",) if run["method"] == "mine:Net" else ()
        return Scores({"mae_w": 4.0, "mae_w/kettle": 3.0 + run["seed"], "f1/kettle": 0.5}, flags=flags)

    write_sweep(tmp_path, grid(method=["a", "mine:Net"], seed=[0, 1]), result)
    names = {"mae_w": "MAE", "code/mine.py:Net": "Ours"}
    timecsl.write_report(tmp_path, columns=["mae_w/kettle", "f1/kettle"], names=names)
    table = (tmp_path / "report/table-scores.tex").read_text()
    assert "MAE, kettle" in table and "F1, kettle" in table
    assert "Ours (flagged) &" in table and "\na &" in table
