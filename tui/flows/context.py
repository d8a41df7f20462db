"""The interfaces through which panes and flows use their screen."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from textual.app import App

from engine.api.stack import Stack
from tui.dialogs.dialog import Dialog
from tui.models.tasks import Tasks
from tui.models.workbench import WorkbenchModel
from tui.preferences.keys import Keymap

if TYPE_CHECKING:
    from tui.models.grid import GridModel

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
        """Whether the screen is on top, with no dialog open."""

    def redraw_soon(self) -> None: ...

    def say(self, note: str) -> None:
        """Show a note in the status line for a few seconds."""

    def show_pane(self, name: str) -> None: ...

    async def ask(self, dialog: Dialog[T]) -> T | None:
        """Show a dialog and return its answer, or None if it is dismissed. Cancelling the call closes it."""


class PassphraseHolder(Protocol):
    def unlock(self, passphrase: str, *, new: bool = False) -> None: ...


class PassphraseContext(ScreenContext, Protocol):
    """A screen that can ask for a passphrase."""

    @property
    def model(self) -> PassphraseHolder: ...


class StackContext(ScreenContext, Protocol):
    """The screen of an open stack."""

    model: WorkbenchModel

    def switch_to(self, stack: Stack | None) -> None:
        """Open another stack, or for None go back to the grid. Without a grid that exits the app."""

    def hold_keys(self) -> None:
        """Make keys wait until the running flow has ended."""

    def begin(self, flow: Callable[["StackContext"], Awaitable[object]]) -> None:
        """Start a flow. If one is already running, tell the user that instead."""


class GridContext(ScreenContext, Protocol):
    """The screen of every stack below a folder."""

    model: "GridModel"

    def open_stack(self) -> None:
        """Open the stack under the cursor."""
