"""The report, on folders with planted scores."""

import base64
import csv
import html
import io
import re
import subprocess
import sys

import numpy as np
import pytest
from pyarrow import fs
from scipy import stats

import timecsl
from latex_support import compile_latex, compile_paper, needs_latex
from planted_sweep import column, grid, random_scores, table_of, write_sweep
from timecsl.errors import ConfigError, StoreError
from timecsl.metrics import Scores
from timecsl.report.differences import contrasts, paired_difference
from timecsl.report.figures import model_views, score_charts
from timecsl.report.figures.gallery import chosen_settings
from timecsl.report.formats.latex import to_latex
from timecsl.report.study import Study, settings_of
from timecsl.report.summary import sweep_summary
from timecsl.report.writing import save_report, tables_document
from timecsl.run import Outcome
from timecsl.storage.folder import Folder

AWKWARD = ("<b>x</b>", "a_b & 50%", "=1+1", r"$\input{x}$|#~^", "[Küche] 冷", "_*lamp*")


def test_means_spreads_marks_and_reference_rows(tmp_path):
    errors = {"a": [10, 12, 14], "b": [5, 6, 7], "c": [20, 20, 20], "d": [30, 31, 32]}

    def result(run):
        error = errors[run["method"]][run["seed"]]
        readout = "linear" if run["method"] == "d" else None
        return Scores({"mae_w": error, "slot_dci": error / 100}, settings={"readout": readout})

    results = write_sweep(tmp_path, grid(method=list(errors), seed=range(3)), result)
    table = table_of(results, "Scores")
    assert column(table, "MAE (W) ↓") == [
        ("12.00 ± 2.00", "second"),
        ("6.00 ± 1.00", "best"),
        ("20.00 ± 0.00", None),
        ("31.00 ± 1.00", None),
        *[(text, "reference") for text in ("72.00", "75.00", "0.00")],
    ]
    assert [mark for _, mark in column(table, "DCI ↑")[:4]] == [None, None, "second", "best"]
    assert [cell.text for cell in table.groups[0].rows[3][:4]] == ["d (read-out)", "sources", "123,456", "3"]
    assert [text for text, _ in column(table, "Method")[4:]] == [
        "zero",
        "untrained a (floor)",
        "oracle (ceiling)",
    ]
    assert column(table_of(results, "Agreement between seeds"), "seed_mcc_weak ↑")[0][0] == "0.361 ± 0.127"
    assert "12.0 ± 2.0" in sweep_summary(results)


def test_paired_interval_is_students_on_the_common_seeds(tmp_path):
    errors = {"relu": [10, 30, 50, 70, 500], "gelu": [11, 32, 53, 71.5, None]}

    def result(run):
        error = errors[run["method.decoder"]][run["seed"]]
        return error and Scores({"mae_w": error})

    results = write_sweep(tmp_path, grid(method__decoder=list(errors), seed=range(5)), result)
    relu, gelu = Study(results).settings
    found = paired_difference(gelu, relu, "mae_w")
    low, high = stats.ttest_rel(errors["gelu"][:4], errors["relu"][:4]).confidence_interval()
    assert (found.pairs, found.mean - found.margin, found.mean + found.margin) == pytest.approx(
        (4, low, high)
    )
    assert column(table_of(results, "Paired differences"), "MAE (W) ↓") == [
        ("+1.88\n[+0.52, +3.23]\np = 0.022", "best")
    ]


