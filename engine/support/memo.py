"""Keeps what one preview has worked out for the next."""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """An entry that a whole round hasn't used is dropped, so it holds no more than two rounds' worth."""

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
        """Only for a round that ran to its end: one that was cut short says nothing about what is still of use."""
        self._previous, self._current = self._current, {}

    def clear(self) -> None:
        self._previous, self._current = {}, {}
