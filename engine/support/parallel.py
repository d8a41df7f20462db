"""Runs calls to a store in parallel, since each call to a bucket is a round trip."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

MAX_AT_ONCE = 16


def run_parallel(calls: Iterable[Callable[[], T]]) -> list[T]:
    """Wait for all the calls, then return their results or raise the error of the first that failed."""
    calls = list(calls)
    if len(calls) <= 1:
        return [call() for call in calls]
    with ThreadPoolExecutor(MAX_AT_ONCE, thread_name_prefix="store") as threads:
        started = [threads.submit(call) for call in calls]
    return [each.result() for each in started]
