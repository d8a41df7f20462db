"""Who set which field of an object, as the server's `managedFields` tell it."""

import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

import orjson

from engine.kube.client import ApiError, KubeClient, Object
from engine.model.paths import PropertyPath, value_at
from engine.model.values import ABSENT, Props, Value

# One manager's fields below some point: `f:NAME` for a field, `k:KEYS` or `v:VALUE` for a list's entry.
FieldSet: TypeAlias = dict[str, Value]

SCALE_MANAGER, RESTART_MANAGER = "stackdeck-scale", "stackdeck-restart"
"""The managers of the workbench's actions. Like kubectl's, their changes are by hand."""

_ATTEMPTS = 5
# A manager's name is its client's, unless the client chooses another. "Mozilla" is any web console.
_INTERACTIVE_TOOLS = re.compile(r"kubectl.*|oc|k9s|headlamp.*|dashboard|Mozilla")


def is_by_hand(manager: str) -> bool:
    return manager in (SCALE_MANAGER, RESTART_MANAGER) or _INTERACTIVE_TOOLS.fullmatch(manager) is not None


def is_edit_by_hand(entry: Object) -> bool:
    return is_by_hand(entry.get("manager", "")) and entry.get("subresource") in (None, "scale")


def field_sets(live: Object, *, by_hand: bool = False) -> list[FieldSet]:
    return [entry.get("fieldsV1") or {} for entry in entries(live) if not by_hand or is_edit_by_hand(entry)]


def below(sets: Sequence[FieldSet], part: str | int, value: Value) -> list[FieldSet]:
    """Return the sets one level down, at the field or list entry that holds `value`."""
    names = ((each, f"f:{part}" if isinstance(part, str) else entry_name(each, value)) for each in sets)
    return [each[name] for each, name in names if name in each]


def is_atomic(sets: Sequence[FieldSet]) -> bool:
    """Whether an apply replaces what is here as a whole, rather than merging into it."""
    return bool(sets) and not any(sets)


def owners(live: Object, shape: Props, path: PropertyPath) -> list[str]:
    """Return the managers that have set `path`, whose list positions are those of `shape`."""
    found = []
    for entry in entries(live):
        sets = [entry.get("fieldsV1") or {}]
        for depth, part in enumerate(path):
            sets = below(sets, part, value_at(shape, path[: depth + 1]))
        if sets:
            found.append(entry.get("manager", ""))
    return found


def written_by_people(value: Value, live: Object) -> Value:
    """Return `value`, a copy of `live`, without the fields that the server defaulted or that a controller keeps."""
    sets = [
        entry.get("fieldsV1") or {}
        for entry in entries(live)
        if not entry.get("subresource") and entry.get("manager") != "kube-controller-manager"
    ]
    return _owned(value, sets) if sets else value


def _owned(value: Value, sets: Sequence[FieldSet]) -> Value:
    if not isinstance(value, dict) or is_atomic(sets):
        return value
    inner = {key: below(sets, key, item) for key, item in value.items()}
    kept = {key: _owned(item, inner[key]) for key, item in value.items() if inner[key]}
    return {key: item for key, item in kept.items() if item != {} or value[key] == {}}


def entries(live: Object) -> list[Object]:
    return live["metadata"].get("managedFields") or []


def is_applied_by(entry: Object, manager: str) -> bool:
    return (entry.get("manager"), entry.get("operation")) == (manager, "Apply") and not entry.get(
        "subresource"
    )


def split(fields: FieldSet, old: Value, new: Value) -> tuple[FieldSet, FieldSet]:
    """Split a set into the fields that stay, and those that `old` has and `new` lacks."""
    staying, going = FieldSet(), FieldSet()
    for name, inner in fields.items():
        before, after = _member(old, name), _member(new, name)
        if before is not ABSENT and after is ABSENT:
            going[name] = inner
        elif before is ABSENT or not inner:
            staying[name] = inner
        else:
            # An empty set stands for the field itself, so what has lost all its members is left out.
            for side, part in zip((staying, going), split(inner, before, after), strict=True):
                if part:
                    side[name] = part
    return staying, going


def field_set_of(value: Value) -> FieldSet:
    """Return the set of all fields of a value that contains no keyed list."""
    return {f"f:{key}": field_set_of(item) for key, item in value.items()} if isinstance(value, dict) else {}


def union(one: FieldSet, other: FieldSet) -> FieldSet:
    return one | {name: union(one.get(name, {}), inner) for name, inner in other.items()}


async def rewrite(
    api: KubeClient, path: str, manager: str, change: Callable[[Object], list[Object] | None]
) -> None:
    """Set `managedFields` to `change(live)`, and retry if someone else writes in between."""
    for attempt in range(1, _ATTEMPTS + 1):
        live = await api.get(path)
        if live is None or (changed := change(live)) is None:
            return
        # The server ignores an empty list, and takes one empty entry for it.
        metadata = {"managedFields": changed or [{}], "resourceVersion": live["metadata"]["resourceVersion"]}
        try:
            await api.merge(path, {"metadata": metadata}, manager, dry_run=False)
            return
        except ApiError as error:
            if error.code != 409 or attempt == _ATTEMPTS:
                raise


def _member(value: Value, name: str) -> Value:
    if name.startswith("f:"):
        return value_at(value, (name[2:],))
    listed = value if isinstance(value, list) else ()
    return next((entry for entry in listed if entry_name({name: {}}, entry)), ABSENT)


def entry_name(fields: FieldSet, entry: Value) -> str:
    """Find a list entry's name in `fields`: by its key fields, which the server may have defaulted, or by value."""
    for name in fields:
        if name.startswith("v:") and orjson.loads(name[2:]) == entry:
            return name
        is_keyed = name.startswith("k:") and isinstance(entry, dict)
        if is_keyed and all(entry.get(key, item) == item for key, item in orjson.loads(name[2:]).items()):
            return name
    return ""


def empty_apply(live: Object) -> Object:
    """Return a body whose apply sets no field, and can't create the object again."""
    metadata = {key: live["metadata"][key] for key in ("name", "namespace", "uid") if key in live["metadata"]}
    return {"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata}
