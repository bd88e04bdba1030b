"""Sweep folders with known scores, written by the store's own functions. Nothing trains."""

import itertools

import numpy as np

from timecsl.evaluation.stored import save_scores
from timecsl.metrics import GROUPS, Scores
from timecsl.report.choices import Choices
from timecsl.report.results import Entry, SweepResults
from timecsl.report.study import Study
from timecsl.report.writing import tables_document
from timecsl.run import Outcome, short_hash
from timecsl.spec import flatten, nest
from timecsl.storage.folder import Folder

APPLIANCES = ("fridge", "dishwasher", "washer", "heater", "lighting")


def table_of(results, title, **choices):
    """One table of the report on a sweep, or on a list of them."""
    sweeps = results if isinstance(results, list) else [results]
    document = tables_document(Study(*sweeps, choices=Choices(**choices)))
    return next((table for table in document.tables + document.further_tables if table.title == title), None)


def column(table, header, group=0):
    return [tuple(row[table.headers.index(header)]) for row in table.groups[group].rows]


def grid(**axes):
    """Every combination, as a run's columns. A double underscore stands for a dot."""
    axes = {"method": ["timecsl"], "supervision": ["sources"]} | axes
    keys = [key.replace("__", ".") for key in axes]
    return [dict(zip(keys, values, strict=True)) for values in itertools.product(*axes.values())]


def random_scores(columns, appliances=APPLIANCES, slot_size=16, steps=256):
    """Everything that a default evaluation stores, at its real size."""
    shared, rng = np.random.default_rng(0), np.random.default_rng(int(short_hash(columns), 16))
    count = len(appliances)
    watts = [*(f"{name}/{one}" for name in ("mae_w", "rmse_w") for one in appliances), "mae_w", "rmse_w"]
    shares = [*(f"{name}/{one}" for name in ("f1", "sae") for one in appliances), "f1", "sae"]
    values = dict(zip(watts, rng.uniform(5, 200, len(watts)), strict=True))
    values |= {name: rng.random() for name in [*shares, *GROUPS["slots"]]}
    settings = {"split": "test", "appliances": list(appliances), "slot_matrix_columns": list(appliances)}
    scores = Scores(values, settings=settings)
    if columns.get("data.sigma", "inf") != "inf":
        scores.values |= scores.suffixed("_correlated").values
    true_w = shared.uniform(80, 2000, (count, 1)) * (
        (shared.random((count, steps)) < 0.05).cumsum(1) % 3 == 1
    )
    factors = shared.exponential(size=(1000, count))
    scores.keep(
        example_aggregate_w=true_w.sum(0),
        example_true_w=true_w,
        example_predicted_w=true_w * rng.normal(1, 0.1, true_w.shape),
        slot_matrix=0.6 * np.eye(count) + 0.3 * rng.random((count, count)),
        matching=np.arange(count),
        factors=factors,
        codes=factors[:, :, None] * rng.normal(size=(count, slot_size)),
    )
    return scores


def write_sweep(location, runs, result=random_scores, steps=3000, record=lambda _: {}):
    """`result(columns)` gives a run's `Scores`, its `Outcome` if it has none, or None if it has not ended.

    `record(columns)` adds dotted keys to its `run.json`, and under `tuned` what a search chose.
    """
    results = SweepResults(Folder.at(location), "planted", {})
    for columns in runs:
        setting = short_hash({key: value for key, value in columns.items() if key != "seed"})
        condition = short_hash(
            {key: value for key, value in columns.items() if key.startswith(("data.", "fold"))}
        )
        more = record(columns)
        entry = Entry(
            short_hash(columns), setting, condition, short_hash(columns), columns, more.pop("tuned", {})
        )
        results.entries[entry.run_id] = entry
        if (found := result(columns)) is not None:
            _write_run(results.run_folder(entry.run_id), columns, found, steps, more)
    results.save_plan()
    results = SweepResults.read(location)
    for entries in results.grouped("condition_id").values():
        rows = [
            {"reference": "zero", "mae_w": 72.0, "rmse_w": 246.0, "f1": 0.0},
            {"reference": "oracle", "mae_w": 0.0, "rmse_w": 0.0, "slot_dci": 1.0},
        ]
        results.folder.write_record(results.references_file(entries[0]), {"rows": rows})
    for owner in results.floor_owners().values():
        if owner.columns["method"] == runs[0]["method"]:
            row = {"reference": "untrained", "mae_w": 75.0, "rmse_w": 238.0, "slot_dci": 0.02}
            results.folder.write_record(results.floor_file(owner), {"rows": [row]})
    for entries in results.grouped("setting_id").values():
        compared = results.compared_seeds(entries)
        pairs = itertools.combinations((entry.columns["seed"] for entry in compared), 2)
        rows = [
            {"seed_a": a, "seed_b": b, "seed_mcc_weak": 1 / (1 + a + b), "undefined": {}} for a, b in pairs
        ]
        results.folder.write_record(results.seed_pairs_file(compared), {"rows": rows})
    results.save_tables()
    return results


def _write_run(folder, columns, found, steps, more):
    data = {"name": "simulated", "window": 256, "period_s": 60, "sigma": "inf", "correlation": "last-two"}
    data |= {key.removeprefix("data."): value for key, value in columns.items() if key.startswith("data.")}
    record = {
        "config": {"data": data | {"test_houses": [], "test_share": 0.2}},
        "data_fingerprint": data["name"],
    }
    record = nest(flatten(record) | more)
    folder.write_record("run.json", record | {"code_version": "0", "hardware": {"cpu": "no processor"}})
    rng = np.random.default_rng(int(short_hash(columns), 16))
    history = [
        {"step": step, "loss/total": rng.uniform(1, 1.1) / step**0.3}
        | ({"validation/mae_w": rng.uniform(200, 300) / step**0.3} if step % 300 == 0 else {})
        for step in range(30, steps + 1, 30)
    ]
    folder.write_record("history.json", {"history": history})
    if isinstance(found, Scores):
        save_scores(folder, "planted", found)
        error = columns.get("train.lr", 1.0)
        found = Outcome(status="done", steps=steps, val_error=error, train_seconds=60.0, parameters=123_456)
    found.save(folder)
