"""Fits the cells of a tree's row into a width."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from tui.views.text import fitted, literal, printable, shortened
from tui.views.tree import Row

_MAX_KIND_WIDTH = 24
_MIN_NAME_WIDTH = 12
_CRAMPED_NAME_WIDTH = 16
_MIN_STATUS_WIDTH = 7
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
    fuller: Sequence[Text] = ()
    """Longer forms of the status, the longest first. The first that fits is shown."""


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
    """Fit a row into `width`, in the same columns as the others. Kinds are abbreviated first, then names are cut."""
    room = width - cells.lead.cell_len - 1 - 2 * len(_GAP)
    in_full = columns.name + columns.kind <= room - _ROOM_FOR_STATUS
    kind, kind_width = (label.kind, columns.kind) if in_full else (label.short_kind, columns.short_kind)
    spare = room - kind_width - _ROOM_FOR_STATUS
    name, name_width = (
        (label.name, columns.name) if columns.name <= spare else (label.short_name, columns.short_name)
    )
    cramped = min(_CRAMPED_NAME_WIDTH, room - kind_width - _MIN_STATUS_WIDTH)
    name_width = min(name_width, max(_MIN_NAME_WIDTH, spare, cramped))

    folded = _FOLDED if row.folded else ""
    name = shortened(name, max(1, name_width - len(row.guide) - len(folded)), head_share=2 / 3)
    first = Text.assemble((row.guide, "guide"), (name, cells.name_style), (folded, "accent"))
    second = fitted(literal(kind, "muted"), kind_width + len(_GAP) if kind_width else 0)
    head = Text.assemble(cells.lead, fitted(first, name_width), _GAP, second)
    status = next((each for each in cells.fuller if head.cell_len + each.cell_len < width), cells.status)
    return fitted(head + status, width - 1)
