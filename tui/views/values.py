"""Property values as text. Unknown, secret and absent each look different."""

import json
import re
from collections.abc import Iterator
from typing import TypeAlias

from rich.text import Text

from engine.model.paths import PropertyPath
from engine.model.property_order import in_reading_order
from engine.model.values import ABSENT, MASK, REFERENCE_SIGNATURE, UNKNOWN, Secret, Value, is_asset, signature
from tui.views.text import excerpt, key_of, literal, selectable

UNKNOWN_WORDS = "(known after update)"
_LOOKS_LIKE_ANOTHER_TYPE = re.compile(
    r"|true|false|null|~|y|n|yes|no|on|off|-?[\d.]+(e[-+]?\d+)?|\s.*|.*\s|\[secret\]|\(.*\)", re.S | re.I
)
MAX_LINES = 2000
_MAX_CHARACTERS = 20_000
# A line and what goes before it: one piece for each level, with or without a style.
_Line: TypeAlias = tuple[tuple[str | tuple[str, str], ...], Text]


def is_leaf(value: Value) -> bool:
    """Whether it fits on the line of its key."""
    if isinstance(value, str):
        return "\n" not in value.rstrip("\n")
    return not isinstance(value, dict | list) or not value or signature(value) is not None


def leaf_text(value: Value, style: str = "") -> Text:
    if isinstance(value, Secret):
        return literal(MASK, "secret")
    if value is UNKNOWN:
        return literal(UNKNOWN_WORDS, "unknown")
    if value is ABSENT:
        return literal("(absent)", "muted")
    if is_asset(value):
        source = value.get("path") or value.get("uri") or ("archive" if "assets" in value else "text")
        return literal(f"‹{source} {str(value.get('hash', ''))[:8]}›", style)
    if signature(value) == REFERENCE_SIGNATURE:
        return literal(f"‹{value['urn'].rpartition('::')[2]}›", style)
    if isinstance(value, str) and len(value) > _MAX_CHARACTERS:
        return excerpt(value, _MAX_CHARACTERS, style)
    if isinstance(value, str) and not _LOOKS_LIKE_ANOTHER_TYPE.fullmatch(value):
        return literal(value, style)
    return literal(json.dumps(value, ensure_ascii=False, default=repr), style)


def value_lines(label: str, value: Value, style: str = "", at: PropertyPath | None = None) -> Iterator[Text]:
    """`label` and its value, laid out like YAML. With `at`, each property's line is selectable by its path."""
    return _indented(_entry(label, value, style, at))


def body_lines(
    value: Value, style: str = "", at: PropertyPath | None = None, *, is_nested: bool = False
) -> Iterator[Text]:
    return _indented(_body(value, style, at, is_nested=is_nested))


def _indented(lines: Iterator[_Line]) -> Iterator[Text]:
    """Indent each line once. Copying it at each level would take seconds for a deeply nested value."""
    for indent, line in lines:
        yield selectable(Text.assemble(*indent, line), key_of(line)) if indent else line


def _entry(label: str, value: Value, style: str, at: PropertyPath | None) -> Iterator[_Line]:
    head = literal(label, "key")
    if is_leaf(value):
        yield (), selectable(Text.assemble(head, (": ", "muted"), leaf_text(value, style)), at)
    else:
        yield (), selectable(Text.assemble(head, (": |" if isinstance(value, str) else ":", "muted")), at)
        for indent, line in _body(value, style, at, is_nested=True):
            yield ("  ", *indent), line


def _body(value: Value, style: str, at: PropertyPath | None, *, is_nested: bool) -> Iterator[_Line]:
    if is_leaf(value):
        yield (), selectable(leaf_text(value, style), at)
    elif isinstance(value, str):
        lines = value.rstrip("\n").split("\n")
        yield from (((), excerpt(line, _MAX_CHARACTERS, style)) for line in lines[:MAX_LINES])
        if len(lines) > MAX_LINES:
            yield (), literal(f"… {len(lines) - MAX_LINES:,} more lines", "muted")
    elif isinstance(value, dict):
        for key in in_reading_order(value, is_nested=is_nested):
            yield from _entry(key, value[key], style, None if at is None else (*at, key))
    else:
        for index, item in enumerate(value):
            inner = _body(item, style, None if at is None else (*at, index), is_nested=True)
            for position, (indent, line) in enumerate(inner):
                yield (("  " if position else "- ", "muted"), *indent), line
