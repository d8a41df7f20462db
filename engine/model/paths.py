"""Property paths in Pulumi's notation: `spec.ports[0].port`, `labels["app.kubernetes.io/name"]`, `env[*]`."""

import json
import re
from collections.abc import Iterable
from typing import Final, NamedTuple, TypeAlias

from engine.model.errors import StackdeckError
from engine.model.values import ABSENT, Secret, Value, conceal

PropertyPath: TypeAlias = tuple[str | int, ...]


class ListEntry(NamedTuple):
    """An entry of a list, found by the field that tells the entries apart."""

    key: str
    name: str | int


NamedPath: TypeAlias = tuple[str | int | ListEntry, ...]
"""A path for people, with list entries by name where they have one: `spec.containers[app].image`."""

ORDER: Final = ListEntry("", "order")
"""In a `NamedPath`, the order of a list's entries."""
WILDCARD = "*"

_LIST_KEYS = ("name", "mountPath", "containerPort", "port", "host", "path", "key", "type")
# A port or a mount that has been renamed is still the same entry.
_SERVER_MERGE_KEYS = ("mountPath", "containerPort", "port")
_PLAIN_KEY = re.compile(r'[^.\[\]"\s]+')
_PART = re.compile(
    r'\.?(?P<key>[^.\[\]]+)|\.?\[(?:(?P<index>\d+)|(?P<any>\*)|(?P<quoted>"(?:[^"\\]|\\.)*"))\]'
)


def parse_path(text: str) -> PropertyPath:
    parts: list[str | int] = []
    position = 0
    while position < len(text) or not parts:
        match = _PART.match(text, position)
        if match is None or text.startswith("."):
            raise StackdeckError(
                f'"{text}" is not a property path',
                hint='Write it like spec.ports[0].port or labels["a.b/c"].',
            )
        if match["index"]:
            parts.append(int(match["index"]))
        elif match["quoted"]:
            parts.append(re.sub(r'\\(["\\])', r"\1", match["quoted"][1:-1]))
        else:
            parts.append(match["key"] or WILDCARD)
        position = match.end()
    return tuple(parts)


def format_path(path: NamedPath) -> str:
    text = ""
    for part in path:
        if isinstance(part, ListEntry):
            text += f"[{part.name}]"
        elif isinstance(part, str) and _PLAIN_KEY.fullmatch(part):
            text += f".{part}" if text else part
        else:
            text += f"[{json.dumps(part, ensure_ascii=False)}]"
    return text


def overlaps(pattern: PropertyPath, path: PropertyPath) -> bool:
    """Whether one of the two lies inside the other."""
    return all(wanted in (WILDCARD, part) for wanted, part in zip(pattern, path, strict=False))


def is_ignored(path: PropertyPath, ignore_changes: Iterable[str]) -> bool:
    patterns = map(parse_path, ignore_changes)
    return any(len(pattern) <= len(path) and overlaps(pattern, path) for pattern in patterns)


def is_nested_path(one: str, other: str) -> bool:
    """`overlaps`, for formatted paths."""
    outer, inner = sorted((one, other), key=len)
    return outer == inner or inner.startswith((f"{outer}.", f"{outer}["))


def value_at(value: Value, path: PropertyPath) -> Value:
    """Return the value at `path`, or ABSENT. A part of a secret is a secret."""
    for depth, part in enumerate(path):
        if isinstance(value, Secret):
            inner = value_at(value.value, path[depth:])
            return inner if inner is ABSENT else conceal(inner)
        if isinstance(value, dict):
            value = value.get(part, ABSENT)
        elif isinstance(value, list) and isinstance(part, int) and part < len(value):
            value = value[part]
        else:
            return ABSENT
    return value


def named_path(path: PropertyPath, *values: Value) -> NamedPath:
    """Name the list entries of `path`, each as the first of `values` that has it does."""
    named: list[str | int | ListEntry] = list(path)
    for depth, part in enumerate(path):
        lists = (value_at(value, path[:depth]) for value in values if isinstance(part, int))
        entries = next((each for each in lists if isinstance(each, list) and int(part) < len(each)), None)
        if entries and (key := list_key(entries)):
            named[depth] = ListEntry(key, entries[int(part)][key])
    return tuple(named)


def with_value(root: Value, path: PropertyPath, value: Value) -> Value:
    """Copy `root` with `value` at `path`, making maps on the way. ABSENT removes.

    `root` is returned unchanged if the path leads through a value of the wrong type.
    """
    if not path:
        return value
    if isinstance(root, Secret):
        return conceal(with_value(root.value, path, value))
    part, rest = path[0], path[1:]
    if isinstance(part, str) and (isinstance(root, dict) or root is ABSENT or root is None):
        fields = dict(root) if isinstance(root, dict) else {}
        child = with_value(fields.get(part, ABSENT), rest, value)
        if child is not ABSENT:
            return fields | {part: child}
        return {key: item for key, item in fields.items() if key != part} if part in fields else root
    if isinstance(part, int) and isinstance(root, list) and part <= len(root):
        child = with_value(root[part] if part < len(root) else ABSENT, rest, value)
        return [*root[:part], *([] if child is ABSENT else [child]), *root[part + 1 :]]
    return root


def list_key(*lists: list[Value]) -> str | None:
    """Find the field that is a unique key in each of these lists. Of several, the one with the most matches."""

    def values(key: str, entries: list[Value]) -> set[Value]:
        found = (entry.get(key) if isinstance(entry, dict) else None for entry in entries)
        return {value for value in found if isinstance(value, str | int)}

    unique = [key for key in _LIST_KEYS if all(len(values(key, each)) == len(each) for each in lists)]
    candidates = [key for key in unique if key == unique[0] or key in _SERVER_MERGE_KEYS]
    return max(
        candidates,
        key=lambda key: len(set.intersection(*(values(key, each) for each in lists))),
        default=None,
    )
