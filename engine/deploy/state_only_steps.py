"""Steps for what exists only in the state: components and providers."""

import uuid
from dataclasses import replace

from engine.deploy.context import Context
from engine.deploy.declaration import Declaration
from engine.deploy.provider_registry import wrong_target
from engine.model.errors import StackdeckError, StackWideError
from engine.model.paths import format_path, value_at
from engine.model.plan import Op, Step
from engine.model.plugin import (
    BICEP,
    ENV_MAPPINGS,
    HOSTS,
    INTERNAL,
    TERRAFORM,
    PluginSpec,
    served_by,
    settings_of,
    with_served_by,
)
from engine.model.record import Record
from engine.model.values import carry_secrets, has_unknown
from engine.planning.decide import decide, require_unprotected
from engine.planning.diff import Diff, changed_paths
from engine.planning.replacement import outside_causes
from engine.state.checkpoint import timestamp

_PULUMI_INCOMPATIBLE = "with resources of {}, this stack can no longer go back to Pulumi"


async def declare_component(context: Context, declaration: Declaration) -> int:
    old, new = declaration.step.old, declaration.new
    if old:
        new = replace(new, inputs=declaration.inputs_over(old), outputs=old.outputs)
        old, new = context.reporter.marks.aligned(old, new)
        plain = replace(declaration.goal, replace_on_changes=())
        causes = outside_causes(old, replace(new, deleted_with=None), context.log.replaced)
        diff = Diff(changed_paths(old.inputs, new.inputs))
        step = decide(plain, old, new, diff, forced=causes.forced, possible=causes.possible)
        declaration.step = replace(step, delete_first=False)
    # A component's inputs reach no provider, so they may differ from the plan's without harm.
    compared = replace(declaration.step, op=Op.SAME) if old and not new.hooks else declaration.step
    await context.executor.authorise(compared, deferred=declaration.goal.deferred)
    # Its other hooks run when it has registered its outputs.
    await context.hooks.before_record(declaration.step)
    return context.executor.keep(_with_timestamps(new, declaration.step), declaration.index)


async def declare_provider(context: Context, declaration: Declaration) -> int:
    old, new, registry = declaration.step.old, declaration.new, context.registry
    declared = declaration.goal.plugin.put_into(declaration.inputs_over(old) if old else new.inputs)
    declared = with_served_by(declared, context.inputs.chosen_for(new.urn.package))
    unchecked = registry.configured(replace(new, inputs=declared))
    if declaration.goal.plugin.env_mappings and not unchecked.is_plugin:
        raise StackdeckError("the resource option env_var_mappings is supported only for Pulumi's plugins")
    inputs = await unchecked.check_settings(new.urn, declared, old.inputs if old else None)
    fresh_id = str(uuid.UUID(hex=context.seed_for(new.urn)[:32], version=4))
    new = replace(new, id=fresh_id, inputs=inputs, outputs=settings_of(inputs))
    target = await registry.target_of(registry.configured(replace(new, id=old.id) if old else new))
    context.reporter.redactor.learn(inputs)
    declaration.step = step = replace(declaration.step, new=new)
    declaration.is_marked = True
    _require_same_kind(context, new)
    _warn_if_pulumi_incompatible(context, new)
    if old:
        step = await _provider_step(context, declaration, old, new)
        new = new if step.op is Op.REPLACE else replace(new, id=old.id)
    declaration.step = step = replace(step, new=new, declared=carry_secrets(declared, inputs))
    await context.executor.authorise(step, deferred=declaration.goal.deferred)
    if target:
        if approval := context.executor.approval:
            approval.require_planned_target(new.urn, target)
        registry.targets[new.urn] = target
        await registry.pin(new.id, target)
    await context.hooks.before_record(step)
    registry.note(new)
    index = context.executor.keep(
        _with_timestamps(new, step), declaration.index, in_place=step.op is not Op.REPLACE
    )
    await context.hooks.after_record(new)
    return index


