"""The screen of the cluster's Stacks: the last tab, or the only one where no project is open."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

from rich.text import Text

from engine.model.access import Access
from tui.flows import gitops
from tui.models.events import ClusterStacksChanged, PendingPlanChanged
from tui.models.gitops import GitOpsModel
from tui.panes.gitops import PendingPane, StacksPane
from tui.preferences.actions import BY_NAME, GITOPS, GITOPS_ACTIONS, KeyAction
from tui.preferences.offered import NEEDED_ACCESS
from tui.screens.panes import AppServices, PaneScreen
from tui.views.text import literal, spread


class GitOpsScreen(PaneScreen[KeyAction]):
    """The GitOps screen. Its result is the action that the screen below it should perform."""

    ACTIONS = GITOPS_ACTIONS
    NEEDED_ACCESS: ClassVar = {**NEEDED_ACCESS, "preview_again": Access.UPDATE}

    def __init__(
        self,
        services: AppServices,
        sandbox: Path | None,
        tabs: Sequence[str] = (GITOPS,),
        labels: Callable[[], Sequence[Text]] = lambda: [literal("GitOps")],
        guard_title: Callable[[], str] = lambda: "",
    ) -> None:
        super().__init__(services, tabs)
        self.model = GitOpsModel(sandbox, self.tasks, services.access)
        self.model.events.subscribe(lambda _: self.redraw_soon(), ClusterStacksChanged, PendingPlanChanged)
        self.panes = {kind.NAME: kind(self, self.model) for kind in (StacksPane, PendingPane)}
        self.pane = self.panes[GITOPS]
        self._labels = labels
        self._guard_title = guard_title
        self._has_left = False

    def on_mount(self) -> None:
        self.model.start()

    async def on_unmount(self) -> None:
        await self.model.close()

    def show_pane(self, name: str) -> None:
        if name in self.panes:
            super().show_pane(name)
        elif name in self.tabs:
            self._leave(BY_NAME[f"show_{name}"])

    def _leave(self, action: KeyAction) -> None:
        if not self._has_left:
            self._has_left = True
            self.dismiss(action)

    def perform(self, action: KeyAction) -> None:
        if not self._has_left:
            super().perform(action)

    def after_redraw(self) -> None:
        """While there are no Stacks, give the whole tab to the text that says how to start."""
        pane, is_empty = self.panes[GITOPS], not self.model.stacks
        pane.detail.styles.display = "none" if is_empty else None
        pane.rows.styles.height = "1fr" if is_empty else None
        pane.rows.styles.max_height = "100%" if is_empty else None

    def header(self, width: int) -> Text:
        client = self.model.client
        place = literal("GitOps", "heading")
        if client:
            cluster = "sandbox (pods simulated)" if self.model.is_sandbox else client.cluster
            place += Text.assemble(("  cluster: ", "muted"), literal(cluster))
        if self.model.not_set_up:
            return spread(place, literal("not set up", "muted"), width)
        is_live = client is not None and not client.problem
        return spread(
            place, literal("live", "muted") if is_live else literal("not connected", "warning"), width
        )

    def tab_bar(self) -> tuple[Sequence[Text], int]:
        return self._labels(), self.tabs.index(GITOPS)

    def guard_title(self) -> str:
        return self._guard_title()

    def status(self, width: int) -> Text:
        client = self.model.client
        if client and client.namespace:
            return literal(
                f"Only the namespace {client.namespace}: you may not list Stacks in all namespaces.", "muted"
            )
        return Text()

    def action_update(self) -> None:
        self.begin(lambda ui: gitops.approve(ui, self.model))

    def action_preview_again(self) -> None:
        self.begin(lambda ui: gitops.request_run(ui, self.model))

    def action_quit(self) -> None:
        self._leave(BY_NAME["quit"])
