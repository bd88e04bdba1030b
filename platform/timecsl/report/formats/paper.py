"""Single LaTeX tables for a paper: each is a float that fits one column, ready for \\input."""

import textwrap
from collections.abc import Iterator

from timecsl.report.document import Cell, Group, Table
from timecsl.report.formats.latex import cell_text, escape, split_columns

FIRST_LINE = "% Written by timecsl. It needs \\usepackage{booktabs,graphicx}."
COLUMN_CHARACTERS = 78  # a column of 8.5 cm holds about 62 at \footnotesize, so this shrinks by a fifth
NAME_CHARACTERS, HEADER_CHARACTERS = 20, 11
FLOAT_LINES = 48
FITTED = r"\resizebox{\ifdim\width>\columnwidth\columnwidth\else\width\fi}{!}{%"


def to_floats(table: Table, label: str) -> str:
    """One float, or several where the table would have to shrink too far or is taller than a page."""
    headers = [textwrap.fill(header, HEADER_CHARACTERS, break_long_words=False) for header in table.headers]
    headers = [header.replace("\n↑", " ↑").replace("\n↓", " ↓") for header in headers]
    groups = [Group(group.title, [_narrowed(row) for row in group.rows]) for group in table.groups]
    texts = [headers, *([cell.text for cell in row] for group in groups for row in group.rows)]
    widths = [
        max(len(line) for text in column for line in text.split("\n")) for column in zip(*texts, strict=True)
    ]
    floats: list[str] = []
    for columns in split_columns(widths, 1, COLUMN_CHARACTERS):
        for lines in _bodies(groups, columns):
            caption = f"{table.title}, continued." if floats else f"{table.title}. {table.note}"
            name = f"tab:{label}-{len(floats) + 1}" if floats else f"tab:{label}"
            floats.append(_float(caption, name, [headers[k] for k in columns], lines))
    return "\n".join([FIRST_LINE, *floats]) + "\n"


def _narrowed(row: list[Cell]) -> list[Cell]:
    name = row[0]._replace(text=textwrap.fill(row[0].text, NAME_CHARACTERS, break_on_hyphens=False))
    return [name, *(cell._replace(text=cell.text.replace(" ± ", "±")) for cell in row[1:])]


def _bodies(groups: list[Group], columns: list[int]) -> Iterator[list[str]]:
    """The lines of each float. A row with nothing in these columns is left out."""
    lines: list[str] = []
    height = 0
    for group in groups:
        rows = [[row[k] for k in columns] for row in group.rows if any(row[k].text for k in columns[1:])]
        for index, row in enumerate(rows):
            if height >= FLOAT_LINES:
                yield lines
                lines, height = [], 0
            if index == 0 or not lines:
                lines.append(r"\midrule")
                for part in textwrap.wrap(group.title, COLUMN_CHARACTERS - 20):
                    lines.append(rf"\multicolumn{{{len(row)}}}{{@{{}}l}}{{\textbf{{{escape(part)}}}}} \\")
                    height += 1
            lines.append(_row(row))
            height += 1 + max(cell.text.count("\n") for cell in row)
    if lines:
        yield lines


def _float(caption: str, label: str, headers: list[str], body: list[str]) -> str:
    return "\n".join(
        [
            r"\begin{table}[tbp]",
            rf"\caption{{{escape(caption)}}}\label{{{label}}}",
            r"\smallskip\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            FITTED,
            rf"\begin{{tabular}}{{@{{}}l{'r' * (len(headers) - 1)}@{{}}}}",
            r"\toprule",
            _row(list(map(Cell, headers)), anchor="b"),
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    )


def _row(cells: list[Cell], anchor: str = "t") -> str:
    texts = []
    for index, cell in enumerate(cells):
        lines = [cell_text(cell._replace(text=line)) for line in cell.text.split("\n")]
        stack = rf"\begin{{tabular}}[{anchor}]{{@{{}}{'r' if index else 'l'}@{{}}}}" + r"\\".join(lines)
        texts.append(stack + r"\end{tabular}" if len(lines) > 1 else lines[0])
    return " & ".join(texts) + r" \\"
