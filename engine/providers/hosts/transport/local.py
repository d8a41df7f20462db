"""This machine as a target."""

import asyncio
import getpass
import os
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.providers.hosts.transport.connection import HostConnection, RemoteProcess
from engine.providers.hosts.transport.job import BOOTSTRAP
from engine.support.guard import Guard
from engine.support.tasks import uninterrupted

_STOP_TIMEOUT_SECONDS = 5


class _Process:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        assert process.stderr is not None
        self._process = process
        self._stdin, self.stdout, self.stderr = process.stdin, process.stdout, process.stderr

    async def send(self, data: bytes, *, is_last: bool) -> None:
        with suppress(ConnectionError):
            self._stdin.write(data)
            await self._stdin.drain()
        if is_last:
            self._stdin.close()

    async def status(self) -> int:
        status = await self._process.wait()
        return 128 - status if status < 0 else status

    async def end(self) -> None:
        self._stdin.close()
        for each in signal.SIGTERM, signal.SIGKILL:
            if self._process.returncode is None:
                with suppress(OSError, TimeoutError):
                    os.killpg(self._process.pid, each)
                    await asyncio.wait_for(self._process.wait(), _STOP_TIMEOUT_SECONDS)


class LocalConnection(HostConnection):
    def __init__(self, folder: Path) -> None:
        self.user = getpass.getuser()
        self._folder = folder

    @asynccontextmanager
    async def start(self, command: Sequence[str] | None) -> AsyncIterator[RemoteProcess]:
        command, pipe = command or ["/bin/sh", "-c", BOOTSTRAP], asyncio.subprocess.PIPE
        with Guard.of_group() as guard:
            try:
                process = await asyncio.create_subprocess_exec(
                    *command, cwd=self._folder, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
                )
            except OSError as error:
                raise StackdeckError(f"can't run {command[0]}: {error.strerror}") from None
            guard.watch(process.pid)
            child = _Process(process)
            try:
                yield child
            finally:
                await uninterrupted(child.end())
                # A command may start a service on purpose.
                guard.dismiss()