async def _provider_step(context: Context, declaration: Declaration, old: Record, new: Record) -> Step:
    """Decide a provider's step. New settings with the same target are an update, which replaces no resource."""
    registry = context.registry
    old, new = context.reporter.marks.aligned(old, new)
    provider = registry.configured(replace(new, id=old.id))
    changed = tuple(path for path in changed_paths(old.inputs, new.inputs) if path[0] != INTERNAL)
    if PluginSpec.of(old.inputs).env_mappings != PluginSpec.of(new.inputs).env_mappings:
        changed += ((INTERNAL, ENV_MAPPINGS),)
    target, pin = await registry.target_of(provider), await registry.pinned(old.id, provider)
    causes = outside_causes(
        old, replace(new, deleted_with=None), context.log.replaced, is_named=context.scope.forces(new.urn)
    )
    forced = list(causes.forced)
    renamed = [
        name
        for name in provider.naming_settings
        if (name,) in changed and name in old.inputs.keys() & new.inputs.keys()
    ]
    forced += [f"its {name} changed" for name in renamed if not has_unknown(new.inputs[name])]
    if target and pin and not pin.matches(target):
        if not forced and not context.is_approved_to_replace(new.urn):
            raise wrong_target(pin, target)
        forced = [f"it moves from {pin.label} to {target.label}"]
    if served_by(old.inputs) != served_by(new.inputs) and TERRAFORM not in map(
        served_by, (old.inputs, new.inputs)
    ):
        now = "Pulumi's plugin" if served_by(new.inputs) else "Stackdeck's own provider"
        context.reporter.warn(f"from this update on, the package {new.urn.package} is served by {now}")
    unknown = [path for path in changed if has_unknown(value_at(new.inputs, path))]
    possible = [f"{format_path(path)} is not known yet" for path in unknown]
    own = replace(await provider.diff_settings(old, new), changed=changed, notes=())
    step = decide(declaration.goal, old, new, own, forced=forced, possible=[*causes.possible, *possible])
    if step.op is Op.REPLACE and new.protect and not step.uncertain:
        require_unprotected(old, "replaced")
    return replace(step, delete_first=False)


def _require_same_kind(context: Context, new: Record) -> None:
    """Refuse a switch between a Terraform provider and a Pulumi plugin, which can't read each other's state."""
    providers = (each for each in context.old.values() if each.urn.is_provider)
    others = {each.ref: each for each in providers if _is_terraform(each) != _is_terraform(new)}
    for record in context.old.values() if others else ():
        maker = (
            others.get(record.provider) if record.provider and record.urn.package == new.urn.package else None
        )
        if maker:
            was = "Terraform's provider" if _is_terraform(maker) else "Pulumi's plugin"
            raise StackWideError(
                f"{record.urn.label} was created by {was}, but stackdeck:providers now selects a different one",
                hint="Restore the setting. To switch, remove the resources from the state, and then import them.",
            )


def _warn_if_pulumi_incompatible(context: Context, new: Record) -> None:
    """Warn at the stack's first provider for which Pulumi has no plugin."""

    def is_stackdeck_only(record: Record) -> bool:
        return record.urn.is_provider and (record.urn.package in (HOSTS, BICEP) or _is_terraform(record))

    if (
        context.executor.preview
        and is_stackdeck_only(new)
        and not any(map(is_stackdeck_only, context.old.values()))
    ):
        message = _PULUMI_INCOMPATIBLE.format(
            "a Terraform provider" if _is_terraform(new) else new.urn.package
        )
        if all(each.message != message for each in context.reporter.diagnostics):
            context.reporter.warn(message)


def _is_terraform(provider: Record) -> bool:
    return TERRAFORM in (provider.urn.package, served_by(provider.inputs))


def _with_timestamps(new: Record, step: Step) -> Record:
    if step.old and step.op is not Op.REPLACE:
        return replace(
            new, created=step.old.created, modified=timestamp() if step.is_change else step.old.modified
        )
    return replace(new, created=timestamp(), modified=timestamp())
