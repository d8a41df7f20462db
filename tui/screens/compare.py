"""The screen that compares two stacks of a project, and copies config from one to the other."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, TypeVar

from rich.text import Text

from engine.api.project import OpenProject, lifts_guard
from engine.model.access import Access
from engine.model.errors import StackdeckError
from tui.dialogs.question import YES, Question
from tui.flows.guarding import apply_guard
from tui.flows.unlocking import with_passphrase
from tui.models.failure import describe_failure
from tui.panes.compare import ComparePane
from tui.preferences.compare_actions import COMPARE_ACTIONS
from tui.preferences.offered import NEEDED_ACCESS
from tui.screens.panes import AppServices, PaneScreen
from tui.views.comparison import copy_lines
from tui.views.diagnostics import diagnostic_lines
from tui.views.markdown import comparison_markdown
from tui.views.text import literal, plural, sections

T = TypeVar("T")


class CompareScreen(PaneScreen[str | None]):
    """It is dismissed with the name of the stack that values were copied to, or None.

    That is `source` if the user has swapped the two.
    """

    ACTIONS = COMPARE_ACTIONS
    NEEDED_ACCESS: ClassVar = {**NEEDED_ACCESS, **dict.fromkeys(("update", "tick", "tick_all"), Access.FULL)}

    def __init__(self, services: AppServices, project: OpenProject, source: str, target: str) -> None:
        super().__init__(services, [ComparePane.NAME])
        self.pane = self._pane = ComparePane(self, self._close)
        self.panes = {self.pane.NAME: self.pane}
        self.model = project
        self._source, self._target = source, target
        self._is_comparing = self._is_copying = False

    def on_mount(self) -> None:
        self.action_preview_again()

    async def on_unmount(self) -> None:
        await self.tasks.close()

    def header(self, width: int) -> Text:
        return literal(f"{self.model.project.name} / {self._source} → {self._target}", "heading")

    def tab_bar(self) -> tuple[Sequence[Text], int]:
        return [literal("Compare")], 0

    def status(self, width: int) -> Text:
        if self._is_comparing:
            return literal("Comparing…", "muted")
        if self.services.access is not Access.FULL:
            return Text()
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
        self.begin(lambda _: self._copy_ticked())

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
        compare = partial(self.model.compare_stacks, source, target, ask=ask)
        self._is_comparing = True
        try:
            comparison = await self._unlocked(compare)
        except StackdeckError as error:
            self._pane.problem = diagnostic_lines(describe_failure(error))
        else:
            self._source, self._target = source, target
            self._pane.show(comparison)
        finally:
            self._is_comparing = False
            self.redraw_soon()

    async def _copy_ticked(self) -> None:
        if not self._pane.ticked:
            self.say(f"Tick the config values to copy with {self.keys['tick']}.")
            return
        self._is_copying = True
        try:
            # The question must show what the files hold now.
            await self._compare(self._source, self._target)
            if await self._confirmed():
                paths = [each.path for each in self._pane.ticked]
                await self._unlocked(partial(self.model.copy_config, self._source, self._target, paths))
                self.dismiss(self._target)
        finally:
            self._is_copying = False

    async def _confirmed(self) -> bool:
        comparison, values = self._pane.comparison, self._pane.ticked
        if self._pane.problem or not comparison:
            return False
        if not values:
            self.say("The ticked values no longer differ.")
            return False
        title = f"Copy {plural(len(values), 'config value')} from {self._source} to {self._target}?"
        file = self.model.project.stack_file(self._target).name
        note = literal(f"This changes {file}. Nothing is applied.", "muted")
        question = Question(title, sections(copy_lines(comparison, values), [note]))
        # On a guarded target, any other value for the guard turns it off.
        if any(lifts_guard(each.path, None) for each in values):
            await apply_guard(question, self.model.project, self._target)
        return await self.ask(question) == YES

    async def _unlocked(self, work: Callable[[], T]) -> T:
        """Run `work` in a thread, and ask for the passphrase if it needs one."""
        return await with_passphrase(self, lambda: asyncio.to_thread(work))
