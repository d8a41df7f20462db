"""Installs a new project's own dependencies, with the tool that its language has for that."""

import asyncio
import os
import re
import shlex
import sys
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.project.project import Project
from engine.support.java_builds import build_tool
from engine.support.processes import ChildProcess
from engine.support.toolchains import QUIET_DOTNET, nearest, package_manager, require_tool

# The requirements that Stackdeck's own Python already satisfies.
_PROVIDED = re.compile(r"(pulumi|pulumi[-_]kubernetes|pyyaml)(?![\w.-])|#|$", re.IGNORECASE)
_LINES_SHOWN = 12
_ESCAPES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def install_commands(project: Project) -> list[list[str]]:
    """Return the commands to run in the program's folder. The list is empty if it needs only Stackdeck."""
    options, folder = project.runtime_options, project.program_folder
    if options.get("binary"):
        return []
    if project.runtime == "nodejs" and nearest(folder, "package.json"):
        manager = package_manager(folder, options)
        lean = "--omit=dev" if manager == "npm" else "--production"
        return [[manager, "install", *([lean] if options.get("production") else [])]]
    if project.runtime == "bun" and nearest(folder, "package.json"):
        return [["bun", "install", *(["--production"] if options.get("production") else [])]]
    if project.runtime == "java":
        return [build_tool(folder, options).install_command]
    if project.runtime == "python":
        return _python_commands(project)
    return {"go": [["go", "mod", "tidy"]], "dotnet": [["dotnet", "restore"]]}.get(project.runtime, [])


def _python_commands(project: Project) -> list[list[str]]:
    options, folder = project.runtime_options, project.program_folder
    if options.get("toolchain") in ("uv", "poetry"):
        return [["uv", "sync"] if options["toolchain"] == "uv" else ["poetry", "install", "--no-root"]]
    listed = next(filter(Path.is_file, (each / "requirements.txt" for each in (folder, project.root))), None)
    wanted = listed.read_text(errors="replace").splitlines() if listed else []
    if not options.get("virtualenv") and all(_PROVIDED.match(line.strip()) for line in wanted):
        return []
    environment = os.path.relpath(project.root / str(options.get("virtualenv") or "venv"), folder)
    packages = ["-r", os.path.relpath(listed, folder)] if listed else ["pulumi"]
    return [
        ["python3", "-m", "venv", environment],
        [f"{environment}/bin/python", "-m", "pip", "install", *packages],
    ]


def install_advice(project: Project) -> str:
    """The commands as the user would type them."""
    return " && ".join(map(shlex.join, install_commands(project)))


async def install_dependencies(
    project: Project, progress: Callable[[str], None], *, advise: bool = True
) -> None:
    """Run the install commands, passing each output line to `progress`. With `advise`, errors list the commands."""
    folder = project.program_folder
    retry = f"The project was created. Run `{install_advice(project)}` in {folder}." if advise else ""
    for command in install_commands(project):
        try:
            tool = sys.executable if command[0] == "python3" else command[0]
            status, last_lines = await _run(
                [tool if "/" in tool else require_tool(tool), *command[1:]], folder, progress
            )
        except StackdeckError as error:
            raise StackdeckError(str(error), hint=f"{error.diagnostic.hint}\n{retry}".strip()) from None
        if status:
            raise StackdeckError("\n".join([f"`{shlex.join(command)}` failed:", *last_lines]), hint=retry)


async def _run(
    command: list[str | Path], folder: Path, progress: Callable[[str], None]
) -> tuple[int, deque[str]]:
    last_lines: deque[str] = deque(maxlen=_LINES_SHOWN)
    printed = asyncio.StreamReader(limit=1 << 24)
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", 0) as output:
        try:
            child = ChildProcess.start(command, folder, {**QUIET_DOTNET, **os.environ}, writing)
        finally:
            os.close(writing)
        try:
            pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(printed), output
            )
            with closing(pipe):
                async for line in printed:
                    if text := _ESCAPES.sub("", line.decode(errors="replace")).strip():
                        last_lines.append(text)
                        progress(text)
            return await asyncio.shield(child.exited), last_lines
        finally:
            await child.end()
