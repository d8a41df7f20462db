"""Finds the renames in a preview whose program has ended, and reports them as one diagnostic."""

from collections.abc import Mapping, Sequence

from engine.deploy.context import Context
from engine.deploy.object_index import already_held
from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError
from engine.model.plan import Kind, Op, Rename, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props
from engine.planning.rename_advice import alias_advice, describe_renames
from engine.planning.renames import RenameSearch


def report_collisions(context: Context) -> dict[Urn, Urn]:
    """Report each create of an object that the state holds, unless the program no longer declares the holder.

    Those are renames: return the old URN for each new one.
    """
    same_objects: dict[Urn, Urn] = {}
    for collision in context.log.collisions:
        new = collision.new
        holder = context.old.get(collision.holder) or context.working_state[collision.holder]
        is_going = collision.holder in context.old and not context.claims.claimant(collision.holder)
        # An import declares nothing else, and a resource that has a record can't take over a second.
        if is_going and not (
            holder.pending_delete or collision.has_record or context.request.kind is Kind.IMPORT
        ):
            same_objects.setdefault(new.urn, holder.urn)
        else:
            context.reporter.fail(already_held(new, holder), new.urn, new.location)
    return same_objects


async def find_renames(context: Context, same_objects: Mapping[Urn, Urn]) -> dict[Urn, Urn]:
    """Find the old URN of each resource that seems to be renamed. The program must have ended cleanly."""
    steps, claimants = context.log.completed(), context.claims.claimants()
    created = [
        step for step in steps if step.op is Op.CREATE and step.urn not in claimants and not step.is_hidden
    ]
    types, holders = {step.urn.type for step in created}, set(same_objects.values())
    deleted = [
        context.working_state[index]
        for index, record in (context.old.items() if created else ())
        if record.urn in holders or (record.urn.type in types and _is_undeclared(context, index))
        if index in context.working_state and not record.pending_delete
    ]
    if not deleted:
        return dict(same_objects)
    marks = context.reporter.marks
    search = RenameSearch(
        map(marks.record, deleted),
        map(marks.step, created),
        steps,
        same_objects,
        lambda old, new: _has_same_target(context, old, new),
    )
    while unchecked := search.advance():
        for old, new in unchecked:
            search.note_checked(old, new, await _checked(context, old, new))
    return {**search.pairs, **same_objects}


def _is_undeclared(context: Context, index: int) -> bool:
    if (
        index not in context.working_state
        or index in context.objects.declared
        or context.claims.claimant(index)
    ):
        return False
    record = context.working_state[index]
    is_managed = not (record.external or record.pending_replacement or record.urn.is_default_provider)
    return is_managed and context.scope.covers(record.urn)


def _has_same_target(context: Context, old: Record, new: Record) -> bool:
    if not new.urn.is_provider:
        return context.registry.same_target(old, new)
    before, after = context.registry.pins.get(old.id), context.registry.pins.get(new.id)
    return before is None or after is None or before.matches(after)


async def _checked(context: Context, old: Record, created: Step) -> Props | None:
    new = created.record
    if not new.is_physical:
        return new.inputs
    if not _has_same_target(context, old, new):
        return None
    try:
        provider = context.registry.provider(new.provider)
        return await provider.check(new.urn, created.declared, old.inputs, context.seed)
    except StackdeckError:
        return None


def report_renames(
    context: Context, pairs: Mapping[Urn, Urn], same_objects: Mapping[Urn, Urn]
) -> list[Rename]:
    """Report the renames as one diagnostic. It is an error if the plan can't go ahead without them."""
    if not pairs:
        return []
    olds = {each.urn: each for each in context.old.values() if not each.pending_delete}
    declared = {each.new.urn: each.new for each in context.log.collisions} | {
        each.urn: each for each in context.working_state.records.values() if not each.pending_delete
    }
    # Sorted, because a plan's id depends on the order of the renames that were accepted.
    both = [(olds[pairs[urn]], declared[urn]) for urn in sorted(pairs)]
    custom = {urn for records in (olds, declared) for urn, each in records.items() if each.custom}
    renames = [_rename(old, new, custom) for old, new in both]
    context.reporter.report(_diagnostic(context, renames, both, same_objects))
    return renames


def _rename(old: Record, new: Record, custom: set[Urn]) -> Rename:
    before, after = (each.parent if each.parent and not each.parent.is_root else None for each in (old, new))
    return Rename(old.urn, new.urn, before, after, has_custom_parent=(after or before) in custom)


def _diagnostic(
    context: Context,
    renames: Sequence[Rename],
    both: Sequence[tuple[Record, Record]],
    same_objects: Mapping[Urn, Urn],
) -> Diagnostic:
    first, is_single = both[0][1], len(renames) == 1
    message, severity = describe_renames(renames), Severity.ERROR
    hint = f"Accept {'the rename' if is_single else 'them all'} with --accept-renames"
    if context.request.kind is Kind.UPDATE:
        hint += f", or {alias_advice(renames, context.inputs.project.runtime)}"
    if same_objects:
        message += f": both are {first.id}" if is_single else ""
    elif protected := next((old for old, _ in both if old.protect), None):
        message = f"it looks as if {message}, and {protected.urn.label} is protected, so it can't be deleted"
    else:
        message, severity = f"it looks as if {message}", Severity.WARNING
        hint = f"This plan creates {'it' if is_single else 'them'} again. {hint}"
    return Diagnostic(severity, message, hint, first.urn if is_single else None, first.location)
