"""Child processes that never outlive Stackdeck, however it ends.

Each leads a process group of its own. Beside it a shell waits on a pipe that only Stackdeck holds, and kills that
group when the pipe closes, which the kernel does even after `kill -9`.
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
from engine.tasks import uninterrupted

_GUARD = 'read -r group; read -r _; [ -z "$group" ] || kill -s KILL -- "-$group"'


class Child:
    def __init__(self, process: "subprocess.Popen[bytes]", guard: "subprocess.Popen[bytes]") -> None:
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
        guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        assert guard.stdin is not None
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
            guard.communicate()
            raise _cannot_start(command[0], error) from None
        guard.stdin.write(b"%d\n" % process.pid)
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
        self._guard.communicate()
        with suppress(RuntimeError):
            self.exited.get_loop().call_soon_threadsafe(self.exited.set_result, status)


def _cannot_start(program: str | Path, error: OSError | ValueError) -> StackdeckError:
    if isinstance(error, OSError) and error.errno == errno.E2BIG:
        return StackdeckError(
            "the stack's config is too large to pass to the program",
            hint="Move the large values into files that the program reads.",
        )
    return StackdeckError(f"can't run {program}: {getattr(error, 'strerror', error)}")


@dataclass(frozen=True, slots=True)
class Finished:
    status: int
    output: str
    errors: str


async def run_tool(command: Sequence[str | Path], folder: Path, environment: Mapping[str, str]) -> Finished:
    """Cancelling it ends the tool and all that it has started."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        child = Child.start(command, folder, environment, output.fileno(), errors.fileno())
        try:
            status = await asyncio.shield(child.exited)
        finally:
            await child.end()
        output.seek(0)
        errors.seek(0)
        return Finished(
            status, output.read().decode(errors="replace"), errors.read().decode(errors="replace")
        )
