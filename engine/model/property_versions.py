"""One property in two versions of a resource's inputs. List entries are matched by their key, not by position."""

from dataclasses import dataclass

from engine.model.paths import ORDER, ListEntry, NamedPath, PropertyPath, list_key, value_at
from engine.model.values import ABSENT, MASK, Secret, Value, conceal, unwrap

UNREADABLE = Secret(MASK)
"""A secret that was read without the passphrase."""


@dataclass(frozen=True, slots=True)
class PropertyVersions:
    old: Value
    new: Value
    old_path: NamedPath
    """It differs from the path that was asked for where an entry's key has changed."""
    position: PropertyPath
    """Where the property is in the new inputs, as far as they can be read."""
    has_shifted: bool
    """A list entry on the path has another position in the old inputs."""


def with_entry_names(path: NamedPath, inputs: Value) -> NamedPath:
    """Name the list entries that `path` gives by position. Unlike `named_path`, it takes a partly named path."""
    named: list[str | int | ListEntry] = []
    for part in path:
        is_entry = isinstance(part, int) and isinstance(inputs, list) and part < len(inputs)
        key = list_key(inputs) if is_entry else None
        named.append(ListEntry(key, inputs[part][key]) if key else part)
        inputs = _child(inputs, _index(inputs, part))
    return tuple(named)


def property_versions(old: Value, new: Value, path: NamedPath) -> PropertyVersions:
    old_path: list[str | int | ListEntry] = []
    position: list[str | int] = []
    has_shifted = False
    for part in path:
        if part == ORDER:
            return PropertyVersions(*_orders(old, new), (*old_path, part), tuple(position), has_shifted)
        old_part = _before_rekeying(unwrap(old), unwrap(new), part)
        was_at, is_at = _index(old, old_part), _index(new, part)
        old, new = _child(old, was_at), _child(new, is_at)
        if is_at is not None and len(position) == len(old_path):
            position.append(is_at)
        old_path.append(old_part)
        has_shifted |= was_at != is_at
    return PropertyVersions(old, new, tuple(old_path), tuple(position), has_shifted)


def _index(value: Value, part: str | int | ListEntry) -> str | int | None:
    if not isinstance(part, ListEntry):
        return part
    names = _names(unwrap(value), part.key)
    return names.index(part.name) if part.name in names else None


def _child(value: Value, index: str | int | None) -> Value:
    if value == UNREADABLE:
        return value
    return ABSENT if index is None else value_at(value, (index,))


def _names(entries: Value, key: str) -> list[Value]:
    return [unwrap(value_at(each, (key,))) for each in entries] if isinstance(entries, list) else []


def _before_rekeying(old: Value, new: Value, part: str | int | ListEntry) -> str | int | ListEntry:
    """As in the review, an entry whose host or port changes in place is the same entry. A renamed one is not."""
    if not isinstance(part, ListEntry) or part.key == "name":
        return part
    before, after = _names(old, part.key), _names(new, part.key)
    if part.name in before or part.name not in after[: len(before)]:
        return part
    was = before[after.index(part.name)]
    return ListEntry(part.key, was) if isinstance(was, str | int) and was not in after else part


def _orders(old: Value, new: Value) -> tuple[Value, Value]:
    """Name, in each list's order, the entries that both have."""
    lists = [each for each in map(unwrap, (old, new)) if isinstance(each, list)]
    key = list_key(*lists)
    if key is None:
        return ABSENT, ABSENT
    shared = set.intersection(*(set(_names(each, key)) for each in lists)) if lists else set()

    def order(value: Value) -> Value:
        if not isinstance(unwrap(value), list):
            return value if value == UNREADABLE else ABSENT
        text = ", ".join(str(name) for name in _names(unwrap(value), key) if name in shared)
        return conceal(text) if isinstance(value, Secret) else text

    return order(old), order(new)
