"""Names the place of a line in a configuration file: by its keys in YAML and JSON, else by its blocks or section."""

import functools
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import yaml

from engine.model.paths import format_path

_MAX_CHARACTERS = 1 << 20
_MAX_DEPTH = 32
_MAX_LABEL = 60
_NAMING_KEY = re.compile(r"(.*_)?name|.*Name|[iI]d|Sid|alert|record|key|host")
_KEY = re.compile(r'":|:\s')
_SECTION = re.compile(r"\[+([^\[\]]+)\]+")
_ASSIGNMENT = re.compile(r"([\w.-]+)\s*=")
_BLOCK = re.compile(r"(.+?)\s*\{|<([^/!?<>][^<>]*)(?<!/)>")
_INSIDE = " › "


@dataclass(eq=False, slots=True)
class _Part:
    """A key, an entry or a block, with the separator before it. An entry is renamed once its name is read."""

    label: str


class _Span(NamedTuple):
    first: int
    last: int
    place: tuple[_Part, ...]


def place_of(text: str, lines: range) -> str:
    """Name the innermost place that holds all of these lines, counted from 0. Empty if there is none."""
    spans = _outline(text) if len(text) <= _MAX_CHARACTERS else []
    first = bisect_left(spans, lines.start, key=lambda span: span.last)
    last = bisect_right(spans, lines.stop - 1, key=lambda span: span.first) - 1
    # Lines that no span covers, such as comments, are in whatever holds both of their neighbours.
    if first >= len(spans) or last < 0:
        return ""
    pairs = zip(spans[first].place, spans[last].place, strict=False)
    common = takewhile(lambda pair: pair[0] is pair[1], pairs)
    return "".join(part.label for part, _ in common).removeprefix(".").removeprefix(_INSIDE)


@functools.lru_cache(maxsize=8)
def _outline(text: str) -> list[_Span]:
    try:
        spans = list(_by_keys(text)) if _KEY.search(text) else []
    except (yaml.YAMLError, UnicodeError):
        spans = []
    return spans or list(_by_layout(text))


@dataclass(slots=True)
class _Collection:
    place: tuple[_Part, ...]
    is_list: bool
    is_unnamed_entry: bool
    count: int = 0
    """The nodes read so far. In a map, keys and values alternate."""
    key: str = ""
    key_part: _Part | None = None


def _by_keys(text: str) -> Iterator[_Span]:
    """Yield a span for each key and each scalar. Reading events needs no recursion, and expands no alias."""
    open_: list[_Collection] = []
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            open_.pop()
        elif isinstance(event, yaml.NodeEvent):
            holder = open_[-1] if open_ else None
            place = _place_in(holder, getattr(event, "value", "")) if holder else ()
            if isinstance(event, yaml.CollectionStartEvent):
                is_list = isinstance(event, yaml.SequenceStartEvent)
                open_.append(_Collection(place, is_list, bool(holder and holder.is_list)))
            elif place and event.start_mark and event.end_mark:
                # A block scalar ends at the start of the next line.
                end = event.end_mark.line - (event.end_mark.column == 0)
                yield _Span(event.start_mark.line, max(end, event.start_mark.line), place)
        if len(open_) > _MAX_DEPTH:
            raise yaml.YAMLError


def _place_in(holder: _Collection, scalar: str) -> tuple[_Part, ...]:
    """Return the place of the next node in `holder`."""
    holder.count += 1
    if holder.is_list:
        return *holder.place, _Part(f"[{holder.count - 1}]")
    if holder.count % 2:
        key = format_path((scalar[:_MAX_LABEL],))
        holder.key, holder.key_part = scalar, _Part(key if key.startswith("[") else f".{key}")
    elif holder.is_unnamed_entry and scalar and _NAMING_KEY.fullmatch(holder.key):
        holder.is_unnamed_entry = False
        holder.place[-1].label = f"[{holder.key}={scalar[:_MAX_LABEL]}]"
    assert holder.key_part is not None
    return *holder.place, holder.key_part


def _by_layout(text: str) -> Iterator[_Span]:
    """Yield a span for each line of INI, TOML, XML, or a format with braces such as nginx's and HCL."""
    section: tuple[_Part, ...] = ()
    blocks: list[tuple[int, _Part]] = []
    for number, line in enumerate(text.split("\n")):
        if not (content := line.strip()):
            continue
        indent = len(line) - len(line.lstrip())
        while blocks and blocks[-1][0] >= indent:
            blocks.pop()
        key: tuple[_Part, ...] = ()
        if header := _SECTION.fullmatch(content):
            section = (_Part(header[1][:_MAX_LABEL]),)
        elif (
            len(content) <= 2 * _MAX_LABEL
            and len(blocks) < _MAX_DEPTH
            and (block := _BLOCK.fullmatch(content))
        ):
            blocks.append((indent, _Part(_INSIDE + (block[1] or block[2]))))
        elif section and (assignment := _ASSIGNMENT.match(content)):
            key = (_Part(f".{assignment[1][:_MAX_LABEL]}"),)
        yield _Span(number, number, (*section, *(part for _, part in blocks), *key))
