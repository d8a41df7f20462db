"""Small pieces of text."""

import re
from datetime import UTC, datetime
from pathlib import Path

from rich.text import Text

# Control characters, and the marks that reorder text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line in which every control character is spelled out, so that a terminal can't obey it."""
    return _UNSAFE.sub(lambda match: "    " if match[0] == "\t" else repr(match[0])[1:-1], text)


def literal(text: str, style: str = "") -> Text:
    return Text().append(printable(text), style)


def paragraph(text: str, style: str = "", indent: str = "") -> list[Text]:
    return [literal(indent + line, style) for line in text.rstrip().split("\n")]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    if seconds < 60:
        return "just now"
    if seconds < 3600:
        return f"{seconds // 60:.0f} min ago"
    return f"{seconds // 3600:.0f} h ago" if seconds < 86400 else f"{moment.astimezone():%Y-%m-%d}"


def short_path(path: Path) -> str:
    """From the working folder if it is inside it, else from the home folder."""
    for base, prefix in (Path.cwd(), ""), (Path.home(), "~/"):
        if path.is_relative_to(base) and path != base and base != Path(base.anchor):
            return f"{prefix}{path.relative_to(base)}"
    return str(path)
