"""The report as one HTML file, with no script and nothing to fetch."""

import html
from base64 import b64encode

from timecsl.errors import printable
from timecsl.report.document import Cell, Document, Picture, Table

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 15px/1.45 Helvetica, Arial, sans-serif; color: #1c2127; background: #fff;
       max-width: 1600px; margin: 2em auto; padding: 0 1.2em; overflow-wrap: break-word }
h2 { font-size: 1.2em; margin: 1.8em 0 .2em }
nav a { margin-right: 1em; white-space: nowrap; color: #1f5fa8 }
summary { cursor: pointer; font-weight: 600; margin-top: .7em }
img { max-width: 100% }
.note { color: #59636e; max-width: 62em; margin: .2em 0 .6em }
.warning { background: #fff4e0; border-left: 4px solid #d9822b; padding: .5em .8em }
.table { overflow: auto }
.tall { max-height: 85vh }
.tall thead th { position: sticky; top: 0; background: #fff }
table { border-collapse: collapse; font-size: 12.5px; font-variant-numeric: tabular-nums;
        border-block: 2px solid #1c2127 }
th, td { padding: .25em .5em; text-align: right; white-space: nowrap }
thead th { border-bottom: 1px solid #1c2127; vertical-align: bottom }
tbody th { background: #eef1f4; text-align: left; white-space: normal }
tbody tr:hover { background: #f6f8fa }
.text { text-align: left }
.long { white-space: normal; min-width: 22em; overflow-wrap: anywhere }
.best { font-weight: 700 }
.second { text-decoration: underline }
.reference { color: #59636e; font-style: italic }
.problem { color: #b42318; font-weight: 600 }
"""
LONG_TEXT = 45
TALL_TABLE = 80  # rows beyond which a table scrolls in a box, to keep the figures within reach


def escape(text: str) -> str:
    return html.escape(printable(text))


def to_html(document: Document) -> str:
    sections = [(table.title, _table(table)) for table in document.tables]
    sections += [(picture.title, _picture(picture)) for picture in document.pictures]
    folded = (
        f"<details><summary>{escape(t.title)}</summary>{_table(t)}</details>" for t in document.further_tables
    )
    sections.append(("More tables", "\n".join(folded)))
    links = " ".join(f'<a href="#part-{k}">{escape(name)}</a>' for k, (name, _) in enumerate(sections))
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<link rel="icon" href="data:,">',
            f"<title>{escape(document.title)}</title>\n<style>{STYLE}</style>\n</head>\n<body>",
            f"<h1>{escape(document.title)}</h1>",
            f"<p>{'<br>'.join(map(escape, document.summary))}</p>",
            *(f'<p class="warning">{escape(warning)}</p>' for warning in document.warnings),
            f"<nav>{links}</nav>",
            *(f'<h2 id="part-{k}">{escape(name)}</h2>\n{body}' for k, (name, body) in enumerate(sections)),
            "</body>\n</html>\n",
        ]
    )


def _picture(picture: Picture) -> str:
    source = f"data:image/png;base64,{b64encode(picture.png).decode()}"
    image = f'<img alt="{escape(picture.title)}" width="{round(100 * picture.width_in)}" src="{source}">'
    return f'<p class="note">{escape(picture.note)}</p>\n{image}'


def _table(table: Table) -> str:
    def row(tag: str, cells: list[Cell]) -> str:
        return f"<tr>{''.join(_cell(tag, cell, k < table.text_columns) for k, cell in enumerate(cells))}</tr>"

    lines = [f"<thead>{row('th', list(map(Cell, table.headers)))}</thead><tbody>"]
    for group in table.groups:
        if group.title:
            lines.append(f'<tr><th colspan="{len(table.headers)}">{escape(group.title)}</th></tr>')
        lines += [row("td", cells) for cells in group.rows]
    body, box = "\n".join(lines), "table tall" if len(lines) > TALL_TABLE else "table"
    return f'<p class="note">{escape(table.note)}</p>\n<div class="{box}"><table>{body}</tbody></table></div>'


def _cell(tag: str, cell: Cell, is_text: bool) -> str:
    applies = {cell.mark or "": bool(cell.mark), "text": is_text, "long": len(cell.text) > LONG_TEXT}
    classes = " ".join(name for name, holds in applies.items() if holds)
    attribute, text = f' class="{classes}"' if classes else "", escape(cell.text).replace("\n", "<br>")
    return f"<{tag}{attribute}>{text}</{tag}>"
