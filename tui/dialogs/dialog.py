"""The base class of dialogs, and `ask`, which waits for a dialog's answer."""

import asyncio
import math
import time
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.screen import ModalScreen

from tui.dialogs.keyboard import Typed, keyboard_of
from tui.dialogs.text_field import TextField
from tui.views.text import literal
from tui.widgets.lines import Lines

T = TypeVar("T")


class Dialog(ModalScreen[T], inherit_bindings=False):
    """A modal dialog. It gets its keys in order from the `Keyboard`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "back_out", priority=True)]

    takes_keys_typed_ahead = False
    """Whether keys that were typed before the dialog was on screen count. Esc always does.

    It must stay false in a dialog that approves anything.
    """

    def __init__(self, title: str, lines: Sequence[Text] = (), *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.body = Lines(lines, classes="body")
        self.body.display = bool(lines)
        self.remark = Lines(classes="remark")
        self.remark.display = False
        self.is_cancelled = False
        self._title = title
        self._answered = False
        self._shown_at = math.inf

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = literal(self._title)
            yield from self.content()

    def content(self) -> ComposeResult:
        yield self.body

    def on_mount(self) -> None:
        self.screen_layout_refresh_signal.subscribe(self, self._note_shown, immediate=True)

    def _note_shown(self, _: object) -> None:
        self._shown_at = min(self._shown_at, time.monotonic())

    def show_remark(self, lines: Sequence[Text]) -> None:
        self.remark.display = bool(lines)
        self.remark.show(lines)

    def answer(self, result: T | None) -> None:
        if not self._answered and self.is_active:
            self._answered = True
            self.dismiss(result)

    def action_back_out(self) -> None:
        self.answer(None)

    def on_screen_resume(self) -> None:
        if self.is_cancelled:
            self.answer(None)

    # Keys

    def post_message(self, message: Message) -> bool:
        # A key that comes up from a focused widget has to go on to that widget's bindings.
        if isinstance(message, Typed) and (
            self.focused is None or self._is_too_early(message) or _backs_out(message)
        ):
            return keyboard_of(self.app).put(self.app, message)
        return super().post_message(message)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Keep a priority binding from overtaking the keys that wait. Its key then joins the queue."""
        is_open = self.takes_keys_typed_ahead or self._shown_at < math.inf or action == "back_out"
        return is_open and not keyboard_of(self.app).has_waiting_keys

    def is_busy(self) -> bool:
        return False

    async def receive(self, event: Typed) -> None:
        if self._is_too_early(event):
            return
        bound = self.active_bindings.get(event.key) if isinstance(event, events.Key) else None
        if bound and await self.app.run_action(bound.binding.action, bound.node):
            return
        if isinstance(self.focused, TextField):
            self.focused.enter_text(event)
        else:
            await self.on_event(event)

    def _is_too_early(self, event: Typed) -> bool:
        return event.time < self._shown_at and not (self.takes_keys_typed_ahead or _backs_out(event))


def _backs_out(event: Typed) -> bool:
    return isinstance(event, events.Key) and event.key in ("escape", "ctrl+c")


async def ask(app: App[Any], dialog: Dialog[T]) -> T | None:
    """Show a dialog and return its answer, or None if it is dismissed.

    Cancelling the call closes the dialog as soon as it is the top screen.
    """
    answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
    app.push_screen(dialog, lambda result: None if answer.done() else answer.set_result(result))
    try:
        return await answer
    except asyncio.CancelledError:
        dialog.is_cancelled = True
        if app.is_running:
            dialog.answer(None)
        raise
