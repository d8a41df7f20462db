"""Where two sets of inputs differ."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.model.paths import WILDCARD, PropertyPath, format_path, parse_path, value_at, with_value
from engine.model.values import ABSENT, UNKNOWN, Props, Secret, Value, is_asset, plain_json, unwrap


@dataclass(frozen=True, slots=True)
class Diff:
    """A provider's verdict on new inputs."""

    changed: tuple[PropertyPath, ...] = ()
    replaces: tuple[str, ...] = ()
    """What forces a replacement."""
    uncertain: bool = False
    """The replacement is needed only if a value that is still unknown turns out to differ."""
    delete_first: bool = False
    """Should it be replaced, for whatever reason, the old and the new object can't both exist."""
    notes: tuple[str, ...] = ()


def changed_paths(old: Value, new: Value) -> tuple[PropertyPath, ...]:
    """The deepest paths that differ. An unknown differs from everything, and so does a change in secrecy."""
    if old == new and (spelled := _spelled(old)) and spelled == _spelled(new):
        return ()
    return tuple(_changes(old, new, ()))


def _spelled(value: Value) -> bytes | None:
    """Unlike `==`, this tells 1 from true."""
    spelled = plain_json(value, sort=True)
    return spelled if spelled and UNKNOWN.value.encode() not in spelled else None


def _changes(old: Value, new: Value, path: PropertyPath) -> Iterator[PropertyPath]:
    if isinstance(old, Secret) and isinstance(new, Secret):
        yield from _changes(old.value, new.value, path)
    elif is_asset(old) and is_asset(new) and old.get("hash") and new.get("hash"):
        if old["hash"] != new["hash"]:
            yield path
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _changes(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
    elif isinstance(old, list) and isinstance(new, list):
        for index in range(max(len(old), len(new))):
            yield from _changes(value_at(old, (index,)), value_at(new, (index,)), (*path, index))
    elif new is UNKNOWN or old != new or isinstance(old, bool) != isinstance(new, bool):
        yield path


def ignore_changes(new: Props, old: Props, patterns: Iterable[str]) -> Props:
    """Copy `new`, with the old value at each ignored path."""
    for pattern in patterns:
        # Later list entries first, so that removing one doesn't shift those still to come.
        for path in reversed(list(_expand(parse_path(pattern), old, new))):
            kept = value_at(old, path)
            new = with_value(new, path, kept)
            if kept is not ABSENT and value_at(new, path) is ABSENT and not _under_unknown(new, path):
                raise StackdeckError(
                    f"ignore_changes can't keep {format_path(path)}: what holds it is no longer in the inputs",
                    hint="Ignore the list or map as a whole, or drop this path from ignore_changes.",
                )
    return new


def _expand(pattern: PropertyPath, old: Value, new: Value) -> Iterator[PropertyPath]:
    if WILDCARD not in pattern:
        yield pattern
        return
    position = pattern.index(WILDCARD)
    head, tail = pattern[:position], pattern[position + 1 :]
    before, after = unwrap(value_at(old, head)), unwrap(value_at(new, head))
    if not tail and head:
        yield head
    elif isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() & after.keys() if tail else before.keys() | after.keys()):
            yield from ((*head, key, *rest) for rest in _expand(tail, before.get(key), after.get(key)))
    elif isinstance(before, list) and isinstance(after, list):
        for index, (was, now) in enumerate(zip(before, after, strict=False)):
            yield from ((*head, index, *rest) for rest in _expand(tail, was, now))


def _under_unknown(value: Value, path: PropertyPath) -> bool:
    return any(unwrap(value_at(value, path[:depth])) is UNKNOWN for depth in range(len(path)))


def agreed(one: Value, other: Value) -> Value:
    """What is known while it is open which of the two will come true."""
    if isinstance(one, Secret) or isinstance(other, Secret):
        return Secret(agreed(unwrap(one), unwrap(other)))
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: agreed(one.get(key, ABSENT), other.get(key, ABSENT)) for key in one | other}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return [agreed(left, right) for left, right in zip(one, other, strict=True)]
    return UNKNOWN if changed_paths(one, other) else one
