"""Any number of lines, wrapped and scrollable, with a search and a cursor for the selectable ones."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.scroll_view import ScrollView

from tui.views.search import Query
from tui.views.text import key_of, literal
from tui.widgets.painting import Canvas, wrapped

_ABOVE_THE_SELECTED_LINE = 2
_NO_QUERY = Query(())


class Lines(Canvas, ScrollView, can_focus=False, inherit_bindings=False):
    def __init__(
        self, lines: Sequence[Text] = (), *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.lines = lines
        self.on_view_change: Callable[[], object] = lambda: None
        """Called when other lines come into view."""
        self._search = _NO_QUERY
        self._has_cursor = False
        self._wrapped: list[Text] = []
        self._wrapped_for = 0
        self._starts: list[int] = []
        """For each line, its first row in `_wrapped`."""
        self._stops: list[tuple[int, Hashable]] = []
        """The row and the key of each selectable line."""
        self._stop = 0
        self._found = -1
        """The row of the current match."""
        self._fresh = False

    def show(self, lines: Sequence[Text], *, fresh: bool = False, dimmed: bool = False) -> None:
        """`fresh` lines start at the top, or at the line styled "selected"."""
        is_same = not fresh and dimmed == self.dimmed and lines == self.lines
        if is_same and not self._stops:
            return
        self.lines, self.dimmed, self._wrapped_for = lines, dimmed, 0
        if fresh:
            self._fresh, self._stops, self._stop, self._found = True, [], 0, -1
        self._fit()
        if self.styles.is_auto_height:
            self.refresh(layout=True)
        self.repaint()

    def mark(self, search: Query, *, has_cursor: bool) -> None:
        """Highlight the matches of `search`, and show or hide the cursor."""
        if (search, has_cursor) != (self._search, self._has_cursor):
            self._found = self._found if search == self._search else -1
            self._search, self._has_cursor = search, has_cursor
            self.repaint()

    @property
    def width(self) -> int:
        return self.scrollable_content_region.width

    @property
    def cursor_key(self) -> Hashable | None:
        return self._stops[self._stop][1] if self._stops and self._has_cursor else None

    @property
    def position(self) -> Text:
        """`12–40 of 503`. Empty if everything is in view."""
        top, count = self.scroll_offset.y, len(self._wrapped)
        if not 0 < self.size.height < count:
            return Text()
        return literal(f"{top + 1:,}–{min(count, top + self.size.height):,} of {count:,} lines", "muted")

    @property
    def in_view(self) -> range:
        """The indexes in `lines` from the one at the top of the view to the last that ends in it."""
        top, bottom = self.scroll_offset.y, self.scroll_offset.y + self.size.height
        stop = (
            len(self._starts) if bottom >= len(self._wrapped) else bisect_left(self._starts, bottom + 1) - 1
        )
        return range(max(0, bisect_left(self._starts, top + 1) - 1), stop)

    def move(self, lines: int) -> None:
        """Move the cursor to the next stop if that is in view or next to it, and otherwise scroll."""
        top, height = self.scroll_offset.y, self.size.height
        if abs(lines) == 1 and self._has_cursor and 0 <= self._stop + lines < len(self._stops):
            row = self._stops[self._stop + lines][0]
            if top - 1 <= row <= top + height:
                self._stop += lines
                self._put_at_top(min(max(top, row + 1 - height), row))
                return self.repaint()
        self._put_at_top(top + lines)
        if abs(lines) > 1 and self._stops:
            self._stop_near(self._stops[self._stop][0] + lines)
        return None

    def move_to_end(self) -> None:
        self.move(len(self._wrapped))

    def find(self, step: int = 1) -> bool:
        """Go to the next or the previous line that matches, wrapping around. Return whether there is one."""
        rows = [
            row
            for row, line in zip(self._starts, self.lines, strict=False)
            if self._search.matches(line.plain)
        ]
        if rows:
            following = bisect_left(
                rows, max(self._found + (step > 0), self.scroll_offset.y * (self._found < 0))
            )
            self._found = rows[(following - (step < 0)) % len(rows)]
            if not self.scroll_offset.y <= self._found < self.scroll_offset.y + self.size.height:
                self._put_at_top(self._found - _ABOVE_THE_SELECTED_LINE)
            self._stop_near(self._found)
        return bool(rows)

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self._stop_near(self.scroll_offset.y + offset.y)

    def on_resize(self) -> None:
        self._fit()
        self.repaint()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.on_view_change()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._wrap(width - self.styles.scrollbar_size_vertical)
        return len(self._wrapped)

    def line(self, y: int, width: int) -> Text:
        row = self.scroll_offset.y + y
        if row >= len(self._wrapped):
            return Text()
        line = self._search.highlighted(self._wrapped[row])
        if (self.cursor_key is not None and row == self._stops[self._stop][0]) or (
            row == self._found and self._search
        ):
            # The mark is for a terminal without colours.
            return Text.assemble(line, " ◂" if self.app.no_color else "", style="selected")
        return line

    def _put_at_top(self, row: int) -> None:
        if (y := max(0, min(row, self.max_scroll_y))) != self.scroll_y:
            self.scroll_to(y=y, animate=False, force=True, immediate=True)

    def _stop_near(self, row: int) -> None:
        """Put the cursor on the last stop at or above `row`."""
        self._stop = max(0, bisect_left(self._stops, row + 1, key=lambda stop: stop[0]) - 1)
        self.repaint()

    def _fit(self) -> None:
        if self.width <= 0:
            return
        self._wrap(self.width)
        # Changing the virtual size lays out the screen again, which is needless while everything fits.
        fits = len(self._wrapped) <= self.size.height and not self.styles.is_auto_height
        self.virtual_size = Size(self.width, 0 if fits else len(self._wrapped))
        top = self.scroll_offset.y
        if self._fresh:
            self._fresh = False
            selected = next((at for at, line in enumerate(self._wrapped) if line.style == "selected"), 0)
            top = selected - _ABOVE_THE_SELECTED_LINE
        self._put_at_top(top)
        self.on_view_change()

    def _wrap(self, width: int) -> None:
        if width == self._wrapped_for or width <= 0:
            return
        before = self._stops[self._stop][1] if self._stops else None
        self._wrapped, self._starts, self._stops, self._wrapped_for = [], [], [], width
        for line in self.lines:
            self._starts.append(len(self._wrapped))
            if (key := key_of(line)) is not None:
                self._stops.append((len(self._wrapped), key))
            self._wrapped += wrapped(line, width)
        nearest = max(0, min(self._stop, len(self._stops) - 1))
        self._stop = next((at for at, (_, key) in enumerate(self._stops) if key == before), nearest)
