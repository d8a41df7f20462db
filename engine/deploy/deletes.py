"""The deletes at the end of an operation. Each waits for its dependents' deletes; the rest run concurrently."""

import asyncio
from collections.abc import Container

from engine.deploy.context import Context
from engine.deploy.dependents import DependentSearch, with_dependents
from engine.deploy.equal_ids import distinguish_equal_ids
from engine.deploy.executor import Skipped
from engine.deploy.removal import delete_step, guard_deletes, remove, report_deleted, why_object_stays
from engine.model.errors import StackdeckError
from engine.model.goal import Outcome
from engine.model.plan import Op
from engine.planning.data_loss import replacements_losing_data
from engine.planning.decide import require_unprotected
from engine.planning.deletes import deleted_with_owners, plan_deletes, wait_for_owners

_STILL_NEEDED = "something that depends on it is still there"


async def delete_undeclared(context: Context, deleted_ahead: Container[int] = ()) -> None:
    """Delete what is undeclared or replaced. `deleted_ahead` were deleted by a delete-first replacement already."""
    records = context.working_state.records
    deletes = plan_deletes(records, context.objects.current, context.objects.declared, context.scope)
    for index, user in deletes.spared.items():
        urn = records[index].urn
        if not urn.is_root and not urn.is_default_provider:
            context.reporter.warn(f"it is not deleted while {records[user].urn.label} may need it", urn)
    for index in deletes.order:
        await distinguish_equal_ids(context, records[index], deletes.order)
    await _Deletes(context, deletes.order, deleted_ahead).run()


class _Deletes:
    def __init__(self, context: Context, order: dict[int, list[int]], deleted_ahead: Container[int]) -> None:
        self._context = context
        self._order = order
        self._steps = {
            index: delete_step(context, index, order, deleted_ahead=index in deleted_ahead) for index in order
        }
        records = context.working_state.records
        self._real = {
            index
            for index in order
            if records[index].is_physical and not why_object_stays(context, index, order)
        }
        self._owners = deleted_with_owners(records, order, context.old.keys(), self._real.__contains__)
        early = wait_for_owners(order, self._owners)
        # A provider configured from a cluster would be deleted before it, but still serves what is deleted with it.
        self._postponed = {index for index in early if not records[index].is_physical} - self._owners.keys()
        self._tasks: dict[int, asyncio.Task[bool]] = {}

    async def run(self) -> None:
        context = self._context
        # A preview goes on, to show the rest of the plan and any rename that would avoid the delete.
        if not self._is_unprotected() and not context.executor.preview:
            return
        if not context.executor.preview:
            await self._authorise()
        async with asyncio.TaskGroup() as group:
            for index in self._order:
                self._tasks[index] = group.create_task(self._delete_after_blockers(index))
        for index, blockers in self._order.items():
            if index in self._postponed:
                await self._delete(index, is_free=not any(each in context.working_state for each in blockers))
            elif index in self._owners and index in context.working_state:
                context.log.ended(
                    self._steps[index], Outcome.SKIPPED, "what it is deleted with is still there"
                )

    async def _authorise(self) -> None:
        """Authorise every delete before running any, so that a stale plan is not half applied."""
        context = self._context
        real = [
            step for index, step in self._steps.items() if index in self._real or step.record.retain_on_delete
        ]
        # List the objects again, since the earlier steps may have taken minutes.
        dependents = DependentSearch(context.registry, context.reporter)
        # A question about an undetermined delete shows what is deleted along with it.
        steps = with_dependents(self._steps.values(), await dependents.find(real))
        created = [step for step in context.log.completed() if step.op is Op.CREATE]
        context.executor.authorise_data_loss(
            [each.urn for each in replacements_losing_data([*created, *steps]) if each.op is Op.DELETE]
        )
        for step in steps:
            await context.executor.authorise(step)
        await guard_deletes(context, dependents, real, self._order)

    def _is_unprotected(self) -> bool:
        clear = True
        for step in reversed(self._steps.values()):
            if (
                step.op is Op.DELETE
                and not step.record.pending_delete
                and not step.record.pending_replacement
            ):
                try:
                    require_unprotected(step.record, "deleted")
                except StackdeckError as error:
                    self._context.reporter.fail(error)
                    clear = False
        return clear

    async def _delete_after_blockers(self, index: int) -> bool:
        """Delete a record after its dependents. Return whether its own dependencies may be deleted."""
        is_free = all([await self._tasks[blocker] for blocker in self._order[index]])
        if index in self._owners or index in self._postponed:
            return is_free
        return await self._delete(index, is_free=is_free)

    async def _delete(self, index: int, *, is_free: bool) -> bool:
        context, step = self._context, self._steps[index]
        try:
            users = context.working_state.records.values() if step.urn.is_provider else ()
            if not is_free or any(each.provider == step.record.ref for each in users):
                raise Skipped(_STILL_NEEDED)
            deleted_with = await remove(context, step, index, self._owners, for_real=index in self._real)
        except Skipped as reason:
            context.log.ended(step, Outcome.SKIPPED, str(reason))
        except Exception as error:
            context.log.ended(step, Outcome.FAILED, context.reporter.fail(error, step.urn))
        else:
            for each in *reversed(deleted_with), index:
                report_deleted(context, self._steps[each])
            return True
        return False
