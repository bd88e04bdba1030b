"""The report's tables as one document for pdflatex. Each table can be copied out alone."""

import re
import unicodedata
from collections.abc import Iterator

from timecsl.errors import printable
from timecsl.report.document import Cell, Document, Table

PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[a4paper,landscape,margin=15mm]{geometry}
\usepackage{array,booktabs,longtable}
\setlength{\tabcolsep}{4pt}
\setlength{\LTcapwidth}{\textwidth}
\setlength{\parindent}{0pt}
\begin{document}"""
PAGE_CHARACTERS = 165  # that fit across the page at \footnotesize
COLUMN_GAP = 2
WIDEST_COLUMN = 50  # longer text wraps

_MATHS = {"σ": r"\sigma", "∞": r"\infty", "±": r"\pm", "×": r"\times", "↑": r"\uparrow", "↓": r"\downarrow"}
_MATHS |= {"−": "-", "²": "^2", "√": r"\surd", "≥": r"\geq", "≤": r"\leq", "α": r"\alpha", "β": r"\beta"}
_WORDS = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless"}
_WORDS |= {">": "textgreater", "|": "textbar", "`": "textasciigrave", "…": "dots"}
_REPLACEMENTS = (
    {sign: f"${command}$" for sign, command in _MATHS.items()}
    | {sign: f"\\{word}{{}}" for sign, word in _WORDS.items()}
    | {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # at the start of a row, these would be options of \\
    | {"-": "-{}"}  # only where another follows, which would make a dash
)
_SPECIAL = re.compile(r"[^ -~]|[\\~^<>|`&%$#_{}\[\]*]|-(?=-)")
_NOT_IN_T1 = "ĦħĸĿŀŉŦŧſ"
_MARKS = {"best": r"\textbf", "second": r"\underline", "reference": r"\textit", "problem": r"\textbf"}


def escape(text: str) -> str:
    """A character that pdflatex has no letter for becomes its code point, such as U+51B7."""

    def replace(match: re.Match[str]) -> str:
        sign = match[0]
        if sign in _REPLACEMENTS:
            return _REPLACEMENTS[sign]
        is_latin = "À" <= sign <= "ž" and sign.isalpha() and sign not in _NOT_IN_T1
        return sign if is_latin else f"(U+{ord(sign):04X})"

    return _SPECIAL.sub(replace, unicodedata.normalize("NFC", " ".join(printable(text).split())))


def to_latex(document: Document) -> str:
    parts = [PREAMBLE, rf"\section*{{{escape(document.title)}}}"]
    parts += map(escape, document.summary + document.warnings)
    for table in document.tables + document.further_tables:
        widths = _widths(table)
        for part, columns in enumerate(split_columns(widths, table.naming_columns, PAGE_CHARACTERS)):
            parts.append(_table(table, columns, widths, is_continued=part > 0))
    return "\n\n".join([*parts, "\\end{document}\n"])


def _widths(table: Table) -> list[int]:
    texts = [[max(header.split("\n"), key=len) for header in table.headers]]
    texts += [[cell.text for cell in row] for group in table.groups for row in group.rows]
    return [max(map(len, column)) for column in zip(*texts, strict=True)]


def split_columns(widths: list[int], naming_columns: int, room: int) -> Iterator[list[int]]:
    """Split the columns so that each part fits `room` characters. Every part starts with the naming ones."""
    naming = list(range(naming_columns))
    columns = list(naming)
    for column in range(len(naming), len(widths)):
        needed = sum(min(widths[k], WIDEST_COLUMN) + COLUMN_GAP for k in [*columns, column])
        if needed > room and naming and columns != naming:
            yield columns
            columns = list(naming)
        columns.append(column)
    yield columns


def _table(table: Table, columns: list[int], widths: list[int], is_continued: bool) -> str:
    wrapped = rf">{{\raggedright\arraybackslash}}p{{{WIDEST_COLUMN / PAGE_CHARACTERS:.2f}\textwidth}}"
    layout = "".join(
        wrapped if widths[k] > WIDEST_COLUMN else "l" if k < table.text_columns else "r" for k in columns
    )
    caption = f"{table.title}, continued." if is_continued else f"{table.title}. {table.note}"
    head = rf"\toprule {' & '.join(_header(table.headers[k]) for k in columns)} \\ \midrule"
    lines = [
        rf"{{\footnotesize\begin{{longtable}}{{{layout}}}",
        rf"\caption{{{escape(caption)}}} \\",
        rf"{head} \endfirsthead",
        rf"{head} \endhead",
        r"\bottomrule \endfoot",
    ]
    for index, group in enumerate(table.groups):
        if index > 0:
            lines.append(r"\midrule")
        if group.title:
            lines.append(rf"\multicolumn{{{len(columns)}}}{{l}}{{\textbf{{{escape(group.title)}}}}} \\*")
        lines += [" & ".join(cell_text(row[k]) for k in columns) + r" \\" for row in group.rows]
    return "\n".join([*lines, r"\end{longtable}}"])


def _header(text: str) -> str:
    lines = r"\\".join(map(escape, text.split("\n")))
    return rf"\shortstack[r]{{{lines}}}" if "\n" in text else lines


def cell_text(cell: Cell) -> str:
    text = escape(cell.text)
    return f"{_MARKS[cell.mark]}{{{text}}}" if cell.mark and text else text
