"""The program's plan, kept up to date with its files.

Previews run one at a time. A newer save cancels the running one, and none starts while an update runs.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeAlias

from engine.api.renames import preview_accepting_renames
from engine.api.stack import Stack
from engine.model.diagnostic import Diagnostic, Location
from engine.model.events import Event, Fetching, Listener
from engine.model.plan import Plan, Rename, Request, Step
from engine.model.urn import Urn
from tui.models.events import DownloadProgressed, EventBus, PlanChanged, PreviewEnded, PreviewStarted
from tui.models.failure import describe_failure
from tui.models.tasks import Tasks
from tui.models.ticks import Ticks

_QUICK_SECONDS = 0.25

Preview: TypeAlias = Callable[[Request, Listener], Awaitable[Plan]]


@dataclass(frozen=True, slots=True)
class PreviewFailure:
    errors: tuple[Diagnostic, ...]
    cause: Exception | None = None
    """The exception, if the preview failed before the program ran."""

    @property
    def missing_config(self) -> Diagnostic | None:
        return next((each for each in self.errors if each.missing_config), None)

    @property
    def location(self) -> Location | None:
        """The line of the user's code that is nearest to the first error."""
        first = self.errors[0]
        return first.location or (first.frames[-1].location if first.frames else None)


class Planner:
    def __init__(self, stack: Stack, tasks: Tasks, preview: Preview | None = None) -> None:
        """The owner runs `watcher`, and asks for the first preview."""
        self.forced: frozenset[Urn] = frozenset()
        """The resources that the user wants replaced."""
        self.reverts: frozenset[Urn] = frozenset()
        """The resources whose drift the user has ticked."""
        self.renames: tuple[Rename, ...] = ()
        """The renames that the user has accepted."""
        self.plan: Plan | None = None
        """The last plan without errors."""
        self.latest: Plan | None = None
        """The last plan, with or without errors."""
        self.failure: PreviewFailure | None = None
        self.fetching: Fetching | None = None
        self.ticks = Ticks()
        self.marked: frozenset[str] = frozenset()
        """The keys of the steps that differ from the previous plan."""
        self.watching = True
        self.is_stale = False
        """Whether something has changed since the last preview started."""
        self.has_seen_save = False
        self.revision = 0
        """Increases whenever the plan on screen can no longer be approved."""
        self._stack = stack
        self._tasks = tasks
        self._run_preview: Preview = preview or (lambda request, listener: stack.preview(request, listener))
        self.events = EventBus()
        self.watcher = stack.watcher(self._on_save)
        self._lock = asyncio.Lock()
        self.is_suspended = False
        self._must_clear_cache = False
        self._accepts_renames = False
        self._began = 0.0

    @property
    def busy(self) -> bool:
        return self._tasks.is_running("preview")

    @property
    def is_slow(self) -> bool:
        """Whether to show that a preview is running. Showing a quick one would only flicker and delay it."""
        return self.busy and (self.revision == 0 or time.monotonic() - self._began > _QUICK_SECONDS)

    @property
    def has_requests(self) -> bool:
        return bool(self.forced or self.reverts or self.renames)

    def preview_again(self) -> None:
        self.is_stale = self.is_suspended
        if self.is_suspended:
            self.events.publish(PlanChanged())
        else:
            self._began = time.monotonic()
            self._tasks.start("preview", self._preview, lambda: self.events.publish(PreviewEnded()))
            self.events.publish(PreviewStarted())

    def preview_uncached(self) -> None:
        """Preview without any cached answer."""
        self._must_clear_cache = True
        self.preview_again()

    def objects_changed(self) -> None:
        """Invalidate the plan and the cached server responses, after a real object has changed."""
        self._must_clear_cache = True
        self.invalidate()

    def _on_save(self) -> None:
        self.has_seen_save = True
        self.invalidate()

    def invalidate(self) -> None:
        """Preview again after a file or the state has changed. While paused, only mark the plan as stale."""
        if self.watching:
            self.preview_again()
        else:
            self.is_stale = True
            self.revision += 1
            self.events.publish(PlanChanged())

    async def up_to_date(self) -> None:
        """Wait until the plan, or the failure, reflects the current files."""
        if self.is_stale:
            self.preview_again()
        await self.idle()

    async def idle(self) -> None:
        await self._tasks.finished("preview")

    def toggle_watching(self) -> None:
        self.watching = not self.watching
        if self.watching and self.is_stale:
            self.preview_again()

    def toggle_replacement(self, urn: Urn) -> None:
        self.forced ^= {urn}
        self.preview_again()

    def toggle_revert(self, urn: Urn) -> None:
        self.reverts ^= {urn}
        self.preview_again()

    @property
    def offered_renames(self) -> tuple[Rename, ...]:
        return self.latest.renames if self.latest else ()

    def accept_renames(self) -> None:
        """Accept every offered rename, and those that this reveals among their dependents."""
        self._accepts_renames = True
        self.preview_again()

    def drop_renames(self) -> None:
        self.renames = ()
        self.preview_again()

    def clear_requests(self) -> None:
        self.forced, self.reverts, self.renames = frozenset(), frozenset(), ()
        self.preview_again()

    async def ticked_plan(self) -> Plan:
        """Return a plan of only the ticked changes."""
        assert self.plan is not None
        return (
            await self.preview_separately(self._request(self.ticks.unticked))
            if self.ticks.unticked
            else self.plan
        )

    async def preview_separately(self, request: Request) -> Plan:
        """Preview a request without replacing the program's plan."""
        async with self._lock:
            return await self._run_preview(request, self._on_event)

    @asynccontextmanager
    async def suspended(self) -> AsyncIterator[set[Urn]]:
        """Suspend previews during an update, which adds the resources that it changed to the yielded set."""
        done: set[Urn] = set()
        self.is_suspended = True
        self._tasks.cancel("preview")
        try:
            async with self._lock:
                yield done
        finally:
            self.is_suspended = False
            self.forced -= done
            self.reverts -= done
            self.renames = tuple(each for each in self.renames if each.new not in done)
            self.preview_again()

    def _request(self, left_out: set[Urn]) -> Request:
        unmoved = {each.old for each in self.renames if each.new in left_out}
        return Request(
            excludes=tuple(sorted(left_out | unmoved)),
            replaces=tuple(sorted(self.forced - left_out)),
            reverts=tuple(sorted(self.reverts - left_out)),
            renames=tuple(each for each in self.renames if each.new not in left_out),
        )

    async def _preview(self) -> None:
        async with self._lock:
            self.watcher.preview_began()
            if self._must_clear_cache:
                self._must_clear_cache = False
                self._stack.forget_answers()
            try:
                plan = await self._preview_accepting_renames()
            except Exception as error:
                self._set_result(None, PreviewFailure((describe_failure(error),), error))
            else:
                self._set_result(plan, PreviewFailure(plan.errors) if plan.errors else None)
        # This starts another preview if a file was saved during this one.
        self.watcher.preview_ended(self.latest)

    async def _preview_accepting_renames(self) -> Plan:
        accepted = self.offered_renames if self._accepts_renames else ()
        self._accepts_renames = False
        self.renames += accepted

        def accepts(revealed: tuple[Rename, ...]) -> bool:
            if accepted:
                self.renames += revealed
            return bool(accepted)

        return await preview_accepting_renames(
            lambda request: self._run_preview(request, self._on_event), self._request(set()), accepts
        )

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Fetching):
            self.fetching = event if event.label else None
            self.events.publish(DownloadProgressed())

    def _set_result(self, plan: Plan | None, failure: PreviewFailure | None) -> None:
        if failure or self.failure or not plan or not self.plan or plan.id != self.plan.id:
            self.revision += 1
        self.latest, self.failure = plan, failure
        if plan and not failure:
            if self.plan and plan.id != self.plan.id:
                self.marked = _differences(self.plan, plan)
            self.plan = plan
            # Forget ticks of drift that is gone, so that later drift of the same resource starts unticked.
            self.reverts &= {each.urn for each in plan.drift}
            self.ticks.follow(plan.steps)
        self.events.publish(PlanChanged())


def _differences(before: Plan, after: Plan) -> frozenset[str]:
    """Return the keys of the steps that differ between two plans.

    There are none if the state has changed: after an update, every step would differ.
    """
    if before.basis.state != after.basis.state:
        return frozenset()
    gists = {step.key: _fingerprint(step) for step in before.steps}
    return frozenset(step.key for step in after.steps if gists.get(step.key) != _fingerprint(step))


def _fingerprint(step: Step) -> object:
    return step.op, step.edits_state, step.is_change and step.record.inputs
