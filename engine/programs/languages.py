"""Dispatches each run to its language's runner, which is kept until the project's runtime changes."""

from collections.abc import Callable

from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.programs.python.runner import PythonRunner
from engine.programs.runner import Program, ProgramRun, Runner, RunResult


def _node() -> Runner:
    from engine.programs.node.runner import NodeRunner

    return NodeRunner()


def _go() -> Runner:
    from engine.programs.compiled import CompiledRunner
    from engine.programs.go.toolchain import Go

    return CompiledRunner(Go())


def _dotnet() -> Runner:
    from engine.programs.compiled import CompiledRunner
    from engine.programs.dotnet.toolchain import Dotnet

    return CompiledRunner(Dotnet())


def _yaml() -> Runner:
    from engine.programs.yaml.runner import YamlRunner

    return YamlRunner()


def _java() -> Runner:
    from engine.programs.java.runner import JavaRunner

    return JavaRunner()


# All but the Python runner are imported lazily, because they import gRPC.
_RUNNERS: dict[str, Callable[[], Runner]] = {
    "python": PythonRunner,
    "nodejs": _node,
    "go": _go,
    "dotnet": _dotnet,
    "yaml": _yaml,
    "java": _java,
    "bun": _node,
}


class Languages:
    def __init__(self) -> None:
        self._runners: dict[str, Runner] = {}

    async def _runner(self, program: Program) -> Runner:
        if program.runtime not in _RUNNERS:
            raise StackdeckError(
                f'the runtime "{program.runtime}" is not supported',
                hint=f"Stackdeck runs: {', '.join(_RUNNERS)}.",
            )
        if program.runtime not in self._runners:
            await self.close()
        if program.runtime not in self._runners:
            self._runners[program.runtime] = _RUNNERS[program.runtime]()
        return self._runners[program.runtime]

    async def warm_up(self, program: Program) -> None:
        await (await self._runner(program)).warm_up(program)

    async def run(self, run: ProgramRun, registrar: Registrar) -> RunResult:
        return await (await self._runner(run.program)).run(run, registrar)

    async def validate(self, program: Program) -> None:
        await (await self._runner(program)).validate(program)

    async def close(self) -> None:
        while self._runners:
            await self._runners.popitem()[1].close()
