"""Converts a program's inputs to a provider's configuration."""

from collections.abc import Callable

from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path
from engine.model.spelling import did_you_mean
from engine.model.values import (
    REFERENCE_SIGNATURE,
    UNKNOWN,
    Props,
    Secret,
    Value,
    conceal,
    is_asset,
    reveal,
    signature,
)
from engine.providers.terraform import cty
from engine.providers.terraform.schema import Block, SchemaField, Type

_TYPE_NAMES = {"list": "a list", "set": "a list", "tuple": "a list", "map": "a map", "object": "a map"}


def each_object(value: Value, field: SchemaField, change: Callable[[Value, PropertyPath], Value]) -> Value:
    """Copy what a block or a nested attribute holds, with each of its objects changed."""
    if isinstance(value, Secret):
        return conceal(each_object(value.value, field, change))
    if field.nesting in ("list", "set"):
        return [change(item, (at,)) for at, item in enumerate(value)] if isinstance(value, list) else value
    if field.nesting == "map":
        return (
            {key: change(item, (key,)) for key, item in value.items()} if isinstance(value, dict) else value
        )
    return change(value, ())


def normalised(inputs: Value, block: Block, *, write_only: bool) -> Value:
    """Return the stored form: no nulls, a single block wrapped in a list, and sensitive attributes secret."""
    if isinstance(inputs, Secret):
        return conceal(normalised(inputs.value, block, write_only=write_only))
    if not isinstance(inputs, dict):
        return inputs
    kept = {}
    for name, value in inputs.items():
        field = block.fields.get(name) or SchemaField("dynamic")
        if value is None or (field.write_only and not write_only):
            continue
        if inner := field.inner:
            if field.nesting in ("list", "set") and isinstance(reveal(value), dict):
                value = [value]
            value = each_object(value, field, lambda item, _: normalised(item, inner, write_only=write_only))
        kept[name] = conceal(value) if field.sensitive or field.write_only else value
    return kept


def configuration(inputs: Props, block: Block, *, strict: bool = True) -> Value:
    """Convert inputs to a complete, typed value as Terraform does. Unless `strict`, required ones may be missing."""
    return _object(reveal(normalised(inputs, block, write_only=True)), block, (), strict)


def _object(value: Value, block: Block, path: PropertyPath, strict: bool) -> Value:
    if value is UNKNOWN:
        return value
    _require(isinstance(value, dict), path, "a map")
    _require_known(value, block.fields, path)
    return {
        name: _field(value.get(name), field, (*path, name), strict) for name, field in block.fields.items()
    }


def _field(value: Value, field: SchemaField, path: PropertyPath, strict: bool) -> Value:
    if value is None:
        if field.required and strict:
            raise StackdeckError(f"{format_path(path)} is required")
        return empty_value(field)
    if not field.is_settable:
        raise StackdeckError(f"{format_path(path)} is set by the provider, and can't be declared")
    if (inner := field.inner) is None or value is UNKNOWN:
        return _converted(value, field.type, path)
    is_list = field.nesting in ("list", "set")
    _require(isinstance(value, list if is_list else dict), path, "a list" if is_list else "a map")
    if is_list and not field.min_items <= len(value) <= (field.max_items or len(value)):
        limit = (
            f"at least {field.min_items}" if len(value) < field.min_items else f"at most {field.max_items}"
        )
        raise StackdeckError(f"{format_path(path)} has {len(value)} entries, and takes {limit}")
    value = each_object(value, field, lambda item, at: _object(item, inner, (*path, *at), strict))
    return cty.as_set(value) if field.nesting == "set" else value


def empty_value(field: SchemaField) -> Value:
    """Return the value of a field that is not declared."""
    if field.is_block and field.nesting == "group" and field.inner:
        return {name: empty_value(each) for name, each in field.inner.fields.items()}
    return {"list": [], "set": [], "map": {}}.get(field.nesting) if field.is_block else None


def _converted(value: Value, type_: Type, path: PropertyPath) -> Value:
    if is_asset(value):
        raise StackdeckError(
            f"{format_path(path)} can't be an asset or an archive", hint="Give a path, or the text."
        )
    if signature(value) == REFERENCE_SIGNATURE:
        value = value.get("id", value["urn"])
    if value is None or value is UNKNOWN:
        return value
    if isinstance(type_, str):
        return cty.typed(value) if type_ == "dynamic" else _primitive(value, type_, path)
    kind, inner = type_[:2]
    _require(isinstance(value, list if _TYPE_NAMES[kind] == "a list" else dict), path, _TYPE_NAMES[kind])
    if kind == "object":
        _require_known(value, inner, path)
        return {name: _converted(value.get(name), each, (*path, name)) for name, each in inner.items()}
    if kind == "map":
        return {key: _converted(item, inner, (*path, key)) for key, item in value.items()}
    _require(kind != "tuple" or len(value) == len(inner), path, f"a list of {len(inner)}")
    items = [
        _converted(item, inner[at] if kind == "tuple" else inner, (*path, at))
        for at, item in enumerate(value)
    ]
    return cty.as_set(items) if kind == "set" else items


def _primitive(value: Value, type_: str, path: PropertyPath) -> Value:
    if type_ == "string":
        _require(not isinstance(value, dict | list), path, "a string")
        return str(value).lower() if isinstance(value, bool) else str(value)
    if type_ == "bool":
        _require(isinstance(value, bool) or value in ("true", "false"), path, "true or false")
        return value in (True, "true")
    _require(isinstance(value, str | int | float) and not isinstance(value, bool), path, "a number")
    try:
        return cty.number(value)
    except ValueError:
        raise StackdeckError(f"{format_path(path)} must be a number") from None


def _require(holds: bool, path: PropertyPath, what: str) -> None:
    if not holds:
        raise StackdeckError(f"{format_path(path) or 'the config'} must be {what}")


def _require_known(value: Props, known: Props, path: PropertyPath) -> None:
    if unknown_keys := sorted(value.keys() - known.keys()):
        raise StackdeckError(
            f"unknown attribute {format_path((*path, unknown_keys[0]))}",
            hint=did_you_mean(unknown_keys[0], known),
        )
