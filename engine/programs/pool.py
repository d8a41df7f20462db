"""Lends runners to the stacks of a platform, so that many stacks need only a few warm interpreters."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from engine.model.goal import Registrar
from engine.programs.languages import Languages
from engine.programs.runner import Program, ProgramRun, RunResult
from engine.support.tasks import uninterrupted


class RunnerPool:
    """A `Runner` that any number of stacks can use at once. Each run has a runner to itself."""

    def __init__(self, max_idle: int) -> None:
        self._max_idle = max_idle
        self._idle: list[tuple[Program, Languages]] = []
        """With the program that each ran last. The one that has been idle the longest comes first."""

    async def warm_up(self, program: Program) -> None:
        """A run starts its own runner if none is idle."""

    async def run(self, run: ProgramRun, registrar: Registrar) -> RunResult:
        async with self._borrowed(run.program) as runner:
            return await runner.run(run, registrar)

    async def validate(self, program: Program) -> None:
        async with self._borrowed(program) as runner:
            await runner.validate(program)

    async def close(self) -> None:
        """A stack that closes leaves the runners to the others. `shut_down` ends them."""

    async def shut_down(self) -> None:
        self._max_idle = 0
        await self._close_surplus()

    @asynccontextmanager
    async def _borrowed(self, program: Program) -> AsyncIterator[Languages]:
        fitting = [each for each in self._idle if _kind(each[0]) == _kind(program)]
        found = max(reversed(fitting), key=lambda each: each[0].root == program.root, default=None)
        if found:
            self._idle.remove(found)
        runner = found[1] if found else Languages()
        try:
            yield runner
        finally:
            self._idle.append((program, runner))
            if len(self._idle) > self._max_idle:
                await uninterrupted(self._close_surplus())

    async def _close_surplus(self) -> None:
        while len(self._idle) > self._max_idle:
            await self._idle.pop(0)[1].close()


def _kind(program: Program) -> tuple[str, Path | None]:
    """Python's warm process has nothing of a project in it. The other languages' runners belong to one."""
    return program.runtime, None if program.runtime == "python" else program.root
