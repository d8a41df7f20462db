"""The projects below a folder, and their stacks. Methods that are not coroutines block."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from engine.api.project import OpenProject, Shared, keyrings
from engine.api.stack import Stack
from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.overview import StackOverview
from engine.model.references import StackName
from engine.programs.pool import RunnerPool
from engine.project.discovery import projects_below
from engine.secrets.passphrase import Prompt
from engine.support.parallel import run_parallel

if TYPE_CHECKING:
    from engine.operations.watch import SharedWatch

# These bound the memory, however many stacks have been planned.
_MAX_WARM_STACKS = 3
_MAX_IDLE_RUNNERS = 3


class Platform:
    def __init__(self, folder: Path, *, sandbox: bool = False, prompt: Prompt | None = None) -> None:
        self.folder = folder.absolute()
        self.is_sandbox = sandbox
        self.projects: dict[str, OpenProject] = {}
        self.broken: dict[str, Diagnostic] = {}
        """Why a project can't be opened or listed, by its folder."""
        self._runners = RunnerPool(_MAX_IDLE_RUNNERS)
        self._shared = Shared(keyrings(sandbox=sandbox, prompt=prompt), self._runners)
        self._opened: dict[Path, OpenProject] = {}
        self._stacks: dict[StackName, Stack] = {}
        self._users: Counter[StackName] = Counter()
        self._warm: dict[StackName, None] = {}
        """The one that was used the longest ago comes first."""

    def discover(self) -> list[StackName]:
        """Find the projects and their stacks. A stack that only has a config file counts."""
        projects: dict[str, OpenProject] = {}
        broken, names = {}, []
        for folder in projects_below(self.folder):
            try:
                project = self._opened.get(folder) or OpenProject(folder, sandbox=self.is_sandbox, shared=self._shared)
                if other := projects.get(project.project.name):
                    raise StackdeckError(
                        f'the project in {self._label(other.project.root)} is also called "{other.project.name}"',
                        hint="Rename one of them, or open it from its own folder.",
                    )
                names += [StackName(project.project.name, each) for each in project.stack_names()]
                projects[project.project.name] = self._opened[folder] = project
            except StackdeckError as error:
                broken[self._label(folder)] = error.diagnostic
        self.projects, self.broken = projects, broken
        return names

    def overviews(self, known: Mapping[StackName, StackOverview | None]) -> dict[StackName, StackOverview]:
        calls = (partial(self.projects[name.project].overview, name.stack, known[name]) for name in known)
        return dict(zip(known, run_parallel(calls), strict=True))

    def share_a_backend(self, one: StackName, other: StackName) -> bool:
        urls = {each.backend_url for name in (one, other) if (each := self.projects.get(name.project))}
        return other.project in self.projects and len(urls) == 1

    def shared_watch(self) -> "SharedWatch":
        from engine.operations.watch import SharedWatch

        return SharedWatch()

    def unlock(self, passphrase: str, *, new: bool = False) -> None:
        self._shared.keyrings[0].add(passphrase, new=new)

    async def stack(self, name: StackName) -> Stack:
        if name not in self._stacks:
            opened = await asyncio.to_thread(self.projects[name.project].open, name.stack)
            self._stacks.setdefault(name, opened)
        return self._stacks[name]

    @asynccontextmanager
    async def using(self, name: StackName) -> AsyncIterator[Stack]:
        """Keep a stack warm during the block. Afterwards only the last few that were used stay so."""
        stack = await self.stack(name)
        self._users[name] += 1
        self._warm.pop(name, None)
        try:
            yield stack
        finally:
            self._users[name] -= 1
            if not self._users[name]:
                self._warm[name] = None
            while len(self._warm) > _MAX_WARM_STACKS:
                del self._warm[oldest := next(iter(self._warm))]
                await self._stacks[oldest].release()

    async def close(self) -> None:
        for stack in self._stacks.values():
            await stack.close()
        await self._runners.shut_down()

    def _label(self, folder: Path) -> str:
        return str(folder.relative_to(self.folder)) if folder.is_relative_to(self.folder) else str(folder)
