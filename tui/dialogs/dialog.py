"""The base class of dialogs, and `ask`, which waits for a dialog's answer."""

import asyncio
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen

from tui.views.text import literal
from tui.widgets.lines import Lines

T = TypeVar("T")


class Dialog(ModalScreen[T], inherit_bindings=False):
    """A modal dialog. Its bindings have priority, so that keys are handled in the order they were pressed."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "back_out", priority=True)]

    def __init__(self, title: str, lines: Sequence[Text] = (), *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.body = Lines(lines, classes="body")
        self.body.display = bool(lines)
        self.remark = Lines(classes="remark")
        self.remark.display = False
        self.is_cancelled = False
        self._title = title
        self._answered = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = literal(self._title)
            yield from self.content()

    def content(self) -> ComposeResult:
        yield self.body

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
