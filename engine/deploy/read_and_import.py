"""Steps for objects that exist already: `.get()` reads one, and `import_` adopts one."""

from dataclasses import replace

from engine.deploy.context import Context
from engine.deploy.declaration import Declaration
from engine.deploy.equal_ids import distinguish_equal_ids
from engine.deploy.executor import Write, with_outputs
from engine.deploy.resource_steps import other_holders, perform, report_collision
from engine.deploy.stack_references import as_read
from engine.model.errors import StackdeckError
from engine.model.plan import Kind, Op, Step
from engine.model.readers import with_names_read
from engine.model.record import Record
from engine.model.references import STACK_REFERENCE, StackName
from engine.planning.decide import require_unprotected
from engine.providers.base.provider import Provider, ReadResult
from engine.state.checkpoint import timestamp


async def declare_read(context: Context, declaration: Declaration) -> int:
    old = declaration.step.old
    new = replace(declaration.new, id=declaration.goal.read_id or "", external=True, protect=False)
    if context.request.kind is not Kind.REVERT:
        # What this program reads through a stack reference is known only when it has ended.
        new = with_names_read(new, None)
    declaration.step = step = Step(Op.READ, new.urn, old, new)
    is_early = context.executor.preview and _is_about_to_change(context, new)
    found = await _read_planned(context, new)
    if found is None and new.id and not context.registry.is_unknown(new.provider):
        provider = await context.registry.for_declared(new.provider)
        given = new.inputs if provider.is_plugin else {}
        found = await provider.read(replace(new, inputs=given, outputs=given))
        if found is None and not is_early:
            raise StackdeckError(f"{new.id} doesn't exist")
    new = with_outputs(new, found.id, {} if is_early else found.outputs) if found else replace(new, id="")
    context.reporter.marks.learn([new])
    if old and not old.external and not old.pending_replacement:
        if not _is_one_object(context, old, new):
            step = _displacing(context, declaration, step, "another object is read in its place")
        elif declaration.deleted_ahead:
            raise StackdeckError(
                f"it can't change from managed to read-only: {declaration.deleted_ahead.reason}"
            )
        else:
            step = replace(step, op=Op.UPDATE, notes=("no longer managed: from now on it is only read",))
    declaration.step = step = replace(step, new=new)
    await context.executor.authorise(step, deferred=declaration.goal.deferred)
    return context.executor.keep(new, declaration.index, in_place=step.op is not Op.REPLACE)


async def _read_planned(context: Context, reference: Record) -> ReadResult | None:
    """Answer a `StackReference` with the other stack's planned outputs, if it has any."""
    if context.planned_outputs is None or reference.urn.type != STACK_REFERENCE:
        return None
    name = StackName.referenced(
        reference.id, context.inputs.project.name, context.inputs.default_organization
    )
    if name is None or (outputs := await context.planned_outputs(name)) is None:
        return None
    context.log.conditions.add(name)
    return as_read(reference, outputs)


def _is_about_to_change(context: Context, read: Record) -> bool:
    """Whether a step of this plan may make or change the object. The SDK doesn't say where an id came from."""
    if not context.log.changing.isdisjoint(read.needs()):
        return True
    if not read.id or not context.log.changing:
        return False
    identity = context.registry.provider(read.provider).identity(read)
    return any(
        (read.id in (each.id, each.id.rpartition("/")[2]) and each.urn.type.startswith(read.urn.type))
        or identity in context.registry.provider(each.provider).supplies(each)
        for each in context.working_state.records.values()
        if each.urn in context.log.changing
        and not each.pending_delete
        and context.registry.same_target(each, read)
    )


def wants_import(declaration: Declaration) -> bool:
    wanted, old = declaration.goal.import_id, declaration.step.old
    return bool(wanted) and (old is None or old.external or wanted not in (old.id, old.import_id))


async def declare_import(context: Context, declaration: Declaration) -> int:
    """Adopt the object, and then update it where the program differs from it."""
    old, new = declaration.step.old, declaration.new
    declaration.step = replace(declaration.step, op=Op.IMPORT)
    provider = await context.registry.for_declared(new.provider)
    if context.registry.is_unknown(new.provider):
        raise StackdeckError(
            "it can't be imported while its provider's settings are unknown", hint="Update first."
        )
    whole = await look_up(provider, replace(new, id=new.import_id, inputs={}))
    declared = declaration.inputs_over(replace(new, inputs=whole.inputs))
    checked = await provider.check(new.urn, declared, whole.inputs, context.seed_for(new.urn))
    new = replace(new, id=whole.id, inputs=checked, created=timestamp(), modified=timestamp())
    found = _existing(await provider.read_for_import(new, whole), new)
    adopted = with_outputs(replace(new, inputs=found.inputs), found.id, found.outputs)
    await distinguish_equal_ids(context, adopted)
    for holder in other_holders(context, declaration, adopted):
        report_collision(context, declaration, adopted, holder)
    diff = await provider.diff(adopted, new)
    if diff.replaces and not diff.uncertain:
        raise StackdeckError(
            f"{found.id} can't be imported as declared: {', '.join(diff.replaces)} would force a replacement",
            hint="Declare the values that the object has.",
        )

    step = Step(Op.IMPORT, new.urn, adopted, new, declared, diff.changed)
    is_managed = old is not None and not old.external and not old.pending_replacement
    displaces = old is not None and is_managed and not _is_one_object(context, old, adopted)
    if displaces:
        step = _displacing(context, declaration, step, f"{adopted.id} is imported in its place")
    declaration.step = step
    await context.executor.authorise(step, deferred=declaration.goal.deferred)
    context.reporter.redactor.learn(adopted.outputs)
    index = context.executor.keep(adopted, declaration.index, in_place=not displaces)
    if diff.changed:
        await perform(context, declaration, Write(step, provider, new, index, in_place=True))
    return index


async def look_up(provider: Provider, record: Record) -> ReadResult:
    return _existing(await provider.read(record), record)


def _existing(found: ReadResult | None, record: Record) -> ReadResult:
    if found is None:
        raise StackdeckError(f"there is no {record.urn.kind} {record.id} to import")
    return found


def _is_one_object(context: Context, old: Record, new: Record) -> bool:
    """Whether both are one object. In doubt True, since False deletes the old one. A plugin's ids name no target."""
    if context.registry.provider(new.provider).is_external:
        return old.id == new.id
    return context.registry.same_object(old, new)


def _displacing(context: Context, declaration: Declaration, step: Step, reason: str) -> Step:
    old = declaration.step.old
    assert old is not None
    require_unprotected(old, "replaced")
    holds_data = context.registry.provider(old.provider).holds_data(old)
    is_gone = declaration.deleted_ahead is not None
    return replace(
        step, op=Op.REPLACE, old=old, reasons=(reason,), delete_first=is_gone, holds_data=holds_data
    )
