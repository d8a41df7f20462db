"""The values that differ between two sets of properties. Lists are matched by their key, not by position.

Entries are matched without looking at any secret's value, so the result tells only which secrets changed.
"""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from engine.model.paths import ORDER, ListEntry, NamedPath, PropertyPath, list_key, overlaps, parse_path
from engine.model.plan import BEFORE, HIDDEN_NOTE, Op, Step
from engine.model.property_order import in_reading_order
from engine.model.values import ABSENT, MASK, UNKNOWN, Secret, Value, is_asset, signature

# Matching entries by likeness takes quadratic time.
_MAX_MATCHED_LIST = 500
MASKED = Secret(MASK)


@dataclass(frozen=True, slots=True)
class PropertyChange:
    """A value that is added, removed or changed."""

    path: PropertyPath
    """A list entry has its position in the new list, or in the old one if it is removed."""
    named: NamedPath
    old: Value
    new: Value


def step_changes(step: Step) -> list[PropertyChange]:
    old, new = (record.inputs if record else {} for record in (step.old, step.new))
    if step.op is Op.CREATE and BEFORE in step.record.outputs:
        old = step.record.outputs[BEFORE]
    known = step.changed if step.old and step.new else None
    changes = property_changes(old, new, known, only_known=step.op in (Op.UPDATE, Op.IMPORT))
    # Only a step that says so hides anything, and only what lies inside a hidden path.
    if not any(note.startswith(HIDDEN_NOTE) for note in step.notes):
        return changes
    hidden = list(map(parse_path, step.record.hide_diffs))
    return [
        each
        for each in changes
        if not any(len(path) <= len(each.path) and overlaps(path, each.path) for path in hidden)
    ]


def property_changes(
    old: Value, new: Value, known: Sequence[PropertyPath] | None = None, *, only_known: bool = False
) -> list[PropertyChange]:
    """Compare two maps or two lists. `known` are the paths that the provider found to differ.

    They say what the values can't: that a masked secret changed, and with `only_known` that two spellings are
    equivalent.
    """
    return list(_Comparison(known, only_known).inside(old, new, (), ()))


def without_secrets(value: Value) -> Value:
    """Copy `value` with a mask for each secret, and with sorted keys, so that equal values have the same `repr`."""
    if isinstance(value, dict):
        return {key: without_secrets(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [without_secrets(item) for item in value]
    return MASKED if isinstance(value, Secret) else value


class _Comparison:
    def __init__(self, known: Sequence[PropertyPath] | None, only_known: bool) -> None:
        self._known = None if known is None else set(known)
        self._above_known = {path[:depth] for path in known or () for depth in range(len(path))}
        self._only_known = only_known

    def inside(
        self, old: Value, new: Value, path: PropertyPath, named: NamedPath
    ) -> Iterator[PropertyChange]:
        if isinstance(old, dict):
            for key in in_reading_order(old.keys() | new.keys(), is_nested=bool(path)):
                was, now, here = old.get(key, ABSENT), new.get(key, ABSENT), (*path, key)
                if self._known is None or was != now or self._is_known(here):
                    yield from self._pair(was, now, here, (*named, key))
        elif key_field := list_key(old, new):
            yield from self._by_key(old, new, path, named, key_field)
        else:
            yield from self._by_likeness(old, new, path, named)

    def _is_known(self, path: PropertyPath) -> bool:
        known = self._known or ()
        return (
            path in known
            or path in self._above_known
            or any(path[:depth] in known for depth in range(1, len(path)))
        )

    def _pair(self, old: Value, new: Value, path: PropertyPath, named: NamedPath) -> Iterator[PropertyChange]:
        is_container = type(old) is type(new) and isinstance(old, dict | list)
        if is_container and not signature(old) and not signature(new):
            yield from self.inside(old, new, path, named)
        elif self._differ(old, new, path):
            yield PropertyChange(path, named, old, new)

    def _differ(self, old: Value, new: Value, path: PropertyPath) -> bool:
        if is_asset(old) and is_asset(new) and old.get("hash"):
            return bool(old["hash"] != new.get("hash"))
        if old == new and new is not UNKNOWN and isinstance(old, bool) == isinstance(new, bool):
            return isinstance(old, Secret) and self._is_known(path)
        # The provider compares lists by position, so its paths say nothing about an entry that has moved.
        return not self._only_known or self._is_known(path) or any(isinstance(part, int) for part in path)

    def _by_key(
        self, old: list[Value], new: list[Value], path: PropertyPath, named: NamedPath, key: str
    ) -> Iterator[PropertyChange]:
        before, after = ({entry[key]: entry for entry in entries} for entries in (old, new))
        # An entry whose host or port changes is the same entry. One with another name is another entry.
        rekeyed = {
            at
            for at, (was, now) in enumerate(zip(before, after, strict=False))
            if key != "name" and was not in after and now not in before
        }
        for at, (name, entry) in enumerate(before.items()):
            if name not in after and at not in rekeyed:
                yield PropertyChange((*path, at), (*named, ListEntry(key, name)), entry, ABSENT)
        for at, (name, entry) in enumerate(after.items()):
            if at in rekeyed:
                yield from self._pair(old[at], entry, (*path, at), (*named, at))
            else:
                was = before.get(name, ABSENT)
                yield from self._pair(was, entry, (*path, at), (*named, ListEntry(key, name)))
        orders = [name for name in before if name in after], [name for name in after if name in before]
        if orders[0] != orders[1]:
            was, now = (", ".join(map(str, order)) for order in orders)
            yield PropertyChange(path, (*named, ORDER), was, now)

    def _by_likeness(
        self, old: list[Value], new: list[Value], path: PropertyPath, named: NamedPath
    ) -> Iterator[PropertyChange]:
        spans = [("replace", 0, len(old), 0, len(new))]
        if len(old) != len(new) and max(len(old), len(new)) <= _MAX_MATCHED_LIST:
            before, after = ([repr(without_secrets(item)) for item in side] for side in (old, new))
            spans = list(difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes())
        for _, old_start, old_end, new_start, new_end in spans:
            for offset in range(max(old_end - old_start, new_end - new_start)):
                was = old[old_start + offset] if old_start + offset < old_end else ABSENT
                now = new[new_start + offset] if new_start + offset < new_end else ABSENT
                at = (old_start if now is ABSENT else new_start) + offset
                yield from self._pair(was, now, (*path, at), (*named, at))
