"""A YAML file as a tree in which each value knows its place, for error messages and for edits.

The tree is built from the parser's events, so that a limit stops the reading as soon as it is passed.
No message quotes a value, because it may be a secret that someone pasted in.
"""

import base64
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.values import Value
from engine.project.scalars import as_text, read_plain, resolve
from engine.support.yaml_mistakes import NO_BREAK_SPACE, yaml_errors

MAX_BYTES = 4_000_000
MAX_DEPTH = 64
MAX_VALUES = 50_000
MAX_CHARACTERS = 16_000_000

_TAG = "tag:yaml.org,2002:"
_KINDS = {dict: "a map", list: "a list", str: "text", bool: "true or false"}
_TOO_MUCH = "Keep bulk data in a file of its own, and read that from the program."


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class YamlNode:
    data: Value
    """With aliases and merge keys resolved. Aliases share it, so nothing may change it in place."""
    location: Location
    start: int
    end: int
    """Offsets in characters. A block map or list ends where its last value does."""
    style: str = ""
    """How the value opens: a quote, `|`, `>`, `{` or `[`; empty for a plain scalar or a block map or list."""
    anchor: str = ""
    target: "YamlNode | None" = None
    """What this node is an alias of."""
    entries: tuple[tuple["YamlNode", "YamlNode"], ...] = ()
    """A map's keys and values as written, a merge key included."""
    fields: dict[str, tuple["YamlNode", "YamlNode"]] = field(default_factory=dict)
    """A map's keys and values in effect, by name."""
    items: tuple["YamlNode", ...] = ()
    height: int = 0
    values: int = 1
    characters: int = 0
    """These three measure the node with its aliases expanded."""

    @property
    def is_merge_key(self) -> bool:
        return self.data == "<<" and not self.style

    def walk(self) -> Iterator["YamlNode"]:
        """This node and those written inside it, in the file's order."""
        yield self
        if self.target is None:
            for child in self.items or [node for entry in self.entries for node in entry]:
                yield from child.walk()

    def error(self, message: str, hint: str) -> StackdeckError:
        return StackdeckError(message, hint=hint, location=self.location)

    def child(self, name: str, kind: type = object, example: str = "") -> "YamlNode | None":
        """The value under `name`, which must be a `kind`. None if it is absent or null."""
        if name not in self.fields or self.data[name] is None:
            return None
        key, node = self.fields[name]
        if not isinstance(node.data, kind):
            raise key.error(f"`{name}` must be {_KINDS[kind]}", f"Write it like `{name}: {example}`.")
        return node

    def text(self, name: str, example: str) -> str:
        node = self.child(name, str, example)
        return node.data if node else ""

    def allow_only(self, *names: str) -> None:
        for name, (key, _) in self.fields.items():
            if name not in names:
                raise key.error(f"unknown key `{name}`", f"The keys allowed here: {', '.join(names)}.")


def read_source(path: Path, label: str) -> bytes:
    """Read a file; a missing one is empty. `label` is its name in messages."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise StackdeckError(
            f"the file can't be read: {error.strerror}",
            hint="Check that it is a file, and its permissions.",
            location=Location(label),
        ) from None


def parse(source: bytes, label: str) -> YamlNode:
    """Parse a file whose top level is a map. The node's `data` is None if the file is empty."""
    if len(source) > MAX_BYTES:
        raise StackdeckError(
            f"the file is larger than {MAX_BYTES // 10**6} MB", hint=_TOO_MUCH, location=Location(label)
        )
    with yaml_errors(source, label):
        root = _Builder(source, label).root()
    if root.data is not None and not isinstance(root.data, dict):
        raise root.error("the file must be a map", "Write one `key: value` on each line.")
    return root


