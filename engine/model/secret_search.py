"""Finds known secrets in values that carry no mark, and marks them."""

import base64
import enum
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

from engine.model.parts import PARTS, PARTS_BEFORE
from engine.model.plan import RESOLVED
from engine.model.plugin import INTERNAL
from engine.model.values import (
    SIGNATURE,
    Props,
    Secret,
    Value,
    conceal,
    is_asset,
    plain_json,
)

MIN_SECRET_LENGTH = 4
"""A shorter secret is part of too many ordinary words, so it counts only as a whole word."""

_MIN_LENGTH_IN_BASE64 = 6
_MIN_LENGTH_IN_KEY = 8
# Up to this many spellings, scanning a whole map as JSON is faster than walking it.
_MAX_FOR_JSON_SCAN = 100
_KEY_LINE = re.compile(r"[A-Za-z0-9+/=_-]{32,}")
# What the engine and the providers write for themselves, and read back without expecting a secret.
_INTERNAL_KEYS = frozenset(
    (INTERNAL, RESOLVED, "__defaults", "__fieldManager", "__initialApiVersion", "secretOutputNames")
)
_TYPE = ("apiVersion", "kind")


class Match(enum.Enum):
    """Where a secret is looked for."""

    ANYWHERE = enum.auto()
    WHOLE_VALUE = enum.auto()


def spellings(text: str) -> set[str]:
    """List the forms that `text` takes in quotes, in URLs and in base64."""
    data = text.encode(errors="replace")
    found = {
        text,
        text.strip(),
        repr(text)[1:-1],
        json.dumps(text)[1:-1],
        json.dumps(text, ensure_ascii=False)[1:-1],
        repr(data)[2:-1],
        quote(data),
        quote(data, safe=""),
        quote_plus(data),
        base64.b64encode(data).decode(),
        *_inside_base64(data.strip()),
    }
    return found - {""}


