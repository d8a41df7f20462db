"""Supervises a running program in any language: its calls, its idle timeout and its exit."""

import asyncio
import os
import re
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.programs.runner import ProgramRun, RunResult
from engine.support.sources import project_path

if TYPE_CHECKING:
    from engine.programs.monitor import Monitor

_DRAIN_TIMEOUT_SECONDS = 2
# An SDK's error for a failed step. It is dropped, since the engine has already reported the cause.
_FAILED_REGISTRATION = re.compile(r"(resource .* \[\S+\] failed to register\n?)+")


class ProgramCalls:
    """Forwards the program's calls to the monitor, and detects when the program is idle."""

    def __init__(self, monitor: "Monitor") -> None:
        self._monitor = monitor
        self._open = 0
        self._last_call_at = time.monotonic()

    async def answer(self, method: str, message: bytes) -> bytes:
        if method.endswith("/Log"):
            # Logging is not progress: an endless loop may log.
            return await self._monitor.call(method, message)
        with self.working():
            return await self._monitor.call(method, message)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Marks a time in which the program waits for good reason, and so is not idle."""
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1
            self._last_call_at = time.monotonic()

    async def wait_until_idle(self, seconds: float) -> None:
        """Return once the program has gone `seconds` without making a call or waiting for an answer.

        Timing starts at this call, so the time that it took to start the process doesn't count.
        """
        self._last_call_at = time.monotonic()
        while (left := self._last_call_at + seconds - time.monotonic()) > 0 or self._engine_is_busy:
            await asyncio.sleep(max(left, 0.5))

    @property
    def _engine_is_busy(self) -> bool:
        """Whether the engine is working on a call. One that waits for a transform in the program doesn't count."""
        return self._open > self._monitor.open_callbacks


def idle_timeout(run: ProgramRun) -> float | None:
    text = os.environ.get("STACKDECK_PROGRAM_TIMEOUT", "30")
    try:
        if (seconds := float(text)) > 0:
            # In an update, a callback may legitimately wait a long time for something that was just created.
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
    """Return the exit status once `readers` have finished. Raises their errors, or an error if the program is stuck.

    `interrupt` makes a stuck program report its stack. The caller must end the process and the readers.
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
    return StackdeckError(f"the program {how} before it finished")


def report_result(
    run: ProgramRun, registrar: Registrar, problems: Iterable[Diagnostic | None], sources: Mapping[str, str]
) -> RunResult:
    """Report the problems, and build the run's result. `sources` holds digests by absolute path."""
    found = list(filter(None, problems))
    for problem in (each for each in found if not _FAILED_REGISTRATION.fullmatch(each.message)):
        registrar.report(problem)
    return RunResult(
        not found, {project_path(path, run.program.root): each for path, each in sources.items()}
    )
