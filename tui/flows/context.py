"""What a pane or a flow may ask of its screen."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

from textual.app import App

from engine.api.stack import Stack
from tui.dialogs.dialog import Dialog
from tui.models.tasks import Tasks
from tui.models.workbench import WorkbenchModel
from tui.preferences.keys import Keymap

T = TypeVar("T")


class ScreenContext(Protocol):
    """Any screen with panes."""

    tasks: Tasks

    @property
    def app(self) -> App[Any]: ...

    @property
    def keys(self) -> Keymap: ...

    @property
    def pane_name(self) -> str: ...

    @property
    def is_active(self) -> bool:
        """No dialog is open."""

    def redraw_soon(self) -> None: ...

    def say(self, note: str) -> None:
        """For a few seconds, in the status line."""

    def show_pane(self, name: str) -> None: ...

    async def ask(self, dialog: Dialog[T]) -> T | None:
        """None if the user backs out. Cancelling it closes the dialog."""


class StackContext(ScreenContext, Protocol):
    """The screen of an open stack."""

    model: WorkbenchModel

    def switch_to(self, stack: Stack | None) -> None:
        """None ends the app."""

    def begin(self, flow: Callable[["StackContext"], Awaitable[object]]) -> None:
        """Start something that asks the user, unless one such thing is under way."""
