"""The projects below a folder, and their stacks. Methods that are not coroutines block."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from engine.api.project import OpenProject
from engine.api.sessions import Shared, keyrings
from engine.api.stack import Stack
from engine.model.access import Access, reads, restricted
from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.git import Checkout
from engine.model.live import LiveSnapshot
from engine.model.overview import StackOverview
from engine.model.references import StackName
from engine.programs.pool import RunnerPool
from engine.project.discovery import projects_below
from engine.project.git_queries import commits_ahead, read_checkout
from engine.project.guarding import guard_reason
from engine.secrets.passphrase import Prompt
from engine.support.parallel import run_parallel

if TYPE_CHECKING:
    from engine.operations.watch import SharedWatch

# These bound the memory, however many stacks have been planned.
_MAX_WARM_STACKS = 3
_MAX_IDLE_RUNNERS = 3
_READ_SECONDS = 20


@restricted
class Platform:
    def __init__(
        self,
        folder: Path,
        *,
        sandbox: bool = False,
        prompt: Prompt | None = None,
        access: Access = Access.FULL,
    ) -> None:
        self._access = access
        self.folder = folder.absolute()
        self.is_sandbox = sandbox
        self.projects: dict[str, OpenProject] = {}
        self.broken: dict[str, Diagnostic] = {}
        """Why a project can't be opened or listed, by its folder."""
        self._runners = RunnerPool(_MAX_IDLE_RUNNERS)
        self._shared = Shared(keyrings(sandbox=sandbox, prompt=prompt), self._runners)
        self._commits_ahead = lru_cache(1024)(_commits_ahead)
        self._opened: dict[Path, OpenProject] = {}
        self._listed: dict[OpenProject, list[str]] = {}
        self._stacks: dict[StackName, Stack] = {}
        self._users: Counter[StackName] = Counter()
        self._warm: dict[StackName, None] = {}
        """The one that was used the longest ago comes first."""

    @reads
    def discover(self) -> list[StackName]:
        """Find the projects and their stacks. A stack that only has a config file counts."""
        projects: dict[str, OpenProject] = {}
        broken, names = {}, []
        for folder in projects_below(self.folder):
            try:
                project = self._opened.get(folder) or OpenProject(
                    folder, sandbox=self.is_sandbox, shared=self._shared, access=self._access
                )
                if other := projects.get(project.project.name):
                    raise StackdeckError(
                        f'the project in {self._label(other.project.root)} is also called "{other.project.name}"',
                        hint="Rename one of them, or open it from its own folder.",
                    )
                names += [StackName(project.project.name, each) for each in self._stack_names(project)]
                projects[project.project.name] = self._opened[folder] = project
            except StackdeckError as error:
                broken[self._label(folder)] = error.diagnostic
        self.projects, self.broken = projects, broken
        return names

    def _stack_names(self, project: OpenProject) -> list[str]:
        """A backend that stops answering leaves the last list in place. Each stack's overview has the error."""
        try:
            self._listed[project] = project.stack_names()
        except StackdeckError:
            if project not in self._listed:
                raise
        return self._listed[project]

    @reads
    def overviews(self, known: Mapping[StackName, StackOverview | None]) -> dict[StackName, StackOverview]:
        calls = (partial(self.projects[name.project].overview, name.stack, known[name]) for name in known)
        return dict(zip(known, run_parallel(calls), strict=True))

    @reads
    def share_a_backend(self, one: StackName, other: StackName) -> bool:
        places = {each.backend_identity for name in (one, other) if (each := self.projects.get(name.project))}
        return other.project in self.projects and len(places) == 1

    @reads
    def backend_label(self, name: StackName) -> str:
        return "sandbox" if self.is_sandbox else self.projects[name.project].backend_url

    @reads
    def checkout(self) -> Checkout | None:
        return read_checkout(self.folder)

    @reads
    def commits_behind(self, name: StackName, deployed: str, head: str) -> int | None:
        """Count the commits to a project's folder since the deployed one. `head` is the checkout's commit, if any."""
        count = self._commits_ahead if head else _commits_ahead
        return count(self.projects[name.project].project.root, deployed, head)

    @reads
    def is_guarded(self, name: StackName) -> bool:
        return bool(guard_reason(self.projects[name.project].project, name.short))

    @reads
    async def read_objects(self, name: StackName) -> LiveSnapshot:
        """Read a stack's real objects once, over connections of its own."""
        stack = await asyncio.to_thread(self.projects[name.project].open, name.stack)
        changed = asyncio.Event()
        live = stack.live(changed.set)
        try:
            async with asyncio.timeout(_READ_SECONDS):
                await live.sync()
                while live.is_loading():
                    changed.clear()
                    await changed.wait()
            return live.live_snapshot()
        except TimeoutError:
            return LiveSnapshot(problems=(f"the cluster didn't answer within {_READ_SECONDS} s",))
        finally:
            await live.close()
            await stack.close()

    @reads
    def shared_watch(self) -> "SharedWatch":
        from engine.operations.watch import SharedWatch

        return SharedWatch()

    def unlock(self, passphrase: str, *, new: bool = False) -> None:
        self._shared.keyrings[0].add(passphrase, new=new)

    @reads
    async def stack(self, name: StackName) -> Stack:
        if name not in self._stacks:
            opened = await asyncio.to_thread(self.projects[name.project].open, name.stack)
            self._stacks.setdefault(name, opened)
        return self._stacks[name]

    @reads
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

    @reads
    async def close(self) -> None:
        for stack in self._stacks.values():
            await stack.close()
        await self._runners.shut_down()

    def _label(self, folder: Path) -> str:
        return str(folder.relative_to(self.folder)) if folder.is_relative_to(self.folder) else str(folder)


def _commits_ahead(folder: Path, commit: str, head: str) -> int | None:
    """`head` is only part of the cache's key."""
    return commits_ahead(folder, commit)
