"""Keeps what one preview has worked out for the next."""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """An entry that a whole round hasn't used is dropped, so it holds no more than two rounds' worth."""

    def __init__(self) -> None:
        self._now: dict[Hashable, T] = {}
        self._before: dict[Hashable, T] = {}

    def get(self, key: Hashable) -> T | None:
        if key in self._before:
            self._now[key] = self._before.pop(key)
        return self._now.get(key)

    def put(self, key: Hashable, value: T) -> T:
        self._now[key] = value
        return value

    def end_round(self) -> None:
        """Only for a round that ran to its end: one that was cut short says nothing about what is still of use."""
        self._before, self._now = self._now, {}

    def clear(self) -> None:
        self._before, self._now = {}, {}
