"""The screen that compares two stacks of a project, and copies config from one to the other."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import TypeVar, cast

from rich.text import Text

from engine.api.project import OpenProject
from engine.model.errors import StackdeckError
from tui.dialogs.question import YES, Question
from tui.flows.context import StackContext
from tui.flows.unlocking import with_passphrase
from tui.models.failure import describe_failure
from tui.panes.compare import ComparePane
from tui.preferences.compare_actions import COMPARE_ACTIONS
from tui.screens.panes import AppServices, PaneScreen
from tui.views.comparison import copy_lines
from tui.views.diagnostics import diagnostic_lines
from tui.views.markdown import comparison_markdown
from tui.views.text import literal, plural, sections

T = TypeVar("T")


class CompareScreen(PaneScreen[str | None]):
    """It is dismissed with the name of the stack whose config it changed, or None."""

    ACTIONS = COMPARE_ACTIONS

    def __init__(self, services: AppServices, project: OpenProject, source: str, target: str) -> None:
        super().__init__(services, [ComparePane.NAME])
        self.pane = self._pane = ComparePane(self, self._close)
        self.panes = {self.pane.NAME: self.pane}
        self._project = project
        self._source, self._target = source, target
        self._is_copying = False

    def on_mount(self) -> None:
        self.action_preview_again()

    async def on_unmount(self) -> None:
        await self.tasks.close()

    def header(self, width: int) -> Text:
        return literal(f"{self._project.project.name} / {self._source} → {self._target}", "heading")

    def tab_bar(self) -> tuple[Sequence[Text], int]:
        return [literal("Compare")], 0

    def status(self, width: int) -> Text:
        if self.tasks.is_running("flow"):
            return literal(
                "Copying…" if self._is_copying else "Comparing…" if self.is_active else "", "muted"
            )
        return literal(f"Ticked config values are copied from {self._source} to {self._target}.", "muted")

    def is_busy(self) -> bool:
        """Keys wait for a copy, so that leaving can't hide that the file was changed."""
        return self._is_copying or super().is_busy()

    def action_preview_again(self) -> None:
        self.begin(lambda _: self._compare(self._source, self._target))

    def action_stacks(self) -> None:
        self.begin(lambda _: self._compare(self._target, self._source))

    def action_fix(self) -> None:
        self.begin(lambda _: self._compare(self._source, self._target, ask=True))

    def action_update(self) -> None:
        self.begin(lambda _: self._copy())

    def action_copy_review(self) -> None:
        async def copy() -> None:
            if comparison := self._pane.comparison:
                text = await asyncio.to_thread(comparison_markdown, comparison)
                self.pane.copy(text, "the comparison as Markdown")

        self.tasks.start("copy", copy)

    def action_quit(self) -> None:
        self.app.exit()

    def _close(self) -> None:
        self.dismiss(None)

    async def _compare(self, source: str, target: str, *, ask: bool = False) -> None:
        compare = partial(self._project.compare_stacks, source, target, ask=ask)
        try:
            comparison = await self._unlocked(compare)
        except StackdeckError as error:
            self._pane.problem = diagnostic_lines(describe_failure(error))
        else:
            self._source, self._target = source, target
            self._pane.show(comparison)

    async def _copy(self) -> None:
        comparison, values = self._pane.comparison, self._pane.ticked
        if not comparison or not values:
            self.say(f"Tick the config values to copy with {self.keys['tick']}.")
            return
        source, target = comparison.source, comparison.target
        title = f"Copy {plural(len(values), 'config value')} from {source} to {target}?"
        note = literal(f"This changes the config file of {target}. Nothing is applied.", "muted")
        if await self.ask(Question(title, sections(copy_lines(comparison, values), [note]))) != YES:
            return
        self._is_copying = True
        try:
            await self._unlocked(partial(self._project.copy_config, source, target, [v.path for v in values]))
        finally:
            self._is_copying = False
        self.dismiss(target)

    async def _unlocked(self, work: Callable[[], T]) -> T:
        """Run `work` in a thread, and ask for the passphrase if it needs one."""
        # The flow uses only `ask` and `model.unlock`, which a project has too.
        ui = cast(StackContext, SimpleNamespace(ask=self.ask, model=self._project))
        return await with_passphrase(ui, lambda: asyncio.to_thread(work))
