"""A pool with one connection per host."""

import asyncio
import importlib
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from engine.model.errors import MissingExtraError
from engine.model.values import fingerprint
from engine.providers.hosts.target import JOB_OPTIONS, LOCAL, HostTarget
from engine.providers.hosts.transport.connection import HostConnection
from engine.providers.hosts.transport.errors import HostUnreachableError
from engine.providers.hosts.transport.job import Job, JobResult, OnLine
from engine.providers.hosts.transport.local import LocalConnection
from engine.support.tasks import mark_error_retrieved

_RETRY_INTERVAL_SECONDS = 1


class Connections:
    def __init__(self, folder: Path) -> None:
        """`folder` is the working directory of local jobs, and the base of relative key paths."""
        self._folder = folder
        self._opening: dict[bytes, asyncio.Task[HostConnection]] = {}

    async def run(self, target: HostTarget, job: Job, on_line: OnLine | None = None) -> JobResult:
        connection = await self.to(target)
        # A pooled connection may be dead. The job has not started in that case, so retrying is safe.
        with suppress(HostUnreachableError):
            return await connection.run(target, job, on_line)
        return await (await self.to(target)).run(target, job, on_line)

    async def to(self, target: HostTarget) -> HostConnection:
        key = fingerprint(
            [target.transport, {k: v for k, v in target.options.items() if k not in JOB_OPTIONS}]
        )
        opening = self._opening.get(key)
        if opening is None or (opening.done() and not _is_usable(opening)):
            _close(opening)
            opening = self._opening[key] = asyncio.create_task(self._open(target))
            opening.add_done_callback(mark_error_retrieved)
        return await asyncio.shield(opening)

    async def wait_for(
        self, target: HostTarget, seconds: float, on_wait: Callable[[str], None]
    ) -> HostConnection:
        """Connect, retrying for up to `seconds` in case the server is still starting."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                return await self.to(target)
            except HostUnreachableError as error:
                if time.monotonic() >= deadline:
                    raise
                on_wait(f"waiting for SSH ({error.diagnostic.message})")
                await asyncio.sleep(_RETRY_INTERVAL_SECONDS)

    async def _open(self, target: HostTarget) -> HostConnection:
        if target.transport == LOCAL:
            return LocalConnection(self._folder)
        try:
            # Imported late, because asyncssh takes 0.5 s to load.
            ssh = await asyncio.to_thread(importlib.import_module, "engine.providers.hosts.transport.ssh")
        except ModuleNotFoundError as error:
            raise MissingExtraError("hosts", error.name) from None
        connection: HostConnection = await ssh.SshConnection.open(target, self._folder)
        return connection

    def close(self) -> None:
        while self._opening:
            _close(self._opening.popitem()[1])


def _is_usable(opening: asyncio.Task[HostConnection]) -> bool:
    return not opening.cancelled() and not opening.exception() and opening.result().is_open


def _close(opening: asyncio.Task[HostConnection] | None) -> None:
    if opening and not opening.cancel() and not opening.cancelled() and not opening.exception():
        opening.result().close()
