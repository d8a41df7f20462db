"""Supports charts whose objects depend on earlier steps: finds what those steps change, and checks the result."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from engine.deploy.context import Context
from engine.deploy.dependents import DependentSearch
from engine.deploy.removal import guard_deletes
from engine.model.errors import StackdeckError
from engine.model.goal import Goal
from engine.model.parts import PARTS, Part, parts_of
from engine.model.plan import Op, Step, Target
from engine.model.record import Action, Record
from engine.model.urn import Urn
from engine.planning.data_loss import replacements_losing_data
from engine.planning.parts import part_steps
from engine.planning.unplanned_parts import unplanned_part_steps

_POLL_SECONDS = 0.02
# A program may call a component's function without declaring the component.
_MAX_IDLE_SECONDS = 5


class ChartDependencies:
    def __init__(self, context: Context, goals: Mapping[Urn, Goal], is_busy: Callable[[], bool]) -> None:
        """`goals` grows as the program declares resources. `is_busy` says whether a step is running."""
        self._context = context
        self._goals = goals
        self._is_busy = is_busy

    def changed(self, urn: Urn, target: Target | None) -> list[Record]:
        """The records at `target` that this operation has changed and that `urn` depends on, however indirectly."""
        context = self._context
        if not context.log.changing:
            return []
        found, todo = set[Urn](), [urn]
        while todo:
            if goal := self._goals.get(todo.pop()):
                needs = {
                    *goal.dependencies,
                    *filter(None, [goal.parent, goal.provider and goal.provider.urn]),
                }
                todo += needs - found
                found |= needs
        found &= context.log.changing
        return [
            record
            for record in context.working_state.records.values()
            if record.urn in found and not record.pending_delete and self._is_at(record, target)
        ]

    async def approve_parts(self, urn: Urn, parts: Sequence[Part]) -> None:
        """Check a release's parts against the plan. Ask about an unplanned create, and refuse an unplanned delete."""
        executor = self._context.executor
        if planned := executor.approval and executor.approval.planned(urn):
            for step in unplanned_part_steps(planned, parts):
                try:
                    await executor.authorise(step, deferred=True)
                except StackdeckError as error:
                    message = f"{step.urn.kind} {step.record.id}: {error.diagnostic.message}"
                    raise StackdeckError(message, hint=error.diagnostic.hint) from None
        for intent in list(self._context.working_state.open_intents.values()):
            if intent.action is Action.UPDATING and intent.record.urn == urn and intent.index is not None:
                await self._guard_dropped_parts(intent.index, intent.record, parts)

    def approve_part_deletes(self, urn: Urn, parts: Sequence[Part]) -> None:
        """Refuse the delete of a part that the plan didn't show, even where it left the parts undetermined."""
        if approval := self._context.executor.approval:
            planned = approval.planned(urn)
            steps = part_steps(planned) if planned else []
            shown = {(step.urn.type, step.record.id) for step in steps if step.op is Op.DELETE}
            if more := [each for each in parts if (each.type, each.id) not in shown]:
                raise StackdeckError(
                    f"it would delete {more[0].type.rpartition(':')[2]} {more[0].id}, which the plan didn't show",
                    hint="It was not changed. Preview again, and approve the new plan.",
                )

    async def _guard_dropped_parts(self, index: int, new: Record, parts: Sequence[Part]) -> None:
        """The parts that an update in place deletes get the same checks as any other delete."""
        context, old = self._context, self._context.working_state[index]
        step = Step(
            Op.UPDATE, new.urn, old, replace(new, outputs={PARTS: [each.as_value() for each in parts]})
        )
        context.executor.authorise_data_loss([each.urn for each in replacements_losing_data([step])])
        staying = {(each.type, each.id) for each in parts}
        if dropped := [each.as_value() for each in parts_of(old) if (each.type, each.id) not in staying]:
            going = replace(old, outputs={PARTS: dropped}, retain_on_delete=False)
            dependents = DependentSearch(context.registry, context.reporter)
            await guard_deletes(context, dependents, [Step(Op.DELETE, new.urn, going)], {index})

    def _is_at(self, record: Record, target: Target | None) -> bool:
        pin = record.provider and self._context.registry.pins.get(record.provider.id)
        return bool(pin and target and pin.matches(target))

    async def component(self, type_: str, name: str) -> Urn | None:
        """Waits for a component whose SDK makes an invoke before its dependencies have ended.

        `name` may have a prefix that the component's own name lacks.
        """
        idle = 0.0
        while idle < _MAX_IDLE_SECONDS:
            for urn, goal in self._goals.items():
                if goal.type == type_ and (name == goal.name or name.endswith(f"-{goal.name}")):
                    return urn
            await asyncio.sleep(_POLL_SECONDS)
            idle = 0 if self._is_busy() else idle + _POLL_SECONDS
        return None
