"""Delete-before-replace, which also deletes the dependents that can't outlive the old object.

Choosing those dependents and claiming an old record share one lock. So a resource is either claimed and left to
its own step, or deleted ahead and told so when it is declared. Waits only follow old dependency edges
towards dependents, so they can't deadlock.
"""

import asyncio
from dataclasses import replace

from engine.deploy.context import Context
from engine.deploy.declaration import DeletedAhead
from engine.deploy.dependents import DependentSearch
from engine.deploy.executor import Skipped
from engine.deploy.removal import blocking_delete, delete_leftover, guard_deletes, remove
from engine.model.errors import StackdeckError
from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import UNKNOWN
from engine.planning.decide import require_unprotected
from engine.planning.deletes import deleted_with_owners
from engine.planning.graph import Graph


class DeleteFirst:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._graph = Graph(context.old)
        self._dependents = DependentSearch(context.registry, context.reporter)
        self.deciding = asyncio.Lock()
        self._in_flight: dict[int, asyncio.Future[None]] = {}
        """The running steps, by the index of the record that each has claimed."""
        self._claimed = asyncio.Event()
        self.deleted_ahead: dict[int, DeletedAhead] = {}

    def claim(self, index: int, ended: asyncio.Future[None]) -> None:
        self._in_flight[index] = ended
        self._claimed.set()

    async def all_declared(self) -> None:
        """Waits until the program has declared each resource that was deleted ahead of its replacement."""
        working_state = self._context.working_state
        while any(
            working_state[each].pending_replacement
            for each in self.deleted_ahead.keys() - self._in_flight.keys()
            if each in working_state
        ):
            self._claimed.clear()
            await self._claimed.wait()

    async def wait_for_deletion(self, index: int | None) -> DeletedAhead | None:
        deleted_ahead = self.deleted_ahead.get(index) if index is not None else None
        if deleted_ahead and not await asyncio.shield(deleted_ahead.deleted):
            raise Skipped(deleted_ahead.reason)
        return deleted_ahead

    async def run(self, step: Step, index: int) -> None:
        context = self._context
        candidates = self._graph.dependents([index])
        # A dependent that is already being declared has dropped its dependency, and its own step applies that.
        while True:
            async with self.deciding:
                running = [
                    self.deleted_ahead[each].deleted if each in self.deleted_ahead else self._in_flight[each]
                    for each in candidates
                    if each in self.deleted_ahead or each in self._in_flight
                ]
                if all(each.done() for each in running):
                    dependents, leftovers = await self._dependents_to_delete(step, index, candidates)
                    break
            await asyncio.wait(running)

        try:
            await self._authorise(step, index, dependents, leftovers)
            for leftover in reversed(leftovers):
                await delete_leftover(context, leftover)
            owners = self._owners(index, dependents)
            for dependent in (each for each in reversed(dependents) if each not in owners):
                record = context.working_state[dependent]
                with blocking_delete(context, Step(Op.DELETE_REPLACED, record.urn, record)) as half:
                    await self._delete(half, dependent, owners)
            await self._delete(step, index, owners)
        finally:
            for dependent in dependents:
                self.deleted_ahead[dependent].deleted.set_result(
                    context.working_state[dependent].pending_replacement
                )

    async def _authorise(self, step: Step, index: int, dependents: list[int], leftovers: list[int]) -> None:
        context = self._context
        if context.executor.preview:
            return
        records = [context.working_state[each] for each in dependents]
        context.executor.authorise_data_loss(
            [
                each.urn
                for each in records
                if not each.retain_on_delete and context.registry.provider(each.provider).holds_data(each)
            ]
        )
        halves = [Step(Op.DELETE_REPLACED, each.urn, each, delete_first=True) for each in records]
        await guard_deletes(context, self._dependents, [step, *halves], {index, *dependents, *leftovers})
        context.executor.finish_together([each.urn for each in (context.working_state[index], *records)])

    async def _delete(self, step: Step, index: int, owners: dict[int, int]) -> None:
        record = self._context.working_state[index]
        await remove(
            self._context, step, index, owners, for_real=not record.retain_on_delete, placeholder=True
        )

    def _owners(self, index: int, dependents: list[int]) -> dict[int, int]:
        working_state, going = self._context.working_state, {index, *dependents}
        if not any(working_state[each].deleted_with for each in dependents):
            return {}
        return deleted_with_owners(
            working_state.records,
            dependents,
            self._context.old.keys(),
            lambda each: each in going and not working_state[each].retain_on_delete,
        )

    async def _dependents_to_delete(
        self, step: Step, index: int, candidates: list[int]
    ) -> tuple[list[int], list[int]]:
        """Choose the dependents to delete first, and the leftovers of earlier replacements to delete with them."""
        context = self._context
        going = {context.working_state[index].urn}
        going_leftovers: set[Urn] = set()
        dependents, leftovers = [], []
        for each in (each for each in candidates if each in context.working_state):
            record = context.working_state[each]
            if not record.is_physical or record.external or record.pending_replacement:
                continue
            if record.pending_delete:
                is_clearable = context.old[each].pending_delete and context.scope.covers(record.urn)
                if is_clearable and await self._must_be_deleted_first(record, going | going_leftovers):
                    going_leftovers.add(record.urn)
                    leftovers.append(each)
                continue
            if not await self._must_be_deleted_first(record, going) or not self._is_planned(record, going):
                continue
            if not step.uncertain:
                require_unprotected(record, f"replaced along with {step.urn.label}")
            if context.claims.claimant(each) or not context.scope.covers(record.urn):
                raise StackdeckError(
                    f"it can't be replaced without {record.urn.label}, which this update leaves out",
                    hint="Include that too, or add --target-dependents.",
                )
            going.add(record.urn)
            dependents.append(each)
        reason = f"it needs {step.urn.label}, which is deleted first"
        for each in dependents:
            self.deleted_ahead[each] = DeletedAhead(
                reason, step.uncertain, asyncio.get_running_loop().create_future()
            )
        return dependents, leftovers

    async def _must_be_deleted_first(self, record: Record, going: set[Urn]) -> bool:
        """Whether `record` would be replaced if every input that it takes from the resources in `going` changed."""
        if record.deleted_with in going:
            return True
        affected = [key for key, urns in record.property_dependencies.items() if not going.isdisjoint(urns)]
        if not affected:
            return False
        provider = await self._context.registry.verified(record.provider)
        unknown = replace(record, inputs=record.inputs | dict.fromkeys(affected, UNKNOWN))
        return bool((await provider.diff(record, unknown)).replaces)

    def _is_planned(self, record: Record, going: set[Urn]) -> bool:
        approval = self._context.executor.approval
        planned = approval and approval.planned(record.urn)
        if approval is None or (planned and planned.delete_first):
            return True
        if planned and planned.new and going.isdisjoint(planned.new.needs()):
            return False
        raise StackdeckError(
            f"replacing it would delete {record.urn.label} first, which the plan doesn't have",
            hint="Preview again, and approve the new plan.",
        )
