"""The lines that differ between two versions of a text, and where they are in its structure."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from engine.review.line_matching import differences
from engine.review.outline import place_of

_MAX_SPREAD_JSON = 4 << 20


@dataclass(frozen=True, slots=True)
class Hunk:
    old: range
    new: range
    place: str


def spread_out(text: str) -> str:
    """Pretty-print JSON that is on one line, so that it is compared line by line too."""
    if text.startswith(("{", "[")) and "\n" not in text.rstrip("\n") and len(text) <= _MAX_SPREAD_JSON:
        try:
            return json.dumps(json.loads(text), indent=2, ensure_ascii=False)
        except (ValueError, RecursionError):
            pass
    return text


def hunks(old: list[str], new: list[str]) -> Iterator[Hunk]:
    before, after = "\n".join(old), "\n".join(new)
    for left, right in differences(old, new):
        yield Hunk(left, right, place_of(after, right) if right else place_of(before, left))
