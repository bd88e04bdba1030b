"""The report's tables as GitHub's Markdown."""

import re

from timecsl.errors import printable
from timecsl.report.document import Cell, Document, Table

# An underscore inside a word marks nothing up, and score names are full of them.
_SPECIAL = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_MARKS = {"best": "**{}**", "second": "<ins>{}</ins>", "reference": "*{}*", "problem": "**{}**", None: "{}"}


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(printable(text).split())).translate(_ENTITIES)


def to_markdown(document: Document) -> str:
    parts = [f"# {escape(document.title)}", *map(escape, document.summary + document.warnings)]
    parts += map(_table, document.tables + document.further_tables)
    return "\n\n".join(parts) + "\n"


def _table(table: Table) -> str:
    width = len(table.headers)
    rows = [
        list(map(escape, table.headers)),
        [":--"] * table.text_columns + ["--:"] * (width - table.text_columns),
    ]
    for group in table.groups:
        if group.title:
            rows.append([f"**{escape(group.title)}**", *[""] * (width - 1)])
        rows += [list(map(_cell, row)) for row in group.rows]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"## {escape(table.title)}\n\n{escape(table.note)}\n\n{lines}"


def _cell(cell: Cell) -> str:
    return _MARKS[cell.mark].format(escape(cell.text)) if cell.text else ""
