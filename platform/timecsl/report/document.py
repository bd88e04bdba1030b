"""What a report holds, before it is written as HTML, Markdown or LaTeX. All text here is plain text."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Mark = Literal["best", "second", "reference", "problem"]


class Cell(NamedTuple):
    text: str  # a line break is a hint, which only the page takes
    mark: Mark | None = None


class Group(NamedTuple):
    title: str  # may be empty
    rows: list[list[Cell]]


@dataclass
class Table:
    title: str
    note: str
    headers: list[str]  # a line break stacks a header
    groups: list[Group]
    text_columns: int  # the first ones, which are flush left
    naming_columns: int = 0  # the first ones, which repeat when a wide table is split


@dataclass
class Picture:
    name: str  # of its file, without the suffix
    title: str
    note: str
    width_in: float
    png: bytes
    pdf: bytes | None = None


@dataclass
class Document:
    title: str
    summary: list[str]
    tables: list[Table]
    further_tables: list[Table]
    warnings: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