def with_own_supervision(runs):
    return [run | {"supervision": "none" if run["method"] == "cost" else "pairs"} for run in runs]


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (grid(a=[1, 2], b=[1, 2], seed=[0]), [[0, 2], [1, 3], [0, 1], [2, 3]]),
        (grid(supervision=["sources", "pairs"], a=[1, 2], seed=[0]), [[0, 2], [1, 3], [0, 1], [2, 3]]),
        (with_own_supervision(grid(method=["timecsl", "cost", "tdrl"], seed=[0])), [[0, 1, 2]]),
        (grid(variant=["x"], seed=[0]) + grid(method=["cost"], variant=["y"], seed=[0]), [[0, 1]]),
        (grid(a=[1], b=[1], seed=[0]) + grid(a=[2], b=[2], seed=[0]), [[0, 1]]),
        (grid(seed=[0, 1]), []),
    ],
)
def test_settings_are_compared_along_one_axis_at_a_time(tmp_path, runs, expected):
    settings = Study(write_sweep(tmp_path, runs, lambda _: None)).settings
    assert [list(map(settings.index, group)) for group in contrasts(settings)] == expected


def test_sigma_is_compared_within_a_data_set_and_never_across(tmp_path):
    runs = grid(data__name=["one", "two"], method=["a", "b"], data__sigma=["inf", 0.3, 0.8], seed=[0, 1])

    def result(run):
        offset = 100 * (run["data.name"] == "two") + 10 * (run["method"] == "b")
        return Scores({"rmse_w": offset + {"inf": 1, 0.8: 2, 0.3: 3}[run["data.sigma"]]})

    results = write_sweep(tmp_path, runs, result)
    table = table_of(results, "Scores against σ")
    assert table.headers[4:] == [f"σ = {sigma}\nRMSE (W) ↓" for sigma in ("∞", "0.8", "0.3")]
    assert [group.title for group in table.groups] == ["one", "two"]
    assert [cell.text[:3] for cell in table.groups[1].rows[1][4:]] == ["111", "112", "113"]
    rows = [row for group in table_of(results, "Paired differences").groups for row in group.rows]
    assert {float(row[4].text.split()[0]) for row in rows} == {1, 2, 10}
    study = Study(results)
    lines = score_charts.sigma_lines(study, settings_of(study.data_sets[0])).figure.axes[0].lines
    assert [list(line.get_ydata()) for line in lines] == [[1, 2, 3], [11, 12, 13]]


def test_a_search_is_listed_by_validation_error(tmp_path):
    runs = grid(train__lr=[0.3, 0.1, 0.2], seed=[0])
    results = write_sweep(tmp_path, runs, lambda run: Scores({"mae_w": 1 / run["train.lr"]}))
    assert column(table_of(results, "Scores"), "Validation error ↓")[:3] == [
        (e, None) for e in ("0.1000", "0.2000", "0.3000")
    ]


def test_failed_and_unfinished_runs_are_visible_and_left_out_of_the_means(tmp_path):
    outcomes = [
        Scores({"mae_w": 4.0, "f1": None}, {"f1": "never on"}, flags=("output collapsed to zero",)),
        Scores({"mae_w": 6.0, "f1": 0.5}),
        Outcome(status="failed", reason="out of <memory>"),
        Outcome(status="diverged", reason="loss/kl was not finite"),
        Outcome(status="done"),
        None,
    ]
    results = write_sweep(tmp_path, grid(seed=range(6)), lambda run: outcomes[run["seed"]])
    row = table_of(results, "Scores").groups[0].rows[0]
    assert [cell.text for cell in row[3:]] == [
        "2 (1 failed, 1 diverged, 1 unscored, 1 pending)",
        "5.00 ± 1.41",
        "0.500 (n = 1)",
    ]
    timecsl.write_report(tmp_path)
    page = (tmp_path / "report.html").read_text()
    for text in ("out of &lt;memory&gt;", "loss/kl was", "collapsed to zero", "never on", "no scores yet: 2"):
        assert text in page


