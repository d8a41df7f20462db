"""Calls to a store, side by side. In a bucket each is a round trip."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

MAX_AT_ONCE = 16


def run_parallel(calls: Iterable[Callable[[], T]]) -> list[T]:
    """All have ended by the time it returns, or raises the first one's error."""
    with ThreadPoolExecutor(MAX_AT_ONCE, thread_name_prefix="store") as threads:
        started = [threads.submit(call) for call in calls]
    return [each.result() for each in started]
