"""A screen of panes. It routes keys to actions, and draws the frame around the panes.

No widget here takes the focus: every key comes through the `Keyboard`, so keys typed ahead keep their order.
"""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Protocol, Self, TypeVar

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.message import Message
from textual.screen import Screen
from textual.signal import Signal

from engine.model.access import Access, AccessError
from tui.dialogs.command_palette import CommandPalette, commands
from tui.dialogs.dialog import Dialog, ask
from tui.dialogs.help import Help
from tui.dialogs.keyboard import Typed, keyboard_of
from tui.models.tasks import Tasks
from tui.panes.pane import Pane
from tui.preferences.actions import KeyAction
from tui.preferences.files import Preferences
from tui.preferences.keys import Keymap
from tui.preferences.offered import NEEDED_ACCESS, offered
from tui.preferences.palette import Palette
from tui.views.help import key_bar
from tui.views.text import literal, spread
from tui.widgets.bar import Bar, Choices

T = TypeVar("T")
Result = TypeVar("Result")

SPINNER_SECONDS = 0.1
_NOTE_SECONDS = 6.0
_FRAME_SECONDS = 1 / 60
_ACCESS_LABELS = {Access.READ: ("read-only", "accent"), Access.UPDATE: ("updates allowed", "warning")}
# What is typed after these may be meant for a dialog, so it waits. During other flows, such as planning a refresh,
# keys act at once.
_MAY_ASK_FOR_INPUT = frozenset(
    {
        "add_value",
        "compare",
        "copy",
        "fix",
        "help",
        "import",
        "open",
        "port_forward",
        "port_forwards",
        "reveal",
        "stacks",
    }
)


class AppServices(Protocol):
    """What a screen needs from the app."""

    preferences_changed: Signal[Preferences]
    access: Access
    url: str

    @property
    def app(self) -> App[Any]: ...

    @property
    def keys(self) -> Keymap: ...

    @property
    def palettes(self) -> list[Palette]: ...

    def choose_theme(self, name: str) -> None: ...

    def report(self, error: Exception) -> None: ...


