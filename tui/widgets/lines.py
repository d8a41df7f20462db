"""Any number of lines, wrapped and scrollable."""

from collections.abc import Sequence

from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView

from tui.widgets.painting import Canvas, wrapped

_ABOVE_THE_SELECTED_LINE = 2


class Lines(Canvas, ScrollView, can_focus=False, inherit_bindings=False):
    def __init__(
        self, lines: Sequence[Text] = (), *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.lines = lines
        self._wrapped: list[Text] = []
        self._wrapped_for = 0
        self._fresh = False

    def show(
        self, lines: Sequence[Text], *, fresh: bool = False, tail: bool = False, dimmed: bool = False
    ) -> None:
        """`fresh` lines start at the top, or at the line styled "selected". With `tail`, the end stays in view."""
        if not fresh and dimmed == self.dimmed and lines == self.lines:
            return
        at_end = tail and (fresh or self.scroll_y >= self.max_scroll_y)
        self.lines, self.dimmed, self._wrapped_for = lines, dimmed, 0
        self._fresh = self._fresh or fresh
        self._fit()
        if at_end:
            self.move_to_end()
        if self.styles.is_auto_height:
            self.refresh(layout=True)
        self.repaint()

    @property
    def width(self) -> int:
        return self.scrollable_content_region.width

    def move(self, lines: int) -> None:
        if (y := max(0, min(self.scroll_y + lines, self.max_scroll_y))) != self.scroll_y:
            self.scroll_to(y=y, animate=False, force=True)

    def move_to_end(self) -> None:
        self.move(len(self._wrapped))

    def on_resize(self) -> None:
        self._fit()
        self.repaint()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._wrap(width - self.styles.scrollbar_size_vertical)
        return len(self._wrapped)

    def line(self, y: int, width: int) -> Text:
        index = self.scroll_offset.y + y
        return self._wrapped[index] if index < len(self._wrapped) else Text()

    def _fit(self) -> None:
        if self.width <= 0:
            return
        self._wrap(self.width)
        # Changing the virtual size lays out the screen again, which is needless while everything fits.
        fits = len(self._wrapped) <= self.size.height and not self.styles.is_auto_height
        self.virtual_size = Size(self.width, 0 if fits else len(self._wrapped))
        if self._fresh:
            self._fresh = False
            selected = next((at for at, line in enumerate(self._wrapped) if line.style == "selected"), 0)
            self.move(selected - _ABOVE_THE_SELECTED_LINE - round(self.scroll_y))
        self.move(0)

    def _wrap(self, width: int) -> None:
        if width != self._wrapped_for and width > 0:
            self._wrapped = [part for line in self.lines for part in wrapped(line, width, self.app.console)]
            self._wrapped_for = width
