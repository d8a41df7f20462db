"""Previews of several stacks, each with the planned outputs of the stacks that its program reads.

No order is needed beforehand. When a program makes a stack reference, its preview waits for that stack's plan.

- Only a few previews run at once. One that another is waiting for starts at once, so they can't all be waiting.
- Two previews of one project never build it at once. The second starts when the first has ended or waits.
- A reference that would close a cycle fails the preview that makes it.
- A stack whose preview failed is read as it is stored.
"""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from engine.api.renames import preview_accepting_renames
from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.events import Listener, ignore
from engine.model.plan import Kind, Op, Plan, Request
from engine.model.references import StackName
from engine.model.values import Props
from engine.planning.stack_order import Reads, find_cycle, in_order, inverted, path_between, reachable
from engine.platform.projects import Platform

_MAX_AT_ONCE = min(6, (os.cpu_count() or 1) + 1)


class PreviewQueue:
    def __init__(
        self,
        platform: Platform,
        plan_of: Callable[[StackName], Awaitable[Plan | None]],
        at_once: int = _MAX_AT_ONCE,
    ) -> None:
        """`plan_of` waits for a stack's plan. It returns None for one that has none, or is not being planned."""
        self.reads: dict[StackName, set[StackName]] = {}
        """The references that each stack's latest run has made so far."""
        self.first: StackName | None = None
        """It goes ahead of the others that wait."""
        self._platform = platform
        self._plan_of = plan_of
        self._at_once = at_once
        self._running: list[StackName] = []
        self._waiting: list[StackName] = []
        self._needed: Counter[tuple[StackName, StackName]] = Counter()
        """The consumers that wait for a plan, each with its producer."""
        self._changed = asyncio.Event()

    async def preview(
        self,
        name: StackName,
        request: Request,
        listener: Listener = ignore,
        ignored_readers: Collection[StackName] = (),
    ) -> Plan:
        runs_program = request.kind is Kind.UPDATE
        if runs_program:
            self.reads[name] = set()
        async with self._turn(name), self._platform.using(name) as stack:
            return await stack.preview(
                request,
                listener,
                partial(self._outputs, name) if runs_program else None,
                ignored_readers=ignored_readers,
            )

    @asynccontextmanager
    async def _turn(self, name: StackName) -> AsyncIterator[None]:
        self._waiting.append(name)
        try:
            # The other stacks that the same save concerns get in line first.
            await asyncio.sleep(0)
            while not self._may_start(name):
                await self._changed.wait()
        finally:
            self._waiting.remove(name)
            self._wake()
        self._running.append(name)
        try:
            yield
        finally:
            self._running.remove(name)
            self._wake()

    def is_waiting(self, consumer: StackName, producer: StackName) -> bool:
        return self._needed[consumer, producer] > 0

    def _may_start(self, name: StackName) -> bool:
        needed = +self._needed
        consumers = {consumer for consumer, _ in needed}
        building = {each.project for each in self._running if each not in consumers}
        ready = [each for each in self._waiting if each.project not in building]
        if name not in ready:
            return False
        is_next = name == (self.first if self.first in ready else ready[0])
        return any(producer == name for _, producer in needed) or (
            is_next and len(self._running) < self._at_once
        )

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _outputs(self, consumer: StackName, producer: StackName) -> Props | None:
        # A stack may read its own outputs of the last update.
        if producer == consumer or not self._platform.share_a_backend(consumer, producer):
            return None
        self.reads[consumer].add(producer)
        if path := path_between(self.reads, producer, consumer):
            raise cycle_error([consumer, *path])
        self._needed[consumer, producer] += 1
        self._wake()
        try:
            return planned_outputs(await self._plan_of(producer))
        finally:
            self._needed[consumer, producer] -= 1


def planned_outputs(plan: Plan | None) -> Props | None:
    """Return a plan's outputs, or None if they are the stored ones."""
    if plan is None or plan.errors:
        return None
    is_new = any(step.urn.is_root and step.op is Op.CREATE for step in plan.steps)
    return plan.new_outputs if is_new or plan.new_outputs != plan.old_outputs else None


