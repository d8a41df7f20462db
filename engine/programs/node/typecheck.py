"""Type-checks a TypeScript program in the background. A preview never waits for it, and an update seldom does."""

import asyncio
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.programs.errors import compiler_errors
from engine.programs.node.project import CHILD, NodeProject
from engine.support.processes import run_tool
from engine.support.sources import current_digests

_TYPESCRIPT = (".ts", ".tsx", ".mts", ".cts")


@dataclass(frozen=True, slots=True)
class _PassedCheck:
    project: NodeProject
    read: dict[str, str]


class TypeChecker:
    def __init__(self) -> None:
        self._loaded: list[str] = []
        self._passed: _PassedCheck | None = None
        self._background: asyncio.Task[None] | None = None

    def include(self, loaded: Iterable[str]) -> None:
        """Also check the files that a run loaded, which may be more than the static imports name."""
        self._loaded = list(loaded)

    def begin(self, project: NodeProject) -> None:
        """Start a check in the background. Call `stop` first."""

        async def check() -> None:
            # `validate` runs into the same error before an update, and reports it.
            with suppress(StackdeckError):
                await self._check(project, ["nice"])

        self._background = asyncio.create_task(check())

    async def stop(self) -> None:
        task, self._background = self._background, None
        if task:
            task.cancel()
            await asyncio.wait([task])

    async def validate(self, project: NodeProject) -> None:
        if self._background:
            await asyncio.wait([self._background])
        if errors := compiler_errors(project.program, await self._check(project, [])):
            others = "".join(f"{each.headline}\n" for each in errors[1:])
            raise StackdeckError(
                errors[0].message,
                hint=f"{others}An update doesn't start on a type error. Nothing was changed.",
                location=errors[0].location,
            )

    async def _check(self, project: NodeProject, command_prefix: list[str]) -> list[tuple[str, int, str]]:
        files = {path for path in (str(project.entry), *self._loaded) if path.endswith(_TYPESCRIPT)}
        files = set(filter(os.path.isfile, files))
        if not files or not project.typescript or os.environ.get("PULUMI_NODEJS_TRANSPILE_ONLY") == "true":
            return []
        folder, known = project.program.folder, self._passed
        if (
            known
            and known.project == project
            and files <= known.read.keys()
            and await asyncio.to_thread(current_digests, known.read, folder) == known.read
        ):
            return []
        kind = "module" if project.is_module else "commonjs"
        command = [project.node, CHILD / "check.cjs", project.sdk, project.tsconfig, kind, *sorted(files)]
        done = await run_tool([*command_prefix, *map(str, command)], folder, os.environ)
        if done.status:
            cause = next(
                (line for line in done.errors.splitlines() if "Error" in line), f"status {done.status}"
            )
            raise StackdeckError(
                f"the type check didn't finish: {cause}",
                hint='Use TypeScript 5 or 6, or turn the check off with "noCheck": true in tsconfig.json.',
            )
        answer = json.loads(done.output.splitlines()[-1])
        errors = [(path, line, message) for path, line, message in answer["errors"]]
        # A failure isn't cached: its cause may be a missing file, which is not among the files read.
        self._passed = None if errors else _PassedCheck(project, answer["read"])
        return errors
