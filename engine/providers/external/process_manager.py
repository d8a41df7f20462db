"""Manages providers' processes and downloads, which outlive the preview that started them."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from engine.model.errors import StackdeckError
from engine.providers.base.call_context import CallContext, call_context
from engine.support.tasks import mark_error_retrieved, uninterrupted
from engine.support.tools import Progress

T = TypeVar("T")

_PROGRESS_SECONDS = 0.1


class Stoppable(Protocol):
    @property
    def is_alive(self) -> bool: ...

    async def stop(self) -> None: ...


def is_broken(starting: asyncio.Task[Any]) -> bool:
    return starting.done() and bool(
        starting.cancelled() or starting.exception() or not starting.result().is_alive
    )


class ProcessManager:
    def __init__(self) -> None:
        self.latest_context = CallContext()
        """The context of the latest call. It receives logs and progress that belong to no call."""
        self._downloads: dict[Hashable, asyncio.Task[Any]] = {}
        self._stopping: set[asyncio.Task[None]] = set()
        self._closed = threading.Event()

    def stop_in_background(self, starting: asyncio.Task[Any] | None) -> None:
        """Stop the `Stoppable` that the task returns, or cancel the task if it is still running."""

        async def end(task: asyncio.Task[Stoppable]) -> None:
            task.cancel()
            await asyncio.wait([task])
            if not task.cancelled() and not task.exception():
                await task.result().stop()

        if starting:
            self._stopping.add(stopping := asyncio.create_task(end(starting)))
            stopping.add_done_callback(self._stopping.discard)

    async def fetch(self, key: Hashable, work: Callable[[Progress], T]) -> T:
        """Run `work` in a thread. Concurrent callers with the same key share one run."""
        self.latest_context = call_context()
        if key not in self._downloads or self._downloads[key].done():
            self._downloads[key] = asyncio.create_task(self._fetch(work))
        result: T = await asyncio.shield(self._downloads[key])
        return result

    async def _fetch(self, work: Callable[[Progress], T]) -> T:
        loop, last_report = asyncio.get_running_loop(), 0.0

        def progress(label: str, done: int, total: int | None) -> None:
            nonlocal last_report
            if self._closed.is_set():
                raise StackdeckError("the download was stopped")
            if total is None or time.monotonic() - last_report > _PROGRESS_SECONDS:
                last_report = time.monotonic()
                with suppress(RuntimeError):
                    loop.call_soon_threadsafe(lambda: self.latest_context.fetching(label, done, total))

        try:
            return await asyncio.to_thread(work, progress)
        finally:
            if last_report:
                self.latest_context.fetching("", 0, None)

    async def close(self) -> None:
        self._closed.set()
        await uninterrupted(
            asyncio.gather(*self._stopping, *self._downloads.values(), return_exceptions=True)
        )


async def wait_for_write(calling: asyncio.Future[Any], cancel: Callable[[], Awaitable[object]]) -> None:
    """Wait for a write. If cancelled, tell the provider and give it 5 s to report a partial result."""

    async def cancel_write() -> None:
        with suppress(StackdeckError, TimeoutError):
            async with asyncio.timeout(5):
                await cancel()
                await asyncio.wait([calling])
        calling.cancel()
        calling.add_done_callback(mark_error_retrieved)

    try:
        await asyncio.wait([calling])
    except asyncio.CancelledError:
        await uninterrupted(cancel_write())
        raise
