"""Where two sets of inputs differ."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.model.paths import WILDCARD, PropertyPath, format_path, list_key, parse_path, value_at, with_value
from engine.model.values import ABSENT, UNKNOWN, Props, Secret, Value, conceal, is_asset, plain_json, unwrap


@dataclass(frozen=True, slots=True)
class Diff:
    """The result of a provider's comparison of new inputs with old ones."""

    changed: tuple[PropertyPath, ...] = ()
    replaces: tuple[str, ...] = ()
    """What forces a replacement."""
    uncertain: bool = False
    """The replacement is needed only if a value that is still unknown turns out to differ."""
    delete_first: bool = False
    """If it is replaced, for whatever reason, the old and the new object can't both exist."""
    notes: tuple[str, ...] = ()
    loses_data: bool = False
    """If it is replaced, the new object won't have the old one's data, even though that data is not deleted."""
    missing: bool = False
    """The object no longer exists, so it has to be created."""
    refusal: str = ""
    """Why it can't be updated in place. It is then replaced only at the user's request."""


def changed_paths(old: Value, new: Value) -> tuple[PropertyPath, ...]:
    """The deepest paths that differ. An unknown differs from everything, and so does a change in secrecy."""
    if old == new and (encoded := _comparable_json(old)) and encoded == _comparable_json(new):
        return ()
    return tuple(_changes(old, new, ()))


def _comparable_json(value: Value) -> bytes | None:
    """Encode `value` for a comparison that, unlike `==`, tells 1 from true. None if it has secrets or unknowns."""
    encoded = plain_json(value, sort=True)
    return encoded if encoded and UNKNOWN.value.encode() not in encoded else None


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
                    f"ignore_changes can't keep {format_path(path)}: its parent is no longer in the inputs",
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


def common_values(one: Value, other: Value) -> Value:
    """Return what two possible values have in common, with UNKNOWN wherever they differ."""
    if isinstance(one, Secret) or isinstance(other, Secret):
        return Secret(common_values(unwrap(one), unwrap(other)))
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: common_values(one.get(key, ABSENT), other.get(key, ABSENT)) for key in one | other}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return [common_values(left, right) for left, right in zip(one, other, strict=True)]
    return UNKNOWN if changed_paths(one, other) else one


def three_way_merge(base: Value, ours: Value, theirs: Value, *, by_key: bool = False) -> Value:
    """`ours`, with the changes that lead from `base` to `theirs`. Where both have changed a value, ours wins.

    With `by_key`, a map that `theirs` lacks loses only the keys that it has in `base`.
    """

    def merge_maps(*maps: Props) -> Props:
        merged = {
            key: three_way_merge(*(each.get(key, ABSENT) for each in maps), by_key=by_key)
            for key in maps[1] | maps[2]
        }
        return {key: item for key, item in merged.items() if item is not ABSENT}

    if theirs == base:
        return ours
    if ours == base:
        return theirs
    if by_key and theirs is ABSENT and isinstance(base, dict | list):
        theirs = type(base)()
    if all(isinstance(each, dict) for each in (base, ours, theirs)):
        return merge_maps(base, ours, theirs)
    if all(isinstance(each, list) for each in (base, ours, theirs)):
        if name := list_key(base, ours, theirs):
            return list(
                merge_maps(
                    *({entry[name]: entry for entry in each} for each in (base, ours, theirs))
                ).values()
            )
        if len(base) == len(ours) == len(theirs) and all(isinstance(entry, dict) for entry in ours):
            return [three_way_merge(*each, by_key=by_key) for each in zip(base, ours, theirs, strict=True)]
    return ours


def differences(
    old: Value, new: Value, path: PropertyPath = ()
) -> Iterator[tuple[PropertyPath, Value, Value]]:
    """Each path that differs, with both values. Entries of a list are matched by their key, where they have one.

    An entry's position in the path is that in `new`, or in `old` if it was removed.
    """
    if old == new:
        return
    if isinstance(old, Secret) or isinstance(new, Secret):
        for inner, *pair in differences(unwrap(old), unwrap(new), path):
            before, after = (each if each is ABSENT else conceal(each) for each in pair)
            yield inner, before, after
    elif isinstance(new, dict) and new and (isinstance(old, dict) or old is ABSENT):
        for key in sorted(new.keys() | (() if old is ABSENT else old.keys())):
            yield from differences(value_at(old, (key,)), new.get(key, ABSENT), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and (name := list_key(old, new)):
        earlier = {entry[name]: (at, entry) for at, entry in enumerate(old)}
        for at, entry in enumerate(new):
            if entry[name] in earlier:
                yield from differences(earlier.pop(entry[name])[1], entry, (*path, at))
            else:
                yield (*path, at), ABSENT, entry
        yield from (((*path, at), entry, ABSENT) for at, entry in earlier.values())
    else:
        yield from (
            (each, value_at(old, each[len(path) :]), value_at(new, each[len(path) :]))
            for each in _changes(old, new, path)
        )
