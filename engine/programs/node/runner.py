"""Runs Node.js programs. After each run, a spare process is started for the next preview.

The spare is started in the same way as any other process. It is used only if nothing that it has read has changed,
so it gives the same plan as a new process would.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace

from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.programs.node.failure import explain_failure
from engine.programs.node.launch import NodeLaunch
from engine.programs.node.project import NodeProject, read_project
from engine.programs.node.typecheck import TypeChecker
from engine.programs.program_process import ProgramExit
from engine.programs.runner import Program, ProgramRun, RunResult
from engine.programs.supervision import early_exit_error, report_result
from engine.programs.translation import Translations

# Lets the plan be shown first, and lets a command exit before it starts a spare that it won't use.
_SPARE_DELAY_SECONDS = 0.1


class NodeRunner:
    def __init__(self) -> None:
        self._translations = Translations()
        self._types = TypeChecker()
        self._reusable: tuple[tuple[int, ...], list[str]] = (), []
        self._spare: NodeLaunch | None = None
        self._preparing: asyncio.Task[None] | None = None
        self._lock = asyncio.Lock()

    async def warm_up(self, program: Program) -> None:
        """Do nothing: a process needs the stack's config to start, and that arrives with the first run."""

    async def validate(self, program: Program) -> None:
        async with self._lock:
            await self._stop_preparing()
            await self._types.validate(await asyncio.to_thread(read_project, program))

    async def close(self) -> None:
        await self._stop_preparing()
        await self._types.stop()
        spare, self._spare = self._spare, None
        if spare:
            await spare.close()

    async def run(self, run: ProgramRun, registrar: Registrar) -> RunResult:
        async with self._lock:
            await self._stop_preparing()
            await self._types.stop()
            project = await asyncio.to_thread(read_project, run.program)
            launch = await self._launch(project, run)
            try:
                result = await launch.finish(run, registrar, self._translations)
            finally:
                await launch.close()
            if launch.reusable and (not launch.failure or self._reusable[0] != project.installed):
                self._reusable = project.installed, launch.reusable
            problems = await _problems(launch, result, project)
            run_result = report_result(run, registrar, problems, {**launch.sources, **result.asset_sources})
            self._types.include(launch.loaded)
            self._preparing = asyncio.create_task(
                self._prepare(project, run, check=run.preview and run_result.clean)
            )
            return replace(
                run_result,
                may_have_skipped_resources=launch.may_have_skipped_resources,
                outputs_read=launch.outputs_read,
            )

    async def _launch(self, project: NodeProject, run: ProgramRun) -> NodeLaunch:
        # An update leaves the spare to the preview that follows it.
        spare = self._spare if run.preview else None
        if spare:
            self._spare = None
            if spare.matches(project, run):
                return spare
            await spare.close()
        return await NodeLaunch.start(project, run, [])

    async def _prepare(self, project: NodeProject, run: ProgramRun, *, check: bool) -> None:
        await asyncio.sleep(_SPARE_DELAY_SECONDS)
        if self._spare is None:
            installed, files = self._reusable
            with suppress(StackdeckError):
                preloads = files if installed == project.installed else []
                self._spare = await NodeLaunch.start(project, replace(run, preview=True), preloads)
        if check:
            self._types.begin(project)

    async def _stop_preparing(self) -> None:
        task, self._preparing = self._preparing, None
        if task:
            task.cancel()
            await asyncio.wait([task])


async def _problems(launch: NodeLaunch, result: ProgramExit, project: NodeProject) -> list[Diagnostic]:
    if launch.failure:
        return await explain_failure(launch.failure, project, launch.sources)
    if result.problem:
        return [result.problem]
    if launch.drained and not result.complete:
        return [
            StackdeckError(
                "the program ended while it still waited for something",
                hint="Look for a promise that is never resolved, or for resources that depend on each other.",
            ).diagnostic
        ]
    return [early_exit_error(result.status).diagnostic] if result.status or not launch.drained else []