def writes_state(plan: Plan) -> bool:
    """Whether an update would store anything new, even a reference, a provider's settings or refreshed outputs."""
    return plan.has_work or any(
        step.is_change
        or not (step.old and step.new)
        or (step.old.inputs, step.old.outputs) != (step.new.inputs, step.new.outputs)
        for step in plan.steps
    )


def cycle_error(cycle: Sequence[StackName]) -> StackdeckError:
    return StackdeckError(
        f"the stacks read each other in a cycle: {' → '.join(map(str, cycle))}",
        hint="Remove one of these stack references, or update each stack from its own folder.",
    )


@dataclass(frozen=True, slots=True)
class PlatformPlan:
    """The plans of several stacks, and their order."""

    names: tuple[StackName, ...]
    """Each after those that it waits for."""
    plans: Mapping[StackName, Plan]
    """They may have errors."""
    failures: Mapping[StackName, Diagnostic]
    """Why a stack has no plan at all."""
    waits_for: Reads

    def errors(self, name: StackName) -> tuple[Diagnostic, ...]:
        return (self.failures[name],) if name in self.failures else self.plans[name].errors

    def blocker(self, name: StackName) -> StackName | None:
        """Find a stack that `name` waits for, directly or not, and whose preview failed."""
        needed = reachable(self.waits_for, name) - {name}
        return next((each for each in self.names if each in needed and self.errors(each)), None)

    @property
    def applicable(self) -> dict[StackName, Plan]:
        return {
            name: self.plans[name] for name in self.names if not self.errors(name) and not self.blocker(name)
        }

    @property
    def changing(self) -> dict[StackName, Plan]:
        return {name: plan for name, plan in self.applicable.items() if writes_state(plan)}

    def without(self, problems: Mapping[StackName, Diagnostic]) -> "PlatformPlan":
        """Leave these stacks out, and so those that wait for them."""
        plans = {name: plan for name, plan in self.plans.items() if name not in problems}
        return replace(self, plans=plans, failures={**self.failures, **problems})

    def require_no_cycle(self) -> None:
        if cycle := find_cycle(self.waits_for):
            raise cycle_error(cycle)


def platform_plan(
    plans: Mapping[StackName, Plan], failures: Mapping[StackName, Diagnostic], reads: Reads
) -> PlatformPlan:
    names = {*plans, *failures}
    waits_for = {name: names.intersection(reads.get(name, ())) for name in names}
    return PlatformPlan(tuple(in_order(names, waits_for)), plans, failures, waits_for)


async def preview_all(
    platform: Platform,
    requests: Mapping[StackName, Request],
    stored_reads: Reads,
    listener: Listener = ignore,
    *,
    accept_renames: bool = False,
) -> PlatformPlan:
    """Plan each stack. An update follows the programs' references, and a destroy reverses the stored ones."""
    failures: dict[StackName, Diagnostic] = {}
    destroyed = {name for name, request in requests.items() if request.kind is Kind.DESTROY}

    async def plan_of(name: StackName) -> Plan | None:
        return await asyncio.shield(tasks[name]) if name in tasks else None

    async def plan(name: StackName) -> Plan | None:
        try:
            return await preview_accepting_renames(
                lambda request: queue.preview(name, request, listener, destroyed),
                requests[name],
                lambda _: accept_renames,
            )
        except StackdeckError as error:
            failures[name] = error.diagnostic
            return None

    queue = PreviewQueue(platform, plan_of)
    async with asyncio.TaskGroup() as group:
        tasks = {name: group.create_task(plan(name)) for name in in_order(requests, stored_reads)}
    plans = {name: made for name, task in tasks.items() if (made := task.result())}
    return platform_plan(plans, failures, inverted(stored_reads) if destroyed else queue.reads)
