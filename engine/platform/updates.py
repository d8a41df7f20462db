"""Applies the approved plans of several stacks.

- A stack starts when every stack that it waits for has succeeded or had nothing to do. The others run at once.
- A conditional plan is never applied. The stack is planned again, and the approved plan must cover the new one.
- A failure stops only the stacks that wait for the one that failed.
"""

import asyncio
import enum
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from engine.api.stack import Controls, Stack
from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError, StalePlanError
from engine.model.events import Event
from engine.model.plan import Plan, Step
from engine.model.references import STACK_REFERENCE, StackName
from engine.model.update import UpdateReport
from engine.model.values import Props
from engine.planning import consent
from engine.planning.approval import PLAN_AGAIN, first_excess, require_same_basis
from engine.platform.previews import PlatformPlan, writes_state
from engine.platform.projects import Platform

_MAX_AT_ONCE = 8


class StackOutcome(enum.StrEnum):
    SUCCEEDED = "succeeded"
    UNCHANGED = "unchanged"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class StackResult:
    outcome: StackOutcome
    reason: str = ""
    """Why it failed or was skipped."""
    report: UpdateReport | None = None
    """None if its update never started, or was abandoned."""

    @property
    def is_done(self) -> bool:
        return self.outcome in (StackOutcome.SUCCEEDED, StackOutcome.UNCHANGED)


@dataclass
class PlatformUpdate:
    platform: Platform
    approved: PlatformPlan
    listener: Callable[[StackName, Event], None]
    question_for: Callable[[StackName], Callable[[Step], Awaitable[bool]]]
    """Gives a stack the function that asks about a step which no preview could show. They ask one at a time."""
    accepts_losses: bool
    """Whether the user has typed the name that accepts the plans' losses of data."""
    message: str = ""
    parallel: int = 16
    origin: Mapping[str, str] = field(default_factory=dict)
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    results: dict[StackName, StackResult] = field(default_factory=dict)
    """It has every stack once `run` has ended, even by cancellation."""

    async def run(self) -> None:
        """Cancelling it abandons the running steps."""
        self.approved.require_no_cycle()
        ended = {name: asyncio.Event() for name in self.approved.names}
        turns, questions = asyncio.Semaphore(_MAX_AT_ONCE), asyncio.Lock()

        async def ask(question: Callable[[Step], Awaitable[bool]], step: Step) -> bool:
            async with questions:
                return await question(step)

        async def update(name: StackName) -> None:
            result = StackResult(StackOutcome.SKIPPED, "the update was abandoned")
            try:
                for other in self.approved.waits_for[name]:
                    await ended[other].wait()
                async with turns:
                    result = StackResult(StackOutcome.FAILED, "abandoned, so it may need `stackdeck recover`")
                    result = self._refusal(name) or await self._apply(
                        name, partial(ask, self.question_for(name))
                    )
            finally:
                self.results[name] = result
                ended[name].set()

        async with asyncio.TaskGroup() as group:
            for name in self.approved.names:
                group.create_task(update(name))

    def _refusal(self, name: StackName) -> StackResult | None:
        if undone := sorted(each for each in self.approved.waits_for[name] if not self.results[each].is_done):
            return StackResult(StackOutcome.SKIPPED, f"it waits for {', '.join(map(str, undone))}")
        if errors := self.approved.errors(name):
            cause = "" if name in self.approved.failures else "its preview failed: "
            return StackResult(StackOutcome.FAILED, f"{cause}{errors[0].headline}")
        return StackResult(StackOutcome.SKIPPED, "the update was stopped") if self.stop.is_set() else None

    async def _apply(self, name: StackName, ask: Callable[[Step], Awaitable[bool]]) -> StackResult:
        approved = self.approved.plans[name]
        losses = consent.accepted_losses(approved) if self.accepts_losses else ()
        try:
            async with self.platform.using(name) as stack:
                plan = await _real_plan(stack, approved) if approved.conditional_on else approved
                if not writes_state(plan):
                    return StackResult(StackOutcome.UNCHANGED)
                if self.stop.is_set():
                    return StackResult(StackOutcome.SKIPPED, "the update was stopped")
                report = await self._apply_plan(
                    name,
                    stack,
                    plan,
                    Controls(asyncio.Event(), ask, self.parallel, losses, origin=self.origin),
                )
        except StackdeckError as error:
            self.listener(name, error.diagnostic)
            return StackResult(StackOutcome.FAILED, error.diagnostic.headline)
        if report.update.succeeded:
            return StackResult(StackOutcome.SUCCEEDED, report=report)
        reason = next((each.headline for each in report.diagnostics if each.is_error), "")
        return StackResult(StackOutcome.FAILED, reason, report)

    async def _apply_plan(
        self, name: StackName, stack: Stack, plan: Plan, controls: Controls
    ) -> UpdateReport:
        """Each stack has a stop event of its own, since an update sets that when the user declines a step."""

        async def pass_on_stop() -> None:
            await self.stop.wait()
            controls.stop.set()

        stopping = asyncio.create_task(pass_on_stop())
        try:
            return await stack.apply(plan, partial(self.listener, name), controls, self.message)
        finally:
            stopping.cancel()


async def _real_plan(stack: Stack, approved: Plan) -> Plan:
    """Plan a stack whose producers have been updated. Raise if that goes beyond its conditional plan."""
    stack.forget_answers()
    plan = await stack.preview(approved.request)
    for error in plan.errors:
        raise _stopped(error, "its real plan failed")
    require_same_basis(approved.basis, plan.basis)
    if excess := first_excess(approved, plan):
        raise _stopped(excess.diagnostic, "its real plan is larger than the approved one")
    before, now = _references(approved), _references(plan)
    for name in before.keys() & now.keys():
        if before[name] != now[name] and stack.referenced(name) not in approved.conditional_on:
            raise StalePlanError(
                f"the outputs of {name} have changed since the plan was made", hint=PLAN_AGAIN
            )
    if writes_state(plan) and not writes_state(approved):
        raise StalePlanError("its real plan has changes, and the approved one had none", hint=PLAN_AGAIN)
    return plan


def _references(plan: Plan) -> dict[str, Props]:
    records = (step.new for step in plan.steps if step.new and step.urn.type == STACK_REFERENCE)
    return {record.id: record.outputs for record in records}


def _stopped(cause: Diagnostic, why: str) -> StackdeckError:
    return StalePlanError(f"{why}: {cause.headline}", hint=PLAN_AGAIN)
