"""Works out the inputs that declare an existing object, guided by the provider's validation and plans."""

from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import Props, Value, has_unknown
from engine.providers.base.call_context import CallContext, using_context
from engine.providers.terraform import cty
from engine.providers.terraform.client import Client
from engine.providers.terraform.config import configuration, each_object
from engine.providers.terraform.diagnostics import is_error, path_of
from engine.providers.terraform.schema import SchemaField
from engine.providers.terraform.states import State, is_worth_declaring, public, settable

# These attributes are settable only for historical reasons.
_NEVER_DECLARED = ("id", "tags_all")


async def inputs_for(client: Client, type_: str, state: State) -> Props:
    """Return inputs that plan no change. An unreadable attribute, such as a password, can make that impossible."""
    block = await client.block(type_)
    plain = cty.untyped(state.value, block.type)
    fields = {
        name: field for name, field in block.fields.items() if field.required or name not in _NEVER_DECLARED
    }
    inputs = {
        name: settable(plain[name], field, zeros=False)
        for name, field in fields.items()
        if is_worth_declaring(plain[name], field, False)
        and (field.required or not _is_omitted_by_default(name, field))
    }
    untried = {name: _alternatives(plain[name], field, inputs.get(name)) for name, field in fields.items()}
    for _ in range(3 * len(fields)):
        config = configuration(inputs, block, strict=False)
        invalid = _invalid_inputs(await client.validate(type_, config), inputs)
        differing = [] if invalid else await _differing(client, type_, state, config)
        if wider := {name: untried[name].pop(0) for name in differing if untried.get(name)}:
            inputs |= wider
            continue
        removable = [name for name in invalid or differing if name in inputs and not fields[name].required]
        removable = [name for name in removable if invalid or fields[name].computed]
        if not removable:
            break
        # Of two conflicting attributes, drop a computed one: `name` next to `name_prefix`, or else the longer name.
        name = max(
            removable, key=lambda name: (fields[name].computed, f"{name}_prefix" in removable, len(name))
        )
        del inputs[name], untried[name]
    return public(inputs, block)


def _is_omitted_by_default(name: str, field: SchemaField) -> bool:
    """Whether the attribute is declared only if the object would change without it."""
    return field.deprecated or (name == "arn" and field.computed)


def _alternatives(value: Value, field: SchemaField, first: Value) -> list[Value]:
    """List other ways to declare a value, with more and more empty, false or 0 fields, which defaults may override."""
    if not _can_be_declared(value, field):
        return []
    ways = [first]
    for way in (
        settable(value, field, zeros=False),
        settable(value, field, zeros=True),
        _in_full(value, field),
    ):
        if way not in ways:
            ways.append(way)
    return ways[1:]


def _can_be_declared(value: Value, field: SchemaField) -> bool:
    return value is not None and field.is_settable and not field.write_only


def _in_full(value: Value, field: SchemaField) -> Value:
    if (inner := field.inner) is None:
        return value

    def of_object(item: Value, _: Any) -> Value:
        if not isinstance(item, dict):
            return item
        kept = (name for name, each in inner.fields.items() if _can_be_declared(item[name], each))
        return {name: _in_full(item[name], inner.fields[name]) for name in kept}

    return each_object(value, field, of_object)


def _invalid_inputs(diagnostics: list[Any], inputs: Props) -> list[str]:
    paths = (path_of(each.path) for each in diagnostics if is_error(each))
    return [str(path[0]) for path in paths if path and path[0] in inputs]


async def _differing(client: Client, type_: str, state: State, config: Props) -> list[str]:
    """List the attributes that the plan changes. Unknown ones count only if no known one changes."""
    try:
        with using_context(CallContext()):
            planned = (await client.plan(type_, state, config)).state.value
    except StackdeckError:
        return []
    differing = [name for name, value in state.value.items() if planned[name] != value]
    return [name for name in differing if not has_unknown(planned[name])] or differing
