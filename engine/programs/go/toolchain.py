"""Builds a Go program with the user's `go`, unless an earlier build had the same inputs."""

import asyncio
import signal
import uuid
from pathlib import Path

from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.programs.compiled import Build, build_folder, named_build_folder, prebuilt
from engine.programs.errors import check_options, error_at, no_program
from engine.programs.go import failure
from engine.programs.go.builds import BuildInputs, inputs_as_last_listed, record_build, recorded_builds
from engine.programs.go.packages import list_packages
from engine.programs.go.settings import Settings, refuses_large_heap
from engine.programs.program_process import FailurePatterns, ProgramProcess
from engine.programs.runner import Program
from engine.support.processes import FinishedProcess, run_tool
from engine.support.toolchains import entry_file


class Go:
    failure_patterns = FailurePatterns(
        failure.FATAL_LOG, failure.CRASH, signal.SIGQUIT, failure.formatted_output
    )

    def __init__(self) -> None:
        self._large_heap = True

    async def build(self, program: Program) -> Build:
        check_options(program, {"binary": str, "buildTarget": str})
        binary, target = (str(program.options.get(name, "")) for name in ("binary", "buildTarget"))
        if binary and target:
            raise StackdeckError("Pulumi.yaml has both `binary` and `buildTarget`", hint="Keep one of them.")
        if binary:
            return await asyncio.to_thread(prebuilt, program, binary)
        if not (entry := entry_file("go", program.main)).is_file():
            raise no_program(entry, program.root)

        settings = await Settings.read(program.folder)
        key = f"{settings.digest} {target}"
        builds = await asyncio.to_thread(recorded_builds, program, key)
        known = await asyncio.to_thread(inputs_as_last_listed, builds, program.folder)
        inputs = known or await asyncio.to_thread(
            BuildInputs.read, await list_packages(settings), program.folder
        )
        sources = inputs.digests | await asyncio.to_thread(inputs.listing.read_when_run, program.folder)
        if recorded := next((each for each in builds if each.fits(inputs)), None):
            await asyncio.to_thread(named_build_folder, program, recorded.folder.name)
            return Build(sources, [recorded.binary], lasts=False)

        if builds:
            # Keep its listing, in case this build fails.
            await asyncio.to_thread(named_build_folder, program, builds[0].folder.name)
        if settings.has_unlisted_inputs:
            # Go links again only if the binary that it finds there is out of date.
            folder = await asyncio.to_thread(build_folder, program, inputs.digests | {"settings": key})
        else:
            folder = await asyncio.to_thread(named_build_folder, program, uuid.uuid4().hex)
        built = program.folder / target if target else folder / "program"
        if known or settings.has_unlisted_inputs:
            done, listing = await self._compile(settings, built), inputs.listing
        else:
            # A file may have changed between the first listing and the reading of the inputs.
            done, listing = await asyncio.gather(self._compile(settings, built), list_packages(settings))
        if done.status:
            return Build(sources, errors=failure.explain_build(done.errors, program))
        if not inputs.listing.is_command:
            error = error_at(program, "the program's package must be `main`", [(str(entry), 1, "")])
            return Build(sources, errors=[error])
        is_complete = listing.own and not settings.has_unlisted_inputs
        if is_complete and await asyncio.to_thread(BuildInputs.read, listing, program.folder) == inputs:
            await asyncio.to_thread(record_build, folder, key, inputs, built)
        return Build(sources, [built], lasts=False)

    async def _compile(self, settings: Settings, built: Path) -> FinishedProcess:
        flags = settings.build_flags(large_heap=self._large_heap)
        done = await run_tool(
            [settings.go, "build", *flags, "-o", built], settings.folder, settings.environment
        )
        if self._large_heap and refuses_large_heap(done.errors):
            self._large_heap = False
            return await self._compile(settings, built)
        return done

    async def address(self, process: ProgramProcess, socket: str) -> str:
        return socket

    def explain(self, failure_text: str, program: Program) -> Diagnostic:
        return failure.explain_crash(failure_text, program)
