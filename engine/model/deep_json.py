"""Encodes values that may be nested deeper than the 254 levels that orjson writes in one call."""

from collections.abc import Callable
from typing import Any

import orjson

# What `default` returns is counted from the depth at which it was called, so two pieces must fit in one call.
_LEVELS_IN_A_PIECE = 100


def dumps(document: Any, *, default: Callable[[Any], Any] | None = None, option: int | None = None) -> bytes:
    """Encode as `orjson.dumps` does. Only a document that it refuses is walked, and encoded in pieces."""

    def split(value: Any, depth: int = 0) -> Any:
        if not isinstance(value, dict | list | tuple):
            return value
        if depth == _LEVELS_IN_A_PIECE:
            return orjson.Fragment(in_pieces(value))
        if isinstance(value, dict):
            return {key: split(item, depth + 1) for key, item in value.items()}
        return [split(item, depth + 1) for item in value]

    def in_pieces(value: Any) -> bytes:
        return orjson.dumps(split(value), default and (lambda other: split(default(other))), option)

    try:
        return orjson.dumps(document, default, option)
    except orjson.JSONEncodeError:
        return in_pieces(document)
