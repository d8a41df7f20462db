"""Deletes one object: decides whether it is really deleted and what is deleted with it, and makes the step."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

from engine.deploy.context import Context
from engine.deploy.dependents import DependentSearch, retained_by
from engine.deploy.equal_ids import distinguish_equal_ids
from engine.deploy.executor import Skipped
from engine.deploy.hooks import has_delete_hooks, with_hooks_noted
from engine.model.errors import StackdeckError
from engine.model.goal import Outcome
from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.providers.base.provider import Provider
from engine.state.working_state import Entry


async def remove(
    context: Context,
    step: Step,
    index: int,
    owners: Mapping[int, int],
    *,
    for_real: bool,
    placeholder: bool = False,
    tainting: Iterable[int] = (),
) -> list[int]:
    """Delete a record. Return the records deleted with it, which leave the state in the same journal entry."""
    working_state = context.working_state
    gone = [index]
    for owner in gone:
        gone += [child for child, each in owners.items() if each == owner]
    hooked = [working_state[each] for each in reversed(gone) if has_delete_hooks(working_state[each])]
    for record in hooked:
        await context.hooks.before(step, record, None)
    if placeholder:
        outcome = Entry(put={each: replace(working_state[each], pending_replacement=True) for each in gone})
    else:
        outcome = Entry(drop=tuple(gone))
    if for_real:
        # Taint them before the delete, because their own steps may write them while it runs.
        if tainted := {each: replace(working_state[each], tainted=True) for each in tainting}:
            context.executor.record(Entry(put=tainted))
        provider = await context.registry.verified(working_state[index].provider)
        await _delete_with_retries(context, step, provider, index, outcome)
    else:
        context.executor.record(outcome)
    for record in hooked:
        await context.hooks.after(record, None)
    return gone[1:]


async def _delete_with_retries(
    context: Context, step: Step, provider: Provider, index: int, outcome: Entry
) -> None:
    record = context.working_state[index]
    failures: list[StackdeckError] = []
    while True:
        try:
            return await context.executor.delete(step, provider, index, outcome)
        except StackdeckError as error:
            failures.append(error)
            if not await context.hooks.should_retry(record, None, failures):
                raise


async def guard_deletes(
    context: Context, dependents: DependentSearch, steps: Sequence[Step], going: Container[int]
) -> None:
    """In an update, raise if the server would delete more with these steps' objects than it may.

    `going` are the records that the steps remove. A preview makes the same checks once it has all of its steps.
    """
    if context.executor.preview or not (deletions := await dependents.find(steps)):
        return
    approval = context.executor.approval

    def stays(index: int, record: Record) -> bool:
        if (
            index in going
            or record.pending_replacement
            or (record.pending_delete and not record.retain_on_delete)
        ):
            return False
        planned = approval.planned(record.urn) if approval and index not in context.objects.current else None
        return not (planned and planned.deletes_object)

    staying = [record for index, record in context.working_state.records.items() if stays(index, record)]
    if refusals := dependents.refusals(deletions, [*staying, *retained_by(steps)]):
        raise refusals[0]
    if approval:
        dependents.require_planned(deletions, approval.plan, "The update stopped before this step.")
    context.executor.authorise_data_loss(
        [
            each.step.urn
            for each in deletions
            if each.step.op is not Op.DELETE and any(dependent.holds_data for dependent in each.dependents)
        ]
    )


async def delete_leftover(context: Context, index: int) -> None:
    """Delete the leftover of an earlier replacement now, because it blocks another step."""
    async with context.objects.deleting(index):
        if index in context.working_state:
            record = context.working_state[index]
            await distinguish_equal_ids(context, record, {index})
            # A resource that only reads the object doesn't keep it alive, or it would still block the step.
            readers = {
                each for each in context.objects.holders(record) if context.working_state[each].external
            }
            step = replace(delete_step(context, index, {index, *readers}), delete_first=True)
            await context.executor.authorise(step)
            with blocking_delete(context, step):
                await guard_deletes(
                    context,
                    DependentSearch(context.registry, context.reporter),
                    [step],
                    {index, *_deleted_with_leftover(context, record)},
                )
                inside = _deleted_with_leftover(context, record)
                await remove(context, step, index, {}, for_real=not step.spares_object, tainting=inside)


def _deleted_with_leftover(context: Context, leftover: Record) -> list[int]:
    """Find the records that are deleted with a leftover and not replaced yet. The caller taints them."""
    live = {
        index: context.working_state.current(each)
        for index, each in context.old.items()
        if not each.pending_delete
    }
    successor = next((each for each in live.values() if each.urn == leftover.urn), None)
    waiting = {
        index: each
        for index, each in live.items()
        if each.is_physical and index in context.working_state and index not in context.objects.current
    }
    found = [
        index
        for index, each in waiting.items()
        if each.deleted_with == leftover.urn
        and (successor is None or created_at(each) <= created_at(successor))
    ]
    for owner in found:
        found += [
            at for at, each in waiting.items() if each.deleted_with == live[owner].urn and at not in found
        ]
    return found


def created_at(record: Record) -> datetime:
    return datetime.fromisoformat(record.created) if record.created else datetime.min.replace(tzinfo=UTC)


@contextmanager
def blocking_delete(context: Context, step: Step) -> Iterator[Step]:
    """Reports a delete that another step waits for. If it fails, that step is skipped."""
    try:
        yield step
    except StackdeckError as error:
        context.log.ended(step, Outcome.FAILED, context.reporter.fail(error, step.urn))
        raise Skipped(f"{step.urn.label} could not be deleted first") from error
    report_deleted(context, step)


def report_deleted(context: Context, step: Step) -> None:
    if step.op is not Op.DELETE_REPLACED or not context.executor.preview:
        context.log.ended(with_hooks_noted(step))


def delete_step(context: Context, index: int, going: Container[int], *, deleted_ahead: bool = False) -> Step:
    """Make a record's delete step. With `deleted_ahead`, its object is gone and only its placeholder is left."""
    record = (
        context.working_state.current(context.old[index]) if deleted_ahead else context.working_state[index]
    )
    if record.external:
        return Step(Op.DISCARD, record.urn, record)
    replaced_now = record.pending_delete and not (index in context.old and context.old[index].pending_delete)
    step = Step(
        Op.DELETE_REPLACED if replaced_now else Op.DELETE, record.urn, record, delete_first=deleted_ahead
    )
    if not record.is_physical:
        return step
    if (record.retain_on_delete or not deleted_ahead) and (why := why_object_stays(context, index, going)):
        return replace(step, spares_object=True, notes=(f"only leaves the state: {why}",))
    notes = ("left over from an earlier replacement",) if record.pending_delete and not replaced_now else ()
    return replace(
        step, notes=notes, holds_data=context.registry.provider(record.provider).holds_data(record)
    )


def why_object_stays(context: Context, index: int, going: Container[int]) -> str:
    """Say why only the record is removed. Empty if the object is to be deleted."""
    record = context.working_state[index]
    if record.external:
        return "it was only read"
    if record.retain_on_delete:
        return "it is retained on delete"
    if record.pending_replacement:
        return "it is gone already"
    holder = next((each for each in context.objects.holders(record) if each not in going), None)
    return "" if holder is None else f"{context.working_state[holder].urn.label} holds the same object"
