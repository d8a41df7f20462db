"""The limits that keep a plan from running forever or filling the memory."""

from engine.model.errors import StackdeckError

MAX_SOURCE = 1 << 20
"""Characters in one file."""
MAX_NESTING = 100
"""Levels of an expression, or of a value."""
MAX_CALLS = 50
"""Plans, functions, lambdas, templates and classes inside each other."""
MAX_STEPS = 1_000_000
"""Expressions evaluated since the last work on a host."""
MAX_ITEMS = 200_000
"""Items of one value, at every level."""
MAX_TEXT = 16 << 20
"""Characters in one value."""
MAX_RESOURCES = 5_000
REGEX_SECONDS = 1.0


class LimitError(StackdeckError):
    """A limit was reached. A plan can't catch this."""


def require_size(*, items: int = 0, text: int = 0) -> None:
    if items > MAX_ITEMS:
        raise LimitError(f"this value has more than {MAX_ITEMS:,} items")
    if text > MAX_TEXT:
        raise LimitError(f"this value has more than {MAX_TEXT >> 20} MiB of text")
