"""The step of a resource that a provider manages: same, create, update or replace."""

from dataclasses import replace

from engine.deploy.context import Context, Settled, Unchanged
from engine.deploy.declaration import Declaration
from engine.deploy.delete_first import DeleteFirst
from engine.deploy.executor import Write, with_outputs
from engine.deploy.hooked_writes import write_with_hooks
from engine.deploy.object_index import already_held
from engine.deploy.removal import created_at, delete_leftover
from engine.deploy.step_log import Collision
from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.model.values import carry_secrets, has_secret, narrow_secrets
from engine.planning import replacement
from engine.planning.decide import decide, require_unprotected
from engine.planning.diff import Diff, changed_paths
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import Provider
from engine.state.working_state import Entry


async def declare_managed(context: Context, delete_first: DeleteFirst, declaration: Declaration) -> int:
    provider = await context.registry.for_declared(declaration.new.provider)
    old, index, deleted_ahead = declaration.step.old, declaration.index, declaration.deleted_ahead
    if old is None or index is None or old.external or old.pending_replacement:
        declaration.step = replace(declaration.step, op=Op.CREATE, old=None, declared=declaration.goal.inputs)
        return await _create(context, delete_first, declaration, provider)

    declared = declaration.inputs_over(old)
    known = context.unchanged.get(old.urn)
    if known and not known.is_for(declaration.new.urn, declared, old, provider):
        known = None
    stands_alone = known is not None and _stands_alone(context, declaration, old)
    settled = known.settled if known and stands_alone else None
    if settled and settled.goal is declaration.goal and settled.declared == declaration.new:
        declaration.step = settled.step
        return context.executor.keep(settled.kept, index)
    new = (
        replace(declaration.new, id=old.id, inputs=known.checked)
        if known
        else await _checked(context, declaration, provider, old)
    )
    if deleted_ahead:
        diff = await _diff(provider, old, new) if deleted_ahead.uncertain else None
        step = replacement.decide_after_deletion(declaration.goal, old, new, deleted_ahead.reason, diff)
    else:
        step = await _compare(context, declaration, provider, old, new, is_known_same=known is not None)
    declaration.step = step = replace(step, declared=declared)

    if step.op is Op.CREATE:
        return await _create(context, delete_first, declaration, provider)
    if step.op is Op.REPLACE:
        declaration.step = replace(step, holds_data=step.holds_data or provider.holds_data(old))
        if new.protect and not step.uncertain:
            require_unprotected(old, "replaced")
        return await _create(context, delete_first, declaration, provider)
    await context.executor.authorise(step, deferred=declaration.goal.deferred)
    if step.op is Op.SAME:
        # An external provider reports no change for an input that has become secret.
        outputs = (
            carry_secrets(old.outputs, new.inputs)
            if provider.is_external and has_secret(new.inputs)
            else old.outputs
        )
        kept = with_outputs(new, old.id, outputs, created=old.created, modified=old.modified)
        if known and stands_alone:
            declaration.step = replace(step, new=kept)
            settled = Settled(declaration.goal, declaration.new, declaration.step, kept)
            context.unchanged.put(old.urn, replace(known, settled=settled))
        return context.executor.keep(kept, index)
    return await perform(context, declaration, Write(step, provider, new, index, in_place=True))


def _stands_alone(context: Context, declaration: Declaration, old: Record) -> bool:
    """Whether a preview's decision rests only on the declaration and the old record."""
    new = declaration.new
    return context.executor.preview and not (
        declaration.deleted_ahead
        or new.provider != old.provider
        or new.replace_with
        or new.deleted_with
        or new.replacement_trigger is not None
        or context.scope.forces(new.urn)
        or context.scope.forces(old.urn)
    )


async def is_unchanged(context: Context, declaration: Declaration) -> bool:
    """Whether the declaration matches the old record, ignoring any change of provider."""
    old = declaration.step.old
    if old is None or old.external or old.pending_replacement or declaration.goal.read_id is not None:
        return False
    if not old.is_physical:
        return not changed_paths(old.inputs, declaration.inputs_over(old))
    provider = await context.registry.verified(old.provider)
    new = await _checked(context, declaration, provider, old)
    diff = await _diff(provider, old, new)
    return not diff.refusal and decide(declaration.goal, old, new, diff).op is Op.SAME


async def _checked(context: Context, declaration: Declaration, provider: Provider, old: Record) -> Record:
    urn = declaration.new.urn
    inputs = await provider.check(urn, declaration.inputs_over(old), old.inputs, context.seed_for(urn))
    return replace(declaration.new, id=old.id, inputs=inputs)


async def _diff(provider: Provider, old: Record, new: Record) -> Diff:
    old, new = call_context().aligned(old, new)
    if has_secret(old.inputs):
        old = replace(old, inputs=narrow_secrets(old.inputs, new.inputs))
    return await provider.diff(old, new)


