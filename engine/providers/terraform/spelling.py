"""Names and text in the Python that is generated. Whatever they hold, they can't become code."""

import keyword
import re
from collections.abc import Iterable


def quoted(text: str) -> str:
    """A string literal on one line, in which every character can be seen."""
    quote = "'" if '"' in text and "'" not in text else '"'
    return quote + "".join(f"\\{each}" if each == quote else _visible(each) for each in text) + quote


def docstring(text: str, indent: str) -> str:
    """Its lines, each with a line break. Nothing for no text."""
    lines = ["".join(map(_visible, line.expandtabs(4).rstrip())) for line in text.strip().splitlines()]
    body = re.sub(r'"(?=""|\Z)', r'\\"', "\n".join(line and indent + line for line in lines).lstrip())
    end = f"\n{indent}" if len(lines) > 1 else ""
    return body and f'{indent}"""{body}{end}"""\n'


def _visible(character: str) -> str:
    return character if character.isprintable() and character != "\\" else repr(character)[1:-1]


def is_name(text: str) -> bool:
    """Only ASCII, since Python takes some other letters for each other."""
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
