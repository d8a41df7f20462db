"""The Textual app. It paints an outline first, then loads the screens. It also applies the user's theme."""

import asyncio
import importlib
import logging
import os
import signal
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, ClassVar

import textual.screen
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.signal import Signal

from engine.api.ahead import start_deriving_key
from engine.api.local import NOTICES
from engine.model.access import Access
from engine.model.diagnostic import Diagnostic
from themes import STYLESHEET
from tui.collector import resume_collector
from tui.models.failure import describe_failure
from tui.models.requests import OpenRequest, RestartRequest
from tui.models.tasks import Tasks
from tui.preferences.actions import ACTIONS
from tui.preferences.files import Preferences, folders_to_watch, load_preferences, remember_theme
from tui.preferences.keys import Keymap
from tui.preferences.palette import DEFAULT, Palette
from tui.signals import stopped_by_signals
from tui.views.text import literal, printable
from tui.widgets.bar import Bar

_log = logging.getLogger(__name__)

_NOTICE_SECONDS = 120


# Only changed lines are painted, so a frame is cheap. At the default rate, waiting for the next frame would be most
# of the delay after a key.
setattr(textual.screen, "UPDATE_PERIOD", 1 / 240)  # noqa: B010


class _NoticeHandler(logging.Handler):
    def __init__(self, app: App[RestartRequest]) -> None:
        super().__init__()
        self._app = app

    def emit(self, record: logging.LogRecord) -> None:
        self._app.notify(printable(record.getMessage()), timeout=_NOTICE_SECONDS, markup=False)


class StackdeckApp(App[RestartRequest], inherit_bindings=False):
    """The app. It exits with a `RestartRequest` when the user chose something that needs a restart."""

    TITLE = "Stackdeck"
    CSS_PATH = STYLESHEET
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = []

    def __init__(self, request: OpenRequest) -> None:
        super().__init__()
        self.tasks = Tasks(self.report)
        self.preferences = Preferences()
        self.crash: Exception | None = None
        """The unhandled exception that ended the app."""
        self.access = request.access
        self.url = request.url
        self._request = request
        self._handlers = ExitStack()
        self.preferences_changed = Signal[Preferences](self, "preferences")
        self._painted = asyncio.Event()
        self._palette: Palette | None = None
        self.animation_level = "none"
        self._use(load_preferences())

    def compose(self) -> ComposeResult:
        """Draw an outline of the main screen, shown while the engine loads."""
        shown = "show_gitops" if self._request.gitops else "show_"
        tabs = (
            action for action in ACTIONS if action.name.startswith(shown) and not self._request.saved_plan
        )
        yield Bar(lambda _: literal("Stackdeck", "heading"), id="header")
        line = "".join(f" {self.keys[each.name]} {each.label}  " for each in tabs)
        yield Bar(lambda _: literal(line, "muted"), id="tabs")

    def on_ready(self) -> None:
        self._painted.set()

    def on_mount(self) -> None:
        for problem in self.preferences.problems:
            self._show_problem(problem)
        self.tasks.start("open", self._open)
        if self.access is Access.FULL:
            self.tasks.start("preferences", self._watch_preferences)
        notices = _NoticeHandler(self)
        NOTICES.addHandler(notices)
        self._handlers.callback(NOTICES.removeHandler, notices)
        if not self.is_headless:
            self._handlers.enter_context(stopped_by_signals(self.exit, self.exit))
        if not self.is_headless and not self.is_web:
            self._resume_only_after_suspension()
            self.set_interval(1, self._exit_without_terminal)

    async def on_unmount(self) -> None:
        from engine.api.local import end_attached

        end_attached()
        await self.tasks.close()
        self._handlers.close()

    def _resume_only_after_suspension(self) -> None:
        """Pass SIGCONT to Textual only after a SIGTSTP.

        Textual starts another input thread at each SIGCONT, and that thread can keep the process from ending.
        A closed terminal sends SIGCONT, and so does `timeout`.
        """
        suspend, resume = signal.getsignal(signal.SIGTSTP), signal.getsignal(signal.SIGCONT)
        is_suspended = False

        def on_suspend(*arguments: Any) -> None:
            nonlocal is_suspended
            if self.is_running and callable(suspend):
                is_suspended = True
                suspend(*arguments)

        def on_continue(*arguments: Any) -> None:
            nonlocal is_suspended
            if is_suspended and callable(resume):
                # After `bg` this stops the process again, and `fg` leads here once more before it returns.
                resume(*arguments)
                is_suspended = False

        signal.signal(signal.SIGTSTP, on_suspend)
        signal.signal(signal.SIGCONT, on_continue)

    def _exit_without_terminal(self) -> None:
        """Exit if the terminal is gone. Not every shell forwards SIGHUP."""
        if not os.isatty(0):
            self.exit()

    def _handle_exception(self, error: Exception) -> None:
        self.crash = self.crash or error
        super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Exit without Textual's traceback, whose local variables may hold secrets. The caller reports `crash`."""
        self.panic()

    def report(self, error: Exception) -> None:
        _log.debug("a failure in the workbench", exc_info=error)
        self._show_problem(describe_failure(error))

    def _show_problem(self, problem: Diagnostic) -> None:
        text = "\n".join(map(printable, f"{problem.headline}\n{problem.hint}".strip().split("\n")))
        self.notify(text, severity="error", timeout=12, markup=False)

    async def _open(self) -> None:
        await self._painted.wait()
        request = self._request
        if not request.gitops and not request.saved_plan:
            await asyncio.to_thread(
                start_deriving_key, request.folder, request.stack, sandbox=request.sandbox
            )
        opening = await asyncio.to_thread(importlib.import_module, "tui.screens.opening")
        resume_collector()
        await opening.open_screens(self, self._request)

    # Preferences

    @property
    def keys(self) -> Keymap:
        return self.preferences.keymap

    @property
    def palettes(self) -> list[Palette]:
        return list(self.preferences.palettes.values())

    def choose_theme(self, name: str) -> None:
        self._use(replace(self.preferences, theme=name))
        if self.access is Access.FULL:
            self.tasks.start("remember", lambda: asyncio.to_thread(remember_theme, name))

    async def _watch_preferences(self) -> None:
        await self._painted.wait()
        from watchfiles import awatch

        if folders := await asyncio.to_thread(folders_to_watch):
            changes = awatch(
                *folders, recursive=False, watch_filter=lambda _, path: path.endswith((".yaml", ".yml"))
            )
            async for _ in changes:
                self._use(await asyncio.to_thread(load_preferences, self.preferences))
                self.clear_notifications()
                for problem in self.preferences.problems:
                    self._show_problem(problem)

    def _use(self, preferences: Preferences) -> None:
        self.preferences = preferences
        palette = preferences.palettes.get(preferences.theme) or preferences.palettes[DEFAULT]
        if palette != self._palette:
            if self._palette:
                self.console.pop_theme()
            self._palette = palette
            self.console.push_theme(palette.text_styles())
            self.register_theme(palette.widget_theme())
            self.set_reactive(App.theme, palette.name)
            self.mutate_reactive(App.theme)
        self.preferences_changed.publish(preferences)
