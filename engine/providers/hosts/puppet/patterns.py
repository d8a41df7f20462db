"""Ruby's regular expressions, with a limit on the time of each match."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from engine.model.errors import MissingExtraError, StackdeckError
from engine.providers.hosts.puppet.limits import MAX_ITEMS, REGEX_SECONDS, LimitError

_PART = re.compile(r"\\.|&&|\[:\^?\w+:\]|\(\?[imx-]+[:)]|.", re.S)
_IN_PYTHON = {
    r"\z": r"\Z",
    r"\Z": r"(?=\n?\Z)",
    r"\h": "[0-9a-fA-F]",
    r"\H": "[^0-9a-fA-F]",
    r"\e": r"\x1b",
    # In Ruby, no line begins after a text's last line break.
    "^": r"(?:^(?!(?<=\n)\Z))",
}
_MAX_LENGTH = 10_000


@dataclass(frozen=True, slots=True)
class Regexp:
    source: str
    compiled: Any = field(compare=False, repr=False)

    @classmethod
    def of(cls, source: "str | Regexp") -> "Regexp":
        if isinstance(source, Regexp):
            return source
        try:
            import regex
        except ModuleNotFoundError as error:
            raise MissingExtraError("hosts", error.name) from None
        # Counted repeats are written out when they are compiled, and those of groups multiply.
        counts = [(group, int(count[:9]) or 1) for group, count in re.findall(r"(\)?)\{(\d+)", source)]
        copies = math.prod(n for group, n in counts if group) * sum(n for group, n in counts if not group)
        if len(source) > _MAX_LENGTH or max(copies, math.prod(n for group, n in counts if group)) > MAX_ITEMS:
            raise LimitError("this regular expression is too large")
        try:
            return cls(source, regex.compile(_translated(source), regex.M | regex.A))
        except (regex.error, RecursionError, OverflowError, ValueError, KeyError):
            raise StackdeckError("this regular expression is not valid") from None

    def __str__(self) -> str:
        return "/" + self.source.replace("/", "\\/") + "/"

    def search(self, text: str) -> list[str | None] | None:
        """Return the first match and its groups."""
        found = _timed(lambda: self.compiled.search(text, timeout=REGEX_SECONDS))
        return [found[0], *found.groups()] if found else None

    def replace(self, text: str, replacement: Callable[[Any], str], count: int) -> str:
        return str(_timed(lambda: self.compiled.sub(replacement, text, count, timeout=REGEX_SECONDS)))

    def split(self, text: str) -> list[str]:
        parts = _timed(lambda: self.compiled.split(text, timeout=REGEX_SECONDS))
        return [each for each in parts if each is not None]


def _timed(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except (TimeoutError, MemoryError):
        raise LimitError(f"this regular expression took more than {REGEX_SECONDS:g} s") from None


def _translated(ruby: str) -> str:
    parts, in_set = [], False
    for part in _PART.findall(ruby):
        if in_set and part in ("[", "&&"):
            raise StackdeckError(
                f"this regular expression has {part} inside a character class, which is not supported"
            )
        in_set = part == "[" or (in_set and part != "]")
        if in_set:
            parts.append("0-9a-fA-F" if part == r"\h" else part)
        else:
            parts.append(part.replace("m", "s") if part.startswith("(?") else _IN_PYTHON.get(part, part))
    return "".join(parts)
