"""Runs Java programs: a `.jar` as it is, a Maven project inside Maven as Pulumi does, and what Gradle has built."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import replace

from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.programs.compiled import LOGGED_ERROR, prebuilt, sdk_environment
from engine.programs.errors import COLOUR, check_options
from engine.programs.java import failure
from engine.programs.java.gradle import GradleBuilds, Launch
from engine.programs.java.sources import JavaSources
from engine.programs.located import LocatedProcess
from engine.programs.program_process import FailurePatterns, ProgramExit
from engine.programs.relay import relaying
from engine.programs.runner import Program, ProgramRun, RunResult
from engine.programs.supervision import early_exit_error, report_result
from engine.programs.translation import Translations
from engine.support.java_builds import BuildTool, build_tool
from engine.support.toolchains import require_tool

_BUILD_SECONDS = 300
_MAVEN = ("--offline", "--quiet", "--batch-mode", "compile", "exec:java")
# A run is too short to gain from the JVM's second compiler, and Maven would print colour codes in batch mode too.
_MAVEN_JVM = "-XX:TieredStopAtLevel=1 -Djansi.noreset=true"


class _JavaProcess(LocatedProcess):
    def __init__(self, sources: JavaSources) -> None:
        super().__init__(FailurePatterns(failure.FATAL_LOG, failure.CRASH), sources.locate)
        self._connected: asyncio.Future[None] = asyncio.Future()

    async def allow_for_build(self) -> None:
        """Keep the idle timeout from counting the time that Maven takes to compile."""
        with self._calls.working():
            waits: list[asyncio.Future[object]] = [self._connected, self.child.exited]  # type: ignore[list-item]
            await asyncio.wait(waits, timeout=_BUILD_SECONDS, return_when=asyncio.FIRST_COMPLETED)

    async def _handle_call(self, method: str, message: bytes) -> bytes:
        if not self._connected.done():
            self._connected.set_result(None)
        return await super()._handle_call(method, message)

    def _capture_crash(self, line: str) -> bool:
        # Maven prints colour codes even in batch mode, some on a line of their own.
        plain = COLOUR.sub("", line)
        return bool(line and not plain) or super()._capture_crash(plain)


class JavaRunner:
    def __init__(self) -> None:
        self._translations = Translations()
        self._gradle = GradleBuilds()
        self._lock = asyncio.Lock()

    async def warm_up(self, program: Program) -> None:
        return

    async def validate(self, program: Program) -> None:
        """Do nothing: every run compiles the program before it declares a resource."""

    async def close(self) -> None:
        return

    async def run(self, run: ProgramRun, registrar: Registrar) -> RunResult:
        program = run.program
        check_options(program, {"binary": str, "use-executor": str})
        tool = None if program.options.get("binary") else build_tool(program.folder, program.options)
        async with self._lock:
            sources = await asyncio.to_thread(JavaSources, run, tool)
            launch, digests = await self._prepare(program, tool, sources)
            if not isinstance(launch, Launch):
                return report_result(run, registrar, launch, digests)
            result = await self._supervise(run, registrar, launch, sources, tool)
        problems = _problems(result, program, sources, tool)
        own = [each for each in problems if not failure.is_failed_step(each)]
        run_result = report_result(run, registrar, own, {**digests, **result.asset_sources})
        return replace(
            run_result,
            clean=not problems and not result.status,
            may_have_skipped_resources=False,
        )

    async def _prepare(
        self, program: Program, tool: BuildTool | None, sources: JavaSources
    ) -> tuple[Launch | list[Diagnostic], Mapping[str, str]]:
        if tool is None:
            if not (name := str(program.options["binary"])).lower().endswith(".jar"):
                raise StackdeckError(f'the binary "{name}" that Pulumi.yaml names must be a .jar')
            jar = await asyncio.to_thread(prebuilt, replace(program, root=program.folder), name)
            launch = Launch([require_tool("java"), "-jar", *jar.command], program.folder)
            return launch, {**sources.digests, **jar.sources}
        if tool.kind == "gradle":
            return await self._gradle.build(program, tool, sources.built), sources.digests
        environment = {"MAVEN_OPTS": f"{_MAVEN_JVM} {os.environ.get('MAVEN_OPTS', '')}"}
        return Launch([tool.program, *_MAVEN], program.folder, environment), sources.digests

    async def _supervise(
        self,
        run: ProgramRun,
        registrar: Registrar,
        launch: Launch,
        sources: JavaSources,
        tool: BuildTool | None,
    ) -> ProgramExit:
        process = _JavaProcess(sources)
        try:
            # The Java SDK can reach a Unix socket only on some systems.
            relay = relaying((await process.listen()).removeprefix("unix:"), lambda: process.child.pid)
            address = await process.cleanup.enter_async_context(relay)
            await process.start(
                launch.command, launch.folder, {**sdk_environment(run, address), **launch.environment}
            )
            building = (
                [asyncio.ensure_future(process.allow_for_build())] if tool and tool.kind == "maven" else []
            )
            for task in building:
                process.cleanup.callback(task.cancel)
            return await process.supervise(run, registrar, self._translations, *building)
        finally:
            await process.close()


def _problems(
    result: ProgramExit, program: Program, sources: JavaSources, tool: BuildTool | None
) -> list[Diagnostic]:
    if result.problem:
        return [result.problem]
    if texts := [each for each in result.failure_texts if not failure.LOG_COPY.match(each)]:
        if tool and tool.kind == "maven" and not failure.is_exception(texts[0]):
            return failure.explain_build(texts[0], program, tool)
        return [failure.explain_exception(texts[0], program, sources)]
    if result.status == LOGGED_ERROR or (result.complete and not result.status):
        return []
    return [early_exit_error(result.status).diagnostic]
