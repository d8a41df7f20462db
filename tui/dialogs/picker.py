"""A dialog with a list to choose from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from tui.dialogs.dialog import Dialog
from tui.views.rows import Cells, Label
from tui.views.text import joined, offer
from tui.views.tree import TreeNode
from tui.widgets.bar import Bar
from tui.widgets.rows import Rows


@dataclass(frozen=True, slots=True)
class Option:
    label: Label
    cells: Cells = field(default_factory=Cells)


class Picked(NamedTuple):
    key: str
    """The key that was pressed."""
    position: int


class Picker(Dialog[Picked]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup,home", "move(-10)"),
        Binding("pagedown,end", "move(10)"),
        Binding("q", "back_out"),
    ]

    def __init__(
        self,
        title: str,
        options: Sequence[Option],
        keys: Mapping[str, str],
        lines: Sequence[Text] = (),
        *,
        start: int = 0,
        escape: str = "close",
        takes_keys_typed_ahead: bool = False,
    ) -> None:
        """`keys` maps each key that picks a row to its label."""
        super().__init__(title, lines)
        self.rows = Rows[Option](
            lambda each: each.label, lambda each: each.cells, lambda: None, self._on_row_click
        )
        self.takes_keys_typed_ahead = takes_keys_typed_ahead
        self._options = options
        self._keys = keys
        self._start = start
        self._escape = escape

    def content(self) -> ComposeResult:
        hints = joined(offer(key, what) for key, what in {**self._keys, "esc": self._escape}.items())
        yield self.body
        yield self.rows
        yield self.remark
        yield Bar(lambda _: hints)

    def on_mount(self) -> None:
        self.show(self._options)
        self.rows.go_to(self._start)

    def show(self, options: Sequence[Option]) -> None:
        self.rows.show([TreeNode(str(position), None, each) for position, each in enumerate(options)])

    def pick(self, picked: Picked) -> None:
        self.answer(picked)

    def action_move(self, rows: int) -> None:
        self.rows.move(rows)

    def on_key(self, event: events.Key) -> None:
        if event.key in self._keys:
            self.pick(Picked(event.key, self.rows.cursor))

    def _on_row_click(self, column: int, clicks: int) -> None:
        if clicks == 2 and "enter" in self._keys:
            self.pick(Picked("enter", self.rows.cursor))
