"""YAML as kubectl and helm read it: version 1.1 in Go's dialect, converted to JSON.

It builds values from the parser's events. PyYAML's own loaders differ on `y`, `1e3`, dates and `22:22`, and the
fast one can overflow the stack.
"""

import base64
import json
import re
from collections.abc import Callable, Iterator

import yaml

from engine.model.errors import StackdeckError
from engine.model.values import Value
from engine.providers.kubernetes.manifests.parse_cache import ParseCache
from engine.support.yaml_mistakes import find_paste_mistake

# Aliases let a few lines stand for any number of values.
_MAX_VALUES = 1_000_000
_MAX_DEPTH = 100

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"([-+]?)(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_TAG = "tag:yaml.org,2002:"

BooleanListener = Callable[[int, str], None]

_parsed = ParseCache(max_bytes=8 << 20)


def text_of(data: bytes, name: str) -> str:
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        raise StackdeckError(f"{name} is not UTF-8 text") from None


def read_documents(text: str, name: str, on_boolean: BooleanListener | None = None) -> list[Value]:
    """Parse the non-empty documents. `on_boolean` gets the line and word of a boolean such as `no`. Blocks."""

    def parse() -> tuple[list[Value], list[tuple[int, str]]]:
        found: list[tuple[int, str]] = []
        return _parse(text.removeprefix("\ufeff"), name, lambda *boolean: found.append(boolean)), found

    documents, booleans = _parsed.get(text, parse)
    if on_boolean:
        for line, word in booleans:
            on_boolean(line, word)
    return documents


def _parse(text: str, name: str, on_boolean: BooleanListener) -> list[Value]:
    try:
        return _json_stream(text) or [each for each in _Reader(text, name, on_boolean).documents() if each]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if mark and (mistake := find_paste_mistake(text.encode(errors="replace"), mark.line + 1)):
            raise StackdeckError(
                f"{name} is not valid YAML at line {mistake.line}: {mistake.cause}", hint=mistake.hint
            ) from None
        where = f" at line {min(mark.line + 1, len(text.splitlines()))}" if mark else ""
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise StackdeckError(f"{name} is not valid YAML{where}: {problem}") from None
    except UnicodeError:
        raise StackdeckError(f"{name} is not UTF-8 text") from None


def _json_stream(text: str) -> list[Value]:
    """Parse concatenated JSON objects, which are not valid YAML. The result is empty for any other text."""
    found, rest = [], text.lstrip()
    try:
        while rest.startswith("{"):
            value, end = json.JSONDecoder(parse_int=_number).raw_decode(rest)
            found.append(value)
            rest = rest[end:].lstrip()
    except (ValueError, RecursionError):
        return []
    return [] if rest else found


class _Reader:
    def __init__(self, text: str, name: str, on_boolean: BooleanListener) -> None:
        self._events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        self._name = name
        self._on_boolean = on_boolean
        self._anchors: dict[str, tuple[Value, int]] = {}
        self._count = 0

    def documents(self) -> Iterator[Value]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._value(event, 0)

    def _value(self, event: yaml.Event, depth: int) -> Value:
        assert isinstance(event, yaml.NodeEvent)
        before = self._count
        if depth > _MAX_DEPTH:
            raise self._error(event, "is nested too deeply")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(
                    event, f"names an anchor, {event.anchor}, that is missing or contains itself"
                )
            value, size = self._anchors[event.anchor]
            self._count += size
        elif isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until_end()]
        else:
            value = self._mapping(depth + 1)
        self._count += 1
        if self._count > _MAX_VALUES:
            raise self._error(event, f"expands to more than {_MAX_VALUES:,} values")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = value, self._count - before
        return value

    def _until_end(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> Value:
        found: dict[str, Value] = {}
        for event in self._until_end():
            is_merge = isinstance(event, yaml.ScalarEvent) and event.value == "<<" and not event.style
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if is_merge:
                for other in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(other, dict):
                        raise self._error(event, "merges something that is not a map")
                    found |= other
            elif key is None or isinstance(key, dict | list):
                raise self._error(event, "has a key that is not text")
            else:
                found[key if isinstance(key, str) else json.dumps(key)] = value
        return found

    def _scalar(self, event: yaml.ScalarEvent) -> Value:
        text, tag = event.value, (event.tag or "").removeprefix(_TAG)
        if tag == "binary":
            try:
                return base64.b64decode(text).decode(errors="replace")
            except ValueError:
                raise self._error(event, "has a !!binary that is not base64") from None
        if tag not in ("bool", "int", "float", "null") and (tag or event.style):
            return text
        if text in _WORDS:
            if _WORDS[text] is not None and text.lower() not in ("true", "false"):
                self._on_boolean(_line(event), text)
            return _WORDS[text]
        if _NOT_FINITE.fullmatch(text):
            raise self._error(event, f"has {text}, which JSON can't hold")
        return _number(text) if text[0] in "+-.0123456789" else text

    def _error(self, event: yaml.Event, problem: str) -> StackdeckError:
        return StackdeckError(f"{self._name} {problem}, at line {_line(event)}")


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 0


def _number(text: str) -> Value:
    digits = text if text.startswith(".") else text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        is_octal = match[2].startswith("0") and match[2].isdecimal()
        integer = int(match[1] + match[2], 8 if is_octal else 0)
        # As in kubectl and the API server, which have no larger integer.
        return integer if -(2**63) <= integer < 2**63 else float(integer)
    if _FLOAT.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def read_objects(text: str, name: str) -> list[Value]:
    """Parse Kubernetes objects, replacing each list with its items. Blocks."""
    return [
        each
        for number, document in enumerate(read_documents(text, name), 1)
        for each in flattened(document, f"document {number} of {name}")
    ]


def flattened(document: Value, name: str) -> Iterator[Value]:
    if not isinstance(document, dict) or not all(
        isinstance(document.get(k), str) for k in ("apiVersion", "kind")
    ):
        raise StackdeckError(f"{name} has no apiVersion and kind")
    items = document.get("items")
    if not (document["kind"].endswith("List") and "items" in document and isinstance(items, list | None)):
        yield document
        return
    # The items of a typed list needn't say what they are.
    kind = document["kind"].removesuffix("List")
    implied = {"apiVersion": document["apiVersion"], "kind": kind} if kind else {}
    for number, item in enumerate(items or (), 1):
        yield from flattened(implied | item if isinstance(item, dict) else item, f"item {number} of {name}")
