"""Calls to a store, side by side. In a bucket each is a round trip."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

MOST_AT_ONCE = 16


def together(calls: Iterable[Callable[[], T]]) -> list[T]:
    """All have ended by the time it returns, or raises the first one's error."""
    with ThreadPoolExecutor(MOST_AT_ONCE, thread_name_prefix="store") as threads:
        started = [threads.submit(call) for call in calls]
    return [each.result() for each in started]
