"""Putting a report together and storing it: `report.html`, and the tables and figures under `report/`."""

from collections.abc import Sequence

import pandas as pd

from timecsl.report.choices import Choices
from timecsl.report.document import Document
from timecsl.report.figures.gallery import chosen_settings, draw_pictures
from timecsl.report.formats.html import to_html
from timecsl.report.formats.latex import to_latex
from timecsl.report.formats.markdown import to_markdown
from timecsl.report.formats.paper import to_floats
from timecsl.report.gathering import SWEEP, sweep_names
from timecsl.report.own_files import PAGE, OwnFiles
from timecsl.report.results import SweepResults
from timecsl.report.study import Study
from timecsl.report.tables import account, score_tables, terms
from timecsl.report.tables.difference_table import difference_table
from timecsl.storage.csv_text import to_csv
from timecsl.storage.folder import Folder


def tables_document(study: Study) -> Document:
    main = [
        score_tables.main_table(study),
        terms.inequality_table(study),
        terms.tuning_table(study),
        score_tables.sigma_table(study),
        difference_table(study),
        score_tables.fold_table(study),
        score_tables.agreement_table(study),
        account.problem_table(study),
    ]
    notes = [account.undefined_table(study), account.data_table(study), account.glossary(study)]
    names = ", ".join(sweep_names(study.sweeps))
    return Document(
        title=f"Sweep {names}" if len(study.sweeps) == 1 else f"Sweeps {names}",
        summary=account.summary(study),
        tables=[table for table in main if table],
        further_tables=score_tables.further_tables(study) + [table for table in notes if table],
        warnings=account.warnings(study),
    )


def save_report(*sweeps: SweepResults, out: Folder | None = None, choices: Choices | None = None) -> str:
    """Return where the page is. Figures that were once saved as PDF are kept up to date."""
    study, folder = Study(*sweeps, choices=choices), out or sweeps[0].folder
    chosen = chosen_settings(study, study.choices.show)
    document, own = tables_document(study), OwnFiles(folder)
    files = {
        "report/tables.md": to_markdown(document).encode(),
        "report/tables.tex": to_latex(document).encode(),
    }
    for_paper = {
        "scores": score_tables.paper_table(study),
        "differences": difference_table(study, for_paper=True),
    }
    for name, table in for_paper.items():
        if table:
            files[f"report/table-{name}.tex"] = to_floats(table, name).encode()
    if len(sweeps) > 1:
        files["report/results.csv"] = to_csv(_all_runs(sweeps, study.mixes_layouts))
    pdf = study.choices.pdf or any(name.endswith(".pdf") for name in own.hashes)
    document.pictures, undrawn = draw_pictures(study, chosen, pdf)
    document.warnings = account.warnings(study) + undrawn  # drawing reads more records
    if study.choices.reference and for_paper["differences"] is None:
        document.warnings.append(
            "Nothing is tested: no row shares its data and two seeds with the reference."
        )
    for picture in document.pictures:
        files[f"report/{picture.name}.png"] = picture.png
        if picture.pdf is not None:
            files[f"report/{picture.name}.pdf"] = picture.pdf
    own.write(files | {PAGE: to_html(document).encode()})
    return str(folder / PAGE)


def _all_runs(sweeps: Sequence[SweepResults], mixes_layouts: bool) -> pd.DataFrame:
    tables = [results.table(beside_slots=mixes_layouts) for results in sweeps]
    return pd.concat(tables, keys=sweep_names(sweeps), names=[SWEEP]).reset_index(SWEEP)
