"""Builds a Go program with the user's `go`, whose own cache makes that incremental."""

import asyncio
import os
import signal

from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.programs.compiled import Build, build_folder, prebuilt
from engine.programs.errors import check_options, error_at, no_program
from engine.programs.go import failure
from engine.programs.go.packages import own_packages, sources_of
from engine.programs.program_process import FailurePatterns, ProgramProcess
from engine.programs.runner import Program
from engine.support.processes import run_tool
from engine.support.toolchains import entry_file, nearest, require_tool

# Private modules bypass the proxy, so GOPROXY=off alone would not stop their download.
_OFFLINE = {"GOPROXY": "off", "GONOPROXY": "none"}


class Go:
    failure_patterns = FailurePatterns(
        failure.FATAL_LOG, failure.CRASH, signal.SIGQUIT, failure.formatted_output
    )

    async def build(self, program: Program) -> Build:
        check_options(program, {"binary": str, "buildTarget": str})
        binary, target = (str(program.options.get(name, "")) for name in ("binary", "buildTarget"))
        if binary and target:
            raise StackdeckError("Pulumi.yaml has both `binary` and `buildTarget`", hint="Keep one of them.")
        if binary:
            return await asyncio.to_thread(prebuilt, program, binary)
        if not (entry := entry_file("go", program.main)).is_file():
            raise no_program(entry, program.root)

        # Go reports files by their real paths, unless PWD holds another path to the folder.
        go, folder = require_tool("go"), program.folder
        environment = {**os.environ, **_OFFLINE, "PWD": str(folder)}
        flags = ["-buildvcs=false", *([] if nearest(folder, "vendor/modules.txt") else ["-mod=readonly"])]
        packages = await own_packages(go, flags, folder, environment)
        sources = await asyncio.to_thread(sources_of, packages, folder)
        built = (
            folder / target if target else await asyncio.to_thread(build_folder, program, sources) / "program"
        )
        # Linking takes half as long without symbols, and a stack trace doesn't need them.
        done = await run_tool([go, "build", *flags, "-ldflags=-s -w", "-o", built], folder, environment)
        if done.status:
            return Build(sources, errors=failure.explain_build(done.errors, program))
        if any(each.get("Name") != "main" for each in packages if not each.get("DepOnly")):
            return Build(
                sources,
                errors=[error_at(program, "the program's package must be `main`", [(str(entry), 1, "")])],
            )
        return Build(sources, [built])

    async def address(self, process: ProgramProcess, socket: str) -> str:
        return socket

    def explain(self, failure_text: str, program: Program) -> Diagnostic:
        return failure.explain_crash(failure_text, program)
