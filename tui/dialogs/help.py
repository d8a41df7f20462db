"""The help dialog: the keys, laid out for the width of the terminal."""

from collections.abc import Sequence

from rich.text import Text
from textual import events

from tui.dialogs.question import Question
from tui.preferences.actions import KeyAction
from tui.preferences.keys import Keymap
from tui.views.help import help_lines


class Help(Question):
    takes_keys_typed_ahead = True

    def __init__(self, keys: Keymap, pane: str, actions: Sequence[KeyAction]) -> None:
        super().__init__("Keys", [Text()], ["close"], classes="-tall")
        self._keys = keys
        self._pane = pane
        self._actions = actions

    def on_resize(self, event: events.Resize) -> None:
        self.body.show(help_lines(self._keys, self._pane, event.size.width, self._actions))

    def beside_answers(self, room: int) -> Text:
        return Text.assemble(("↑↓ scroll", "muted"))
