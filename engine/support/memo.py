"""Caches results from one preview for the next."""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """A cache that drops any entry unused for a whole round, so it holds at most two rounds of entries."""

    def __init__(self) -> None:
        self._current: dict[Hashable, T] = {}
        self._previous: dict[Hashable, T] = {}

    def get(self, key: Hashable) -> T | None:
        if key in self._previous:
            self._current[key] = self._previous.pop(key)
        return self._current.get(key)

    def put(self, key: Hashable, value: T) -> T:
        self._current[key] = value
        return value

    def end_round(self) -> None:
        """Drop the unused entries. Call it only after a complete round: a partial one doesn't show what is unused."""
        self._previous, self._current = self._current, {}

    def clear(self) -> None:
        self._previous, self._current = {}, {}
