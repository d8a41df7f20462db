"""Watching over a running program, in any language: its calls, its silence and its end."""

import asyncio
import os
import re
import signal
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.programs.runner import ProgramRun, RunResult
from engine.support.sources import project_path

if TYPE_CHECKING:
    from engine.programs.monitor import Monitor

_DRAIN_TIMEOUT_SECONDS = 2
# What an SDK makes of a step that has failed, which the engine has reported with its cause.
_FAILED_REGISTRATION = re.compile(r"(resource .* \[\S+\] failed to register\n?)+")


class ProgramCalls:
    """Passes the program's calls to the monitor, and notices when there are none."""

    def __init__(self, monitor: "Monitor") -> None:
        self._monitor = monitor
        self._open = 0
        self._last_call_at = time.monotonic()

    async def answer(self, method: str, message: bytes) -> bytes:
        if method.endswith("/Log"):
            # A loop that only logs is as stuck as a silent one.
            return await self._monitor.call(method, message)
        self._open += 1
        try:
            return await self._monitor.call(method, message)
        finally:
            self._open -= 1
            self._last_call_at = time.monotonic()

    async def wait_until_idle(self, seconds: float) -> None:
        """Returns once the program has gone that long without a call, and without waiting for an answer.

        The count starts now: the time that it took to get a process ready is not the program's.
        """
        self._last_call_at = time.monotonic()
        while (left := self._last_call_at + seconds - time.monotonic()) > 0 or self._engine_is_busy:
            await asyncio.sleep(max(left, 0.5))

    @property
    def _engine_is_busy(self) -> bool:
        """A call that waits for one of the program's transforms is the program's to finish."""
        return self._open > self._monitor.open_callbacks


def idle_timeout(run: ProgramRun) -> float | None:
    text = os.environ.get("STACKDECK_PROGRAM_TIMEOUT", "30")
    try:
        if (seconds := float(text)) > 0:
            # In an update, a callback may rightly wait a long time for something that was just created.
            return seconds if run.preview else None
    except ValueError:
        pass
    raise StackdeckError(f'STACKDECK_PROGRAM_TIMEOUT must be a positive number of seconds, not "{text}"')


async def wait_for_exit(
    exited: asyncio.Future[int],
    readers: Iterable[asyncio.Future[Any]],
    calls: ProgramCalls,
    limit: float | None,
    interrupt: Callable[[], None],
) -> int:
    """Gives the exit status, once `readers` have had all. Raises what they raise, and if the program is stuck.

    `interrupt` asks a stuck program where it stands. The caller ends the process and the readers.
    """
    readers = list(readers)
    idle = asyncio.ensure_future(calls.wait_until_idle(limit) if limit else asyncio.Event().wait())
    try:
        running: set[asyncio.Future[Any]] = {exited, idle, *readers}
        while not exited.done():
            done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
            if idle in done:
                interrupt()
                await asyncio.wait([exited, *readers], timeout=_DRAIN_TIMEOUT_SECONDS)
                raise StackdeckError(
                    f"the program made no progress for {limit:g} s, and was stopped",
                    hint="Look for an endless loop or wait. STACKDECK_PROGRAM_TIMEOUT sets the seconds allowed.",
                )
    finally:
        idle.cancel()
    await asyncio.wait(readers, timeout=_DRAIN_TIMEOUT_SECONDS)
    return exited.result()


def early_exit_error(status: int) -> StackdeckError:
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    how = f"was killed by {name}" if status < 0 else f"exited with status {status}"
    return StackdeckError(f"the program {how} before its end")


def report_result(
    run: ProgramRun, registrar: Registrar, problems: Iterable[Diagnostic | None], sources: Mapping[str, str]
) -> RunResult:
    """`sources` are by absolute path."""
    found = list(filter(None, problems))
    for problem in (each for each in found if not _FAILED_REGISTRATION.fullmatch(each.message)):
        registrar.report(problem)
    return RunResult(
        not found, {project_path(path, run.program.root): each for path, each in sources.items()}
    )
