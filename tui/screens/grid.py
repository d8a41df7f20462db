"""The screen of every stack below a folder. A stack's own screen opens on top of it, with the cell's plan."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.screen import Screen

from engine.model.access import Access
from engine.model.errors import PassphraseError
from engine.model.references import StackName
from engine.platform.projects import Platform
from tui.flows import stacks, stopping
from tui.flows.platform_update import update_in_order
from tui.flows.unlocking import ask_passphrase
from tui.models.events import GridChanged, ModelEvent
from tui.models.grid import GridModel
from tui.models.grid_cell import Cell
from tui.models.link import Link
from tui.panes.grid import GridPane
from tui.preferences.actions import GRID_ACTIONS
from tui.preferences.offered import NEEDED_ACCESS
from tui.screens.compare import CompareScreen
from tui.screens.main import MainScreen
from tui.screens.panes import AppServices, PaneScreen
from tui.views.grid_frame import grid_header, grid_status

T = TypeVar("T")


class GridScreen(PaneScreen[None]):
    ACTIONS = GRID_ACTIONS
    NEEDED_ACCESS: ClassVar = {**NEEDED_ACCESS, "stacks": Access.FULL}
    pane: GridPane

    def __init__(
        self, services: AppServices, platform: Platform, stage: str | None, link: Link | None = None
    ) -> None:
        super().__init__(services, [GridPane.NAME])
        self._link = link
        self.model = GridModel(platform, self.tasks)
        self.model.events.subscribe(lambda _: None if self.model.opened else self.redraw_soon(), ModelEvent)
        self.pane = GridPane(self, stage)
        self.panes = {self.pane.NAME: self.pane}

    def on_mount(self) -> None:
        self.model.start()
        if link := self._link:
            self.begin(lambda _: self._follow(link))

    async def on_unmount(self) -> None:
        await stopping.let_running_steps_end(self)
        await self.model.close()

    # Drawing

    def header(self, width: int) -> Text:
        return grid_header(self.model, width)

    def tab_bar(self) -> tuple[Sequence[Text], int]:
        return [Text()], 0

    def status(self, width: int) -> Text:
        return grid_status(self.model)

    def is_animated(self) -> bool:
        planners = (cell.planner for cell in self.model.cells.values())
        return not self.model.opened and (
            self.model.updating or any(each and each.is_slow for each in planners)
        )

    def is_busy(self) -> bool:
        """Keys that are typed ahead wait for the cells, since what they do depends on the cursor."""
        return not self.model.is_loaded or super().is_busy()

    # Actions

    def _begin_at_cursor(
        self, flow: Callable[[StackName], Awaitable[object]], *, needs_stack: bool = True
    ) -> None:
        place = self.pane.place
        if self.model.updating:
            self.say("An update is running.")
        elif place is None or (needs_stack and self.pane.cell is None):
            self.say("There is no stack here.")
        else:
            self.begin(lambda _: flow(place))

    def open_stack(self) -> None:
        self._begin_at_cursor(self._open if self.pane.cell else self._choose, needs_stack=False)

    def action_stacks(self) -> None:
        self._begin_at_cursor(self._choose, needs_stack=False)

    def action_update(self) -> None:
        self._begin_at_cursor(lambda name: update_in_order(self, name))

    def action_compare(self) -> None:
        self._begin_at_cursor(self._compare)

    def action_fix(self) -> None:
        failure = self.pane.cell.failure if self.pane.cell else None
        if failure and isinstance(cause := failure.cause, PassphraseError):
            self.begin(lambda ui: ask_passphrase(ui, cause))
        else:
            self.open_stack()

    def action_preview_again(self) -> None:
        self.tasks.start("plan all", lambda: self.model.plan(list(self.model.cells.values()), again=True))

    def action_stop(self) -> None:
        stopping.stop(self)

    def action_quit(self) -> None:
        stopping.quit_app(self)

    # Flows

    async def _show(self, screen: Screen[T]) -> T | None:
        result: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        self.app.push_screen(screen, result.set_result)
        return await asyncio.shield(result)

    async def _follow(self, link: Link) -> None:
        await self.model.events.until(lambda: self.model.is_loaded, GridChanged)
        name = StackName(link.project, link.stack)
        if name in self.model.cells:
            self.pane.go_to(name)
            await self._open(name, link)
        elif link.project:
            self.say(f"There is no stack {name} here.")
        elif link.tab:
            self.say("Here a link to a tab must name a project and a stack.")

    async def _open(self, name: StackName, link: Link | None = None) -> None:
        """Show a stack's screen, and then those of the stacks that the user switches to."""
        model = self.model
        try:
            while cell := model.cells.get(name):
                following, link = await self._show_stack(cell, link), None
                if following is None:
                    self.tasks.start("discover", lambda: model.read_stores(discover=True))
                    break
                await model.read_stores(discover=True)
                name = following
                self.pane.go_to(name)
        finally:
            model.opened = None
            model.retry_passphrase()

    async def _show_stack(self, cell: Cell, link: Link | None) -> StackName | None:
        platform, name = self.model.platform, cell.name
        await self.model.plan([cell])
        if cell.planner is None:
            return None
        self.model.opened, self.model.queue.first = cell, name
        async with platform.using(name) as stack:
            following = await self._show(
                MainScreen(self.services, platform.projects[name.project], stack, cell.planner, link)
            )
        cell.objects_due = 0
        return StackName(name.project, following.name) if following else None

    async def _choose(self, place: StackName) -> None:
        chosen = await stacks.choose_stack(self.app, self.model.platform.projects[place.project], place.stack)
        await self.model.read_stores(discover=True)
        if chosen:
            self.pane.go_to(name := StackName(place.project, chosen.name))
            await self._open(name)

    async def _compare(self, name: StackName) -> None:
        project = self.model.platform.projects[name.project]
        if other := await stacks.choose_other_stack(self, project, name.stack):
            target = await self._show(CompareScreen(self.services, project, name.stack, other))
            self.model.retry_passphrase()
            if cell := self.model.cells.get(StackName(name.project, target or "")):
                self.pane.go_to(cell.name)
                await self.model.plan([cell], again=True)
