"""What a program receives for a config value, and which values are ambiguous.

A key's whole value is text, so it arrives as it was typed. Inside a map or list a scalar has a type, and `1.10` could
be the text or the number 1.1.
"""

import re
from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.model.values import Value, leaves, map_leaves
from engine.project.document import YamlNode
from engine.project.scalars import INT64, Ambiguous, as_text, is_only_a_number
from engine.support.toolchains import JAVASCRIPT_RUNTIMES

_COMMENT_AS_VALUE = re.compile(rb"[^#]*[:-][ \t]+#[^\s#]")


@dataclass(frozen=True, slots=True)
class Reading:
    value: Value
    """With the text of each ambiguous scalar."""
    problem: StackdeckError | None = None
    """Set if the value is ambiguous, and so can't be passed to a program."""


def read_value(data: Value, runtime: str, *, is_integer: bool = False) -> Reading:
    """Convert a parsed value for the program. `is_integer` is true if Pulumi.yaml declares the key an integer."""
    if isinstance(data, dict | list):
        resolved = map_leaves(data, lambda leaf: _disambiguated(leaf, runtime))
        unclear = [leaf for leaf in leaves(resolved) if isinstance(leaf, Ambiguous)]
        first = min(unclear, key=lambda each: each.location.line or 0, default=None)
        texts = map_leaves(resolved, lambda leaf: str(leaf) if isinstance(leaf, Ambiguous) else leaf)
        return Reading(texts, None if first is None else _text_or_number(first))
    if isinstance(data, Ambiguous) and is_integer:
        if data.lstrip("+-").isdecimal() and int(data) != data.number:
            return Reading(str(data), _decimal_or_octal(data))
        data = data.number
    return Reading("" if data is None else as_text(data))


def hidden_by_comment(node: YamlNode, source: bytes) -> StackdeckError | None:
    """Return an error for a value such as `#alerts` or `#ff0000`, which YAML reads as a comment."""
    empty = [each for each in node.walk() if each.start == each.end]
    lines = source.splitlines() if empty else []
    for each in empty:
        line = each.location.line or 0
        if 0 < line <= len(lines) and _COMMENT_AS_VALUE.match(lines[line - 1]):
            return each.error(
                "this value could be empty, or text that starts with #",
                'Put it in quotes for the text, or write "" before the # for an empty value.',
            )
    return None


def _disambiguated(leaf: Value, runtime: str) -> Value:
    """Turn an ambiguous scalar into a number if the program's language represents it exactly as typed."""
    if isinstance(leaf, Ambiguous) and is_only_a_number(leaf):
        leaf = leaf.number
    if isinstance(leaf, Ambiguous):
        is_kept = runtime not in JAVASCRIPT_RUNTIMES if isinstance(leaf.number, int) else runtime == "python"
        return leaf.number if is_kept and repr(leaf.number) == leaf else leaf
    if isinstance(leaf, float) and leaf.is_integer() and int(leaf) in INT64:
        return int(as_text(leaf))
    return leaf


def _text_or_number(scalar: Ambiguous) -> StackdeckError:
    number = as_text(scalar.number)
    if number == scalar:
        return StackdeckError(
            f"{scalar} has more digits than a JavaScript number holds",
            hint=f'Write "{scalar}" for the text, or `!!int {scalar}` for the nearest number.',
            location=scalar.location,
        )
    return StackdeckError(
        f"{scalar} could be text, or the number {number}",
        hint=f'Write "{scalar}" for the text, or {number} for the number.',
        location=scalar.location,
    )


def _decimal_or_octal(scalar: Ambiguous) -> StackdeckError:
    return StackdeckError(
        f"{scalar} could be a decimal or an octal integer",
        hint=f"Write {int(scalar)} for the decimal one, or {as_text(scalar.number)} for the octal one.",
        location=scalar.location,
    )
