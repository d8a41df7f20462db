"""The model of one open stack: its plan, stored state, live objects and running update."""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from engine.api.plans import consent
from engine.api.project import OpenProject, entry_file
from engine.api.stack import Controls, Stack
from engine.model.access import Access
from engine.model.errors import PassphraseError
from engine.model.events import Event, StepEnded, StepWaiting
from engine.model.git import Checkout
from engine.model.live import LiveSnapshot
from engine.model.plan import Plan, Step
from engine.model.update import Update, UpdateReport
from tui.models.events import (
    EventBus,
    LiveObjectsChanged,
    ModelEvent,
    PlanChanged,
    ProposalChanged,
    StoredStateChanged,
    UpdateEnded,
    UpdateProgressed,
    UpdateStarted,
)
from tui.models.failure import describe_failure
from tui.models.object_reader import ObjectReader
from tui.models.planner import Planner
from tui.models.stored import StoredStack, read_stored
from tui.models.tasks import Tasks
from tui.models.update import UpdateRun
from tui.preferences.files import remembered_read_interval

# A store can't be watched, so it is polled for other people's locks and updates.
_POLL_SECONDS = 2.0
_PAINT_SECONDS = 0.04
_REPORTS_KEPT = 256


class WorkbenchModel:
    def __init__(
        self, project: OpenProject, stack: Stack, tasks: Tasks, planner: Planner | None = None
    ) -> None:
        """The grid gives its `planner`. It then keeps the planner running and the stack open after `close`."""
        self.is_in_grid = planner is not None
        self.project = project
        self.stack = stack
        self.stored = StoredStack()
        self.live_snapshot = LiveSnapshot()
        self.run: UpdateRun | None = None
        """The running update, or the last one."""
        self.proposal: Plan | None = None
        """A plan other than the program's, while it is being approved and applied."""
        self.passphrases_tried = 0
        self.checkout: Checkout | None = None
        self.opened = time.monotonic()
        self.events = EventBus()
        self.planner = planner or Planner(stack, tasks)
        self._unsubscribe = self.planner.events.subscribe(self.events.publish, ModelEvent)
        self._tasks = tasks
        self._refresh_live = tasks.on_demand("live", self._read_live_snapshot, pause=0.05)
        self.live = stack.live(self._refresh_live)
        self.reader = ObjectReader(
            self.live, tasks, lambda: self.is_settled, lambda: self.events.publish(LiveObjectsChanged())
        )
        self._sync = tasks.on_demand("sync", self._sync_live, pause=0.2)
        self.reload = tasks.on_demand("reload", self.read_stored_state, pause=0.2)
        self._reload_checkout = tasks.on_demand("checkout", self._read_checkout, pause=0.2)
        self._reading = asyncio.Lock()
        self._in_sync = False
        self._synced_with: object = None
        self._seen_revision = 0
        self._seen_drift: object = None
        self._report = functools.lru_cache(_REPORTS_KEPT)(lambda version, times: stack.report(version))
        # Cached, since each repaint needs it and only a save can change it.
        self._entry = functools.lru_cache(1)(lambda runtime, main, revision: entry_file(runtime, main))
        self.events.subscribe(self._on_plan_change, PlanChanged)
        self.events.subscribe(lambda _: self.reload(), UpdateProgressed)

    def start(self) -> None:
        self.reload()
        if self.is_in_grid:
            self._reload_checkout()
        else:
            self._tasks.start("watch", self.planner.watcher.run)
            self.planner.preview_again()
        self._tasks.start("poll", self._poll)
        self._tasks.start("resume reading", self._resume_reading)

    async def close(self) -> None:
        """Close the stack. A running update is abandoned, and its finished steps are recorded."""
        await self._tasks.close()
        self._unsubscribe()
        await self.live.close()
        if not self.is_in_grid:
            await self.stack.close()

    @property
    def updating(self) -> bool:
        return self.run is not None and self.run.running

    @property
    def is_settled(self) -> bool:
        """Whether no update is running or waits for recovery, anywhere."""
        return not (self.updating or self.stored.holders or self.stored.interrupted)

    @property
    def program_file(self) -> Path:
        project = self.stack.project
        return self._entry(project.runtime, project.main, self.planner.revision)

    @property
    def config_file(self) -> Path:
        return self.stack.project.stack_file(self.stack.name)

    @property
    def shows_drift(self) -> bool:
        """Whether to show drift. During any update the objects are ahead of the state, which is not drift."""
        return not self.updating and not self.stored.holders and self._synced_with == self.stored.stamp

    @property
    def watches_everything(self) -> bool:
        """Whether every object is known to be watched. That isn't known until the live view has followed the state."""
        is_known = self.stored.loaded and self._synced_with == self.stored.stamp
        return is_known and not (self.live_snapshot.problems or self.live_snapshot.unwatched)

    @property
    def last_good_update(self) -> Update | None:
        """The update to roll back to, if the latest one failed."""
        return self.stored.last_good_update

    def report(self, update: Update) -> UpdateReport:
        """Return an update's report. This blocks."""
        return self._report(update.version, (update.started, update.seconds))

    def set_proposal(self, plan: Plan | None) -> None:
        self.proposal = plan
        self.events.publish(ProposalChanged())

    def unlock(self, passphrase: str, *, new: bool = False) -> None:
        self.project.unlock(passphrase, new=new)
        self.passphrases_tried += 1
        if self.reader.problem:
            self.reader.read()
        self._sync()

    async def apply(self, plan: Plan, message: str, ask: Callable[[Step], Awaitable[bool]]) -> None:
        """Apply a plan. Failures are recorded in `run`, except `PassphraseError`, which is raised."""
        run = self.run = UpdateRun(plan)
        newest = max((each.version for each in self.stored.updates), default=0)

        async def apply() -> None:
            controls = Controls(run.stop, ask, may_lose_data=consent.accepted_losses(plan))
            try:
                run.result = (await self.stack.apply(plan, self._on_event, controls, message)).update
            except Exception as error:
                failures.append(error)

        failures: list[Exception] = []
        async with self.planner.suspended() as done:
            self._tasks.start("update", apply)
            self.events.publish(UpdateStarted())
            await self._tasks.finished("update")
            await self.read_stored_state()
            if run.result is None and not failures:
                run.result = next((each for each in self.stored.updates[:1] if each.version > newest), None)
            run.diagnostics += map(describe_failure, failures)
            run.running = False
            done |= run.done
        self.events.publish(UpdateEnded())
        if failures and isinstance(failures[0], PassphraseError):
            self.run = None
            raise failures[0]

    def abandon(self) -> None:
        """Stop waiting for the running steps."""
        self._tasks.cancel("update")

    async def read_stored_state(self) -> None:
        async with self._reading:
            before = self.stored
            self.stored = await asyncio.to_thread(read_stored, self.stack, before)
        has_changed = self.stored.stamp != before.stamp
        if has_changed or self.stored.holders:
            self._sync()
        if has_changed and before.loaded and not self.updating and not self.stored.active_holder:
            self.planner.invalidate()
        if self.stored != before:
            self.events.publish(StoredStateChanged())

    def _on_event(self, event: Event) -> None:
        """Record an event of the running update. The screen redraws at its spinners' rate, not for each event."""
        assert self.run is not None
        self.run.record(event)
        if isinstance(event, StepWaiting | StepEnded) and event.step.is_change:
            self.events.publish(UpdateProgressed())

    def _on_plan_change(self, _: PlanChanged) -> None:
        # The save may have been of the stack's config.
        if self.planner.revision != self._seen_revision:
            self._seen_revision = self.planner.revision
            if (plan := self.planner.latest) and plan.git:
                self.checkout = plan.git.checkout
            # After the plan is painted, which the thread that reads would slow down.
            asyncio.get_running_loop().call_later(_PAINT_SECONDS, self.reload)

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            self.reload()
            self._reload_checkout()
            self._follow_reads()
            if not self._in_sync:
                self._sync()

    async def _resume_reading(self) -> None:
        """Read on the interval that the user has set for this stack, but not from each tab of a browser."""
        if self.stack.access is Access.FULL:
            await self.planner.idle()
            self.reader.repeat(await asyncio.to_thread(remembered_read_interval, self.config_file))

    async def _read_checkout(self) -> None:
        before, self.checkout = self.checkout, await asyncio.to_thread(self.stack.checkout)
        if before and self.checkout and before.commit != self.checkout.commit and not self.updating:
            # The plan lists the commits since the last update.
            self.planner.invalidate()
        if self.checkout != before:
            self.events.publish(StoredStateChanged())

    async def _sync_live(self) -> None:
        # Let the first preview finish before starting the watches.
        if self.planner.revision == 0:
            await self.planner.idle()
        stamp = self.stored.stamp
        self._in_sync = await self.live.sync()
        await self._read_live_snapshot()
        self._synced_with = stamp
        self._follow_drift()
        self._follow_reads()
        self.events.publish(LiveObjectsChanged())

    async def _read_live_snapshot(self) -> None:
        self.live_snapshot = self.live.live_snapshot()
        self._follow_drift()
        self.events.publish(LiveObjectsChanged())

    def _follow_reads(self) -> None:
        if self.shows_drift:
            self.reader.follow_state(self.stored.stamp)

    def _follow_drift(self) -> None:
        """Preview again when an object drifts or stops drifting, since the plan shows that."""
        if not self.shows_drift:
            return
        drift = self.live_snapshot.drift
        # The first plan was made before the watches began.
        is_first, plan = self._seen_drift is None, self.planner.plan
        has_changed = bool(drift or (plan and plan.drift)) if is_first else drift != self._seen_drift
        self._seen_drift = drift
        if has_changed:
            self.planner.objects_changed()
