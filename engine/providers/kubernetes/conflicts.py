"""Fields that an apply would change and that another manager has set."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from engine.kube.client import ApiError, Object
from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path, named_path, value_at
from engine.model.values import Value
from engine.providers.kubernetes.ownership import is_by_hand

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_ENTRY = re.compile(rf'\[((?:[^\]"]|{_QUOTED})*)\]')
_KEY = re.compile(rf"(\w*)=({_QUOTED}|[^,]*)")


@dataclass(frozen=True, slots=True)
class Conflict:
    field: str
    path: PropertyPath
    """The field's path in the applied body. Empty if the server's name for it can't be found there."""
    manager: str
    by_scaling: bool
    named: str
    """`field` with its list entries by name. It is for reading: `ignore_changes` takes only positions."""

    @property
    def other_manager(self) -> str:
        is_autoscaler = self.by_scaling and not is_by_hand(self.manager)
        return f"{self.manager} (an autoscaler)" if is_autoscaler else self.manager

    def describe_taking(self, live: Object) -> str:
        count = value_at(live, self.path) if self.path == ("spec", "replicas") else None
        return f"takes {self.named} from {self.other_manager}" + (
            "" if count is None else f", which set it to {count}"
        )


class ConflictError(StackdeckError):
    def __init__(self, conflicts: Sequence[Conflict], within: str = "") -> None:
        """`within` is the path from the resource's inputs to the object, such as `items[0].`."""
        self.conflicts = conflicts
        fields = list(dict.fromkeys(within + each.field for each in conflicts))
        names = list(dict.fromkeys(within + each.named for each in conflicts))
        others = sorted({each.other_manager for each in conflicts})
        by_hand = any(is_by_hand(each.manager) for each in conflicts)
        ways = [
            f"To yield, add the option ignore_changes={json.dumps(fields)}, or remove the field from the program.",
            'To take over, add the annotation "pulumi.com/patchForce": "true".',
        ]
        if by_hand:
            ways.append(
                "To undo a change by hand just this once, add --refresh, or revert it in the Resources tab."
            )
        super().__init__(
            f"{', '.join(names)} {'is' if len(names) == 1 else 'are'} managed by {', '.join(others)}, "
            "which set another value",
            hint="\n".join(ways),
        )


def conflicts_in(error: ApiError, body: Object) -> list[Conflict]:
    found = []
    for cause in error.causes:
        manager = re.search(r'"(.*?)"', message := cause.get("message", ""))
        if cause.get("reason") == "FieldManagerConflict" and manager:
            path = _locate(body, cause["field"]) or ()
            field = format_path(path) or cause["field"].lstrip(".")
            named = format_path(named_path(path, body)) or field
            found.append(Conflict(field, path, manager[1], 'subresource "scale"' in message, named))
    return found


def _locate(value: Value, text: str) -> PropertyPath | None:
    """Find a field by the server's name for it, which identifies list entries by key and doesn't quote dots."""
    if not text:
        return ()
    ways: list[tuple[str | int, str]] = []
    if isinstance(value, dict):
        ways = [(key, text[len(key) + 1 :]) for key in value if text.startswith(f".{key}")]
    elif isinstance(value, list) and (entry := _ENTRY.match(text)):
        ways = [(at, text[entry.end() :]) for at, item in enumerate(value) if _is_entry(entry[1], at, item)]
    for part, rest in ways:
        if (inner := _locate(value[part], rest)) is not None:
            return (part, *inner)
    return None


def _is_entry(name: str, position: int, entry: Value) -> bool:
    if name.isdecimal():
        return int(name) == position
    # The server may have defaulted some of the keys. An entry of a set has none, and is named by its value.
    return all(
        (isinstance(entry, dict) and key not in entry)
        or json.dumps(value_at(entry, (key,)) if key else entry, ensure_ascii=False, default=str) == text
        for key, text in _KEY.findall(name)
    )
