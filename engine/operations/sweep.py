"""The deletes at the end of an operation. Each waits for what depends on it; the rest run side by side."""

import asyncio
from collections.abc import Container

from engine.model.errors import StackdeckError
from engine.model.goal import Outcome
from engine.model.plan import Op
from engine.operations.context import Context
from engine.operations.dependents import Dependents, with_dependents
from engine.operations.equal_ids import tell_apart
from engine.operations.executor import Skipped
from engine.operations.removal import delete_step, guard_deletes, remove, report_deleted, why_it_stays
from engine.planning.data_loss import replacements_losing_data
from engine.planning.decide import require_unprotected
from engine.planning.deletes import carriers_of, plan_deletes, wait_for_carriers

_STILL_NEEDED = "something that depends on it is still there"


async def sweep(context: Context, fallen: Container[int] = ()) -> None:
    """`fallen` are the slots that a delete-first replacement has taken with it."""
    records = context.ledger.records
    deletes = plan_deletes(records, context.current, context.declared, context.scope)
    for slot, user in deletes.spared.items():
        urn = records[slot].urn
        if not urn.is_root and not urn.is_default_provider:
            context.reporter.warn(f"it is not deleted while {records[user].urn.label} may need it", urn)
    for slot in deletes.order:
        await tell_apart(context, records[slot], deletes.order)
    await _Sweep(context, deletes.order, fallen).run()


class _Sweep:
    def __init__(self, context: Context, order: dict[int, list[int]], fallen: Container[int]) -> None:
        self._context = context
        self._order = order
        self._steps = {slot: delete_step(context, slot, order, fallen=slot in fallen) for slot in order}
        records = context.ledger.records
        self._real = {
            slot for slot in order if records[slot].is_physical and not why_it_stays(context, slot, order)
        }
        self._carriers = carriers_of(records, order, context.old.keys(), self._real.__contains__)
        early = wait_for_carriers(order, self._carriers)
        # A provider made from a cluster is due before the cluster, and yet serves what is deleted with that.
        self._postponed = {slot for slot in early if not records[slot].is_physical} - self._carriers.keys()
        self._tasks: dict[int, asyncio.Task[bool]] = {}

    async def run(self) -> None:
        context = self._context
        # A preview goes on, to show the rest of the plan and any rename that would avoid the delete.
        if not self._is_unprotected() and not context.executor.preview:
            return
        if not context.executor.preview:
            await self._authorise()
        async with asyncio.TaskGroup() as group:
            for slot in self._order:
                self._tasks[slot] = group.create_task(self._in_turn(slot))
        for slot, blockers in self._order.items():
            if slot in self._postponed:
                await self._delete(slot, is_free=not any(each in context.ledger for each in blockers))
            elif slot in self._carriers and slot in context.ledger:
                context.reporter.ended(
                    self._steps[slot], Outcome.SKIPPED, "what it is deleted with is still there"
                )

    async def _authorise(self) -> None:
        """Check every delete before any is made, so that a plan which no longer holds is not half carried out."""
        context = self._context
        real = [
            step for slot, step in self._steps.items() if slot in self._real or step.record.retain_on_delete
        ]
        # It lists the objects again, since the steps before may have taken minutes.
        dependents = Dependents(context.registry, context.reporter)
        # A question about an undetermined delete shows what goes with it.
        steps = with_dependents(self._steps.values(), await dependents.find(real))
        done = [each.step for each in context.reporter.steps if each.step.op is Op.CREATE]
        context.executor.authorise_data_loss(
            [each.urn for each in replacements_losing_data([*done, *steps]) if each.op is Op.DELETE]
        )
        for step in steps:
            await context.executor.authorise(step)
        await guard_deletes(context, dependents, real, self._order)

    def _is_unprotected(self) -> bool:
        clear = True
        for step in reversed(self._steps.values()):
            if step.op is Op.DELETE and not step.record.doomed and not step.record.pending_replacement:
                try:
                    require_unprotected(step.record, "deleted")
                except StackdeckError as error:
                    self._context.reporter.fail(error)
                    clear = False
        return clear

    async def _in_turn(self, slot: int) -> bool:
        """Whether what it needs may go."""
        is_free = all([await self._tasks[blocker] for blocker in self._order[slot]])
        if slot in self._carriers or slot in self._postponed:
            return is_free
        return await self._delete(slot, is_free=is_free)

    async def _delete(self, slot: int, *, is_free: bool) -> bool:
        context, step = self._context, self._steps[slot]
        try:
            users = context.ledger.records.values() if step.urn.is_provider else ()
            if not is_free or any(each.provider == step.record.ref for each in users):
                raise Skipped(_STILL_NEEDED)
            riders = await remove(context, step, slot, self._carriers, for_real=slot in self._real)
        except Skipped as reason:
            context.reporter.ended(step, Outcome.SKIPPED, str(reason))
        except Exception as error:
            context.reporter.ended(step, Outcome.FAILED, context.reporter.fail(error, step.urn))
        else:
            for each in *reversed(riders), slot:
                report_deleted(context, self._steps[each])
            return True
        return False
