"""Lists and selects a project's stacks, and resolves the names that users give them. Its methods block."""

import os
from pathlib import Path

from engine.model.access import Access, reads, restricted
from engine.model.backend_url import public_url
from engine.model.errors import MissingStackError, NoStackError, StackdeckError
from engine.model.overview import StackOverview
from engine.model.plan import Kind
from engine.model.references import StackName
from engine.model.update import StackSummary
from engine.operations.demo import DEMO_STACK
from engine.operations.overview import read_overview
from engine.project import selection
from engine.project.guarding import Guard, guard_reason, has_guard
from engine.project.login import backend_identity, backend_url
from engine.project.project import check_project_name, check_stack_name, load_project, without_organization
from engine.sandbox import Sandbox
from engine.state.interface import StackState, checkpoint_summary
from engine.state.opening import open_backend


@restricted
class ProjectStacks:
    """The part of `OpenProject` that needs no key and changes no stack."""

    def __init__(self, folder: Path, *, sandbox: bool, lists_configured: bool, access: Access) -> None:
        self._access = access
        self.project = load_project(folder)
        self.sandbox = Sandbox() if sandbox else None
        url = self.sandbox.state_folder.as_uri() if self.sandbox else backend_url(self.project)
        self._backend = open_backend(url)
        self.backend_url = public_url(url)
        self.backend_identity = backend_identity(self.backend_url)
        self._lists_configured = lists_configured

    @property
    def access(self) -> Access:
        return self._access

    @reads
    def stack_names(self) -> list[str]:
        """List the stacks. In the sandbox and in a platform, one that has a config file needs no `stack init`."""
        stored = self._backend.stack_names(self.project.name)
        names = stored
        if self._lists_configured:
            names = sorted(
                {
                    *stored,
                    *set(self.project.configured_stacks()) - {name.rpartition("/")[2] for name in stored},
                }
            )
        return names or ([DEMO_STACK] if self.sandbox else [])

    @reads
    def summaries(self) -> list[StackSummary]:
        selected, found = self.selected(), []
        for name in self.stack_names():
            state = self._backend.stack(self.project.name, name)
            updated, count = checkpoint_summary(state)
            locked = bool(state.lock().holders())
            found.append(StackSummary(name, name == selected, updated, count, locked, state.is_interrupted()))
        return found

    @reads
    def overview(self, name: str, known: StackOverview | None = None) -> StackOverview:
        """Read what the backend says about a stack. A failure is its `problem`."""
        return read_overview(self._backend.stack(self.project.name, name), known)

    @reads
    def selected(self) -> str | None:
        """Return the selected stack, else the only stack."""
        names = self.stack_names()
        urls = [self.backend_url, backend_url(self.project)] if self.sandbox else [self.backend_url]
        chosen = (
            selection.selected_stack(self.project, url, self._backend.default_organization) for url in urls
        )
        return next((name for name in chosen if name in names), names[0] if len(names) == 1 else None)

    def select(self, name: str) -> None:
        selection.select_stack(
            self.project, self.backend_url, self._existing(name), self._backend.default_organization
        )

    @reads
    def shares_config(self, name: str) -> bool:
        """Whether a stack of another organization has the same short name, and so the same config file."""
        others = set(self._backend.stack_names(self.project.name)) - {name}
        return name.rpartition("/")[2] in {each.rpartition("/")[2] for each in others}

    @reads
    def guard_of(self, name: StackName) -> Guard:
        """Read the guard of any stack of the backend. Another project's config is known only from its history."""
        if name.project == self.project.name:
            return Guard(name.stack, guard_reason(self.project, name.stack))
        updates = self._backend.stack(*name).history.newest_first()
        config = next((each.config for each in updates if each.kind == Kind.UPDATE), {})
        return Guard(name.stack, f"{name} is guarded." if has_guard(config) else "")

    @reads
    def listed_name(self, name: str) -> str:
        """Return the name that the backend lists."""
        if found := self._in_organization(name):
            if found.project != self.project.name:
                raise StackdeckError(f'"{name}" is not a stack of the project {self.project.name}')
            return found.stack
        name = name.removeprefix("organization/").removeprefix(f"{self.project.name}/")
        check_stack_name(name)
        return name

    def _existing(self, name: str) -> str:
        name = self.listed_name(name)
        if name not in (names := self.stack_names()):
            others = f" The stacks: {', '.join(names)}." if names else ""
            raise MissingStackError(
                name,
                f'{self.project.name} has no stack "{name}" in {self.backend_url}',
                hint=f"Make it with `stackdeck stack init {name}`.{others}",
            )
        return name

    def _chosen(self, name: str | None) -> str:
        name = name or os.environ.get("PULUMI_STACK") or self.selected()
        if name is None:
            if names := self.stack_names():
                hint = f"Run `stackdeck stack select NAME`, or add -s NAME. The stacks: {', '.join(names)}."
                raise NoStackError("no stack is selected", hint=hint)
            raise NoStackError(
                f"{self.project.name} has no stack in {self.backend_url}",
                hint="Make one with `stackdeck stack init dev`.",
            )
        return self._existing(name)

    def _stack_of_any_project(self, name: str | None) -> StackState:
        name = name or self._chosen(None)
        if found := self._in_organization(name):
            return self._backend.stack(*found)
        match name.split("/"):
            case [stack] | ["organization", stack]:
                project = self.project.name
            case [project, stack] | ["organization", project, stack]:
                check_project_name(project)
            case _:
                raise StackdeckError(
                    f'"{name}" is not a stack name',
                    hint="Write STACK, PROJECT/STACK or organization/PROJECT/STACK.",
                )
        check_stack_name(stack)
        return self._backend.stack(project, stack)

    def _in_organization(self, name: str) -> StackName | None:
        """Read a name as a backend with organizations does. None for another backend."""
        default = self._backend.default_organization
        found = StackName.referenced(name, self.project.name, default) if default else None
        if found:
            without_organization(found.stack)
        return found
