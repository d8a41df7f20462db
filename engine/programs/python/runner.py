"""Runs Python programs. The child process has always exited by the time a run returns."""

import asyncio
import os
import signal
import socket
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO

from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.programs.errors import no_program
from engine.programs.output import relay_output
from engine.programs.python.failure import explain_failure
from engine.programs.python.interpreter import find_interpreter
from engine.programs.python.typecheck import check_types
from engine.programs.python.warm_parent import WarmParent
from engine.programs.runner import Program, ProgramRun, RunResult
from engine.programs.supervision import early_exit_error, idle_timeout, report_result, wait_for_exit
from engine.support.tasks import uninterrupted

if TYPE_CHECKING:
    from engine.programs.python.session import PythonSession
    from engine.programs.translation import Translations


class PythonRunner:
    def __init__(self) -> None:
        self._parent: WarmParent | None = None
        self._translations: Translations | None = None
        self._lock = asyncio.Lock()

    async def warm_up(self, program: Program) -> None:
        async with self._lock:
            if self._parent is None:
                await self._ready_parent(program)

    async def validate(self, program: Program) -> None:
        if program.options.get("typechecker"):
            await check_types(program, await asyncio.to_thread(find_interpreter, program))

    async def close(self) -> None:
        parent, self._parent = self._parent, None
        if parent:
            await parent.close()

    async def _ready_parent(self, program: Program) -> WarmParent:
        python = await asyncio.to_thread(find_interpreter, program)
        if self._parent is None or self._parent.python != python or not self._parent.usable:
            await self.close()
            # While the parent starts, import the modules that the engine needs for a run.
            loading = asyncio.ensure_future(asyncio.to_thread(__import__, "engine.programs.python.session"))
            self._parent = await WarmParent.start(python)
            await loading
        return self._parent

    async def run(self, run: ProgramRun, registrar: Registrar) -> RunResult:
        entry = run.program.main / "__main__.py" if run.program.main.is_dir() else run.program.main
        if not entry.is_file():
            raise no_program(entry, run.program.root)
        async with self._lock, AsyncExitStack() as cleanup:
            parent = await self._ready_parent(run.program)
            from engine.programs.monitor import Monitor
            from engine.programs.python.session import PythonSession
            from engine.programs.translation import Translations

            self._translations = self._translations or Translations()
            monitor = Monitor(run, registrar, self._translations, registrar.report)
            cleanup.callback(monitor.close)
            session = PythonSession(run, monitor, parent.python, cleanup)
            problem = await _supervise(parent, session, run, registrar, cleanup)
            report = session.report or {}
            parent.preload(report.get("reusable", {}))
            if not problem and not report.get("failure"):
                self._translations.end_round()

        if failure := report.get("failure"):
            explained = explain_failure(failure, run.program, parent.python)
            if explained.location is None and (owner := failure.get("resource")):
                explained = replace(explained, location=monitor.location_of(owner["type"], owner["name"]))
            problem = (
                replace(problem, location=explained.location, frames=explained.frames)
                if problem
                else explained
            )
        run_result = report_result(
            run, registrar, [problem], report.get("sources", {}) | monitor.asset_sources
        )
        return replace(
            run_result,
            may_have_skipped_resources=report.get("skipped", True),
            outputs_read=report.get("outputs_read", {}),
        )


async def _supervise(
    parent: WarmParent,
    session: "PythonSession",
    run: ProgramRun,
    registrar: Registrar,
    cleanup: AsyncExitStack,
) -> Diagnostic | None:
    """Run the child to its exit. Returns a problem with the process itself, not an exception of the program."""
    limit = idle_timeout(run)
    (link, child_link), (output, child_output) = socket.socketpair(), _output_pipe()
    for end in link, child_link, output, child_output:
        cleanup.callback(end.close)
    reader, writer = await asyncio.open_unix_connection(sock=link)
    cleanup.callback(writer.close)
    printed = asyncio.StreamReader()
    pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(printed), output
    )
    cleanup.callback(pipe.close)

    forking = asyncio.ensure_future(parent.fork(child_link.fileno(), child_output.fileno()))

    async def until_exit() -> int:
        await forking
        return await parent.wait()

    exited = asyncio.ensure_future(until_exit())
    serving = asyncio.ensure_future(session.serve(reader, writer))
    relaying = asyncio.ensure_future(relay_output(printed, registrar.report))

    def interrupt() -> None:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGUSR1)

    try:
        pid = await asyncio.shield(forking)
        child_link.close()
        child_output.close()
        status = await wait_for_exit(exited, [serving, relaying], session.calls, limit, interrupt)
        if session.report is None:
            raise early_exit_error(status)
    except StackdeckError as error:
        return error.diagnostic
    finally:
        await _finish(forking, exited, [serving, relaying])
    return None


async def _finish(
    forking: asyncio.Future[int], exited: asyncio.Future[int], others: list[asyncio.Future[Any]]
) -> None:
    """End the child and read the parent's replies, even when cancelled, so that the next run gets no stale reply."""

    async def end_child() -> None:
        with suppress(StackdeckError, ProcessLookupError):
            pid = await forking
            if not exited.done():
                os.kill(pid, signal.SIGKILL)
        for task in others:
            task.cancel()
        await asyncio.gather(exited, *others, return_exceptions=True)

    await uninterrupted(end_child())


def _output_pipe() -> tuple[BinaryIO, BinaryIO]:
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb", 0), os.fdopen(writing, "wb", 0)
