"""Converts the SDK's requests to goals."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from google.protobuf.struct_pb2 import Struct

from engine.model.duration import is_duration, seconds_in
from engine.model.errors import StackdeckError
from engine.model.goal import Alias, Goal
from engine.model.hooks import Moment
from engine.model.plugin import PluginSpec
from engine.model.record import ProviderRef, Timeouts
from engine.model.urn import PROVIDER_PREFIX, Urn
from engine.model.values import UNKNOWN_TEXT, Value, unwrap
from engine.programs.origin import origin
from engine.programs.python_child.link import OTHER_FIELDS
from engine.programs.translation import Translations
from engine.protocol.messages import alias_pb2, resource_pb2
from engine.protocol.wire import OUTPUT_SIGNATURE, read_props

Registration = resource_pb2.RegisterResourceRequest


def registration_goal(
    request: Registration, root: Path, translations: Translations, plugin: PluginSpec
) -> Goal:
    """Convert a registration to a goal. An invalid one sets `refusal`, which is reported on its resource and line."""
    location, deferred, has_stack_trace = origin(request, root)
    parent = Urn(request.parent) if request.parent else None
    found = {key: list(map(Urn, each.urns)) for key, each in request.propertyDependencies.items()}
    try:
        _require_supported(request)
        has_outputs = OUTPUT_SIGNATURE.encode() in request.object.SerializeToString()
        inputs = read_props(request.object, found) if has_outputs else translations.inputs(request.object)
        limits = request.customTimeouts
        timeouts = Timeouts(*map(_seconds, (limits.create, limits.update, limits.delete, limits.read)))
        trigger = _trigger(request)
    except StackdeckError as error:
        return Goal(
            request.type, request.name, request.custom, parent=parent, location=location, refusal=str(error)
        )
    return Goal(
        type=request.type,
        name=request.name,
        custom=request.custom,
        inputs=inputs,
        parent=parent,
        provider=read_provider(request.provider or _inherited_provider(request)),
        plugin=_of_provider(request, plugin) if request.type.startswith(PROVIDER_PREFIX) else plugin,
        dependencies=_urns([*request.dependencies, *(urn for urns in found.values() for urn in urns)]),
        property_dependencies=_by_property(found),
        aliases=(*map(_alias, request.aliases), *map(Urn, request.aliasURNs)),
        protect=request.protect if request.HasField("protect") else None,
        retain_on_delete=request.retainOnDelete if request.HasField("retainOnDelete") else None,
        deleted_with=Urn(request.deletedWith) if request.deletedWith else None,
        delete_before_replace=(
            request.deleteBeforeReplace
            if request.deleteBeforeReplaceDefined or request.deleteBeforeReplace
            else None
        ),
        ignore_changes=tuple(request.ignoreChanges),
        replace_on_changes=tuple(request.replaceOnChanges),
        additional_secret_outputs=tuple(dict.fromkeys(request.additionalSecretOutputs)),
        timeouts=timeouts,
        import_id=request.importId,
        replace_with=_urns(request.replace_with),
        replacement_trigger=trigger,
        hide_diffs=tuple(request.hideDiffs),
        hooks={Moment[field.name.upper()].value: tuple(names) for field, names in request.hooks.ListFields()},
        location=location,
        deferred=deferred,
        has_stack_trace=has_stack_trace,
    )


def restore_other_fields(request: Registration) -> None:
    """Move a custom resource's extra top-level fields back out of `metadata`. See `python_child.manifests`."""
    fields = request.object.fields
    if "metadata" in fields and OTHER_FIELDS in (metadata := fields["metadata"].struct_value.fields):
        for name, value in metadata[OTHER_FIELDS].struct_value.fields.items():
            fields[name].CopyFrom(value)
        del metadata[OTHER_FIELDS]


def read_goal(request: resource_pb2.ReadResourceRequest, root: Path, plugin: PluginSpec) -> Goal:
    location, deferred, has_stack_trace = origin(request, root)
    return Goal(
        type=request.type,
        name=request.name,
        inputs=read_props(request.properties),
        parent=Urn(request.parent) if request.parent else None,
        provider=read_provider(request.provider),
        plugin=plugin,
        dependencies=_urns(request.dependencies),
        additional_secret_outputs=tuple(request.additionalSecretOutputs),
        read_id="" if request.id == UNKNOWN_TEXT else request.id,
        location=location,
        deferred=deferred,
        has_stack_trace=has_stack_trace,
    )


def method_goal(request: resource_pb2.ResourceCallRequest, root: Path, plugin: PluginSpec) -> Goal:
    """Build a goal for the resource whose method is called, so that a failure is reported on that resource."""
    args = read_props(request.args)
    target = unwrap(args.get("__self__")) or {}
    urn = Urn(target.get("urn", "")) if isinstance(target, dict) else Urn("")
    type_, name = (urn.type, urn.name) if urn.well_formed else (request.tok, "call")
    is_provider_method = urn.well_formed and urn.is_provider and isinstance(target.get("id"), str)
    provider = ProviderRef(urn, target["id"]) if is_provider_method else read_provider(request.provider)
    return Goal(
        type_, name, inputs=args, provider=provider, plugin=plugin, location=origin(request, root).location
    )


def read_provider(text: str) -> ProviderRef | None:
    return ProviderRef.parse(text) if text else None


def _inherited_provider(request: Registration) -> str:
    return request.providers.get(request.type.partition(":")[0], "") if request.remote else ""


def _require_supported(request: Registration) -> None:
    if request.state_migrations:
        raise StackdeckError("the resource option state_migrations is not supported")
    if request.envVarMappings and not request.type.startswith(PROVIDER_PREFIX):
        raise StackdeckError("the resource option env_var_mappings is only for providers")


def _trigger(request: Registration) -> Value:
    if not request.HasField("replacement_trigger"):
        return None
    name = "replacement_trigger"
    return read_props(Struct(fields={name: request.replacement_trigger}))[name]


def _of_provider(request: Registration, plugin: PluginSpec) -> PluginSpec:
    """Complete the plugin of an explicit provider. Pulumi gives a parameterised one the version of its plugin."""
    version = plugin.base.version if plugin.base and not request.version else plugin.version
    return replace(plugin, version=version, env_mappings=tuple(sorted(request.envVarMappings.items())))


def _urns(texts: Iterable[str]) -> tuple[Urn, ...]:
    """Deduplicate and sort URNs, which the SDK sends in no fixed order."""
    return tuple(map(Urn, sorted(set(filter(None, texts)))))


def _by_property(found: Mapping[str, list[Urn]]) -> dict[str, tuple[Urn, ...]]:
    return {key: _urns(urns) for key, urns in sorted(found.items()) if urns}


def _alias(alias: alias_pb2.Alias) -> Alias | Urn:
    if alias.urn:
        return Urn(alias.urn)
    spec = alias.spec
    parent = Urn(spec.parentUrn) if spec.parentUrn else None
    return Alias(spec.name, spec.type, spec.stack, spec.project, parent, spec.noParent)


@functools.lru_cache(maxsize=64)
def _seconds(duration: str) -> float:
    if not is_duration(duration):
        raise StackdeckError(
            f'custom_timeouts has "{duration}", which is not a duration such as "90s" or "1h30m"'
        )
    return seconds_in(duration)
