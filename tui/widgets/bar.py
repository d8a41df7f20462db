"""One-line widgets that are drawn for their current width."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual import events

from tui.views.text import fitted, literal, spread
from tui.widgets.painting import Canvas

_ROOM_BESIDE = 20


class Bar(Canvas):
    ALLOW_SELECT = False

    def __init__(self, draw: Callable[[int], Text], *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._draw = draw

    def line(self, y: int, width: int) -> Text:
        return fitted(self._draw(width), width)


class Choices(Bar):
    """A row of labels, of which one may be selected. A click picks one."""

    def __init__(
        self,
        on_pick: Callable[[int], object],
        *,
        style: str = "chosen",
        beside: Callable[[int], Text] | None = None,
        id: str | None = None,
    ) -> None:
        """`beside` draws the text at the right end, given the remaining width."""
        super().__init__(self._line, id=id)
        self.labels: Sequence[Text] = ()
        self.chosen: int | None = None
        self._on_pick = on_pick
        self._style = style
        self._beside = beside
        self._ends: list[tuple[int, int]] = []

    def show(self, labels: Sequence[Text], chosen: int | None) -> None:
        self.labels, self.chosen = labels, chosen
        self.repaint()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        picked = next((index for end, index in self._ends if offset and offset.x < end), None)
        if picked is not None:
            self._on_pick(picked)

    def _line(self, width: int) -> Text:
        widths = [label.cell_len + 2 for label in self.labels]
        first = 0
        while (
            self.chosen is not None and first < self.chosen and sum(widths[first : self.chosen + 1]) > width
        ):
            first += 1
        room = width - _ROOM_BESIDE if self._beside else width
        gap = " " if sum(widths) + len(widths) <= room else ""
        line, self._ends = Text(), []
        for index, label in list(enumerate(self.labels))[first:]:
            # The brackets are for a terminal without colours.
            edges = "[]" if self.app.no_color else "  "
            word = Text.assemble(" ", label, " ")
            line += (
                literal(f"{edges[0]}{label.plain}{edges[1]}", self._style) if index == self.chosen else word
            )
            self._ends.append((line.cell_len, index))
            line.append(gap)
        return spread(line, self._beside(width - line.cell_len - 1), width) if self._beside else line
