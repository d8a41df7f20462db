"""Runs the real `bicep`, and keeps each result until one of the files that it came from changes."""

import asyncio
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson

from engine.model.diagnostic import Diagnostic, Location, Severity
from engine.model.errors import StackdeckError
from engine.model.values import MASK, Props, reveal
from engine.providers.base.call_context import call_context
from engine.providers.bicep.sources import Sources, sources_of
from engine.providers.bicep.template import Template
from engine.support.home import stackdeck_home
from engine.support.processes import FinishedProcess, run_tool
from engine.support.sources import project_path
from engine.support.tools import CondaPackage, install_package

PACKAGE = CondaPackage("bicep", "0.29.47")

_DIAGNOSTIC = re.compile(
    r"^(.+?)\((\d+),[\d,]+\) : (Error|Warning) ([\w-]+): (.*?)(?: \[https://\S+\])?\r?$", re.M
)
_NOT_RESTORED = " : Error BCP190:"
_OVERRIDES = "BICEP_PARAMETERS_OVERRIDES"
_ENVIRONMENT = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_EnableDiagnostics": "0",
    "DOTNET_LTTNG": "0",
    # conda-forge pairs bicep with a newer .NET than it was built for.
    "DOTNET_ROLL_FORWARD": "Major",
}


@dataclass(frozen=True, slots=True)
class _Build:
    sources: Sources
    diagnostics: Sequence[Diagnostic]
    output: Props | None


class Compiler:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._program: list[Path] = []
        self._builds: dict[tuple[str, ...], _Build] = {}
        self._templates: dict[Path, Template] = {}
        self._locks: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def template(self, file: Path) -> Template:
        document = await self._built("build", file, [], {})
        if file not in self._templates or self._templates[file].document is not document:
            self._templates[file] = Template(document)
        return self._templates[file]

    async def parameters(self, file: Path, template: Path, overrides: Props) -> Props:
        """Evaluate a .bicepparam file. It needs the program's values, since it must assign every required one."""
        variables = {_OVERRIDES: orjson.dumps(reveal(overrides), option=orjson.OPT_SORT_KEYS).decode()}
        output = await self._built("build-params", file, ["--bicep-file", str(template)], variables)
        return dict(orjson.loads(output["parametersJson"]))

    async def _built(self, verb: str, file: Path, flags: list[str], variables: Mapping[str, str]) -> Props:
        context, arguments = call_context(), (verb, str(file), *flags, "--stdout")
        async with self._locks[file]:
            sources = await context.once(("bicep", file), lambda: asyncio.to_thread(sources_of, file))
            context.read(
                {
                    path: digest
                    for path, digest in sources.files.items()
                    # Each folder above the project could have a bicepconfig.json, and they can't all be watched.
                    if digest or Path(path).parent not in self._root.parents
                }
            )
            if not sources.files[str(file)]:
                raise StackdeckError(f"can't read {self._label(file)}")
            key = (*arguments, *variables.values())
            build = self._builds.get(key)
            if not (build and sources.is_complete and build.sources == sources):
                build = await context.once(key, lambda: self._build(key, arguments, sources, variables))
        for each in build.diagnostics:
            context.report(each)
        if build.output is None:
            raise StackdeckError(f"{self._label(file)} doesn't compile")
        return build.output

    async def _build(
        self, key: tuple[str, ...], arguments: Sequence[str], sources: Sources, variables: Mapping[str, str]
    ) -> _Build:
        ran = await self._run([*arguments, "--no-restore"], variables)
        if needs_registry := _NOT_RESTORED in ran.errors:
            ran = await self._run(arguments, variables)
        diagnostics = [
            Diagnostic(
                Severity(level.lower()),
                f"{_masked(message, sources)} ({code})",
                location=Location(self._label(path), int(line)),
            )
            for path, line, level, code, message in _DIAGNOSTIC.findall(ran.errors)
        ]
        if ran.status and not any(each.is_error for each in diagnostics):
            lines = [each for each in ran.errors.splitlines() if each.strip() and not _DIAGNOSTIC.match(each)]
            raise StackdeckError(f"bicep failed: {lines[0] if lines else f'status {ran.status}'}")
        try:
            build = _Build(sources, diagnostics, None if ran.status else orjson.loads(ran.output))
        except ValueError:
            raise StackdeckError(f"{self._program[-1]} didn't print a template") from None
        if await asyncio.to_thread(sources_of, Path(arguments[1])) != sources:
            return build  # It may have seen either version of a file.
        # A registry that failed may answer next time.
        if not (needs_registry and ran.status):
            self._builds[key] = build
        return build

    async def _run(self, arguments: Sequence[str], variables: Mapping[str, str]) -> FinishedProcess:
        self._program = self._program or await asyncio.to_thread(_find_program)
        environment = {**os.environ, **_ENVIRONMENT, **variables}
        return await run_tool([*self._program, *arguments], self._root, environment)

    def _label(self, path: str | Path) -> str:
        return project_path(str(path), self._root)


def _find_program() -> list[Path]:
    path = os.pathsep.join(filter(None, map(os.environ.get, ("STACKDECK_TOOLS", "PATH"))))
    if found := shutil.which("bicep", path=path):
        return [Path(found).absolute()]
    # The package's own script works only in an activated conda environment.
    prefix = install_package(PACKAGE, stackdeck_home() / "tools", program="bicep")
    return [prefix / "lib/dotnet/dotnet", prefix / "libexec/bicep/bicep.dll"]


def _masked(message: str, sources: Sources) -> str:
    """A type error quotes the value, and one from the environment may be meant for a secure parameter."""
    for value in filter(None, sources.variables.values()):
        message = message.replace(f"'{value}'", MASK)
    return message
