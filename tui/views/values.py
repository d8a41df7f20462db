"""Property values as text. Unknown, secret and absent each look different."""

import json
import re
from collections.abc import Iterator

from rich.text import Text

from engine.model.parts import PARTS, PARTS_BEFORE
from engine.model.plan import BEFORE, RESOLVED
from engine.model.values import ABSENT, MASK, REFERENCE_SIGNATURE, UNKNOWN, Secret, Value, is_asset, signature
from tui.views.text import excerpt, literal

UNKNOWN_WORDS = "(known after update)"
_LOOKS_LIKE_ANOTHER_TYPE = re.compile(
    r"|true|false|null|~|y|n|yes|no|on|off|-?[\d.]+(e[-+]?\d+)?|\s.*|.*\s|\[secret\]|\(.*\)", re.S | re.I
)
_PRIVATE = {
    "__inputs",
    "__initialApiVersion",
    "__fieldManager",
    "__internal",
    "__defaults",
    "__drifted",
    "__terraform",
    "__meta",
    "__pulumi_raw_state_delta",
    PARTS,
    PARTS_BEFORE,
    BEFORE,
    RESOLVED,
}
MAX_LINES = 2000
_MAX_CHARACTERS = 20_000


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


def value_lines(label: str, value: Value, style: str = "", key_style: str = "key") -> Iterator[Text]:
    """`label` and its value, laid out like YAML."""
    head = literal(label, key_style)
    if is_leaf(value):
        yield Text.assemble(head, (": ", "muted"), leaf_text(value, style))
    else:
        yield Text.assemble(head, (": |" if isinstance(value, str) else ":", "muted"))
        yield from (Text.assemble("  ", line) for line in body_lines(value, style, key_style))


def body_lines(value: Value, style: str = "", key_style: str = "key") -> Iterator[Text]:
    if is_leaf(value):
        yield leaf_text(value, style)
    elif isinstance(value, str):
        lines = value.rstrip("\n").split("\n")
        yield from (excerpt(line, _MAX_CHARACTERS, style) for line in lines[:MAX_LINES])
        if len(lines) > MAX_LINES:
            yield literal(f"… {len(lines) - MAX_LINES:,} more lines", "muted")
    elif isinstance(value, dict):
        for key in in_reading_order(value):
            yield from value_lines(key, value[key], style, key_style)
    else:
        for item in value:
            for position, line in enumerate(body_lines(item, style, key_style)):
                yield Text.assemble(("  " if position else "- ", "muted"), line)


def in_reading_order(keys: "dict[str, Value] | set[str]") -> list[str]:
    """Sort keys for display, identifying fields first, and drop providers' private keys.

    The protocol does not preserve the order of keys.
    """
    first = ("apiVersion", "kind", "name", "namespace", "metadata", "image")
    shown = (key for key in keys if key not in _PRIVATE)
    return sorted(shown, key=lambda key: (first.index(key) if key in first else len(first), key))
