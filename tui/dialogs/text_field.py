"""A dialog's text field, whose keys go through the `Keyboard`."""

from textual import events
from textual.message import Message
from textual.widgets import Input

from tui.dialogs.keyboard import Typed, keyboard_of


class TextField(Input):
    def __init__(self, value: str = "", placeholder: str = "", *, password: bool = False) -> None:
        # Textual selects the text some time after the focus has moved, which would include what was typed ahead.
        super().__init__(value, placeholder, password=password, compact=True, select_on_focus=False)
        self.cursor_blink = False

    def post_message(self, message: Message) -> bool:
        if isinstance(message, Typed):
            return keyboard_of(self.app).put(self.app, message)
        return super().post_message(message)

    def activate(self) -> None:
        """Take the focus immediately, and select the text."""
        self.screen.set_focus(self)
        self.select_all()

    def enter_text(self, event: Typed) -> None:
        if isinstance(event, events.Paste):
            text = next(iter(event.text.splitlines()), "")
        else:
            text = event.character if event.is_printable and event.character else ""
        if text:
            self.replace(text, *self.selection)
