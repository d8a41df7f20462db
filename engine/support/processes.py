"""Child processes that never outlive Stackdeck, however it ends.

Each leads a process group of its own, which a `Guard` kills.
"""

import asyncio
import errno
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from engine.model.errors import StackdeckError
from engine.support.guard import Guard
from engine.support.tasks import uninterrupted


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
        """`output`, `errors` and `keep` are descriptors for the child, which stay the caller's to close."""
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
    command: Sequence[str | Path], folder: Path, environment: Mapping[str, str]
) -> FinishedProcess:
    """Cancelling it ends the tool and all that it has started."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        child = ChildProcess.start(command, folder, environment, output.fileno(), errors.fileno())
        try:
            status = await asyncio.shield(child.exited)
        finally:
            await child.end()
        output.seek(0)
        errors.seek(0)
        return FinishedProcess(
            status, output.read().decode(errors="replace"), errors.read().decode(errors="replace")
        )
