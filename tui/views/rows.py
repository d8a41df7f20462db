"""Fits the cells of a tree's row into a width."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from tui.views.text import fitted, literal, printable
from tui.views.tree import Row

_MAX_KIND_WIDTH = 24
_MIN_NAME_WIDTH = 12
_ROOM_FOR_STATUS = 16
_GAP = "  "
_FOLDED = " ▸"


@dataclass(frozen=True, slots=True)
class Label:
    name: str
    kind: str = ""
    owner: str = ""
    """The name of the parent row, which is the prefix of a pod's name."""

    @property
    def short_name(self) -> str:
        rest = self.name.removeprefix(f"{self.owner}-") if self.owner else self.name
        return self.name if rest == self.name else f"…-{rest}"

    @property
    def short_kind(self) -> str:
        """The usual abbreviation of a long kind, such as PVC, CRD or HPA."""
        initials = "".join(filter(str.isupper, self.kind))
        return initials if len(initials) > 2 and len(self.kind) > 14 else self.kind


@dataclass(frozen=True, slots=True)
class Cells:
    lead: Text = field(default_factory=Text)
    """The cell before the name. It has the same width in all rows."""
    status: Text = field(default_factory=Text)
    name_style: str = ""


@dataclass(frozen=True, slots=True)
class Columns:
    """The widths that all rows need, in full and in short."""

    name: int = 0
    kind: int = 0
    short_name: int = 0
    short_kind: int = 0

    @classmethod
    def measure(cls, rows: Iterable[tuple[Row[Any], Label]]) -> "Columns":
        name = short_name = 0
        kinds = {}
        for row, label in rows:
            extra = len(row.guide) + len(_FOLDED) * row.has_children
            width = extra + cell_len(printable(label.name))
            name = max(name, width)
            short_name = max(short_name, extra + cell_len(label.short_name) if label.owner else width)
            kinds[label.kind] = label
        kind = max(map(cell_len, kinds), default=0)
        short_kind = max((cell_len(label.short_kind) for label in kinds.values()), default=0)
        return cls(name, min(kind, _MAX_KIND_WIDTH), short_name, min(short_kind, _MAX_KIND_WIDTH))


def row_line(row: Row[Any], label: Label, cells: Cells, columns: Columns, width: int) -> Text:
    """Fit a row into `width`. Kinds are shortened first, then names. A long status displaces the kind."""
    room = width - cells.lead.cell_len - 1
    spare = room - _ROOM_FOR_STATUS - 2 * len(_GAP)
    in_full = columns.name + columns.kind <= spare
    kind, kind_width = (label.kind, columns.kind) if in_full else (label.short_kind, columns.short_kind)
    name, name_width = label.name, columns.name
    if name_width + kind_width > spare:
        name, name_width = label.short_name, columns.short_name
    name_width = min(name_width, max(_MIN_NAME_WIDTH, spare - kind_width, room // 2))

    first = Text.assemble((row.guide, "guide"), literal(name, cells.name_style))
    if row.folded:
        first.truncate(name_width - len(_FOLDED), overflow="ellipsis")
        first.append(_FOLDED, "accent")
    first.truncate(name_width, overflow="ellipsis")
    padded, second = fitted(first, name_width), literal(kind, "muted")
    left_over = room - cells.status.cell_len - len(_GAP) if cells.status else room
    both = Text.assemble(padded, _GAP, second) if kind_width else padded
    head = both if both.cell_len <= left_over or not cells.status else first
    aligned = name_width + (len(_GAP) + kind_width if kind_width else 0)
    head = fitted(head, max(first.cell_len, min(aligned, left_over)))
    return fitted(Text.assemble(cells.lead, head, _GAP, cells.status), width - 1)