async def _compare(
    context: Context,
    declaration: Declaration,
    provider: Provider,
    old: Record,
    new: Record,
    *,
    is_known_same: bool,
) -> Step:
    """Ask the providers what the decision needs, and then let `planning` decide."""
    goal, registry, replaced = declaration.goal, context.registry, context.log.replaced
    causes = replacement.outside_causes(
        old,
        new,
        replaced,
        is_named=context.scope.forces(new.urn) or context.scope.forces(old.urn),
        owner_is_leftover=_owner_is_leftover(context, old),
    )
    assert old.provider is not None
    assert new.provider is not None
    if old.provider.id != new.provider.id:
        target = await registry.target_of(provider)
        pin = await registry.pinned(old.provider.id, provider)
        between_plugins = (
            old.urn.package != new.urn.package
            and provider.is_plugin
            and registry.provider(old.provider).is_plugin
        )
        if reason := replacement.move_reason(old, new, pin, target, between_plugins=between_plugins):
            is_requested = (
                bool(causes.forced) or new.provider.urn in replaced or context.is_approved_to_replace(new.urn)
            )
            return replacement.decide_move(goal, old, new, reason, is_requested=is_requested)
        settings = await provider.diff_settings(registry.record(old.provider), registry.record(new.provider))
        if settings.replaces and not settings.uncertain:
            reason = f"its provider's {', '.join(settings.replaces)} changed"
            return replacement.replace_elsewhere(goal, old, new, reason)
        if registry.is_unknown(new.provider):
            diff = await _diff(provider, old, new)
            return replacement.decide_with_unknown_provider(goal, old, new, diff, causes)
    # Unchanged inputs need a diff only for a replacement, to learn whether the old object must be deleted first.
    may_be_replaced = causes.forced or causes.possible or old.tainted or new.replacement_trigger is not None
    diff = Diff() if is_known_same and not may_be_replaced else await _diff(provider, old, new)
    if not is_known_same and not diff.changed and not diff.notes and provider.is_steady(new):
        context.unchanged.put(old.urn, Unchanged(new.urn, goal.inputs, old, provider, new.inputs))
    return replacement.decide_in_place(goal, old, new, diff, causes)


def _owner_is_leftover(context: Context, old: Record) -> bool:
    """Whether an earlier update replaced the `deleted_with` owner of `old`, and stopped before replacing `old`."""
    if not old.deleted_with or all(
        context.working_state.current(context.old[each]).urn != old.deleted_with
        for each in context.objects.leftovers
    ):
        return False
    owner = context.claims.claimed_by(old.deleted_with)
    return owner is not None and created_at(old) <= created_at(context.old[owner])


async def _create(
    context: Context, delete_first: DeleteFirst, declaration: Declaration, provider: Provider
) -> int:
    """Create a resource or a replacement. Either is checked without old inputs, and so gets a fresh name."""
    step, urn, old = declaration.step, declaration.new.urn, declaration.step.old
    seed = context.seed_for(urn)
    new = replace(declaration.new, inputs=await provider.check(urn, step.declared, None, seed))
    new = await provider.prepare_create(new, seed)
    if old and context.registry.same_object(old, new):
        step = replacement.reusing_name(declaration.goal, step, old)
    declaration.step = step = replace(step, new=new)
    await context.executor.authorise(step, deferred=declaration.goal.deferred)

    vacated = old is not None and new.id in (old.id, "") and (step.delete_first or step.uncertain)
    for holder in other_holders(context, declaration, new):
        if holder in context.objects.leftovers and context.scope.covers(
            context.working_state.current(context.old[holder]).urn
        ):
            vacated = not context.old[holder].retain_on_delete
            await delete_leftover(context, holder)
        else:
            report_collision(context, declaration, new, holder)
            vacated = True
    index = declaration.index
    if index is not None and step.delete_first and declaration.deleted_ahead is None:
        await delete_first.run(step, index)
    elif index is not None and step.op is Op.CREATE and not context.working_state[index].external:
        # Its object is gone, so there is nothing left to delete.
        context.executor.record(
            Entry(put={index: replace(context.working_state[index], pending_replacement=True)})
        )
    return await perform(context, declaration, Write(step, provider, new, index, vacated=vacated))


def other_holders(context: Context, declaration: Declaration, new: Record) -> list[int]:
    """The other records that manage the object that `new` is about to."""
    context.objects.reserve(new)
    # In a preview, an object that the update would delete first still exists.
    holders = context.objects.holders(new, deleted_ahead=context.executor.preview)
    return [
        each for each in holders if each != declaration.index and not context.working_state[each].external
    ]


def report_collision(context: Context, declaration: Declaration, new: Record, holder: int) -> None:
    """Raise in an update. A preview logs the collision: it may turn out to be a rename when the program ends."""
    if not context.executor.preview:
        raise already_held(new, context.working_state[holder])
    context.log.add_collision(Collision(new, holder, declaration.index is not None))


async def perform(context: Context, declaration: Declaration, write: Write) -> int:
    written = await write_with_hooks(context, write)
    if preview := written.preview:
        notes = (*declaration.step.notes, *preview.notes)
        declaration.step = replace(declaration.step, notes=notes, unchecked=preview.unchecked)
        if preview.lacks:
            context.log.add_missing_dependency(write.record, preview.lacks)
    return written.index
