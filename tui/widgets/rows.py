"""A tree of rows with a cursor. The cursor, the folds and the scroll position outlive a change of rows."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.scroll_view import ScrollView

from tui.views.rows import Cells, Columns, Label, row_line
from tui.views.text import literal
from tui.views.tree import Row, TreeNode, lay_out
from tui.widgets.painting import Canvas, wrapped

T = TypeVar("T")


class Rows(Canvas, ScrollView, Generic[T], can_focus=False, inherit_bindings=False):
    ALLOW_SELECT = False
    ROW_HEIGHT: ClassVar[int] = 1

    def __init__(
        self,
        label: Callable[[T], Label],
        cells: Callable[[T], Cells],
        on_move: Callable[[], object],
        on_click: Callable[[int, int], object] | None = None,
    ) -> None:
        """`on_click` gets the column and the number of clicks, once the cursor is on the row."""
        super().__init__()
        self.rows: list[Row[T]] = []
        self.cursor = 0
        self.placeholder: Sequence[Text] = ()
        self._label = label
        self._cells = cells
        self._on_move = on_move
        self._clicked = on_click
        self._all: Sequence[TreeNode[T]] = ()
        self._wanted: Callable[[T], bool] | None = None
        self._folded: set[str] = set()
        self._columns = Columns()
        self._height = 0
        self._lines: dict[int, tuple[object, Text]] = {}

    @property
    def current(self) -> Row[T] | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def item(self) -> T | None:
        return self.rows[self.cursor].item if self.rows else None

    @property
    def position(self) -> Text:
        """`5 of 73`. Empty if every row is in view."""
        is_cut = 0 < self.size.height < len(self.rows) * self.ROW_HEIGHT
        return literal(f"{self.cursor + 1:,} of {len(self.rows):,}" if is_cut else "", "muted")

    def show(self, nodes: Sequence[TreeNode[T]], wanted: Callable[[T], bool] | None = None) -> None:
        self._all, self._wanted = nodes, wanted
        self._lay_out()

    def move(self, rows: int) -> None:
        self.go_to(self.cursor + rows)

    def go_to(self, index: int) -> None:
        before, self.cursor = self.cursor, max(0, min(index, len(self.rows) - 1))
        self._keep_cursor_in_view()
        tops = (each * self.ROW_HEIGHT - self.scroll_offset.y for each in (before, self.cursor))
        self.repaint(top + part for top in tops for part in range(self.ROW_HEIGHT))
        self._on_move()

    def find(self, wanted: Callable[[T], bool], step: int = 1, *, from_top: bool = False) -> bool:
        """Move to the next matching row, wrapping around and unfolding as needed. Return whether there is one."""
        everything = lay_out(self._all, (), self._wanted)
        here = self.current.key if self.current and not from_top else None
        start = next((at for at, row in enumerate(everything) if row.key == here), -1)
        order = (everything[(start + step * n) % len(everything)] for n in range(1, len(everything) + 1))
        found = next((row for row in order if wanted(row.item)), None)
        if found is None:
            return False
        parents = {row.key: row.parent for row in everything}
        ancestor = found.parent
        while ancestor:
            self._folded.discard(ancestor)
            ancestor = parents.get(ancestor)
        self._lay_out()
        self.go_to(self._index_of(found.key) or 0)
        return True

    def fold(self) -> None:
        row = self.current
        if row and row.has_children and not row.folded:
            self._folded.add(row.key)
            self._lay_out()
        elif row and (parent := self._index_of(row.parent)) is not None:
            self.go_to(parent)

    def unfold(self) -> None:
        row = self.current
        if row and row.folded:
            self._folded.remove(row.key)
            self._lay_out()
        elif row and row.has_children:
            self.move(1)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (index := (self.scroll_offset.y + offset.y) // self.ROW_HEIGHT) < len(self.rows):
            self.go_to(index)
            if self._clicked:
                self._clicked(offset.x - 1, event.chain)

    def on_resize(self, event: events.Resize) -> None:
        if event.size.height != self._height:
            self._height = event.size.height
            self._keep_cursor_in_view()

    def line(self, y: int, width: int) -> Text:
        index, width = (self.scroll_offset.y + y) // self.ROW_HEIGHT, width - self.scrollbar_size_vertical
        if not self.rows:
            lines = [part for line in self.placeholder for part in wrapped(line, width - 1)]
            return Text.assemble(" ", lines[y] if y < len(lines) else "")
        if index >= len(self.rows):
            return Text()
        return self.row_line(self.rows[index], y, width, here=index == self.cursor)

    def row_line(self, row: Row[T], y: int, width: int, *, here: bool) -> Text:
        parts = (
            row.guide,
            row.folded,
            self._label(row.item),
            self._cells(row.item),
            self._columns,
            width,
            here,
        )
        if self._lines.get(y, (None,))[0] != parts:
            line = row_line(row, *parts[2:5], width - 1)
            line = Text.assemble(("▌" if here else " ", "accent"), line, style="selected" if here else "")
            self._lines[y] = parts, line
        return self._lines[y][1]

    def _lay_out(self) -> None:
        before, line = self.current, self.cursor * self.ROW_HEIGHT - self.scroll_offset.y
        self.rows = lay_out(self._all, self._folded, self._wanted)
        self._columns = Columns.measure((row, self._label(row.item)) for row in self.rows)
        self.virtual_size = Size(0, len(self.rows) * self.ROW_HEIGHT)
        index = self._index_of(before.key) if before else None
        if index is None:
            # The cursor's row is gone. Move to its parent, unless that is the root, which would be too far a jump.
            index = (before and self._index_of(before.parent)) or self.cursor
        moved, self.cursor = index != self.cursor, max(0, min(index, len(self.rows) - 1))
        if moved and self.scroll_offset.y:
            self.scroll_to(y=self.cursor * self.ROW_HEIGHT - line, animate=False, force=True)
        elif moved and 0 <= line < self.size.height:
            self._keep_cursor_in_view()
        self.repaint()

    def _index_of(self, key: str | None) -> int | None:
        return next((at for at, row in enumerate(self.rows) if row.key == key), None)

    def _keep_cursor_in_view(self) -> None:
        height = self.scrollable_content_region.height
        if height > 0:
            margin = 1 if height > 4 else 0
            first = self.cursor * self.ROW_HEIGHT
            top = min(max(self.scroll_offset.y, first + self.ROW_HEIGHT + margin - height), first - margin)
            if max(0, top) != self.scroll_offset.y:
                self.scroll_to(y=max(0, top), animate=False, force=True)
