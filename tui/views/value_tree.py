"""Outputs and config as a tree of values."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from rich.text import Text

from engine.api.plans import spread_out
from engine.model.paths import PropertyPath, format_path, value_at
from engine.model.property_order import in_reading_order
from engine.model.readers import Readers
from engine.model.values import ABSENT, UNKNOWN, Props, Secret, Value, masked, reveal, signature
from tui.views.diff import value_diff
from tui.views.rows import Cells
from tui.views.step_pages import diff_lines
from tui.views.text import literal, plural, sections
from tui.views.tree import TreeNode
from tui.views.values import body_lines, is_leaf, leaf_text

_MAX_DEPTH = 32
_LONGEST_JSON_IN_ROW = 40


@dataclass(frozen=True, slots=True)
class ValueEntry:
    path: PropertyPath
    value: Value
    planned: Value
    """What it would be after the pending update."""
    changes: bool = False

    @property
    def name(self) -> str:
        return f"[{self.path[-1]}]" if isinstance(self.path[-1], int) else self.path[-1]


def value_nodes(values: Props, pending: tuple[Props, Props] | None = None) -> list[TreeNode[ValueEntry]]:
    """Build the tree of values.

    `pending` has the values before and after a plan. Unlike in `values`, their secrets can be compared.
    """
    old, new = pending or (values, values)

    def below(path: PropertyPath, value: Value, was: Value, will_be: Value) -> Iterator[TreeNode[ValueEntry]]:
        for part in _parts(value, will_be) if len(path) < _MAX_DEPTH else ():
            here, item = (*path, part), value_at(value, (part,))
            before = value_at(was, (part,))
            after = UNKNOWN if will_be is UNKNOWN else value_at(will_be, (part,))
            entry = ValueEntry(here, item, after, after is UNKNOWN or before != after)
            yield TreeNode(format_path(here), format_path(path) or None, entry)
            yield from below(here, item, before, after)

    return list(below((), values, old, new))


def _parts(value: Value, planned: Value) -> list[str] | range:
    shown = planned if value is ABSENT else value
    sides = [side for side in (value, planned) if type(side) is type(shown) and not signature(side)]
    if isinstance(shown, dict):
        return in_reading_order({key for side in sides for key in side}, is_nested=True)
    return range(max(map(len, sides))) if isinstance(shown, list) else []


def entry_cells(entry: ValueEntry, revealed: Value = ABSENT) -> Cells:
    now = _brief(entry.value if revealed is ABSENT else revealed)
    if not entry.changes:
        return Cells(Text("  "), now, "key")
    if entry.value is ABSENT:
        return Cells(literal("+ ", "create"), _brief(entry.planned, "create"), "key")
    if entry.planned is ABSENT:
        return Cells(literal("- ", "delete"), _brief(entry.value, "delete"), "key")
    is_group = isinstance(entry.value, dict | list) and type(entry.value) is type(entry.planned)
    is_group = is_group or bool(_json_summary(entry.value) and _json_summary(entry.planned))
    change = now if is_group else Text.assemble(now, (" → ", "muted"), _brief(entry.planned, "update"))
    return Cells(literal("~ ", "update"), change, "key")


def _brief(value: Value, style: str = "") -> Text:
    if summary := _json_summary(value):
        return literal(summary, style or "muted")
    if is_leaf(value):
        return leaf_text(value[:500] if isinstance(value, str) else value, style)
    if isinstance(value, str):
        return Text.assemble(literal(value.partition("\n")[0][:500], style), (" …", "muted"))
    return literal(_size(value), "muted")


def _json_summary(value: Value) -> str:
    """`JSON, 3 keys`, for a string of JSON that is too long to read in a row. Otherwise empty."""
    return _summarise_json(value) if isinstance(value, str) and len(value) > _LONGEST_JSON_IN_ROW else ""


@lru_cache(maxsize=256)
def _summarise_json(text: str) -> str:
    spread = spread_out(text)
    return f"JSON, {_size(json.loads(spread))}" if spread != text else ""


def _size(group: Props | list[Value]) -> str:
    return plural(len(group), "key" if isinstance(group, dict) else "item")


def _laid_out(value: Value) -> Value:
    """Spread the JSON in each string over lines."""
    if isinstance(value, str):
        return spread if "\n" in (spread := spread_out(value)) else value
    if isinstance(value, list):
        return [_laid_out(each) for each in value]
    if isinstance(value, dict) and not signature(value):
        return {key: _laid_out(each) for key, each in value.items()}
    return value


def entry_page(
    entry: ValueEntry, revealed: Value, notes: list[Text], offers: list[Text], width: int
) -> list[Text]:
    value = entry.value if revealed is ABSENT else revealed
    now = (
        [literal("It has no value yet.", "muted")] if value is ABSENT else list(body_lines(_laid_out(value)))
    )
    change = []
    if entry.changes:
        sides = _laid_out(entry.value), _laid_out(entry.planned)
        # A change of spacing alone would disappear in the layout.
        old, new = (entry.value, entry.planned) if sides[0] == sides[1] else sides
        change = diff_lines(value_diff(entry.name, old, new), width)
    return sections(
        notes,
        now,
        [literal("The pending update would change it", "heading"), *change] if change else [],
        offers,
    )


def readers_brief(readers: Readers, path: PropertyPath) -> str:
    """`read by apps/dev`, for a row. Inside an output, only the stacks that are known to read that place count."""
    certain, possible = readers.of(path)
    stacks = certain or (possible if len(path) == 1 else [])
    if not stacks:
        return ""
    who = str(stacks[0]) if len(stacks) == 1 else plural(len(stacks), "stack")
    return f"read by {who}" if certain else f"{who} may read"


def reader_lines(readers: Readers, path: PropertyPath) -> list[Text]:
    certain, possible = readers.of(path)
    return [
        *(literal(f"{stack} reads it") for stack in certain),
        *(literal(f"{stack} may read it", "muted") for stack in possible),
    ]


def is_revealable(entry: ValueEntry) -> bool:
    """Whether the entry is a single secret. A map that holds secrets can't be revealed as a whole."""
    return isinstance(entry.value, Secret)


def clipboard_text(value: Value) -> str:
    """Return the text to copy. Secrets nested in the value stay masked."""
    plain = reveal(value) if isinstance(value, Secret) else masked(value)
    return plain if isinstance(plain, str) else json.dumps(plain, indent=2, ensure_ascii=False)
