"""Runs an external program to its end."""

import asyncio
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from engine.support.guard import Guard
from engine.support.processes import cannot_start
from engine.support.tasks import uninterrupted

_SECONDS_TO_CLEAN_UP = 10


class CommandResult(NamedTuple):
    status: int
    output: str
    complaint: str


class PrivateFile:
    """For credentials that a program takes only from a file. On Linux they never touch a disk."""

    def __init__(self, content: bytes) -> None:
        self._file: IO[bytes]
        if hasattr(os, "memfd_create"):
            self._file = os.fdopen(os.memfd_create("stackdeck"), "wb")
            self.path = f"/dev/fd/{self._file.fileno()}"
        else:
            self._file = tempfile.NamedTemporaryFile(prefix="stackdeck-")  # noqa: SIM115
            self.path = self._file.name
        self._file.write(content)
        self._file.flush()

    def fileno(self) -> int:
        return self._file.fileno()

    def close(self) -> None:
        self._file.close()


async def run(
    command: Sequence[str | Path],
    folder: Path,
    *,
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
    files: Sequence[PrivateFile] = (),
) -> CommandResult:
    """Cancelling it asks the program to end, and waits for that. A Ctrl+C on the terminal doesn't reach it.

    Neither it nor anything that it starts outlives this call, or Stackdeck.
    """
    with Guard.of_group() as guard:
        try:
            child = await asyncio.create_subprocess_exec(
                *command,
                cwd=folder,
                env=environment,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                pass_fds=[file.fileno() for file in files],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise cannot_start(command[0], folder, error) from None
        guard.watch(child.pid)
        return await _talk_to(child, stdin)


async def _talk_to(child: asyncio.subprocess.Process, stdin: bytes) -> CommandResult:
    talking = asyncio.ensure_future(child.communicate(stdin))
    try:
        output, complaint = await asyncio.shield(talking)
    except asyncio.CancelledError:
        await uninterrupted(_end(child, talking))
        raise
    return CommandResult(
        await child.wait(), output.decode(errors="replace"), complaint.decode(errors="replace").strip()
    )


async def _end(child: asyncio.subprocess.Process, talking: "asyncio.Future[tuple[bytes, bytes]]") -> None:
    for stop in child.terminate, child.kill:
        with suppress(ProcessLookupError):
            stop()
        await asyncio.wait([talking], timeout=_SECONDS_TO_CLEAN_UP)
