"""Results as text for a terminal: mean ± sd over seeds, beside the reference rows."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from timecsl.metrics.catalog import describe
from timecsl.metrics.result import Scores
from timecsl.results import Entry, SweepResults, score_columns
from timecsl.text_table import aligned

HEADLINES = (
    "mae_w",
    "rmse_w",
    "f1",
    "slot_mcc_strong",
    "slot_r2",
    "slot_dci",
    "slot_rmig",
    "slot_tds",
    "mcc_strong_out",
)
MAX_LISTED = 40


def sweep_summary(results: SweepResults) -> str:
    table, references = results.table().set_index("run_id"), results.references()
    scored = [name for name in score_columns(table) if table[name].notna().any()]
    shown = [name for name in HEADLINES if name in scored] or scored[:8]
    settings = list(results.grouped("setting_id").values())
    is_search = len(settings) > 1 and all(len(seeds) == 1 for seeds in settings)
    shown += ["val_error"] if is_search or not shown else []
    rows = []
    conditions = results.grouped("condition_id")
    for condition_id in conditions:
        for seeds in settings[:MAX_LISTED]:
            if seeds[0].condition_id == condition_id:
                runs = table.loc[[entry.run_id for entry in seeds]]
                done = runs[runs["status"] == "done"]
                cells = [mean_and_sd(done[name], name) for name in shown]
                rows.append([setting_label(seeds[0], results), f"{len(done)}/{len(runs)}", *cells])
        if len(references) and any(seeds[0].condition_id == condition_id for seeds in settings[:MAX_LISTED]):
            for _, row in references[references["condition_id"] == condition_id].iterrows():
                cells = [mean_and_sd(pd.Series([row.get(name)]), name) for name in shown]
                rows += [[f"  {row['reference']}", "", *cells]] if any(cells) else []
    arrows = [f"{name} {metric.arrow if (metric := describe(name)) else '↓'}" for name in shown]
    lines = aligned([["", "seeds", *arrows], *rows])
    if len(settings) > MAX_LISTED:
        lines.append(f"… and {len(settings) - MAX_LISTED} more settings, in results.csv")
    return "\n".join([*lines, *_remarks(table)])


def setting_label(entry: Entry, results: SweepResults) -> str:
    parts = [entry.columns["method"], entry.columns["supervision"]]
    for key, value in entry.columns.items():
        if key not in ("method", "method.name", "supervision", "seed"):
            text = f"{value:.4g}" if isinstance(value, float) else str(value)
            parts.append(text if key == "variant" else f"{key}={text}")
    scores = results.scores.get(entry.run_id)
    return " ".join(parts + (["(read-out)"] if scores and scores.settings.get("readout") else []))


def mean_and_sd(values: pd.Series, name: str) -> str:
    values = values.dropna().astype(float)
    if values.empty:
        return ""
    form = ".4g" if name == "val_error" else ".1f" if name.partition("/")[0].endswith("_w") else ".2f"
    return f"{values.mean():{form}}" + (f" ± {values.std():{form}}" if len(values) > 1 else "")


def scores_summary(scores: Scores, references: Mapping[str, Scores] | None = None) -> str:
    """One line per score, with a column for each reference."""
    columns = {"score": scores, **(references or {})}
    rows = [
        [
            name,
            *(
                "" if (value := column.values.get(name)) is None else f"{value:.3f}"
                for column in columns.values()
            ),
        ]
        for name in sorted(scores.values, key=lambda name: "/" in name)
    ]
    remarks = [f"flagged: {flag}" for flag in scores.flags]
    remarks += [f"some scores are undefined: {reason}" for reason in dict.fromkeys(scores.reasons.values())]
    return "\n".join([*aligned([["", *columns], *rows]), *remarks])


def _remarks(table: pd.DataFrame) -> list[str]:
    remarks = [
        f"diverged: {row.folder}: {row.reason}" for row in table[table["status"] == "diverged"].itertuples()
    ]
    remarks += [
        f"flagged: {folder}: {flags}" for folder, flags in table[["folder", "flags"]].to_numpy() if flags
    ]
    undefined = Counter(
        part.partition(": ")[2] for cell in table["undefined"] for part in cell.split("; ") if part
    )
    remarks += [f"some scores are undefined: {reason}" for reason in undefined if reason]
    more = [f"… and {len(remarks) - 10} more remarks, in results.csv"] if len(remarks) > 10 else []
    return remarks[:10] + more
