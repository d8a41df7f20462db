"""Runs programs in compiled languages. A build is cached, and reused until a source file changes."""

import asyncio
import hashlib
import json
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.programs.program_process import PARALLEL, FailurePatterns, ProgramExit, ProgramProcess
from engine.programs.runner import Program, ProgramRun, RunResult
from engine.programs.supervision import early_exit_error, report_result
from engine.programs.translation import Translations
from engine.support.home import stackdeck_home
from engine.support.sources import current_digests, digest

LOGGED_ERROR = 32
"""The exit status of a program whose SDK has already logged the error."""

_BUILD_RETENTION_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Build:
    sources: Mapping[str, str]
    """Digests by absolute path, taken before the compiler read the files."""
    command: Sequence[str | Path] = ()
    """The last argument is the built file."""
    errors: Sequence[Diagnostic] = field(default_factory=list)
    lasts: bool = True
    """Whether it is valid until a source changes. If not, the toolchain is asked again for each run."""


class Toolchain(Protocol):
    failure_patterns: FailurePatterns

    async def build(self, program: Program) -> Build: ...

    async def address(self, process: ProgramProcess, socket: str) -> str:
        """Return the address at which this language's SDK can reach the monitor that listens on `socket`."""

    def explain(self, failure_text: str, program: Program) -> Diagnostic: ...


class CompiledRunner:
    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self._translations = Translations()
        self._built: tuple[Program, Build] | None = None
        self._lock = asyncio.Lock()

    async def warm_up(self, program: Program) -> None:
        return

    async def close(self) -> None:
        return

    async def validate(self, program: Program) -> None:
        async with self._lock:
            for error in (await self._build(program)).errors:
                raise StackdeckError(error.message, hint=error.hint, location=error.location)

    async def _build(self, program: Program) -> Build:
        if self._built and self._built[0] == program:
            build = self._built[1]
            now = await asyncio.to_thread(current_digests, build.sources, program.root)
            if now == build.sources and Path(build.command[-1]).exists():
                return build
        build = await self._toolchain.build(program)
        self._built = (program, build) if build.lasts and not build.errors else None
        return build

    async def run(self, run: ProgramRun, registrar: Registrar) -> RunResult:
        async with self._lock:
            build = await self._build(run.program)
            if build.errors:
                return report_result(run, registrar, build.errors, build.sources)
            process = ProgramProcess(self._toolchain.failure_patterns)
            try:
                address = await self._toolchain.address(process, await process.listen())
                await process.start(build.command, run.program.folder, sdk_environment(run, address))
                result = await process.supervise(run, registrar, self._translations)
            finally:
                await process.close()
        problem = self._problem(result, run.program)
        run_result = report_result(run, registrar, [problem], {**build.sources, **result.asset_sources})
        return replace(
            run_result,
            clean=run_result.clean and not result.status,
            may_have_skipped_resources=result.has_stack_traces,
        )

    def _problem(self, result: ProgramExit, program: Program) -> Diagnostic | None:
        if result.failure_texts:
            explained = self._toolchain.explain(result.failure_texts[0], program)
            if result.problem and not result.problem.location:
                return replace(result.problem, location=explained.location, frames=explained.frames)
            return result.problem or explained
        if result.problem or result.status == LOGGED_ERROR:
            return result.problem
        return early_exit_error(result.status).diagnostic if result.status or not result.complete else None


def sdk_environment(run: ProgramRun, address: str) -> dict[str, str]:
    return {
        "PULUMI_ERROR_OUTPUT_STRING": "true",
        **os.environ,
        **run.environment,
        "PULUMI_ORGANIZATION": run.organization,
        "PULUMI_PROJECT": run.program.project,
        "PULUMI_ROOT_DIRECTORY": str(run.program.root),
        "PULUMI_STACK": run.stack,
        "PULUMI_PWD": str(run.program.folder),
        "PULUMI_CONFIG": json.dumps(dict(run.config)),
        "PULUMI_CONFIG_SECRET_KEYS": json.dumps(run.secret_keys),
        "PULUMI_DRY_RUN": str(run.preview).lower(),
        "PULUMI_QUERY_MODE": "false",
        "PULUMI_PARALLEL": str(PARALLEL),
        "PULUMI_MONITOR": address,
        "PULUMI_ENGINE": address,
    }


def prebuilt(program: Program, name: str) -> Build:
    """Use the file that the runtime option `binary` names, in the project or on PATH, instead of building."""
    found = program.root / name if (program.root / name).is_file() else shutil.which(name)
    if not found:
        raise StackdeckError(
            f'the binary "{name}" that Pulumi.yaml names doesn\'t exist',
            hint="Build it, or remove the option `binary` to have Stackdeck build the program.",
        )
    path = os.path.abspath(found)  # noqa: PTH100
    return Build({path: digest(path)}, [path])


def builds_of(program: Program) -> Path:
    return stackdeck_home() / "cache/builds" / _short_digest(str(program.main))


def build_folder(program: Program, sources: Mapping[str, str]) -> Path:
    """Create the cache folder for a build of these sources.

    Each version of the sources has its own, so another Stackdeck can't replace the binary before it is started.
    """
    return named_build_folder(program, _short_digest(json.dumps(sorted(sources.items()))))


def named_build_folder(program: Program, name: str) -> Path:
    """Create a build's folder or mark it as in use, and remove those that have not been used lately."""
    parent = builds_of(program)
    folder = parent / name
    try:
        # Private, because the binary contains any secret that the source contains.
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        os.utime(folder)
    except OSError as error:
        raise StackdeckError(
            f"can't save the built program in {parent}: {error.strerror}",
            hint="Free some space there, or set STACKDECK_HOME to a folder that you can write to.",
        ) from None
    for other in parent.iterdir():
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > _BUILD_RETENTION_SECONDS:
                shutil.rmtree(other)
    return folder


def _short_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]
