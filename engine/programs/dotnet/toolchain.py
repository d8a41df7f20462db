"""Builds a .NET program with the user's `dotnet`."""

import asyncio
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.programs.compiled import Build, build_folder, prebuilt
from engine.programs.errors import check_options, compiler_errors, error_at
from engine.programs.program_process import FailurePatterns, ProgramProcess
from engine.programs.relay import relaying
from engine.programs.runner import Program
from engine.support.processes import run_tool
from engine.support.sources import current_digests
from engine.support.toolchains import QUIET_DOTNET, nearest, require_tool

_PROJECTS = "*.??proj"
_CODE = ("*.cs", "*.fs", "*.vb")
_SETTINGS = ("Directory.Build.props", "Directory.Build.targets", "Directory.Packages.props", "global.json")
_REFERENCE = re.compile(r'<ProjectReference\s[^>]*?Include="([^"]+)"')
_EMBEDDED = re.compile(r'<(?:EmbeddedResource|Compile)\s[^>]*?Include="([^"]+)"')
_COMPILER = re.compile(r"^(/.+?)(?:\((\d+)[\d,]*\))? ?: error (.*?)(?: \[/[^\]]*\])?$", re.MULTILINE)
_UNHANDLED = r"^Running program '.*' failed with an unhandled exception:\s*|^Unhandled exception\. "
_FRAME = re.compile(r"^\s+at (?:async )?(.*?)(?:\(.*\).*)? in (/.+):line (\d+)", re.MULTILINE)


class Dotnet:
    failure_patterns = FailurePatterns(
        fatal_log=re.compile(f"{_UNHANDLED}|^Missing [Rr]equired configuration variable"),
        crash=re.compile(_UNHANDLED),
    )

    async def build(self, program: Program) -> Build:
        check_options(program, {"binary": str})
        if binary := str(program.options.get("binary", "")):
            build = await asyncio.to_thread(prebuilt, program, binary)
            return (
                replace(build, command=[require_tool("dotnet"), *build.command])
                if binary.endswith(".dll")
                else build
            )

        project, dotnet = _project_file(program), require_tool("dotnet")
        sources = await asyncio.to_thread(current_digests, _sources(project, set()), program.root)
        folder = await asyncio.to_thread(build_folder, program, sources)
        # A build server would outlive the build.
        flags = ["--no-restore", "-nologo", "-nodeReuse:false", "-p:UseSharedCompilation=false"]
        done = await run_tool(
            [dotnet, "build", project, *flags, "--output", folder],
            project.parent,
            {**os.environ, **QUIET_DOTNET},
        )
        if done.status:
            return Build(sources, errors=explain_build(done.output + done.errors, program))
        for settings in folder.glob("*.runtimeconfig.json"):
            return Build(sources, [dotnet, folder / settings.name.replace(".runtimeconfig.json", ".dll")])
        hint = "Put <OutputType>Exe</OutputType> in it."
        return Build(
            sources, errors=[error_at(program, f"{project.name} doesn't build an executable", hint=hint)]
        )

    async def address(self, process: ProgramProcess, socket: str) -> str:
        relay = relaying(socket.removeprefix("unix:"), lambda: process.child.pid)
        return await process.cleanup.enter_async_context(relay)

    def explain(self, failure_text: str, program: Program) -> Diagnostic:
        message = re.split(r"\n\s+at ", re.sub(_UNHANDLED, "", failure_text))[0].strip()
        places = [(path, int(line), name) for name, path, line in _FRAME.findall(failure_text)]
        return error_at(program, message, places)


def explain_build(printed: str, program: Program) -> list[Diagnostic]:
    if re.search(r"error (NETSDK1004|NETSDK1005|NETSDK1064)", printed):
        message = "the project's packages are not installed, and a preview downloads nothing"
        return [error_at(program, message, hint="Install them with `dotnet restore`.")]
    found = ((path, int(line or 1), message) for path, line, message in _COMPILER.findall(printed))
    return compiler_errors(program, found) or [error_at(program, f"`dotnet build` failed: {printed.strip()}")]


def _project_file(program: Program) -> Path:
    found = [program.main] if program.main.match(_PROJECTS) else sorted(program.folder.glob(_PROJECTS))
    if len(found) != 1:
        raise StackdeckError(
            f"{program.folder} must have one project file, such as a .csproj, and has {len(found)}",
            hint="Point `main` in Pulumi.yaml at the project file.",
        )
    return found[0]


def _sources(project: Path, seen: set[Path]) -> Iterator[str]:
    """Yield the source files of the project, and of the projects that it references."""
    if project in seen or not project.is_file():
        return
    seen.add(project)
    yield from map(str, filter(None, [project, *(nearest(project.parent, name) for name in _SETTINGS)]))
    for folder, children, _ in os.walk(project.parent):
        children[:] = [name for name in children if name not in ("bin", "obj") and not name.startswith(".")]
        for pattern in _CODE:
            yield from map(str, [Path(folder, pattern), *Path(folder).glob(pattern)])
    text = project.read_text(errors="replace").replace("\\", "/")
    for pattern in _EMBEDDED.findall(text):
        if not pattern.startswith("/") and "$" not in pattern:
            yield from (
                os.path.normpath(each) for each in project.parent.glob(re.sub(r"\*\*$", "**/*", pattern))
            )
    for name in _REFERENCE.findall(text):
        yield from _sources(Path(os.path.normpath(project.parent / name)), seen)
