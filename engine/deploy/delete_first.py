"""Delete-before-replace, which takes with it the dependants that couldn't outlive the old object.

Deciding who falls and claiming an old record exclude each other, so a resource either is claimed and left to
its own step, or has fallen and is told so when it is declared. Waits only ever follow old dependency edges
towards dependants, so they can't form a circle.
"""

import asyncio
from dataclasses import replace

from engine.deploy.context import Context
from engine.deploy.declaration import Fall
from engine.deploy.dependents import Dependents
from engine.deploy.executor import Skipped
from engine.deploy.removal import delete_leftover, guard_deletes, in_the_way, remove
from engine.model.errors import StackdeckError
from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import UNKNOWN
from engine.planning.decide import require_unprotected
from engine.planning.deletes import carriers_of
from engine.planning.graph import Graph


class Cascade:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._graph = Graph(context.old)
        self._dependents = Dependents(context.registry, context.reporter)
        self.deciding = asyncio.Lock()
        self._in_flight: dict[int, asyncio.Future[None]] = {}
        """By the slot that a running step has claimed."""
        self._claimed = asyncio.Event()
        self.fallen: dict[int, Fall] = {}

    def claim(self, slot: int, ended: asyncio.Future[None]) -> None:
        self._in_flight[slot] = ended
        self._claimed.set()

    async def all_declared(self) -> None:
        """Waits until the program has declared each resource that was deleted ahead of its replacement."""
        ledger = self._context.ledger
        while any(
            ledger[each].pending_replacement
            for each in self.fallen.keys() - self._in_flight.keys()
            if each in ledger
        ):
            self._claimed.clear()
            await self._claimed.wait()

    async def fall_of(self, slot: int | None) -> Fall | None:
        fall = self.fallen.get(slot) if slot is not None else None
        if fall and not await asyncio.shield(fall.deleted):
            raise Skipped(fall.reason)
        return fall

    async def delete_first(self, step: Step, slot: int) -> None:
        context = self._context
        dependants = self._graph.dependants([slot])
        # A dependant that is being declared already has dropped its dependency, and its step makes that real.
        while True:
            async with self.deciding:
                running = [
                    self.fallen[each].deleted if each in self.fallen else self._in_flight[each]
                    for each in dependants
                    if each in self.fallen or each in self._in_flight
                ]
                if all(each.done() for each in running):
                    victims, leftovers = await self._victims(step, slot, dependants)
                    break
            await asyncio.wait(running)

        try:
            await self._authorise(step, slot, victims, leftovers)
            for leftover in reversed(leftovers):
                await delete_leftover(context, leftover)
            carriers = self._carriers(slot, victims)
            for victim in (each for each in reversed(victims) if each not in carriers):
                record = context.ledger[victim]
                with in_the_way(context, Step(Op.DELETE_REPLACED, record.urn, record)) as half:
                    await self._delete(half, victim, carriers)
            await self._delete(step, slot, carriers)
        finally:
            for victim in victims:
                self.fallen[victim].deleted.set_result(context.ledger[victim].pending_replacement)

    async def _authorise(self, step: Step, slot: int, victims: list[int], leftovers: list[int]) -> None:
        context = self._context
        if context.executor.preview:
            return
        records = [context.ledger[each] for each in victims]
        context.executor.authorise_data_loss(
            [
                each.urn
                for each in records
                if not each.retain_on_delete and context.registry.provider(each.provider).holds_data(each)
            ]
        )
        halves = [Step(Op.DELETE_REPLACED, each.urn, each, delete_first=True) for each in records]
        await guard_deletes(context, self._dependents, [step, *halves], {slot, *victims, *leftovers})
        context.executor.finish_together([each.urn for each in (context.ledger[slot], *records)])

    async def _delete(self, step: Step, slot: int, carriers: dict[int, int]) -> None:
        record = self._context.ledger[slot]
        await remove(
            self._context, step, slot, carriers, for_real=not record.retain_on_delete, placeholder=True
        )

    def _carriers(self, slot: int, victims: list[int]) -> dict[int, int]:
        ledger, going = self._context.ledger, {slot, *victims}
        if not any(ledger[each].deleted_with for each in victims):
            return {}
        return carriers_of(
            ledger.records,
            victims,
            self._context.old.keys(),
            lambda each: each in going and not ledger[each].retain_on_delete,
        )

    async def _victims(self, step: Step, slot: int, dependants: list[int]) -> tuple[list[int], list[int]]:
        """The dependants that fall, and the leftovers of earlier replacements that do."""
        context = self._context
        going = {context.ledger[slot].urn}
        going_leftovers: set[Urn] = set()
        victims, leftovers = [], []
        for each in (each for each in dependants if each in context.ledger):
            record = context.ledger[each]
            if not record.is_physical or record.external or record.pending_replacement:
                continue
            if record.doomed:
                is_clearable = context.old[each].doomed and context.scope.covers(record.urn)
                if is_clearable and await self._falls(record, going | going_leftovers):
                    going_leftovers.add(record.urn)
                    leftovers.append(each)
                continue
            if not await self._falls(record, going) or not self._is_planned(record, going):
                continue
            if not step.uncertain:
                require_unprotected(record, f"replaced along with {step.urn.label}")
            if context.claims.claimant(each) or not context.scope.covers(record.urn):
                raise StackdeckError(
                    f"it can't be replaced without {record.urn.label}, which this update leaves out",
                    hint="Include that too, or add --target-dependents.",
                )
            going.add(record.urn)
            victims.append(each)
        reason = f"it needs {step.urn.label}, which is deleted first"
        for each in victims:
            self.fallen[each] = Fall(reason, step.uncertain, asyncio.get_running_loop().create_future())
        return victims, leftovers

    async def _falls(self, record: Record, going: set[Urn]) -> bool:
        """Whether it would be replaced if everything that it takes from those that are going were to change."""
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
