"""The step of a resource that a provider manages: same, create, update or replace."""

from dataclasses import replace

from engine.model.errors import StackdeckError
from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.operations.cascade import Cascade
from engine.operations.context import Collision, Context
from engine.operations.declaration import Declaration
from engine.operations.executor import Write, with_outputs
from engine.operations.sweep import delete_leftover
from engine.planning.decide import decide, require_unprotected
from engine.planning.diff import Diff, changed_paths
from engine.providers.base import Provider


async def declare_managed(context: Context, cascade: Cascade, declaration: Declaration) -> int:
    provider = context.registry.provider(declaration.new.provider)
    old, slot = declaration.step.old, declaration.slot
    fall = await cascade.fall_of(slot)
    if old is None or slot is None or old.external or old.pending_replacement:
        declaration.step = replace(declaration.step, op=Op.CREATE, old=None, declared=declaration.goal.inputs)
        return await _create(context, None, declaration, provider)
    if not old.custom:
        raise StackdeckError(
            f"it can't take the place of the component {old.urn.label}", hint="Remove the alias."
        )

    declared = declaration.inputs_over(old)
    checked = await provider.check(
        declaration.new.urn, declared, old.inputs, context.seed_for(declaration.new.urn)
    )
    new = replace(declaration.new, id=old.id, inputs=checked)
    if fall:
        changed = changed_paths(old.inputs, checked)
        step = Step(Op.REPLACE, new.urn, old, new, {}, changed, (fall.reason,), True, fall.uncertain)
    else:
        step = await _compare(context, declaration, provider, old, new)
    declaration.step = step = replace(step, declared=declared)

    if step.op is Op.REPLACE:
        declaration.step = replace(step, holds_data=provider.holds_data(old))
        if not step.uncertain:
            require_unprotected(old, "replaced")
        return await _create(context, None if fall else cascade, declaration, provider)
    await context.executor.authorise(step, deferred=declaration.goal.deferred)
    if step.op is Op.SAME:
        kept = replace(with_outputs(new, old.id, old.outputs), created=old.created, modified=old.modified)
        return context.executor.keep(kept, slot)
    return await perform(context, declaration, Write(step, provider, new, slot, in_place=True))


async def _compare(
    context: Context, declaration: Declaration, provider: Provider, old: Record, new: Record
) -> Step:
    forced = ["--replace names it"] if context.scope.forces(new.urn) or context.scope.forces(old.urn) else []
    possible: list[str] = []
    if new.deleted_with in context.replaced and new.deleted_with == old.deleted_with:
        cause = f"it goes with {new.deleted_with.label}, which is replaced"
        (possible if context.replaced[new.deleted_with] else forced).append(cause)

    assert old.provider is not None
    assert new.provider is not None
    if old.provider.id != new.provider.id:
        target = await context.registry.reached(provider)
        pin = await context.registry.pinned(old.provider.id, provider)
        if old.urn.package != new.urn.package or (target and pin and not pin.matches(target)):
            move = (
                f"it moves from {pin.label} to {target.label}"
                if target and pin
                else "its provider is another"
            )
            if not (
                forced or new.provider.urn in context.replaced or context.is_approved_to_replace(new.urn)
            ):
                raise StackdeckError(
                    f"{move}, which the stack is not pinned to",
                    hint=f"Check its provider. To really move it, add --replace '{new.urn}'.",
                )
            # Neither provider can compare objects in two places, and the two can't be in each other's way.
            return decide(
                declaration.goal, old, new, Diff(changed_paths(old.inputs, new.inputs)), forced=[move]
            )
        if context.replaced.get(new.provider.urn):
            possible.append(f"the settings of {new.provider.urn.label} are not known yet")
            diff = replace(await provider.diff(old, new), delete_first=False)
            return decide(declaration.goal, old, new, diff, forced=forced, possible=possible)
    return decide(declaration.goal, old, new, await provider.diff(old, new), forced=forced, possible=possible)


async def _create(
    context: Context, cascade: Cascade | None, declaration: Declaration, provider: Provider
) -> int:
    """Also the create of a replacement, which is checked without the old inputs and so gets a fresh name."""
    step, urn = declaration.step, declaration.new.urn
    seed = context.seed_for(urn)
    new = replace(declaration.new, inputs=await provider.check(urn, step.declared, None, seed))
    new = await provider.intend(new, seed)
    declaration.step = step = replace(step, new=new)
    await context.executor.authorise(step, deferred=declaration.goal.deferred)

    vacated = step.delete_first or (step.uncertain and step.old is not None and step.old.id == new.id)
    for holder in context.holders(new):
        if holder != declaration.slot and not context.ledger[holder].external:
            await _make_room(context, new, holder)
            vacated = True
    if step.delete_first and cascade and declaration.slot is not None:
        await cascade.delete_first(step, declaration.slot)
    return await perform(context, declaration, Write(step, provider, new, declaration.slot, vacated=vacated))


async def _make_room(context: Context, new: Record, holder: int) -> None:
    if holder in context.old and context.old[holder].doomed and context.scope.covers(context.old[holder].urn):
        await delete_leftover(context, holder)
    elif context.executor.preview:
        # Whether this is a rename shows only when the program has ended.
        context.collisions.append(Collision(new, holder))
    else:
        raise StackdeckError(f"{new.id} already belongs to {context.ledger[holder].urn.label}")


async def perform(context: Context, declaration: Declaration, write: Write) -> int:
    written = await context.executor.write(write)
    declaration.step = replace(declaration.step, notes=(*declaration.step.notes, *written.notes))
    if written.lacks:
        context.lacking.append((write.record, written.lacks))
    return written.slot
