"""Explains YAML syntax errors, including causes that are hard to see and that the parser doesn't name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import yaml

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError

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


def find_paste_mistake(source: bytes, line: int) -> YamlMistake | None:
    """Find a common copy-and-paste mistake on the line where the parser stopped, or the one above it."""
    lines = source.splitlines()
    for number in (line, line - 1):
        for pattern, cause, hint in _MISTAKES:
            if 0 < number <= len(lines) and pattern.search(lines[number - 1]):
                return YamlMistake(number, cause, hint)
    return None


@contextmanager
def yaml_errors(source: bytes, label: str) -> Iterator[None]:
    """Turn the parser's errors into ones with a location and a hint. None quotes a value."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        context = error.context or ""
        # An unclosed quote or bracket, or a missing colon, is noticed several lines later.
        noticed_late = any(words in context for words in ("quoted scalar", "simple key", "flow"))
        mark = error.context_mark if noticed_late else error.problem_mark
        line = mark.line + 1 if mark else 1
        if mistake := find_paste_mistake(source, line):
            raise StackdeckError(
                mistake.cause, hint=mistake.hint, location=Location(label, mistake.line)
            ) from None
        raise StackdeckError(
            f"this is not valid YAML: {error.problem} {context}".strip(),
            hint="Check the indentation, quotes and brackets. Quote a value that holds `: ` or starts with a symbol.",
            location=Location(label, line),
        ) from None
    except yaml.reader.ReaderError as error:
        raise StackdeckError(
            f"this is not UTF-8 text: {error.reason}",
            hint="Save the file as UTF-8, without control characters.",
            location=Location(label, source.count(b"\n", 0, error.position) + 1),
        ) from None
