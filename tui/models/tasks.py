"""Background work. A failure is reported, and never ends the app or any other work."""

import asyncio
import time
from collections.abc import Awaitable, Callable


class Tasks:
    def __init__(self, report: Callable[[Exception], None]) -> None:
        self.report = report
        self._named: dict[str, asyncio.Task[None]] = {}
        self._all: set[asyncio.Task[None]] = set()
        self._closed = False

    def start(
        self, name: str, work: Callable[[], Awaitable[object]], on_done: Callable[[], None] | None = None
    ) -> None:
        """Start `work` after cancelling, and waiting for, the task of that name.

        `on_done` is called once the new task has ended, even if it was cancelled.
        """
        if self._closed:
            return
        previous = self._named.get(name)
        self.cancel(name)
        task = self._named[name] = asyncio.create_task(self._run(work, previous), name=name)
        self._all.add(task)
        task.add_done_callback(self._all.discard)
        if on_done:
            task.add_done_callback(lambda _: on_done())

    def cancel(self, name: str) -> None:
        # A second cancellation would interrupt its cleanup.
        if (task := self._named.get(name)) and not task.cancelling():
            task.cancel()

    def is_running(self, name: str) -> bool:
        return name in self._named and not self._named[name].done()

    async def finished(self, name: str) -> None:
        """Wait for the named task, and for any task that replaces it meanwhile."""
        while self.is_running(name):
            await asyncio.wait([self._named[name]])

    def on_demand(
        self, name: str, work: Callable[[], Awaitable[object]], *, pause: float = 0
    ) -> Callable[[], None]:
        """Return a function that schedules `work`. Calls made during a run are merged into one more run.

        After each run it waits for `pause` seconds, or for as long as the run took, so that it never takes
        more than half of the time.
        """
        wanted = asyncio.Event()

        async def serve() -> None:
            while await wanted.wait():
                wanted.clear()
                began = time.monotonic()
                await self._run(work, None)
                await asyncio.sleep(max(pause, time.monotonic() - began))

        self.start(name, serve)
        return wanted.set

    async def close(self) -> None:
        self._closed = True
        for name in self._named:
            self.cancel(name)
        if self._all:
            await asyncio.wait(self._all)

    async def _run(self, work: Callable[[], Awaitable[object]], previous: asyncio.Task[None] | None) -> None:
        if previous:
            await asyncio.wait([previous])
        try:
            await work()
        except Exception as error:
            self.report(error)
