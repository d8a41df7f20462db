"""The grid's table: a row for each project, with a cursor that also moves between the columns."""

from collections.abc import Callable, Sequence

from rich.text import Text

from tui.views.grid import CELL_HEIGHT, GridLayout, GridRow, name_lines, packed
from tui.views.rows import Cells, Label
from tui.views.tree import Row
from tui.widgets.rows import Rows


class GridRows(Rows[GridRow]):
    ROW_HEIGHT = CELL_HEIGHT

    def __init__(
        self,
        facts: Callable[[GridRow, str], Sequence[Text]],
        on_move: Callable[[], object],
        on_click: Callable[[int, int], object],
    ) -> None:
        super().__init__(lambda row: Label(row.name), lambda _: Cells(), on_move, on_click)
        self.stages: Sequence[str] = [""]
        self.column = 0
        self.columns = GridLayout(0, 0, range(0))
        self._facts = facts

    @property
    def stage(self) -> str:
        return self.stages[self.column]

    def show_stages(self, stages: Sequence[str], wanted: str | None = None) -> None:
        """The cursor goes to `wanted`, or else stays with its stage."""
        wanted, self.stages = wanted or self.stage, stages or [""]
        self.column = (
            self.stages.index(wanted) if wanted in self.stages else min(self.column, len(self.stages) - 1)
        )
        width, rows = self.scrollable_content_region.width, [row.item for row in self.rows]
        self.columns = GridLayout.fit(rows, len(self.stages), width, self.columns.shown.start, self.column)

    def go_to_column(self, index: int) -> None:
        self.show_stages(self.stages, self.stages[max(0, min(index, len(self.stages) - 1))])
        self.repaint()
        self._on_move()

    def row_line(self, row: Row[GridRow], y: int, width: int, *, here: bool) -> Text:
        part = (self.scroll_offset.y + y) % self.ROW_HEIGHT
        line = name_lines(row.item, self.columns.name_width)[part]
        for index in self.columns.shown:
            is_current = here and index == self.column
            text = packed(self._facts(row.item, self.stages[index]), self.columns.cell_width - 2)[part]
            style = "selected" if is_current else ""
            line += Text.assemble(("▌" if is_current else " ", "accent"), text, " ", style=style)
        return line
