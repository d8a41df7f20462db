"""The model of the grid: every stack below a folder, and the plans of those that the user has asked for.

- The stores are polled. No program runs, and no cluster is asked, for a stack that has no planner.
- A consumer is planned again whenever its producer's planned or stored outputs may have changed.
"""

import asyncio
import time
from collections.abc import Collection, Iterable
from functools import partial

from engine.api.plans import stack_order
from engine.model.errors import StackdeckError
from engine.model.git import Checkout
from engine.model.overview import StackOverview
from engine.model.plan import Plan
from engine.model.references import StackName
from engine.platform.previews import PreviewQueue, planned_outputs
from engine.platform.projects import Platform
from tui.models.events import EventBus, GridChanged, ModelEvent, PlanChanged
from tui.models.grid_cell import Cell, ObjectsRead
from tui.models.planner import Planner
from tui.models.platform_run import PlatformRun
from tui.models.tasks import Tasks

_POLL_SECONDS = 2.0
# Folders, config files and Git are read at every fifth poll.
_POLLS_PER_DISCOVERY = 5
_OBJECTS_SECONDS = 30.0
_PREVIEWS_AT_ONCE = 2


class GridModel:
    def __init__(self, platform: Platform, tasks: Tasks) -> None:
        self.platform = platform
        self.cells: dict[StackName, Cell] = {}
        self.is_loaded = False
        self.checkout: Checkout | None = None
        self.opened: Cell | None = None
        """The stack whose screen is open. That screen follows its objects."""
        self.run: PlatformRun | None = None
        """The running update of several stacks, or the last one."""
        self.queue = PreviewQueue(platform, self._plan_of, _PREVIEWS_AT_ONCE)
        self.events = EventBus()
        """It also passes on the events of every planner."""
        self._tasks = tasks
        self._watch = platform.shared_watch()
        self._reading = asyncio.Lock()
        self._read_due_objects = tasks.on_demand("objects", self._read_objects, pause=0.2)

    def start(self) -> None:
        self._tasks.start("poll", self._poll)
        self._tasks.start("watch", self._watch.run)

    async def close(self) -> None:
        await self._tasks.close()
        for cell in self.cells.values():
            await cell.tasks.close()
        await self.platform.close()

    @property
    def updating(self) -> bool:
        return self.run is not None and self.run.running

    def abandon(self) -> None:
        """Stop waiting for the running steps."""
        self._tasks.cancel("update")

    @property
    def reads(self) -> dict[StackName, frozenset[StackName]]:
        return {name: cell.reads for name, cell in self.cells.items()}

    def consumers(self, producer: StackName) -> list[Cell]:
        return [cell for cell in self.cells.values() if producer in cell.reads]

    def related(self, name: StackName) -> list[Cell]:
        """Return a stack and the stacks of its stage that references link it to, in their order."""
        stage, reads = [each for each in self.cells if each.stack == name.stack], self.reads
        return [
            self.cells[each]
            for each in stack_order.in_order(stack_order.connected(stage, reads, name), reads)
        ]

    def unlock(self, passphrase: str, *, new: bool = False) -> None:
        self.platform.unlock(passphrase, new=new)
        self.retry_passphrase()

    def retry_passphrase(self) -> None:
        for cell in self.cells.values():
            if cell.planner and cell.lacks_passphrase:
                cell.objects_due = 0
                cell.planner.preview_again()

    # Planning

    async def plan(self, cells: Collection[Cell], *, again: bool = False) -> None:
        """Give these stacks planners. With `again`, those that have one are previewed without cached answers."""
        stacks = {}
        for cell in cells:
            try:
                stacks[cell], cell.problem = await self.platform.stack(cell.name), None
            except StackdeckError as error:
                cell.problem = error.diagnostic
        # Nothing is awaited from here on, so each consumer finds its producer's preview under way.
        for cell, stack in stacks.items():
            if cell.planner is None:
                cell.planner = Planner(stack, cell.tasks, partial(self.queue.preview, cell.name))
                cell.planner.events.subscribe(partial(self._on_planner_event, cell), ModelEvent)
                self._watch.add(cell.planner.watcher)
                cell.planner.preview_again()
            elif again:
                cell.objects_due = 0
                cell.planner.preview_uncached()
        self.events.publish(GridChanged())

    async def idle(self, cells: Iterable[Cell]) -> None:
        """Wait until none of these stacks is being planned. One's result can start another's preview."""
        planners = [cell.planner for cell in cells if cell.planner]
        while busy := next((each for each in planners if each.busy), None):
            await busy.idle()

    async def _plan_of(self, name: StackName) -> Plan | None:
        cell = self.cells.get(name)
        if cell is None or cell.planner is None:
            return None
        await cell.planner.idle()
        return cell.plan

    def _on_planner_event(self, cell: Cell, event: ModelEvent) -> None:
        if isinstance(event, PlanChanged) and cell.planner and not cell.planner.is_suspended:
            cell.planned_reads = frozenset(self.queue.reads.get(cell.name, ()))
            self._replan_consumers(cell)
            self._read_due_objects()
        self.events.publish(event)

    def _replan_consumers(self, producer: Cell) -> None:
        outputs = planned_outputs(producer.plan)
        offered = outputs, bool(producer.failure), producer.overview.stamp
        if offered == producer.offered:
            return
        producer.offered = offered
        self._invalidate_consumers(producer.name)
        if outputs is not None and producer.planner and producer.planner.has_seen_save:
            self._tasks.start(f"consumers of {producer.name}", partial(self._plan_consumers, producer))

    def _invalidate_consumers(self, producer: StackName) -> None:
        for cell in self.cells.values():
            if cell.planner and self._has_read(cell, producer):
                cell.planner.invalidate()

    def _has_read(self, consumer: Cell, producer: StackName) -> bool:
        """Whether the consumer's plan, or its running preview, has already taken the producer's outputs."""
        if consumer.planner and consumer.planner.busy:
            has_asked = producer in self.queue.reads.get(consumer.name, ())
            return has_asked and not self.queue.is_waiting(consumer.name, producer)
        return producer in consumer.reads

    async def _plan_consumers(self, producer: Cell) -> None:
        """After a save that changes outputs, plan the stacks that it can reach."""
        names = stack_order.reachable(stack_order.inverted(self.reads), producer.name)
        await self.plan([self.cells[name] for name in names])

    # Reading

    async def read_stores(self, *, discover: bool = False) -> None:
        async with self._reading:
            names = await asyncio.to_thread(self.platform.discover) if discover else list(self.cells)
            known = {name: self.cells[name].overview if name in self.cells else None for name in names}
            overviews = await asyncio.to_thread(self.platform.overviews, known)
            gone = [cell for name, cell in self.cells.items() if name not in overviews]
            self.cells = {
                name: self.cells.get(name) or Cell(name, Tasks(self._tasks.report)) for name in names
            }
            for name, overview in overviews.items():
                self._set_overview(self.cells[name], overview)
            for cell in gone:
                await self._drop(cell)
            self.is_loaded = True
            self.events.publish(GridChanged())
            if discover:
                await asyncio.to_thread(self._read_context, list(self.cells.values()))
                self.events.publish(GridChanged())

    def _set_overview(self, cell: Cell, overview: StackOverview) -> None:
        before, cell.overview = cell.overview, overview
        is_settled = not overview.active_holder and not (cell.planner and cell.planner.is_suspended)
        if before.stamp == overview.stamp or not is_settled:
            return
        cell.objects, cell.objects_due = None, 0
        if cell.planner:
            cell.planner.invalidate()
        else:
            self._replan_consumers(cell)

    async def _drop(self, cell: Cell) -> None:
        if cell.planner:
            self._watch.remove(cell.planner.watcher)
        await cell.tasks.close()
        self._invalidate_consumers(cell.name)

    def _read_context(self, cells: Iterable[Cell]) -> None:
        self.checkout = self.platform.checkout()
        head = self.checkout.commit if self.checkout else ""
        for cell in cells:
            cell.is_guarded = self.platform.is_guarded(cell.name)
            cell.commits_behind = self.platform.commits_behind(cell.name, cell.overview.deployed_commit, head)

    async def _poll(self) -> None:
        while True:
            for count in range(_POLLS_PER_DISCOVERY):
                began = time.monotonic()
                # A stack that is in use keeps its cell, even if its folder has gone.
                await self.read_stores(discover=not (count or self.opened or self.updating))
                self._read_due_objects()
                # A slow store gets at most a fifth of the time.
                await asyncio.sleep(max(_POLL_SECONDS, 4 * (time.monotonic() - began)))

    async def _read_objects(self) -> None:
        for cell in list(self.cells.values()):
            await self.idle(self.cells.values())
            is_due = cell.plan and cell.overview.resources and time.monotonic() >= cell.objects_due
            if is_due and not (self.opened or self.updating or cell.overview.holders):
                await self._read_objects_of(cell)

    async def _read_objects_of(self, cell: Cell) -> None:
        cell.objects_due, stamp = time.monotonic() + _OBJECTS_SECONDS, cell.overview.stamp
        found = await self.platform.read_objects(cell.name)
        if stamp != cell.overview.stamp or self.updating:
            return
        failing = {found.resource_of(each).key: each for each in found.failing}
        lines = (f"{each.kind} {each.name}: {each.status}" for each in failing.values())
        before, cell.objects = cell.objects, ObjectsRead(tuple(lines), found.problems, found.drift)
        planned_drift = bool(cell.plan and cell.plan.drift)
        has_drifted = found.drift != before.drift if before else bool(found.drift) != planned_drift
        if has_drifted and cell.planner and not found.problems:
            cell.planner.objects_changed()
        self.events.publish(GridChanged())
