"""Child processes that never outlive Stackdeck, however it ends.

Each leads a process group of its own, which a `Guard` kills.
"""

import asyncio
import errno
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, cast

from engine.model.errors import StackdeckError
from engine.support.files import PrivateFile
from engine.support.guard import Guard
from engine.support.tasks import uninterrupted

_STOP_TIMEOUT_SECONDS = 10
_DRAIN_TIMEOUT_SECONDS = 1


class ChildProcess:
    def __init__(self, process: "subprocess.Popen[bytes]", guard: Guard) -> None:
        self._process = process
        self._guard = guard
        self.pid = process.pid
        self.exited: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        """Its exit status: negative for a signal. By then the rest of its group has been killed. Don't cancel it."""

    @classmethod
    def start(
        cls,
        command: Sequence[str | Path],
        folder: Path,
        environment: Mapping[str, str],
        output: int,
        errors: int | None = None,
        keep: Sequence[int] = (),
    ) -> Self:
        """Start a child. `output`, `errors` and `keep` are descriptors that it inherits; the caller closes them."""
        guard = Guard.of_group()
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output if errors is None else errors,
                pass_fds=keep,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            guard.close()
            raise cannot_start(command[0], folder, error) from None
        guard.watch(process.pid)
        child = cls(process, guard)
        # A thread of its own, since a child may live as long as the workbench and the loop's pool is small.
        threading.Thread(target=child._reap, name=f"wait for {process.pid}", daemon=True).start()
        return child

    @property
    def is_alive(self) -> bool:
        """Ask the kernel, since `exited` is set only later, when the rest of the group has been killed."""
        try:
            os.kill(self.pid, 0)
        except (ProcessLookupError, PermissionError):
            return False
        # Another process may have got its id.
        return self._process.returncode is None

    def signal(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    async def end(self) -> None:
        self._process.kill()
        await uninterrupted(self.exited)

    def _reap(self) -> None:
        status = self._process.wait()
        self._guard.close()
        with suppress(RuntimeError):
            self.exited.get_loop().call_soon_threadsafe(self.exited.set_result, status)


def cannot_start(program: str | Path, folder: Path, error: OSError | ValueError) -> StackdeckError:
    if not folder.is_dir():
        return StackdeckError(f"can't run {program}: the folder {folder} no longer exists")
    if isinstance(error, OSError) and error.errno == errno.E2BIG:
        return StackdeckError(
            "the stack's config is too large to pass to the program",
            hint="Move the large values into files that the program reads.",
        )
    return StackdeckError(f"can't run {program}: {getattr(error, 'strerror', error)}")


@dataclass(frozen=True, slots=True)
class FinishedProcess:
    status: int
    output: str
    errors: str


async def run_tool(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str] | None = None,
    *,
    stdin: bytes = b"",
    files: Sequence[PrivateFile] = (),
    graceful: bool = False,
) -> FinishedProcess:
    """Run a program until it exits, then kill whatever it left running. Ctrl+C on the terminal doesn't reach it.

    Cancelling kills it; with `graceful`, it first gets SIGTERM and time to clean up. Input and output may hold
    secrets, so they go through pipes and never through files.
    """
    with ExitStack() as cleanup:
        with Guard.of_group() as guard:
            try:
                child, run = await asyncio.get_running_loop().subprocess_exec(
                    _ToolRun,
                    *command,
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                    pass_fds=[file.fileno() for file in files],
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                raise cannot_start(command[0], folder, error) from None
            guard.watch(child.get_pid())
            cleanup.callback(child.close)
            if pipe := cast(asyncio.WriteTransport | None, child.get_pipe_transport(0)):
                pipe.write(stdin)
                pipe.close()
            try:
                await asyncio.shield(run.exited)
            except asyncio.CancelledError:
                await uninterrupted(_stop(child, run.exited, graceful=graceful))
                raise
        # The guard has killed the group, but a daemon that left the group may keep the pipes open.
        await asyncio.wait([run.closed], timeout=_DRAIN_TIMEOUT_SECONDS)
    status = child.get_returncode()
    assert status is not None
    return FinishedProcess(status, run.output.decode(errors="replace"), run.errors.decode(errors="replace"))


class _ToolRun(asyncio.SubprocessProtocol):
    """Collects output. Unlike `asyncio.subprocess.Process`, it reports the exit before the pipes have closed."""

    def __init__(self) -> None:
        self.output, self.errors = bytearray(), bytearray()
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.closed: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        (self.output if fd == 1 else self.errors).extend(data)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)


async def _stop(child: asyncio.SubprocessTransport, exited: asyncio.Future[None], *, graceful: bool) -> None:
    for stop in (child.terminate, child.kill) if graceful else (child.kill,):
        with suppress(ProcessLookupError):
            stop()
        await asyncio.wait([exited], timeout=_STOP_TIMEOUT_SECONDS)
