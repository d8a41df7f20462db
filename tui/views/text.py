"""Helpers that format, escape and fit text."""

import re
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from rich.cells import cell_len, set_cell_size
from rich.text import Text

# Control characters, and the marks that reorder text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Selectable(Text):
    """A line on which the cursor of a page can stop. The cursor stays with `key` when the page is made again."""

    __slots__ = ("key",)
    key: Hashable


def selectable(line: Text, key: Hashable | None) -> Text:
    if key is None:
        return line
    marked = Selectable(line.plain, line.style, spans=line.spans)
    marked.key = key
    return marked


def key_of(line: Text) -> Hashable | None:
    return line.key if isinstance(line, Selectable) else None


def prefixed(prefix: str | tuple[str, str], line: Text) -> Text:
    return selectable(Text.assemble(prefix, line), key_of(line))


def printable(text: str) -> str:
    """Escape every control character, newlines included, so that a terminal can't interpret it."""
    return _UNSAFE.sub(lambda match: "    " if match[0] == "\t" else repr(match[0])[1:-1], text)


def literal(text: str, style: str = "") -> Text:
    return Text().append(printable(text), style)


def excerpt(text: str, width: int, style: str = "", start: int = 0) -> Text:
    """At most `width` characters from `start`, with the number that is left out on each side."""
    shown, rest = literal(text[start : start + width], style), len(text) - start - width
    if start:
        shown = Text.assemble((f"{plural(start, 'character')} … ", "muted"), shown)
    return shown.append(f" … {plural(rest, 'more character')}", "muted") if rest > 0 else shown


def paragraph(text: str, style: str = "", indent: str = "") -> list[Text]:
    return [literal(indent + line, style) for line in text.rstrip().split("\n")]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], limit: int) -> str:
    """`a, b, c, …`."""
    return ", ".join([*names[:limit], "…"] if len(names) > limit else names)


def and_more(names: Sequence[str], limit: int) -> str:
    """`a, b, c and 2 more`."""
    listed = ", ".join(names[:limit])
    return f"{listed} and {len(names) - limit:,} more" if len(names) > limit else listed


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
    """Return a path relative to the working folder if it is inside it, or else to the home folder."""
    bases = [(Path.home(), "~/")]
    # The working folder may have been deleted.
    with suppress(FileNotFoundError):
        bases.insert(0, (Path.cwd(), ""))
    for base, prefix in bases:
        if path.is_relative_to(base) and path != base and base != Path(base.anchor):
            return f"{prefix}{path.relative_to(base)}"
    return str(path)


def shortened(text: str, width: int, *, head_share: float = 1 / 3) -> str:
    """Shorten text by cutting out its middle, the least informative part of a path or an address."""
    text = printable(text)
    if cell_len(text) <= width:
        return text
    head = set_cell_size(text, int(max(0, width - 1) * head_share))
    return f"{head}…{set_cell_size(text[::-1], max(0, width - 1 - cell_len(head)))[::-1]}"


def fitted(text: Text, width: int) -> Text:
    """Return a copy that is padded or truncated to exactly `width`."""
    text = text.copy()
    text.truncate(width, overflow="ellipsis", pad=True)
    return text if width > 0 else Text()


def spread(left: Text, right: Text, width: int) -> Text:
    """Put two texts at opposite ends of a line, truncating the left one if needed."""
    return Text.assemble(fitted(left, width - right.cell_len - 1), " ", right) if right else left


def joined(parts: Iterable[Text | None]) -> Text:
    return Text.assemble((" · ", "muted")).join(part for part in parts if part)


def indented(lines: Iterable[Text], indent: str = "  ") -> list[Text]:
    return [prefixed(indent, line) for line in lines]


def sections(*blocks: Sequence[Text]) -> list[Text]:
    """Join the non-empty blocks with blank lines."""
    return [line for block in blocks if block for line in (Text(), *block)][1:]


def facts(pairs: Iterable[tuple[str, str | Text]]) -> list[Text]:
    """Names and values in two columns, without the empty ones."""
    given = [(name, literal(value) if isinstance(value, str) else value) for name, value in pairs if value]
    width = max((len(name) for name, _ in given), default=0) + 2
    return [Text.assemble(literal(name.ljust(width), "muted"), value) for name, value in given]


def offer(key: str, what: str) -> Text:
    """`f enter the passphrase`. Without a key, nothing is offered."""
    return Text.assemble(literal(key, "shortcut"), " ", literal(what)) if key else Text()


def size(count: int) -> str:
    return f"{count / 1e6:,.0f} MB" if count >= 1e7 else f"{count / 1e6:.1f} MB"


def bar(done: int, total: int, width: int, style: str = "accent") -> Text:
    filled = width * min(done, total) // max(1, total)
    return Text.assemble(("━" * filled, style), ("─" * (width - filled), "guide"))


def fetching_line(label: str, done: int, total: int | None) -> Text:
    if not total:
        return literal(f"{label}…")
    return Text.assemble(
        literal(label), "  ", bar(done, total, 20), (f"  {size(done)} of {size(total)}", "muted")
    )
