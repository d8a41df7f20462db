"""A program's process, and the socket on which its stock SDK calls the engine.

The process may be started before its run begins, and its calls then block. None of the user's code runs early,
because every SDK first asks the engine which features it supports.
"""

import asyncio
import os
import re
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.programs.completion import Completion
from engine.programs.monitor import Monitor
from engine.programs.output import HeldOutput, OutputLimit, relay_output
from engine.programs.runner import ProgramRun
from engine.programs.supervision import ProgramCalls, idle_timeout, wait_for_exit
from engine.programs.translation import Translations
from engine.protocol.messages import engine_pb2
from engine.protocol.server import serving
from engine.support.processes import ChildProcess
from engine.support.tasks import uninterrupted

PARALLEL = 2**31 - 1
"""The value that means "no limit" to Pulumi's SDKs. The engine applies its own limit."""

_MAX_CRASH_LINES = 2000
_NEVER_MATCHES = re.compile(r"(?!)")


@dataclass(frozen=True, slots=True)
class FailurePatterns:
    """How to recognise the failure of a program in one language."""

    fatal_log: re.Pattern[str] = _NEVER_MATCHES
    """Finds the logged error with which the SDK ends a program."""
    crash: re.Pattern[str] = _NEVER_MATCHES
    """Matches the line of output at which a crash report starts."""
    interrupt: signal.Signals = signal.SIGKILL
    """The signal for a stuck program, which may then print a crash report."""
    check_registration: Callable[[ProgramRun, bytes], Diagnostic | None] = lambda run, registration: None
    """Finds a mistake in a registration that the SDK doesn't catch."""
    reports_secrets: bool = False
    """The program reports each secret before it can print it. If not, its output is shown only after it exits."""


@dataclass(slots=True)
class ProgramExit:
    status: int = 0
    complete: bool = False
    """The SDK made all the calls that end a complete run."""
    problem: Diagnostic | None = None
    """Why the engine stopped the program."""
    failure_texts: list[str] = field(default_factory=list)
    """The log entries and output that `FailurePatterns` matched. They have not been shown."""
    asset_sources: Mapping[str, str] = field(default_factory=dict)
    has_stack_traces: bool = False


class ProgramProcess:
    def __init__(self, failure_patterns: FailurePatterns) -> None:
        self.cleanup = AsyncExitStack()
        self.has_logged = False
        self._patterns = failure_patterns
        self._run_started = asyncio.Event()
        self._completion = Completion()
        self._exit = ProgramExit()
        self._crash: list[str] = []

    async def listen(self) -> str:
        return await self.cleanup.enter_async_context(serving(self._handle_call))

    async def start(
        self,
        command: Sequence[str | Path],
        folder: Path,
        environment: Mapping[str, str],
        keep: Sequence[int] = (),
    ) -> None:
        reading, writing = os.pipe()
        output = self.cleanup.enter_context(os.fdopen(reading, "rb", 0))
        try:
            self.child = ChildProcess.start(command, folder, environment, writing, keep=keep)
        finally:
            os.close(writing)
        self.cleanup.push_async_callback(self.child.end)
        self._printed = printed = asyncio.StreamReader()
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(printed), output
        )
        self.cleanup.callback(pipe.close)

    async def close(self) -> None:
        await uninterrupted(self.cleanup.aclose())

    async def supervise(
        self, run: ProgramRun, registrar: Registrar, translations: Translations, *readers: asyncio.Future[Any]
    ) -> ProgramExit:
        """Answer the program's calls until it exits. `readers` are the caller's tasks, and end with the process."""
        limit = idle_timeout(run)
        held = HeldOutput(registrar.report)
        show = registrar.report if self._patterns.reports_secrets else held.report
        monitor = Monitor(run, registrar, translations, show)
        self.cleanup.callback(monitor.close)
        self._run, self._calls = run, ProgramCalls(monitor)
        self._run_started.set()
        relaying = asyncio.ensure_future(relay_output(self._printed, show, self._capture_crash))
        result = self._exit
        try:
            result.status = await wait_for_exit(
                self.child.exited,
                [relaying, *readers],
                self._calls,
                limit,
                lambda: self.child.signal(self._patterns.interrupt),
            )
        except StackdeckError as error:
            result.problem = result.problem or error.diagnostic
        finally:
            relaying.cancel()
            held.release()
            await self.child.end()

        if result.status or result.problem:
            if self._crash:
                result.failure_texts.append("\n".join(self._crash))
        else:
            output_limit = OutputLimit(registrar.report, "output")
            for line in self._crash:
                output_limit.report(Diagnostic(Severity.INFO, line))
        result.complete = self._completion.is_complete
        result.asset_sources, result.has_stack_traces = monitor.asset_sources, monitor.has_stack_traces
        if result.complete and not result.status:
            translations.end_round()
        return result

    def _capture_crash(self, line: str) -> bool:
        if not self._crash and not self._patterns.crash.match(line):
            return False
        if len(self._crash) < _MAX_CRASH_LINES:
            self._crash.append(line)
        return True

    async def _handle_call(self, method: str, message: bytes) -> bytes:
        name = method.rpartition("/")[2]
        self._completion.note_call(method, message)
        if name == "Log":
            entry = engine_pb2.LogRequest.FromString(message)
            if entry.severity == engine_pb2.DEBUG:
                return b""
            if entry.severity == engine_pb2.ERROR and self._patterns.fatal_log.search(entry.message):
                self._exit.failure_texts.append(entry.message)
                return b""
            self.has_logged = True
        await self._run_started.wait()
        if name == "RegisterResource" and (problem := self._patterns.check_registration(self._run, message)):
            self._exit.problem = self._exit.problem or problem
            self.child.signal(signal.SIGKILL)
            return b""
        return await self._calls.answer(method, message)
