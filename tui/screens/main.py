"""The screen of one open stack. It routes keys to actions, and draws the frame around the panes.

No widget here takes the focus: every key comes to `on_key`, so keys that are typed ahead keep their order.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.command import CommandPalette
from textual.screen import Screen

from engine.model.diagnostic import Location
from engine.model.plan import Kind, Request
from engine.stack import OpenProject, Stack
from tui.flows import approving, fixing, outside, stacks, stopping
from tui.flows.host import Host
from tui.models.tasks import Tasks
from tui.models.workbench import Workbench
from tui.panes.history import HistoryPane
from tui.panes.pane import Pane
from tui.panes.preview import PreviewPane
from tui.panes.resources import ResourcesPane
from tui.panes.values import ConfigPane, OutputsPane
from tui.preferences.actions import Action
from tui.preferences.keys import Keymap
from tui.preferences.palette import Palette
from tui.screens.commands import commands, provider_of
from tui.screens.dialog import Dialog, ask
from tui.screens.help import Help
from tui.views.frame import backend_line, header_line, status_line, tab_labels
from tui.views.help import key_bar
from tui.views.text import literal
from tui.widgets.bar import Bar, Choices

T = TypeVar("T")

_NOTE_SECONDS = 6.0
_FRAME_SECONDS = 1 / 60
_SPINNER_SECONDS = 0.1
_STRIPES = 6


class Shell(Protocol):
    """What the screen needs of the app."""

    @property
    def keys(self) -> Keymap: ...

    @property
    def palettes(self) -> list[Palette]: ...

    def choose_theme(self, name: str) -> None: ...

    def report(self, error: Exception) -> None: ...


class MainScreen(Screen[Stack], inherit_bindings=False):
    """It answers with the stack to open next."""

    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012 (not a ClassVar in Textual)

    def __init__(self, shell: Shell, project: OpenProject, stack: Stack) -> None:
        super().__init__()
        self.shell = shell
        self.tasks = Tasks(shell.report)
        self._redraw_soon = self.tasks.on_demand("redraw", self._redraw, rest=_FRAME_SECONDS)
        self.bench = Workbench(project, stack, self.tasks, self._redraw_soon)
        kinds = PreviewPane, ResourcesPane, OutputsPane, HistoryPane, ConfigPane
        self.panes: dict[str, Pane[Any]] = {kind.NAME: kind(self) for kind in kinds}
        self.pane = self.panes["preview"]
        self._tabs = Choices(
            lambda index: self.show_pane(list(self.panes)[index]),
            beside=lambda room: backend_line(self.bench, room),
            id="tabs",
        )
        self._bars = (
            Bar(lambda width: header_line(self.bench, width), id="header"),
            Bar(self._status, id="status"),
            Bar(self._key_bar, id="keys"),
        )
        self._prompter = fixing.Prompter(self)
        self._note, self._note_until = "", 0.0

    def compose(self) -> ComposeResult:
        yield self._bars[0]
        yield self._tabs
        for pane in self.panes.values():
            pane.display = pane is self.pane
            yield pane
        yield from self._bars[1:]

    def on_mount(self) -> None:
        self.bench.start()
        self.set_interval(_SPINNER_SECONDS, self._animate_frame)

    async def on_unmount(self) -> None:
        await self.bench.close()

    # For panes and flows

    @property
    def keys(self) -> Keymap:
        return self.shell.keys

    @property
    def pane_name(self) -> str:
        return self.pane.NAME

    def say(self, note: str) -> None:
        self._note, self._note_until = note, time.monotonic() + _NOTE_SECONDS
        self._redraw_soon()

    def show_pane(self, name: str) -> None:
        if self.pane is not self.panes[name]:
            self.pane.leave()
            self.pane.display, self.pane = False, self.panes[name]
            self.pane.display = True
            self.pane.redraw()
            self._redraw_soon()

    def begin(self, flow: Callable[[Host], Awaitable[object]]) -> None:
        async def run() -> None:
            try:
                await flow(self)
            finally:
                self._redraw_soon()

        if not self.tasks.is_running("flow"):
            self.tasks.start("flow", run)

    async def ask(self, dialog: Dialog[T]) -> T | None:
        return await ask(self.app, dialog)

    def switch_to(self, stack: Stack | None) -> None:
        self.dismiss(stack)

    # Drawing

    async def _redraw(self) -> None:
        if self.is_mounted and self.is_attached:
            self.pane.redraw()
            self._tabs.show(
                tab_labels(self.bench, self.keys, list(self.panes)), list(self.panes).index(self.pane.NAME)
            )
            for bar in self._bars:
                bar.repaint()
            self._prompter.consider()
            if self.bench.updating and not self.tasks.is_running("rows"):
                self.tasks.start("rows", self._follow_update)

    async def _follow_update(self) -> None:
        """Every row may change all the time. They are repainted a few at once, so that a key never waits long."""
        while self.bench.updating:
            for stripe in range(_STRIPES):
                self.pane.rows.repaint(range(stripe, self.pane.rows.size.height, _STRIPES))
                await asyncio.sleep(_SPINNER_SECONDS / _STRIPES)

    def _animate_frame(self) -> None:
        if self._note and time.monotonic() > self._note_until:
            self._note = ""
        elif not self.bench.updating and not self.bench.planner.is_slow:
            return
        self._redraw_soon()

    def on_resize(self) -> None:
        self.call_after_refresh(self._redraw_soon)

    def on_screen_resume(self) -> None:
        self._redraw_soon()

    def _status(self, width: int) -> Text:
        return literal(self._note, "accent") if self._note else status_line(self.bench, width)

    def _key_bar(self, width: int) -> Text:
        hints = [*["stop"] * self.bench.updating, *self.pane.hints()]
        return key_bar(None if self.pane.filtering else hints, self.keys, width)

    # Keys

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        typed = event.character if event.is_printable and event.character else ""
        self._note = ""
        if not (self.pane.filtering and self.pane.type_into_filter(event.key, typed)):
            action = self.keys.action(typed.strip() or event.key, self.pane.NAME)
            if action:
                self.perform(action)
        self._redraw_soon()

    def on_paste(self, event: events.Paste) -> None:
        if self.pane.filtering:
            self.pane.type_into_filter("", " ".join(event.text.split()))

    def perform(self, action: Action) -> None:
        if not action.applies_in(self.pane.NAME):
            self.show_pane(action.panes[0])
        method = f"action_{action.name}"
        try:
            if action.name.startswith("show_"):
                self.show_pane(action.name.removeprefix("show_"))
            else:
                (getattr(self.pane, method, None) or getattr(self, method))()
        except Exception as error:
            self.shell.report(error)
        self._redraw_soon()
        self.call_after_refresh(self._redraw_soon)

    def action_update(self) -> None:
        self.begin(approving.update)

    def action_refresh(self) -> None:
        self.begin(lambda host: approving.propose(host, Request(Kind.REFRESH)))

    def action_destroy(self) -> None:
        self.begin(lambda host: approving.propose(host, Request(Kind.DESTROY)))

    def action_stop(self) -> None:
        if self.bench.updating:
            self.begin(stopping.stop_update)
        elif self.tasks.is_running("flow"):
            self.tasks.cancel("flow")
        else:
            self.say(f"No update is running. {self.keys['quit']} quits.")

    def action_quit(self) -> None:
        if self.bench.updating:
            self.begin(stopping.stop_and_quit)
        else:
            self.app.exit()

    def action_preview_again(self) -> None:
        self.bench.planner.preview_again()

    def action_watch(self) -> None:
        self.bench.planner.toggle_watching()
        paused = f"Paused: a save doesn't run the program. {self.keys['preview_again']} previews once."
        self.say("Watching for saves." if self.bench.planner.watching else paused)

    def action_fix(self) -> None:
        self.begin(fixing.fix)

    def action_edit(self) -> None:
        self.begin(lambda host: outside.open_editor(host, Location(str(self.bench.program_file))))

    def action_stacks(self) -> None:
        self.begin(stacks.switch_stack)

    def action_palette(self) -> None:
        provider = provider_of(
            commands(self.keys, self.perform, self.shell.palettes, self.shell.choose_theme)
        )
        self.app.push_screen(CommandPalette([provider], placeholder="Search actions and themes…"))

    def action_help(self) -> None:
        self.begin(lambda host: host.ask(Help(self.keys, self.pane.NAME)))