class PaneScreen(Screen[Result], inherit_bindings=False):
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012 (not a ClassVar in Textual)
    ACTIONS: ClassVar[Sequence[KeyAction]]
    NEEDED_ACCESS: ClassVar[Mapping[str, Access]] = NEEDED_ACCESS

    panes: dict[str, Pane[Any]]
    pane: Pane[Any]

    def __init__(self, services: AppServices, tabs: Sequence[str]) -> None:
        super().__init__()
        self.services = services
        self.tasks = Tasks(services.report)
        self.tabs = tabs
        refused = frozenset(name for name, needed in self.NEEDED_ACCESS.items() if services.access < needed)
        self._hidden = refused if services.url else refused | {"copy_link"}
        self._offered = offered(self.ACTIONS, self._hidden, services.access)
        self._request_redraw = self.tasks.on_demand("redraw", self._redraw, pause=_FRAME_SECONDS)
        self._tabs = Choices(lambda index: self.show_pane(tabs[index]), beside=self.beside_tabs, id="tabs")
        self._bars = (
            Bar(self._header, id="header"),
            Bar(self._status, id="status"),
            Bar(self._key_bar, id="keys"),
        )
        self._note, self._note_until = "", 0.0
        self._flow_takes_keys = False
        self._shown_guard = ""

    def compose(self) -> ComposeResult:
        """Only the current pane is mounted. The others are when they are first shown."""
        yield self._bars[0]
        yield self._tabs
        yield self.pane
        yield from self._bars[1:]

    def on_mount(self) -> None:
        self.set_interval(SPINNER_SECONDS, self._animate_frame)
        self.services.preferences_changed.subscribe(self, lambda _: self.redraw_soon(), immediate=True)

    # What each screen implements

    def header(self, width: int) -> Text:
        raise NotImplementedError

    def tab_bar(self) -> tuple[Sequence[Text], int]:
        """Return the tabs' labels, and the index of the current tab."""
        raise NotImplementedError

    def beside_tabs(self, room: int) -> Text:
        return Text()

    def guard_title(self) -> str:
        """Return the words for the border around a guarded stack. Without any there is no border."""
        return ""

    def status(self, width: int) -> Text:
        raise NotImplementedError

    def hints(self) -> Iterable[str]:
        return self.pane.hints()

    def is_animated(self) -> bool:
        return False

    def after_redraw(self) -> None:
        pass

    # For panes and flows

    @property
    def keys(self) -> Keymap:
        return replace(self.services.keys, hidden=self._hidden)

    @property
    def pane_name(self) -> str:
        return self.pane.NAME

    def redraw_soon(self) -> None:
        self._request_redraw()

    def say(self, note: str) -> None:
        self._note, self._note_until = note, time.monotonic() + _NOTE_SECONDS
        self.redraw_soon()

    def show_pane(self, name: str) -> None:
        if self.pane is not self.panes[name]:
            self.pane.leave()
            self.pane.display, self.pane = False, self.panes[name]
            self.pane.display = True
            if self.pane.parent is None and self._bars[1].parent:
                self.mount(self.pane, before=self._bars[1])
            self.pane.redraw()
            self.redraw_soon()

    def begin(self, flow: Callable[[Self], Awaitable[object]]) -> None:
        async def run() -> None:
            try:
                await flow(self)
            finally:
                self.redraw_soon()

        if self.tasks.is_running("flow"):
            self.say("The previous action is still running. Try again when it has ended.")
        else:
            self._flow_takes_keys = False
            self.tasks.start("flow", run)

    def hold_keys(self) -> None:
        """Make keys wait until the running flow has ended."""
        self._flow_takes_keys = True

    async def ask(self, dialog: Dialog[T]) -> T | None:
        return await ask(self.app, dialog)

    # Drawing

    async def _redraw(self) -> None:
        if self.is_mounted and self.is_attached:
            self._show_guard(self.guard_title())
            self.pane.redraw()
            self._tabs.show(*self.tab_bar())
            for bar in self._bars:
                bar.repaint()
            self.after_redraw()

    def _show_guard(self, title: str) -> None:
        if title != self._shown_guard:
            self._shown_guard = title
            self.set_class(bool(title), "-guarded")
            self.border_title = self.border_subtitle = literal(title) if title else None
            self.call_after_refresh(self.redraw_soon)

    def _animate_frame(self) -> None:
        if self._note and time.monotonic() > self._note_until:
            self._note = ""
        elif not self.is_animated():
            return
        self.redraw_soon()

    def on_resize(self) -> None:
        self.call_after_refresh(self.redraw_soon)

    def on_screen_resume(self) -> None:
        self.redraw_soon()

    def _header(self, width: int) -> Text:
        if self.services.access not in _ACCESS_LABELS:
            return self.header(width)
        label = literal(*_ACCESS_LABELS[self.services.access])
        return spread(self.header(width - label.cell_len - 3), label, width)

    def _status(self, width: int) -> Text:
        return literal(self._note, "accent") if self._note else self.status(width)

    def _key_bar(self, width: int) -> Text:
        return key_bar(None if self.pane.filtering else list(self.hints()), self.keys, width, self.ACTIONS)

    # Keys

    def post_message(self, message: Message) -> bool:
        if isinstance(message, Typed):
            return keyboard_of(self.app).put(self.app, message)
        return super().post_message(message)

    def is_busy(self) -> bool:
        return self._flow_takes_keys and self.tasks.is_running("flow")

    async def receive(self, event: Typed) -> None:
        if isinstance(event, events.Key):
            self._press(event)
        else:
            self._paste(event)

    def _press(self, event: events.Key) -> None:
        typed = event.character if event.is_printable and event.character else ""
        self._note = ""
        if not (self.pane.filtering and self.pane.type_into_filter(event.key, typed)):
            action = self.keys.action(typed.strip() or event.key, self.pane.NAME, self.ACTIONS)
            if action:
                self.perform(action)
        self.redraw_soon()

    def _paste(self, event: events.Paste) -> None:
        if self.pane.filtering:
            self.pane.type_into_filter("", " ".join(event.text.split()))

    def perform(self, action: KeyAction) -> None:
        try:
            self.services.access.require(self.NEEDED_ACCESS.get(action.name, Access.READ))
        except AccessError as error:
            self.say(f"{str(error).capitalize()}. {error.diagnostic.hint}")
            return
        if not action.applies_in(self.pane.NAME):
            self.show_pane(action.panes[0])
        method, was_idle = f"action_{action.name}", not self.tasks.is_running("flow")
        try:
            if action.name.startswith("show_"):
                self.show_pane(action.name.removeprefix("show_"))
            else:
                (getattr(self.pane, method, None) or getattr(self, method))()
        except Exception as error:
            self.services.report(error)
        if was_idle:
            self._flow_takes_keys = action.name in _MAY_ASK_FOR_INPUT
        self.redraw_soon()
        self.call_after_refresh(self.redraw_soon)

    def action_palette(self) -> None:
        entries = commands(
            self._offered, self.keys, self.perform, self.services.palettes, self.services.choose_theme
        )
        self.app.push_screen(CommandPalette(entries))

    def action_help(self) -> None:
        self.begin(lambda ui: ui.ask(Help(self.keys, self.pane.NAME, self._offered)))