def _inside_base64(data: bytes) -> Iterator[str]:
    """List the base64 encodings that `data` can have inside a longer text: one for each of three offsets."""
    for offset in range(3) if len(data) >= _MIN_LENGTH_IN_BASE64 else ():
        # The characters at either end depend on the neighbours too.
        own = slice((offset * 8 + 5) // 6, (offset + len(data)) * 8 // 6)
        yield base64.b64encode(bytes(offset) + data)[own].decode()
        yield base64.urlsafe_b64encode(bytes(offset) + data)[own].decode()


def word_positions(word: str, text: str) -> Iterator[int]:
    """Find where `word` occurs in `text` without being part of a longer word or number."""
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        if not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
            yield start
        start = text.find(word, start + 1)


def mixes_letters_and_digits(text: str) -> bool:
    return any(map(str.isdigit, text)) and any(map(str.isalpha, text))


class SecretSearch:
    """A set of secrets to search for. One thread may add secrets while another searches."""

    def __init__(self) -> None:
        self.version = 0
        """Equal for two searches that have the same secrets, in whatever order they were added."""
        self._added: set[tuple[str, Match]] = set()
        self._values: set[str] = set()
        self._words: tuple[str, ...] = ()
        self._parts: list[str] = []
        self._parts_by_start: dict[str, tuple[str, ...]] = {}
        self._in_keys: set[str] = set()
        self._in_json: list[bytes] = []

    def __bool__(self) -> bool:
        return bool(self._added)

    def copy(self) -> "SecretSearch":
        other = SecretSearch()
        other.version, other._words = self.version, self._words
        other._added, other._values, other._in_keys = set(self._added), set(self._values), set(self._in_keys)
        other._parts, other._parts_by_start = list(self._parts), dict(self._parts_by_start)
        other._in_json = list(self._in_json)
        return other

    def add(self, secret: str, match: Match) -> None:
        if (secret, match) in self._added or not secret.strip():
            return
        self._added.add((secret, match))
        self._values.add(secret)
        known = len(self._words), len(self._parts)
        if match is Match.ANYWHERE and len(secret.strip()) < MIN_SECRET_LENGTH:
            self._words += tuple(spellings(secret))
        elif match is Match.ANYWHERE:
            # A key that is indented into a file keeps its lines.
            lines = (line for line in map(str.strip, secret.splitlines()) if _KEY_LINE.fullmatch(line))
            for part in spellings(secret).union(lines):
                self._parts.append(part)
                self._parts_by_start[part[:MIN_SECRET_LENGTH]] = (
                    *self._parts_by_start.get(part[:MIN_SECRET_LENGTH], ()),
                    part,
                )
            # A password such as "password" would otherwise hide each map that has such a key.
            if len(secret) >= _MIN_LENGTH_IN_KEY and mixes_letters_and_digits(secret):
                self._in_keys.add(secret)
        for text in {secret, *self._words[known[0] :], *self._parts[known[1] :]}:
            # A text that can't be encoded as JSON is in no map that can.
            if encoded := plain_json(text):
                self._in_json.append(encoded[1:-1])
        self.version ^= hash((secret, match))

    def is_in(self, text: str) -> bool:
        if text in self._values or any(list(word_positions(word, text)) for word in self._words):
            return True
        return next(self._parts_in(text), None) is not None

    def is_in_key(self, key: str) -> bool:
        return len(key) >= _MIN_LENGTH_IN_KEY and not self._in_keys.isdisjoint(self._parts_in(key))

    def _parts_in(self, text: str) -> Iterator[str]:
        if len(self._parts) < 4 * len(text):
            return (part for part in self._parts if part in text)
        # With many secrets and a short text, it is quicker to go through the text.
        return (
            part
            for at in range(len(text) - MIN_SECRET_LENGTH + 1)
            for part in self._parts_by_start.get(text[at : at + MIN_SECRET_LENGTH], ())
            if text.startswith(part, at)
        )

    def marked(self, value: Props) -> Props:
        """Mark each entry of a map that holds a secret. A value without one is returned as the same object."""
        if len(self._in_json) <= _MAX_FOR_JSON_SCAN:
            encoded = plain_json(value)
            if encoded is not None and not any(each in encoded for each in self._in_json):
                return value
        return self._marked_entries(value)

    def _marked_entries(self, value: Props) -> Props:
        is_manifest = "apiVersion" in value and "kind" in value
        changed = {}
        for key, item in value.items():
            if key in _INTERNAL_KEYS or (is_manifest and key in _TYPE):
                continue
            marked = self._marked_parts(item) if key in (PARTS, PARTS_BEFORE) else self._marked(item)
            if marked is not item:
                changed[key] = marked
        return value | changed if changed else value

    def _marked(self, value: Value) -> Value:
        if isinstance(value, str):
            return Secret(value) if self.is_in(value) else value
        if isinstance(value, dict):
            if SIGNATURE in value:
                return conceal(value) if self._is_in_asset(value) else value
            return conceal(value) if any(map(self.is_in_key, value)) else self._marked_entries(value)
        if isinstance(value, list):
            return _same_or_new(value, [self._marked(item) for item in value])
        if type(value) in (int, float) and str(value).removesuffix(".0") in self._values:
            return Secret(value)
        return value

    def _is_in_asset(self, value: Value) -> bool:
        if not is_asset(value):
            return False
        texts = (value.get(key) for key in ("text", "uri"))
        return any(isinstance(text, str) and self.is_in(text) for text in texts) or any(
            map(self._is_in_asset, (value.get("assets") or {}).values())
        )

    def _marked_parts(self, listed: Value) -> Value:
        """Mark the bodies of parts. A part's type and id are its address, so they stay unmarked."""
        if not isinstance(listed, list):
            return listed
        bodies = ((part, self._marked(part["body"])) for part in listed)
        parts = [part if body is part["body"] else part | {"body": body} for part, body in bodies]
        return _same_or_new(listed, parts)


def _same_or_new(old: list[Value], new: list[Value]) -> list[Value]:
    return old if all(before is after for before, after in zip(old, new, strict=True)) else new
