"""Causes of a YAML syntax error that are hard to see, and that the parser's own message doesn't name."""

import re
from typing import NamedTuple

NO_BREAK_SPACE = ("a no-break space stands where YAML needs a space", "Type the line's spaces again.")
_MISTAKES = (
    (re.compile(rb"^ *\t"), "the line is indented with a tab", "Indent with spaces."),
    (re.compile(rb"^```"), "the line is a Markdown code fence", "Remove it."),
    (re.compile(rb"(^ *|:)\xc2\xa0"), *NO_BREAK_SPACE),
)


class YamlMistake(NamedTuple):
    line: int
    cause: str
    hint: str


def pasting_mistake(source: bytes, line: int) -> YamlMistake | None:
    """On the line at which the parser stopped, or the one above it."""
    lines = source.splitlines()
    for number in (line, line - 1):
        for pattern, cause, hint in _MISTAKES:
            if 0 < number <= len(lines) and pattern.search(lines[number - 1]):
                return YamlMistake(number, cause, hint)
    return None
