"""Identifiers and string literals for generated Python, escaped so that no input can become code."""

import keyword
import re
from collections.abc import Iterable


def quoted(text: str) -> str:
    """Return a one-line string literal, with unprintable characters escaped."""
    quote = "'" if '"' in text and "'" not in text else '"'
    return quote + "".join(f"\\{each}" if each == quote else _visible(each) for each in text) + quote


def docstring(text: str, indent: str) -> str:
    """Format a docstring with a trailing newline. Empty text gives an empty string."""
    lines = ["".join(map(_visible, line.expandtabs(4).rstrip())) for line in text.strip().splitlines()]
    body = re.sub(r'"(?=""|\Z)', r'\\"', "\n".join(line and indent + line for line in lines).lstrip())
    end = f"\n{indent}" if len(lines) > 1 else ""
    return body and f'{indent}"""{body}{end}"""\n'


def _visible(character: str) -> str:
    return character if character.isprintable() and character != "\\" else repr(character)[1:-1]


def is_name(text: str) -> bool:
    """Whether the text is a usable identifier. It must be ASCII, because Python normalises other letters."""
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


class Names:
    """Hands out identifiers, each only once."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = {*reserved, *keyword.kwlist}

    def take(self, preferred: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", preferred).strip("_")
        stem = stem if stem[:1].isalpha() else f"n{stem}"
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name