class _Builder:
    def __init__(self, source: bytes, label: str) -> None:
        self._events: Iterator[Any] = yaml.parse(source, Loader=yaml.CSafeLoader)
        self._label = label
        self._anchors: dict[str, YamlNode] = {}
        self._values = 0
        self._characters = 0

    def root(self) -> YamlNode:
        root = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self._events), 0)
                if root and node.data is not None:
                    raise node.error("the file holds a second YAML document", "Remove the `---` above it.")
                root = root or node
        return root or YamlNode(None, Location(self._label), 0, 0)

    def _node(self, event: Any, depth: int) -> YamlNode:
        location = Location(self._label, event.start_mark.line + 1)
        place = YamlNode(
            None, location, event.start_mark.index, event.end_mark.index, anchor=event.anchor or ""
        )
        if isinstance(event, yaml.AliasEvent):
            target = self._anchors.get(place.anchor)
            if target is None:
                raise place.error(
                    "this alias names no anchor above it",
                    "If the value is text that starts with *, quote it.",
                )
            self._count(place, depth + target.height, target.values, target.characters)
            return replace(target, location=location, start=place.start, end=place.end, target=target)
        if isinstance(event, yaml.ScalarEvent):
            self._count(place, depth, 1, len(event.value))
            data = _scalar(event, place)
            node = replace(place, data=data, style=event.style or "", characters=len(event.value))
        else:
            node = self._collection(event, place, depth)
        if node.anchor:
            self._anchors[node.anchor] = node
        return node

    def _collection(self, opening: Any, place: YamlNode, depth: int) -> YamlNode:
        self._count(place, depth, 1, 0)
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        is_map = isinstance(opening, yaml.MappingStartEvent)
        node = replace(
            place,
            style=("{" if is_map else "[") if opening.flow_style else "",
            end=event.end_mark.index if opening.flow_style else children[-1].end,  # type: ignore[union-attr]
            height=1 + max((child.height for child in children), default=-1),
            values=1 + sum(child.values for child in children),
            characters=sum(child.characters for child in children),
        )
        if not is_map:
            return replace(node, data=[child.data for child in children], items=tuple(children))
        entries = tuple(zip(children[::2], children[1::2], strict=True))
        fields = _fields(entries)
        data = {name: value.data for name, (_, value) in fields.items()}
        return replace(node, data=data, entries=entries, fields=fields)

    def _count(self, place: YamlNode, depth: int, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if depth > MAX_DEPTH:
            raise place.error(f"values are nested more than {MAX_DEPTH} deep", _TOO_MUCH)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise place.error(
                f"the file holds more than {MAX_VALUES:,} keys and values or {MAX_CHARACTERS:,} characters, "
                "with its aliases expanded",
                _TOO_MUCH,
            )


def _scalar(event: Any, place: YamlNode) -> Value:
    if event.tag == f"{_TAG}binary":
        try:
            return base64.b64decode(event.value).decode()
        except ValueError:
            raise place.error("this !!binary value is not text in base64", "Remove the tag.") from None
    # YAML would silently drop a password such as `!abc` or `&abc`.
    if event.tag and not event.tag.startswith(_TAG):
        raise place.error("a value that starts with ! is read as a tag", "If it is text, quote it.")
    if event.anchor and not (event.value or event.style):
        raise place.error("a value that starts with & is read as an anchor", "If it is text, quote it.")
    if event.tag in {_TAG + name for name in ("null", "bool", "int", "float")}:
        value = resolve(event.value)
    else:
        value = event.value if event.tag or event.style else read_plain(event.value, place.location)
    if isinstance(value, float) and not math.isfinite(value):
        raise place.error("a number must be finite", "If the value is text, quote it.")
    return value


def _fields(entries: tuple[tuple[YamlNode, YamlNode], ...]) -> dict[str, tuple[YamlNode, YamlNode]]:
    """Resolve merge keys. A map's own keys override merged ones, and an earlier merged map a later one."""
    own: dict[str, tuple[YamlNode, YamlNode]] = {}
    merged: dict[str, tuple[YamlNode, YamlNode]] = {}
    for key, value in entries:
        if isinstance(key.data, dict | list):
            raise key.error("a key must be text", "If this is a value that starts with {{, quote it.")
        name = as_text(key.data)
        # A key indented with no-break spaces would silently end up in the wrong map.
        if name.startswith("\xa0") and not key.style:
            raise key.error(*NO_BREAK_SPACE)
        if name in own:
            raise key.error(
                f"`{name}` is set twice, here and on line {own[name][0].location.line}", "Remove one of them."
            )
        own[name] = key, value
        if key.is_merge_key:
            for source in value.items if isinstance(value.data, list) else (value,):
                if not isinstance(source.data, dict):
                    raise key.error("`<<` takes a map or a list of maps", "Write it like `<<: *defaults`.")
                merged = source.fields | merged
    return merged | {name: entry for name, entry in own.items() if not entry[0].is_merge_key}
