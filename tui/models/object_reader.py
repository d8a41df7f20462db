"""Reads the objects that no watch follows: when the user asks, on an interval, and again after an update."""

import asyncio
from collections.abc import Callable

from engine.api.stack import LiveView
from engine.model.errors import StackdeckError
from tui.models.tasks import Tasks

_SECONDS_IN_A_MINUTE = 60


class ObjectReader:
    def __init__(
        self, live: LiveView, tasks: Tasks, is_settled: Callable[[], bool], on_change: Callable[[], None]
    ) -> None:
        """`is_settled` says that no update is running, whose objects would be ahead of the state."""
        self.minutes = 0
        """The pause between reads. Zero means only on request."""
        self.problem = ""
        """Why the last read couldn't start."""
        self._live = live
        self._tasks = tasks
        self._is_settled = is_settled
        self._on_change = on_change
        self._reads_all = False
        self._stamp: object = None

    @property
    def is_reading(self) -> bool:
        return self._tasks.is_running("read objects")

    def read(self) -> None:
        self._reads_all = True
        self._start()

    def follow_state(self, stamp: object) -> None:
        """Once the state has changed, read again what that may have affected. A running read starts over."""
        has_changed, self._stamp = self._stamp not in (None, stamp), stamp
        if (has_changed and self.is_reading) or (
            not self.is_reading and not self.problem and self._live.has_outdated_reads()
        ):
            self._start()

    def repeat(self, minutes: int) -> None:
        """Read now, and then again `minutes` after each read has ended."""

        async def repeat() -> None:
            while True:
                if self._is_settled() and not self.is_reading:
                    self.read()
                await self._tasks.finished("read objects")
                await asyncio.sleep(minutes * _SECONDS_IN_A_MINUTE)

        self.minutes = minutes
        if minutes:
            self._tasks.start("read interval", repeat)
        else:
            self._tasks.cancel("read interval")
        self._on_change()

    def _start(self) -> None:
        self._tasks.start("read objects", self._read, self._on_change)
        self._on_change()

    async def _read(self) -> None:
        self.problem = ""
        try:
            await self._live.read_objects(only_outdated=not self._reads_all)
        except StackdeckError as error:
            self.problem = error.diagnostic.message
        self._reads_all = False
