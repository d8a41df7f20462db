"""The structural difference between two values, as a tree: lists are matched by their key, not by position."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from engine.model.paths import PropertyPath, format_path, list_key, overlaps
from engine.model.values import ABSENT, UNKNOWN, Secret, Value, is_asset, reveal, signature
from tui.views.values import in_reading_order

# Matching entries by likeness takes quadratic time.
_MAX_MATCHED_LIST = 500


@dataclass(frozen=True, slots=True)
class Change:
    """Either a group of changes, or one value that is added, removed or changed."""

    label: str
    path: PropertyPath
    old: Value = ABSENT
    new: Value = ABSENT
    children: tuple["Change", ...] = ()


def changes_between(
    old: Value, new: Value, known: Sequence[PropertyPath] | None = None
) -> tuple[Change, ...]:
    """Compare two values. `known` are the paths that the engine found to differ.

    They decide what the values can't show: that a masked secret changed, or that two spellings are equivalent.
    """
    return tuple(_Comparison(known).inside(old, new, ()))


class _Comparison:
    def __init__(self, known: Sequence[PropertyPath] | None) -> None:
        self._known = known

    def inside(self, old: Value, new: Value, path: PropertyPath) -> Iterator[Change]:
        if isinstance(old, dict):
            for key in in_reading_order(old.keys() | new.keys()):
                yield from self._pair(
                    format_path((key,)), old.get(key, ABSENT), new.get(key, ABSENT), (*path, key)
                )
        elif key_field := list_key(old, new):
            yield from self._by_key(old, new, path, key_field)
        else:
            yield from self._by_likeness(old, new, path)

    def _pair(self, label: str, old: Value, new: Value, path: PropertyPath) -> Iterator[Change]:
        if (
            type(old) is type(new)
            and isinstance(old, dict | list)
            and not signature(old)
            and not signature(new)
        ):
            children = tuple(self.inside(old, new, path))
            if len(children) == 1 and (children[0].children or children[0].label.startswith("[")):
                yield replace(
                    children[0],
                    label=label + ("" if children[0].label.startswith("[") else ".") + children[0].label,
                )
            elif children:
                yield Change(label, path, children=_flattened(children))
        elif self._differ(old, new, path):
            yield Change(label, path, old, new)

    def _differ(self, old: Value, new: Value, path: PropertyPath) -> bool:
        if is_asset(old) and is_asset(new) and old.get("hash"):
            return bool(old["hash"] != new.get("hash"))
        unequal = new is UNKNOWN or old != new or isinstance(old, bool) != isinstance(new, bool)
        if self._known is None or not (unequal or isinstance(old, Secret)):
            return unequal
        return any(overlaps(each, path) for each in self._known) or (
            unequal and any(isinstance(p, int) for p in path)
        )

    def _by_key(self, old: list[Value], new: list[Value], path: PropertyPath, key: str) -> Iterator[Change]:
        before, after = ({entry[key]: entry for entry in entries} for entries in (old, new))
        for position, (name, entry) in enumerate(before.items()):
            if name not in after:
                yield Change(f"[{name}]", (*path, position), old=entry)
        for position, (name, entry) in enumerate(after.items()):
            yield from self._pair(f"[{name}]", before.get(name, ABSENT), entry, (*path, position))
        was, now = [name for name in before if name in after], [name for name in after if name in before]
        if was != now:
            yield Change("[order]", path, ", ".join(map(str, was)), ", ".join(map(str, now)))

    def _by_likeness(self, old: list[Value], new: list[Value], path: PropertyPath) -> Iterator[Change]:
        spans = [("replace", 0, len(old), 0, len(new))]
        if len(old) != len(new) and max(len(old), len(new)) <= _MAX_MATCHED_LIST:
            before, after = ([repr(reveal(item)) for item in side] for side in (old, new))
            spans = list(difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes())
        for _, old_start, old_end, new_start, new_end in spans:
            for offset in range(max(old_end - old_start, new_end - new_start)):
                was = old[old_start + offset] if old_start + offset < old_end else ABSENT
                now = new[new_start + offset] if new_start + offset < new_end else ABSENT
                position = (old_start if now is ABSENT else new_start) + offset
                yield from self._pair(f"[{position}]", was, now, (*path, position))


def _flattened(children: tuple[Change, ...]) -> tuple[Change, ...]:
    """Sort values before groups, so that each group's own lines stay together."""
    return tuple(sorted(children, key=lambda child: bool(child.children)))
