"""The deletes at the end of an operation. Each waits for what depends on it; the rest run side by side."""

import asyncio
from collections.abc import Container, Sequence
from dataclasses import replace

from engine.model.goal import Outcome
from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.operations.context import Context
from engine.operations.executor import Skipped
from engine.planning.deletes import plan_deletes, riders_of
from engine.state.ledger import Entry


async def sweep(context: Context, fallen: Container[int] = ()) -> None:
    """`fallen` are the slots that a delete-first replacement has taken with it."""
    records = context.ledger.records
    deletes = plan_deletes(records, context.current, context.declared, context.scope)
    for slot, user in deletes.spared.items():
        if records[slot].is_physical:
            context.reporter.warn(
                f"it is not deleted while {records[user].urn.label} may need it", records[slot].urn
            )

    steps = {slot: _step(context, slot, deletes.order, slot in fallen) for slot in deletes.order}
    # All of them before any: a plan that no longer holds must not be half carried out.
    for step in steps.values():
        await context.executor.authorise(step)
    carriers = riders_of(records, deletes.order.keys(), context.old.keys())
    tasks: dict[int, asyncio.Task[bool]] = {}

    async def delete(slot: int) -> bool:
        step = steps[slot]
        try:
            if not all([await tasks[blocker] for blocker in deletes.order[slot]]):
                raise Skipped("something that depends on it is still there")
            if slot in carriers:
                return True
            if step.urn.is_provider and any(
                each.provider == step.record.ref for each in context.ledger.records.values()
            ):
                raise Skipped("resources still use it")
            riders = await remove(context, step, slot, list(carriers), going=deletes.order)
        except Skipped as reason:
            context.reporter.ended(step, Outcome.SKIPPED, str(reason))
        except Exception as error:
            context.reporter.ended(step, Outcome.FAILED, context.reporter.fail(error, step.urn))
        else:
            for each in *riders, slot:
                if steps[each].op is not Op.DELETE_REPLACED or not context.executor.preview:
                    context.reporter.ended(steps[each])
            return True
        return False

    async with asyncio.TaskGroup() as group:
        for slot in deletes.order:
            tasks[slot] = group.create_task(delete(slot))


async def delete_leftover(context: Context, slot: int) -> None:
    """Delete now what an earlier replacement left behind, because a new object needs its name."""
    step = replace(_step(context, slot, {slot}, False), delete_first=True)
    await context.executor.authorise(step)
    await remove(context, step, slot, (), going={slot})
    context.reporter.ended(step)


async def remove(
    context: Context,
    step: Step,
    slot: int,
    riders: Sequence[int],
    *,
    going: Container[int] = (),
    leave_placeholder: bool = False,
) -> list[int]:
    """Delete one object. Those of `riders` that are deleted with it leave the state in the same entry."""
    ledger, record = context.ledger, context.ledger[slot]
    gone = [slot]
    for carrier in gone:
        gone += [
            each
            for each in riders
            if each in ledger and each not in gone and ledger[each].deleted_with == ledger[carrier].urn
        ]
    if leave_placeholder:
        outcome = Entry(put={each: replace(ledger[each], pending_replacement=True) for each in gone})
    else:
        outcome = Entry(drop=tuple(gone))
    if record.is_physical and not _why_it_stays(context, slot, going or gone):
        await context.executor.delete(step, await context.registry.verified(record.provider), slot, outcome)
    else:
        context.executor.record(outcome)
    return gone[1:]


def _step(context: Context, slot: int, going: Container[int], fallen: bool) -> Step:
    record = context.old[slot] if fallen else context.ledger[slot]
    if record.external:
        return Step(Op.DISCARD, record.urn, record)
    replaced_now = record.doomed and not (slot in context.old and context.old[slot].doomed)
    step = Step(Op.DELETE_REPLACED if replaced_now else Op.DELETE, record.urn, record, delete_first=fallen)
    if not record.is_physical:
        return step
    if not fallen and (why := _why_it_stays(context, slot, going)):
        return replace(step, notes=(f"only leaves the state: {why}",))
    notes = ("left over from an earlier replacement",) if record.doomed and not replaced_now else ()
    return replace(step, notes=notes, holds_data=_holds_data(context, record))


def _holds_data(context: Context, record: Record) -> bool:
    return context.registry.provider(record.provider).holds_data(record)


def _why_it_stays(context: Context, slot: int, going: Container[int]) -> str:
    record = context.ledger[slot]
    if record.external:
        return "it was only read"
    if record.pending_replacement:
        return "it is gone already"
    if record.retain_on_delete:
        return "it is retained on delete"
    keeper = next((each for each in context.holders(record) if each not in going), None)
    return "" if keeper is None else f"{context.ledger[keeper].urn.label} holds the same object"
