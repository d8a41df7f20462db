"""Helpers for asyncio."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


async def uninterrupted(work: Awaitable[T]) -> T:
    """Let `work` finish even if the caller is cancelled, however often. The cancellation is raised afterwards."""
    task = asyncio.ensure_future(work)
    cancelled: asyncio.CancelledError | None = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    result = task.result()
    if cancelled:
        raise cancelled
    return result


def mark_error_retrieved(done: asyncio.Future[T]) -> None:
    """Keep asyncio from logging the error of a task that may never be awaited. Use it as a done callback."""
    if not done.cancelled():
        done.exception()
