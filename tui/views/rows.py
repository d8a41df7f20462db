"""Fits the cells of a tree's row into a width."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from tui.views.text import fitted, literal, printable
from tui.views.tree import Row

_WIDEST_KIND = 22
_NARROWEST_NAME = 12
_FOLDED = " ▸"


@dataclass(frozen=True, slots=True)
class Label:
    name: str
    kind: str = ""


@dataclass(frozen=True, slots=True)
class Cells:
    lead: Text = field(default_factory=Text)
    """Of one width in all rows."""
    status: Text = field(default_factory=Text)
    name_style: str = ""


@dataclass(frozen=True, slots=True)
class Columns:
    name: int = 0
    kind: int = 0

    @classmethod
    def measure(cls, rows: Iterable[tuple[Row[Any], Label]]) -> "Columns":
        name = kind = 0
        for row, label in rows:
            name = max(
                name, len(row.guide) + cell_len(printable(label.name)) + len(_FOLDED) * row.has_children
            )
            kind = max(kind, cell_len(label.kind))
        return cls(name, min(kind, _WIDEST_KIND))


def row_line(row: Row[Any], label: Label, cells: Cells, columns: Columns, width: int) -> Text:
    """Where not all fits, the kind gives way to the status, which is what changes."""
    room = width - cells.lead.cell_len
    name_width = min(columns.name, max(_NARROWEST_NAME, room - columns.kind - 12, room // 2))
    name = Text.assemble((row.guide, "guide"), literal(label.name, cells.name_style))
    if row.folded:
        name.truncate(name_width - len(_FOLDED), overflow="ellipsis")
        name.append(_FOLDED, "accent")
    room -= name_width + 2
    kind_width = min(columns.kind, room - cells.status.cell_len - 1 if cells.status else room)
    if kind_width < min(4, columns.kind):
        kind_width = 0
    kind = fitted(literal(label.kind, "muted"), kind_width)
    gap = " " * (0 if not kind_width else 2 if kind_width + cells.status.cell_len + 2 <= room else 1)
    return fitted(Text.assemble(cells.lead, fitted(name, name_width), "  ", kind, gap, cells.status), width)
