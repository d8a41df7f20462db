"""Which values of a state are secret: those that are marked, and text into which one of them has been copied."""

import re
from collections.abc import Iterable

from engine.model.paths import PropertyPath
from engine.model.values import Secret, Value, conceal, leaves, map_leaves

# Shorter text turns up inside words by chance, so it counts only as a whole word.
MIN_SECRET_LENGTH = 8
_MIN_WORD_LENGTH = 4


class SecretMarker:
    def __init__(self, sensitive: Iterable[Value]) -> None:
        texts = {leaf for leaf in leaves(list(sensitive)) if isinstance(leaf, str)} - {"true", "false"}
        words = "|".join(
            re.escape(text) for text in texts if _MIN_WORD_LENGTH <= len(text) < MIN_SECRET_LENGTH
        )
        self._words = re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])") if words else None
        self._texts = {text for text in texts if len(text) >= MIN_SECRET_LENGTH}

    def marked(self, value: Value, paths: Iterable[PropertyPath] = ()) -> Value:
        for path in paths:
            value = _concealed_at(value, path)
        return map_leaves(value, lambda leaf: Secret(leaf) if self._holds_one(leaf) else leaf)

    def _holds_one(self, leaf: Value) -> bool:
        if not isinstance(leaf, str):
            return False
        return any(text in leaf for text in self._texts) or bool(self._words and self._words.search(leaf))


def _concealed_at(value: Value, path: PropertyPath) -> Value:
    """Make the value at a path secret. If the path doesn't fit (a set, an upgraded schema), the parent is secret."""
    if value in (None, "", [], {}):
        return value
    if path and isinstance(value, dict) and isinstance(key := path[0], str):
        return value | {key: _concealed_at(value[key], path[1:])} if key in value else value
    if path and isinstance(value, list) and isinstance(at := path[0], int) and 0 <= at < len(value):
        return [*value[:at], _concealed_at(value[at], path[1:]), *value[at + 1 :]]
    return conceal(value)
