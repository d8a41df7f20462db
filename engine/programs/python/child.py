"""The engine's handle on one forked child. Until the engine answers its first call, it has nothing of a run in it."""

import asyncio
import os
import signal
import socket
from contextlib import suppress

from engine.model.errors import StackdeckError
from engine.programs.python.parent_process import wants_shortcuts
from engine.programs.python.warm_parent import WarmParent
from engine.support.tasks import uninterrupted


class Child:
    def __init__(self, parent: WarmParent, *, dry_run: bool, after: "Child | None" = None) -> None:
        """Start the fork. A parent has one child at a time, so `after` is ended first."""
        self._forked_for = dry_run, wants_shortcuts()
        self.link, their_link = socket.socketpair()
        reading, writing = os.pipe()
        self.output, their_output = os.fdopen(reading, "rb", 0), os.fdopen(writing, "wb", 0)

        async def fork() -> int:
            with their_link, their_output:
                if after:
                    await after.end()
                return await parent.fork(their_link.fileno(), their_output.fileno(), dry_run=dry_run)

        async def until_exit() -> int:
            await self._pid
            return await parent.wait()

        self._pid = asyncio.ensure_future(fork())
        self.exited = asyncio.ensure_future(until_exit())

    async def can_run(self, *, dry_run: bool) -> bool:
        # Only a child that was forked ahead is asked, so a single preview doesn't import this.
        import psutil

        if self._forked_for != (dry_run, wants_shortcuts()):
            return False
        # The parent may not have said yet that the child has died.
        with suppress(StackdeckError, psutil.NoSuchProcess):
            process = psutil.Process(await asyncio.shield(self._pid))
            return not self.exited.done() and process.status() != psutil.STATUS_ZOMBIE
        return False

    async def started(self) -> None:
        await asyncio.shield(self._pid)

    def interrupt(self) -> None:
        """Make a stuck program report its stack."""
        with suppress(ProcessLookupError):
            os.kill(self._pid.result(), signal.SIGUSR1)

    async def end(self) -> None:
        """End the child and read the parent's replies, even when cancelled, so that no later run gets a stale one."""

        async def end() -> None:
            with suppress(StackdeckError, ProcessLookupError):
                pid = await self._pid
                if not self.exited.done():
                    os.kill(pid, signal.SIGKILL)
            await asyncio.gather(self.exited, return_exceptions=True)

        await uninterrupted(end())

    def close(self) -> None:
        self.link.close()
        self.output.close()