def test_a_sweep_that_has_not_started_has_a_report_on_any_store(tmp_path):
    folder = Folder(fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), "sweep")
    for name in ("report", "shared-scores"):  # an object store needs no folders, and this stand-in does
        (tmp_path / "sweep" / name).mkdir(parents=True)
    assert not folder.is_local
    save_report(write_sweep(folder, grid(method=["a", "b"], seed=[0, 1]), lambda _: None))
    assert b"0 (2 pending)" in folder.read("report.html")
    with pytest.raises(StoreError, match="holds no sweep"):
        timecsl.write_report(tmp_path)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A whole report from the command line, in a process where torch and Ray cannot be imported."""
    folder = tmp_path_factory.mktemp("report") / "<i>a_b & c"
    runs = grid(variant=AWKWARD[2:4], data__sigma=["inf", 0.3], seed=[0, 1])
    write_sweep(folder, runs, lambda run: random_scores(run, AWKWARD, slot_size=2, steps=64), steps=600)
    code = "import sys; sys.modules.update(torch=None, ray=None); from timecsl.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "report", folder, "--pdf"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "could not be drawn" not in done.stderr, done.stderr
    return folder


def test_the_page_holds_every_figure_and_fetches_nothing(awkward):
    page = (awkward / "report.html").read_text()
    addresses = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(address.startswith(("data:", "#")) for address in addresses) and "<script" not in page
    embedded = {base64.b64decode(address.partition(",")[2]) for address in addresses if "png;" in address}
    names = ("bars", "sigma", "separation", "slots", "latents", "learning")
    assert embedded == {(awkward / f"report/{name}.png").read_bytes() for name in names}
    assert all((awkward / f"report/{name}.pdf").read_bytes().startswith(b"%PDF") for name in names)


def test_names_stay_text_in_html_markdown_and_csv(awkward):
    from markdown_it import MarkdownIt

    page = (awkward / "report.html").read_text()
    rendered = MarkdownIt().enable("table").render((awkward / "report/tables.md").read_text())
    for text in (page, rendered):
        assert "<b>" not in text and "<i>" not in text
        headers = {html.unescape(cell) for cell in re.findall(r"<th[^>]*>([^<]*)</th>", text)}
        assert {f"{name} ↓" for name in AWKWARD} <= headers
    rows = list(csv.reader(io.StringIO((awkward / "results.csv").read_text())))
    assert "mae_w/=1+1" in rows[0] and "'=1+1" in rows[1]
    assert not any(cell.startswith("=") for row in rows for cell in row)


@needs_latex
def test_latex_compiles_and_names_stay_text(awkward):
    source = (awkward / "report/tables.tex").read_text()
    for text in (r"a\_b \& 50\%", r"\textless{}b\textgreater{}x", r"\$\textbackslash{}input\{x\}\$", "Küche"):
        assert text in source
    assert "Overfull \\hbox" not in compile_latex(awkward / "report/tables.tex")
    assert "Overfull" not in compile_paper(awkward / "report")


@needs_latex
def test_latex_takes_any_character_and_splits_wide_tables(tmp_path):
    reason = "".join(f"{chr(code)} " for code in [*range(0x180), 0x3C3, 0x2028, 0x1F600])
    appliances = [f"appliance {k}" for k in range(20)]

    def result(run):
        part = reason[200 * run["seed"] :][:200]
        return Outcome(status="failed", reason=part) if part else random_scores(run, appliances, slot_size=1)

    document = tables_document(Study(write_sweep(tmp_path, grid(seed=range(6)), result)))
    (tmp_path / "tables.tex").write_text(source := to_latex(document))
    assert all(name in source for name in appliances) and "by appliance, continued" in source
    assert "Overfull \\hbox" not in compile_latex(tmp_path / "tables.tex")


def test_figures_show_the_stored_arrays_with_labelled_axes(tmp_path):
    study = Study(write_sweep(tmp_path, grid(method=["a", "b"], seed=[0]), steps=60))
    arrays = study.settings[1].scored[0].with_arrays().arrays
    figure = model_views.separation(study.settings).figure
    np.testing.assert_array_equal(figure.axes[3].lines[1].get_ydata(), arrays["example_predicted_w"][2])
    labels = figure.axes[3].get_ylabel(), figure.get_supylabel(), figure.axes[-1].get_xlabel()
    assert labels == ("washer", "power (W)", "time (minutes)")
    panel = score_charts.bars(study, study.settings).figure.axes[0]
    assert panel.get_xlabel() == "MAE (W) ↓"
    assert [bar.get_width() for bar in panel.patches] == [s.sample("mae_w")[0] for s in study.settings]


def test_slots_are_drawn_in_the_order_of_their_matching(tmp_path):
    scores = Scores({"slot_dci": 1.0}, settings={"slot_matrix_columns": ["a", "b"]})
    scores.keep(slot_matrix=np.array([[0, 1], [0, 0], [1, 0]]), matching=np.array([2, 0]))
    study = Study(write_sweep(tmp_path, grid(seed=[0]), lambda _: scores))
    panel = model_views.slot_matrices(study.settings).figure.axes[0]
    np.testing.assert_array_equal(panel.images[0].get_array(), np.eye(3, 2))
    assert [label.get_text() for label in panel.get_yticklabels()] == ["2", "0", "1"]


def test_a_rotated_code_gives_the_same_latent_picture_and_a_collapsed_one_a_point():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(200, 3))
    codes, rotation = factors * [3, 2, 1], np.linalg.qr(rng.normal(size=(3, 3)))[0]
    first, second = (model_views.principal_plane(z, factors) for z in (codes, 5 - codes @ rotation))
    np.testing.assert_allclose(first, second, atol=1e-8)
    assert not model_views.principal_plane(np.ones((200, 2, 2)), factors).any()


def video_scores(_):
    scores = Scores({"mcc_strong_out": 0.8}, settings={"factors": ["x", "y", "scale"]})
    frames = np.zeros((3, 7, 64, 64))
    for step in range(7):
        frames[0, step, 20:44, 8 * step : 8 * step + 10] = frames[
            1, step, 6 * step : 6 * step + 24, 27:37
        ] = 1
        frames[2, step, 28 - 3 * step : 36 + 3 * step, 30 - step : 34 + step] = 1
    scores.keep(mcc_matrix=0.1 + 0.7 * np.eye(3), traversals=frames)
    return scores


def test_video_gets_the_mcc_matrix_beside_its_traversals(tmp_path):
    study = Study(write_sweep(tmp_path, grid(seed=[0]), video_scores))
    matrix, strips = model_views.matched_latents(study.settings).figure.axes[:2]
    assert [label.get_text() for label in matrix.get_xticklabels()] == ["x", "y", "scale"]
    frame = strips.images[0].get_array()[67:131, 4 * 66 + 1 : 4 * 66 + 65]
    np.testing.assert_array_equal(frame, video_scores(None).arrays["traversals"][1, 4])


def test_a_damaged_array_costs_only_its_figures_and_leaves_no_stale_one(tmp_path):
    results = write_sweep(tmp_path, grid(seed=[0]), video_scores, steps=0)
    timecsl.write_report(tmp_path, pdf=True)
    assert (tmp_path / "report/factors.pdf").exists()
    (results.folder / "report").write("tables.pdf", b"the user's own")
    next(tmp_path.glob("runs/*/*.safetensors")).write_bytes(b"cut")
    save_report(results)
    page = (tmp_path / "report.html").read_text()
    assert "The figure factors could not be drawn" in page and "0.800" in page
    assert (results.folder / "report").names() == [
        "bars.pdf",
        "bars.png",
        "table-scores.tex",
        "tables.md",
        "tables.pdf",
        "tables.tex",
        "timecsl-files.json",
    ]


def test_show_picks_settings_by_their_values(tmp_path):
    study = Study(
        write_sweep(tmp_path, grid(method=["a", "ab"], data__sigma=["inf", 0.3], seed=[0]), lambda _: None)
    )
    assert chosen_settings(study, ["a, data.sigma=0.3", "ab,inf"]) == set(study.settings[1:3])
    with pytest.raises(ConfigError, match="--show b fits no setting"):
        chosen_settings(study, ["b"])
