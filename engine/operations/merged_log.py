"""Reads the logs of a changing set of containers at once.

Each source has one task, from when it gets a place until shortly after it has left the set. So a source that joins or
leaves doesn't disturb the others, and the last lines of a deleted pod still arrive.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from operator import attrgetter
from typing import TypeAlias

from engine.model.logs import MAX_LINES, MAX_STREAMS, LogBatch, LogLine, LogSource, LogStatus, LogUpdate

# Takes a source, and the number of its past lines to begin with.
OpenLog: TypeAlias = Callable[[LogSource, int], AsyncGenerator[LogBatch, None]]

_FIRST_LINES = 500
_UPDATE_SECONDS = 0.1
_LAST_LINES_SECONDS = 2.0


class MergedLog:
    def __init__(self, sources: Callable[[], Sequence[LogSource]], open_log: OpenLog) -> None:
        """`sources` returns the current set, the most important first."""
        self._sources = sources
        self._open_log = open_log
        self._readers: dict[LogSource, asyncio.Task[None]] = {}
        self._left_at: dict[LogSource, float] = {}
        self._problems: dict[LogSource, str] = {}
        self._arrived: list[LogLine] = []

    async def updates(self) -> AsyncGenerator[LogUpdate, None]:
        """Yield the new lines and the status whenever either has changed, at most ten times a second."""
        last, tail = None, _FIRST_LINES
        try:
            while True:
                left_out = self._follow(self._sources(), tail)
                # A pod that joins later is new, and its first lines matter.
                tail = MAX_LINES
                await asyncio.sleep(_UPDATE_SECONDS)
                problems = sorted((source.label, text) for source, text in self._problems.items() if text)
                lines, self._arrived = _newest(self._arrived), []
                if (status := LogStatus(tuple(problems), left_out)) != last or lines:
                    last = status
                    yield LogUpdate(lines, status)
        finally:
            for reader in self._readers.values():
                reader.cancel()
            await asyncio.gather(*self._readers.values(), return_exceptions=True)

    def _follow(self, sources: Sequence[LogSource], tail: int) -> int:
        """Start and stop readers. Return the number of sources that have no place."""
        wanted, now = set(sources), time.monotonic()
        self._left_at = {each: self._left_at.get(each, now) for each in self._readers if each not in wanted}
        for source, reader in list(self._readers.items()):
            if reader.done():
                reader.result()
            if now - self._left_at.get(source, now) > _LAST_LINES_SECONDS:
                self._readers.pop(source).cancel()
                self._problems.pop(source, None)
        for source in sources:
            if source not in self._readers and len(self._readers) < MAX_STREAMS:
                self._readers[source] = asyncio.create_task(self._read(source, self._open_log(source, tail)))
        return len(wanted - self._readers.keys())

    async def _read(self, source: LogSource, batches: AsyncGenerator[LogBatch, None]) -> None:
        async with aclosing(batches):
            async for lines, problem in batches:
                self._problems[source] = problem
                self._arrived += lines
                if len(self._arrived) > 2 * MAX_LINES:
                    self._arrived = _newest(self._arrived)


def _newest(lines: list[LogLine]) -> list[LogLine]:
    return sorted(lines, key=attrgetter("time"))[-MAX_LINES:]
