"""Builds a program with Gradle, which then says how to start it.

Gradle doesn't start it, because the config's secrets would pass through a daemon that keeps a log.
"""

import asyncio
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.model.diagnostic import Diagnostic
from engine.programs.errors import error_at
from engine.programs.java.failure import explain_build
from engine.programs.runner import Program
from engine.support.java_builds import BuildTool
from engine.support.processes import run_tool

_SCRIPT = Path(__file__).with_name("describe.gradle")
_PREFIX = "stackdeck-launch "
# A daemon would outlive the build, and a cached configuration would leave the script out.
_FLAGS = ("--no-daemon", "--offline", "--quiet", "--console=plain", "-Dorg.gradle.configuration-cache=false")


@dataclass(frozen=True, slots=True)
class Launch:
    command: Sequence[str | Path]
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    classpath: Sequence[str] = ()


class GradleBuilds:
    """Keeps the last build until a source changes, or something else writes to its classpath."""

    def __init__(self) -> None:
        self._last: tuple[object, Launch] | None = None

    async def build(
        self, program: Program, tool: BuildTool, sources: Mapping[str, str]
    ) -> Launch | list[Diagnostic]:
        if last := self._last:
            stamps = await asyncio.to_thread(_stamps, last[1])
            if last[0] == (tool, sources, stamps):
                return last[1]
        self._last = None
        command = [tool.program, *_FLAGS, "--init-script", _SCRIPT, "run"]
        done = await run_tool(command, tool.folder, os.environ, graceful=True)  # type: ignore[arg-type]
        if done.status:
            return explain_build(done.errors + done.output, program, tool)
        printed = [
            line.removeprefix(_PREFIX) for line in done.output.splitlines() if line.startswith(_PREFIX)
        ]
        if len(printed) != 1:
            message = f"the build must have one task `run` that starts a Java program, and has {len(printed)}"
            return [
                error_at(program, message, hint="Point `main` in Pulumi.yaml at the program's subproject.")
            ]
        said = json.loads(printed[0])
        launch = Launch(said["command"], Path(said["folder"]), said["environment"], said["classpath"])
        self._last = (tool, sources, await asyncio.to_thread(_stamps, launch)), launch
        return launch


def _stamps(launch: Launch) -> dict[Path, int]:
    entries = map(Path, launch.classpath)
    paths = (path for entry in entries for path in (entry, *(entry.rglob("*") if entry.is_dir() else ())))
    return {path: path.stat().st_ctime_ns for path in paths if path.exists()}
