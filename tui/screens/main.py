"""The screen of one open stack."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar, cast

from rich.text import Text

from engine.api.project import OpenProject
from engine.api.stack import Stack
from engine.model.diagnostic import Location
from engine.model.errors import PassphraseError
from engine.model.plan import Kind, Request
from tui.dialogs.dialog import Dialog
from tui.flows import approving, external_programs, fixing, guarding, stacks, stopping
from tui.models.events import (
    DownloadProgressed,
    LiveObjectsChanged,
    PlanChanged,
    ProposalChanged,
    StoredStateChanged,
    UpdateEnded,
    UpdateStarted,
)
from tui.models.link import Link
from tui.models.planner import Planner
from tui.models.workbench import WorkbenchModel
from tui.panes.history import HistoryPane
from tui.panes.preview import PreviewPane
from tui.panes.resources import ResourcesPane
from tui.panes.values import ConfigPane, OutputsPane
from tui.preferences.actions import ACTIONS, GITOPS, KeyAction
from tui.screens.compare import CompareScreen
from tui.screens.panes import SPINNER_SECONDS, AppServices, PaneScreen
from tui.views.frame import backend_line, guard_title, header_line, status_line, tab_labels

if TYPE_CHECKING:
    from tui.screens.gitops import GitOpsScreen

T = TypeVar("T")

_STRIPES = 6
# For words such as "2 min ago".
_CLOCK_SECONDS = 30
_PANES = PreviewPane, ResourcesPane, OutputsPane, HistoryPane, ConfigPane
# A quick preview is drawn once, with its result. A slow one, and an update's progress, are drawn at each spinner tick.
_REDRAW_ON = (
    PlanChanged,
    ProposalChanged,
    DownloadProgressed,
    StoredStateChanged,
    LiveObjectsChanged,
    UpdateStarted,
    UpdateEnded,
)


class MainScreen(PaneScreen[Stack]):
    """The main screen. Its result is the stack to open next."""

    ACTIONS = ACTIONS

    def __init__(
        self,
        services: AppServices,
        project: OpenProject,
        stack: Stack,
        planner: Planner | None = None,
        link: Link | None = None,
    ) -> None:
        super().__init__(services, [*(kind.NAME for kind in _PANES), GITOPS])
        self.model = WorkbenchModel(project, stack, self.tasks, planner)
        self.model.events.subscribe(lambda _: self.redraw_soon(), *_REDRAW_ON)
        self.model.events.subscribe(lambda _: self.tasks.start("rows", self._follow_update), UpdateStarted)
        self.panes = {kind.NAME: kind(self) for kind in _PANES}
        self._history = cast(HistoryPane, self.panes[HistoryPane.NAME])
        self.pane = self.panes["preview"]
        self._prompter = fixing.FixPrompter(self)
        self._gitops: GitOpsScreen | None = None
        self._link = link

    def on_mount(self) -> None:
        self.model.start()
        self.set_interval(_CLOCK_SECONDS, self.redraw_soon)
        if self._link and self._link.tab:
            self._history.linked = self._link.update
            self.call_later(self.show_pane, self._link.tab)

    async def on_unmount(self) -> None:
        await stopping.let_running_steps_end(self)
        await self.model.close()

    def switch_to(self, stack: Stack | None) -> None:
        self.dismiss(stack)

    def show_pane(self, name: str) -> None:
        """Switch tabs. The GitOps tab is a separate screen on top of this one, which keeps running."""
        if name != GITOPS:
            super().show_pane(name)
        elif self._gitops is None:
            from tui.screens.gitops import GitOpsScreen

            sandbox = self.model.project.sandbox
            kubeconfig = sandbox.kubeconfig if sandbox else None
            self._gitops = GitOpsScreen(
                self.services, kubeconfig, self.tabs, self._tab_labels, self.guard_title
            )
            self.app.push_screen(self._gitops, self._come_back)

    def _come_back(self, action: KeyAction | None) -> None:
        self._gitops = None
        if action:
            self.perform(action)

    def perform(self, action: KeyAction) -> None:
        # A key that was typed ahead was meant for the GitOps tab, and must not act on this stack.
        if self._gitops is None:
            super().perform(action)

    async def ask(self, dialog: Dialog[T]) -> T | None:
        await guarding.apply_guard(dialog, self.model.stack.project, self.model.stack.name)
        return await super().ask(dialog)

    # Drawing

    def guard_title(self) -> str:
        return guard_title(self.model)

    def header(self, width: int) -> Text:
        return header_line(self.model, width)

    def tab_bar(self) -> tuple[Sequence[Text], int]:
        return self._tab_labels(), self.tabs.index(self.pane.NAME)

    def _tab_labels(self) -> list[Text]:
        return tab_labels(self.model, self.keys, self.tabs)

    def beside_tabs(self, room: int) -> Text:
        return backend_line(self.model, room)

    def status(self, width: int) -> Text:
        return status_line(self.model, width)

    def hints(self) -> Iterable[str]:
        if self.model.updating:
            return ["stop", *self.pane.hints()]
        return [*(["back"] if self.model.is_in_grid else []), "copy_link", *self.pane.hints()]

    def is_animated(self) -> bool:
        return self.model.updating or self.model.planner.is_slow

    def after_redraw(self) -> None:
        self._prompter.consider()
        if self._gitops:
            self._gitops.redraw_soon()

    async def _follow_update(self) -> None:
        """Repaint the rows during an update, a few at a time, so that a key never waits long."""
        while self.model.updating:
            for stripe in range(_STRIPES):
                self.pane.rows.repaint(range(stripe, self.pane.rows.size.height, _STRIPES))
                await asyncio.sleep(SPINNER_SECONDS / _STRIPES)

    # Actions

    def action_update(self) -> None:
        self.begin(approving.update)

    def action_refresh(self) -> None:
        self.begin(lambda ui: approving.propose(ui, Request(Kind.REFRESH)))

    def action_destroy(self) -> None:
        self.begin(lambda ui: approving.propose(ui, Request(Kind.DESTROY)))

    def action_stop(self) -> None:
        stopping.stop(self)

    def action_quit(self) -> None:
        stopping.quit_app(self)

    def action_preview_again(self) -> None:
        self.model.planner.preview_uncached()

    def action_watch(self) -> None:
        self.model.planner.toggle_watching()
        paused = f"Paused: a save doesn't run the program. {self.keys['preview_again']} previews once."
        self.say("Watching for saves." if self.model.planner.watching else paused)

    def action_fix(self) -> None:
        self.begin(fixing.fix)

    def action_edit(self) -> None:
        self.begin(lambda ui: external_programs.open_editor(ui, Location(str(self.model.program_file))))

    def action_copy_link(self) -> None:
        if not self.services.url:
            self.say("Only a workbench in a browser has links. `stackdeck serve` starts one.")
            return
        stack, update = self.model.stack, self._history.rows.item if self.pane is self._history else None
        project = stack.project.name if self.model.is_in_grid else ""
        link = Link(project, stack.name, self.pane.NAME, update.version if update else 0)
        url = f"{self.services.url}/?{link.query}"
        self.pane.copy(url, url)

    def action_stacks(self) -> None:
        self.begin(stacks.switch_stack)

    def action_compare(self) -> None:
        self.begin(lambda _: self._compare())

    async def _compare(self) -> None:
        if self.model.updating:
            self.say("An update is running.")
        elif other := await stacks.choose_other_stack(self, self.model.project, self.model.stack.name):
            screen = CompareScreen(self.services, self.model.project, self.model.stack.name, other)
            self.app.push_screen(screen, self._after_comparison)

    def _after_comparison(self, target: str | None) -> None:
        if target:
            self.begin(lambda ui: stacks.preview_stack(ui, target))
            self.hold_keys()
        elif (failure := self.model.planner.failure) and isinstance(failure.cause, PassphraseError):
            # The passphrase may have been entered for the comparison.
            self.model.planner.invalidate()
