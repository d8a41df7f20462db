"""Runs Python programs. A program has always ended by the time its run returns."""

import asyncio
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.programs.errors import no_program
from engine.programs.output import relay_output
from engine.programs.python.child import Child
from engine.programs.python.failure import explain_failure
from engine.programs.python.interpreter import find_interpreter
from engine.programs.python.preload_list import extend_preload_list
from engine.programs.python.typecheck import check_types
from engine.programs.python.warm_parent import WarmParent
from engine.programs.runner import Program, ProgramRun, RunResult
from engine.programs.supervision import early_exit_error, idle_timeout, report_result, wait_for_exit
from engine.support.tasks import uninterrupted

if TYPE_CHECKING:
    from engine.programs.python.session import PythonSession
    from engine.programs.translation import Translations

_SPARE_TIMEOUT_SECONDS = 1


class PythonRunner:
    def __init__(self) -> None:
        self._parent: WarmParent | None = None
        self._translations: Translations | None = None
        self._listed: dict[str, list[str]] = {}
        self._lock = asyncio.Lock()
        self._spare: Child | None = None
        """A child that was forked after a preview, for the next one."""
        self._serves_one_stack = False
        self._previews = 0

    async def warm_up(self, program: Program) -> None:
        self._serves_one_stack = True
        async with self._lock:
            if self._parent is None:
                await self._ready_parent(program)

    async def validate(self, program: Program) -> None:
        if program.options.get("typechecker"):
            await check_types(program, await asyncio.to_thread(find_interpreter, program))

    async def close(self) -> None:
        parent, self._parent = self._parent, None
        dropping = asyncio.ensure_future(self._drop_spare())
        try:
            # A parent that is busy with its imports hasn't forked the spare yet, and closing it ends the wait.
            await asyncio.wait([dropping], timeout=_SPARE_TIMEOUT_SECONDS)
        finally:
            if parent:
                await parent.close()
            await dropping

    async def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            with closing(spare):
                await spare.end()

    async def _take_child(self, parent: WarmParent, *, dry_run: bool) -> Child:
        # `close` may drop the spare during the wait.
        if (spare := self._spare) and await spare.can_run(dry_run=dry_run) and spare is self._spare:
            self._spare = None
            return spare
        await self._drop_spare()
        return Child(parent, dry_run=dry_run)

    async def _ready_parent(self, program: Program) -> WarmParent:
        python = await asyncio.to_thread(find_interpreter, program)
        # A parent that was started ahead may be outdated already, hence the second turn.
        for _ in range(2):
            if self._parent and self._parent.python == python and self._parent.usable:
                break
            await self.close()
            # While the parent starts, import the modules that the engine needs for a run.
            loading = asyncio.ensure_future(asyncio.to_thread(__import__, "engine.programs.python.session"))
            self._parent = await WarmParent.start(python, program.project)
            await loading
        assert self._parent is not None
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
            # This raises for a bad limit, before the program can start.
            limit = idle_timeout(run)
            child = await self._take_child(parent, dry_run=run.preview)
            try:
                problem = await _supervise(child, session, limit, registrar, cleanup)
                report = session.report or {}
                parent.preload(reusable := report.get("reusable", {}))
                # A command previews once. After a second preview, more are likely.
                self._previews += run.preview
                expects_more = run.preview and self._serves_one_stack and self._previews > 1
                if expects_more and not problem and parent is self._parent:
                    self._spare = Child(parent, dry_run=True, after=child)
            finally:
                if self._spare is None:
                    await child.end()
            if not problem and not report.get("failure"):
                self._translations.end_round()

        if any(reusable.values()) and reusable != self._listed:
            self._listed = reusable
            await asyncio.to_thread(extend_preload_list, run.program.project, reusable)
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
    child: Child, session: "PythonSession", limit: float | None, registrar: Registrar, cleanup: AsyncExitStack
) -> Diagnostic | None:
    """Serve the child to its end. Returns a problem with the process itself, not an exception of the program."""
    cleanup.callback(child.close)
    readers: list[asyncio.Future[None]] = []
    try:
        reader, writer = await asyncio.open_unix_connection(sock=child.link)
        cleanup.callback(writer.close)
        readers.append(asyncio.ensure_future(session.serve(reader, writer)))
        printed = asyncio.StreamReader()
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(printed), child.output
        )
        cleanup.callback(pipe.close)
        readers.append(asyncio.ensure_future(relay_output(printed, registrar.report)))
        await child.started()
        ended = asyncio.ensure_future(_until_ended(child, session, readers))
        cleanup.callback(ended.cancel)
        status = await wait_for_exit(ended, readers, session.calls, limit, child.interrupt)
        if session.report is None:
            raise early_exit_error(status)
    except StackdeckError as error:
        return error.diagnostic
    finally:
        for task in readers:
            task.cancel()
        await uninterrupted(asyncio.gather(*readers, return_exceptions=True))
    return None


async def _until_ended(child: Child, session: "PythonSession", readers: list[asyncio.Future[None]]) -> int:
    """Return the exit status. A child that has reported, and closed its link and its output, has only to exit."""
    closed = asyncio.ensure_future(asyncio.wait(readers))
    ends: list[asyncio.Future[Any]] = [closed, child.exited]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    return 0 if closed.done() and session.report is not None else await asyncio.shield(child.exited)
