"""The Textual app: it opens a project and a stack, and applies the user's theme."""

import asyncio
import logging
import signal
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from textual.app import App
from textual.binding import BindingType
from watchfiles import awatch

from engine.model.diagnostic import Diagnostic
from engine.model.errors import NoProjectError, NoStackError
from engine.stack import OpenProject, Stack
from themes import STYLESHEET
from tui.flows.stacks import choose_stack
from tui.flows.unlocking import refuse_to_prompt
from tui.flows.welcome import Wish, choose_project
from tui.models.tasks import Tasks
from tui.preferences.files import Preferences, folders_to_watch, load_preferences, remember_theme
from tui.preferences.keys import Keymap
from tui.preferences.palette import DEFAULT, Palette
from tui.screens.dialog import ask
from tui.screens.main import MainScreen
from tui.screens.question import Question
from tui.views.diagnostics import describe_failure, diagnostic_lines
from tui.views.text import printable

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Opening:
    folder: Path
    stack: str | None = None
    sandbox: bool = False


class StackdeckApp(App[Wish], inherit_bindings=False):
    """It ends with a wish when the user has asked for something that needs a fresh start."""

    TITLE = "Stackdeck"
    CSS_PATH = STYLESHEET
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = []

    def __init__(self, opening: Opening) -> None:
        super().__init__()
        self.tasks = Tasks(self.report)
        self.preferences = Preferences()
        self._opening = opening
        self._palette: Palette | None = None
        self.animation_level = "none"
        self._use(load_preferences())

    def on_mount(self) -> None:
        for problem in self.preferences.problems:
            self._complain(problem)
        self.tasks.start("open", self._open)
        self.tasks.start("preferences", self._watch_preferences)
        if not self.is_headless:
            for number in signal.SIGTERM, signal.SIGHUP:
                asyncio.get_running_loop().add_signal_handler(number, self.exit)

    async def on_unmount(self) -> None:
        await self.tasks.close()

    def report(self, error: Exception) -> None:
        _log.debug("a failure in the workbench", exc_info=error)
        self._complain(describe_failure(error))

    def _complain(self, problem: Diagnostic) -> None:
        text = "\n".join(map(printable, f"{problem.headline}\n{problem.hint}".strip().split("\n")))
        self.notify(text, severity="error", timeout=12, markup=False)

    # Opening

    async def _open(self) -> None:
        while True:
            try:
                return await self._work_on(await self._open_project())
            except Exception as error:
                lines = diagnostic_lines(describe_failure(error))
                if (
                    await ask(self, Question("This can't be opened", lines, ["exit", "try again"]))
                    != "try again"
                ):
                    return self.exit(return_code=1)

    async def _open_project(self) -> OpenProject | Wish | None:
        opening = self._opening
        try:
            return await asyncio.to_thread(
                OpenProject, opening.folder, sandbox=opening.sandbox, prompt=refuse_to_prompt
            )
        except NoProjectError:
            choice = await choose_project(self, opening.folder)
        if not isinstance(choice, Path):
            return choice
        self._opening = replace(opening, folder=choice)
        return await self._open_project()

    async def _work_on(self, project: OpenProject | Wish | None) -> None:
        if not isinstance(project, OpenProject):
            return self.exit(project)
        stack: Stack | None
        try:
            stack = await asyncio.to_thread(project.open, self._opening.stack)
        except NoStackError as error:
            stack = await choose_stack(self, project, None, str(error) if self._opening.stack else "")
        while stack:
            following: asyncio.Future[Stack | None] = asyncio.get_running_loop().create_future()
            self.push_screen(MainScreen(self, project, stack), following.set_result)
            stack = await asyncio.shield(following)
        return self.exit()

    # Preferences

    @property
    def keys(self) -> Keymap:
        return self.preferences.keymap

    @property
    def palettes(self) -> list[Palette]:
        return list(self.preferences.palettes.values())

    def choose_theme(self, name: str) -> None:
        self._use(replace(self.preferences, theme=name))
        self.tasks.start("remember", lambda: asyncio.to_thread(remember_theme, name))

    async def _watch_preferences(self) -> None:
        if folders := await asyncio.to_thread(folders_to_watch):
            changes = awatch(
                *folders, recursive=False, watch_filter=lambda _, path: path.endswith((".yaml", ".yml"))
            )
            async for _ in changes:
                self._use(await asyncio.to_thread(load_preferences, self.preferences))
                self.clear_notifications()
                for problem in self.preferences.problems:
                    self._complain(problem)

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
        for screen in self.screen_stack:
            if isinstance(screen, MainScreen):
                screen.bench.changed()
