"""Who set which field of an object, as the server's `managedFields` tell it."""

from collections.abc import Sequence
from typing import TypeAlias

import orjson

from engine.model.paths import PropertyPath, value_at
from engine.model.values import Props, Value
from engine.providers.kubernetes.api import Object

# One manager's fields below some point: `f:NAME` for a field, `k:KEYS` or `v:VALUE` for a list's entry.
FieldSet: TypeAlias = dict[str, Value]


def field_sets(live: Object) -> list[FieldSet]:
    return [entry.get("fieldsV1") or {} for entry in _entries(live)]


def below(sets: Sequence[FieldSet], part: str | int, value: Value) -> list[FieldSet]:
    """The sets one step down, at the field or list entry that holds `value`."""
    names = ((each, f"f:{part}" if isinstance(part, str) else _entry_name(each, value)) for each in sets)
    return [each[name] for each, name in names if name in each]


def is_atomic(sets: Sequence[FieldSet]) -> bool:
    """Whether an apply replaces what is here as a whole, rather than merging into it."""
    return bool(sets) and not any(sets)


def owners(live: Object, shape: Props, path: PropertyPath) -> list[str]:
    """The managers that have set `path`, whose list positions are those of `shape`."""
    found = []
    for entry in _entries(live):
        sets = [entry.get("fieldsV1") or {}]
        for depth, part in enumerate(path):
            sets = below(sets, part, value_at(shape, path[: depth + 1]))
        if sets:
            found.append(entry.get("manager", ""))
    return found


def written_by_people(value: Value, live: Object) -> Value:
    """`value`, a copy of `live`, without the fields that the server defaulted or that a controller keeps."""
    sets = [
        entry.get("fieldsV1") or {}
        for entry in _entries(live)
        if not entry.get("subresource") and entry.get("manager") != "kube-controller-manager"
    ]
    return _owned(value, sets) if sets else value


def _owned(value: Value, sets: Sequence[FieldSet]) -> Value:
    if not isinstance(value, dict) or is_atomic(sets):
        return value
    inner = {key: below(sets, key, item) for key, item in value.items()}
    kept = {key: _owned(item, inner[key]) for key, item in value.items() if inner[key]}
    return {key: item for key, item in kept.items() if item != {} or value[key] == {}}


def _entries(live: Object) -> list[Object]:
    return live["metadata"].get("managedFields") or []


def _entry_name(fields: FieldSet, entry: Value) -> str:
    """The server may have defaulted some of an entry's keys."""
    for name in fields:
        if name.startswith("v:") and orjson.loads(name[2:]) == entry:
            return name
        is_keyed = name.startswith("k:") and isinstance(entry, dict)
        if is_keyed and all(entry.get(key, item) == item for key, item in orjson.loads(name[2:]).items()):
            return name
    return ""
