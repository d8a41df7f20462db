"""The facade for projects, their stacks and the backend.

Coroutines run on the caller's event loop. Every other method blocks on files or the backend, so a front end
calls it in a thread.
"""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from engine.api.stack import Stack
from engine.deploy.session import StackSession, configured_provider
from engine.deploy.stack_references import StackReferences
from engine.model.backend_url import public_url
from engine.model.comparison import Comparison
from engine.model.errors import MissingStackError, NoStackError, StackdeckError, StackExistsError
from engine.model.overview import StackOverview
from engine.model.paths import PropertyPath
from engine.model.plan import Kind
from engine.model.record import Snapshot
from engine.model.references import StackName
from engine.model.update import StackSummary
from engine.model.values import Value
from engine.operations import state_edits
from engine.operations.compare_stacks import StackPair
from engine.operations.demo import DEMO_STACK, prepare_demo, prepare_platform_demo
from engine.operations.overview import read_overview
from engine.operations.ref_preview import project_at_ref
from engine.operations.secrets_providers import check_provider, check_provider_name, give_first_key
from engine.operations.state_move import DESTINATION_PASSPHRASE, StateMove
from engine.programs.languages import Languages
from engine.programs.python.interpreter import find_interpreter
from engine.programs.runner import Runner
from engine.project import config, selection
from engine.project.discovery import projects_below
from engine.project.git import without_credentials
from engine.project.guarding import Guard, guard_reason, has_guard, is_guarded, lifts_guard
from engine.project.installing import install_advice, install_dependencies
from engine.project.keys import key_path, typed
from engine.project.login import LOCAL_BACKEND, absolute_url, backend_identity, backend_url, login, logout
from engine.project.project import (
    Project,
    check_project_name,
    check_stack_name,
    load_project,
    without_organization,
)
from engine.project.scaffold import Template, create_project, load_template
from engine.project.template import templates
from engine.providers.external.environment import ProviderEnvironment
from engine.providers.packages.factory import ProviderFactory
from engine.providers.packages.pool import ProviderPool, built_in, built_in_observers
from engine.providers.plugins.cache import installed as installed_plugins
from engine.providers.plugins.cache import remove as remove_plugin
from engine.sandbox import Sandbox, sandbox_passphrase
from engine.secrets.passphrase import Keyring, Prompt, passphrases_from_environment
from engine.secrets.provider import SecretsProvider, uses_key_service
from engine.secrets.service import implied_provider, writing_vault
from engine.state.interface import StackState, checkpoint_summary
from engine.state.opening import open_backend, require_store, user_at
from engine.support.toolchains import entry_file
from engine.support.tools import Progress

if TYPE_CHECKING:
    from engine.operations.sdks import AddedSdk

__all__ = [
    "DEMO_STACK",
    "DESTINATION_PASSPHRASE",
    "LOCAL_BACKEND",
    "Guard",
    "OpenProject",
    "Project",
    "Sandbox",
    "Template",
    "add_hosts_sdk",
    "backend_url",
    "check_provider",
    "check_provider_name",
    "check_stack_name",
    "create_project",
    "entry_file",
    "guard_reason",
    "has_guard",
    "install_advice",
    "install_dependencies",
    "install_plugin",
    "installed_plugins",
    "is_guarded",
    "key_path",
    "lifts_guard",
    "load_project",
    "load_template",
    "log_in",
    "logout",
    "prepare_demo",
    "prepare_platform_demo",
    "projects_below",
    "remove_plugin",
    "templates",
    "typed",
    "who_am_i",
    "without_credentials",
]


def log_in(url: str) -> str:
    """Check that a backend is reachable, store it as the login, and return its absolute URL without a password."""
    url = absolute_url(url, None)
    open_backend(url).stack_names("stackdeck")
    login(url)
    return public_url(url)


def install_plugin(
    name: str, version: str, server: str, checksum: str, progress: Progress, file: Path | None
) -> None:
    from engine.providers.plugins import download

    download.install(name, version, server, {download.this_platform(): checksum}, progress, file)


def add_hosts_sdk(project: Project, *, force: bool = False) -> Path:
    from engine.operations import sdks

    return sdks.add_hosts_sdk(project, force=force)


def who_am_i(project: Project | None) -> tuple[str, str]:
    """The user's name, and the backend in effect."""
    url = backend_url(project)
    return user_at(url), public_url(url)


def keyrings(*, sandbox: bool, prompt: Prompt | None) -> tuple[Keyring, Keyring]:
    """Return the keyrings for config and for state. They differ only in the sandbox."""
    fallback = sandbox_passphrase() if sandbox else None
    for_config = Keyring(passphrases_from_environment(), prompt, fallback, sandboxed=sandbox)
    return for_config, Keyring([fallback], sandboxed=True) if fallback else for_config


class Shared(NamedTuple):
    """What the projects of a platform have in common: a passphrase is typed once, and an interpreter is reused."""

    keyrings: tuple[Keyring, Keyring]
    runner: Runner


class OpenProject:
    """A project and its stacks in one backend. With `sandbox`, that backend and the only cluster are the sandbox's."""

    def __init__(
        self,
        folder: Path,
        *,
        sandbox: bool = False,
        prompt: Prompt | None = None,
        shared: Shared | None = None,
    ) -> None:
        """`shared` is given to each project of a platform."""
        self.project = load_project(folder)
        self.sandbox = Sandbox() if sandbox else None
        url = self.sandbox.state_folder.as_uri() if self.sandbox else backend_url(self.project)
        self._backend = open_backend(url)
        self.backend_url = public_url(url)
        self.backend_identity = backend_identity(self.backend_url)
        self._config_keys, self._state_keys = (
            shared.keyrings if shared else keyrings(sandbox=sandbox, prompt=prompt)
        )
        self._runner = shared.runner if shared else None
        self._lists_configured = sandbox or shared is not None

    def unlock(self, passphrase: str, *, new: bool = False) -> None:
        """Add a passphrase. A `new` one must have been typed twice; any other is kept only if it proves correct."""
        self._config_keys.add(passphrase, new=new)

    def use_config_file(self, file: Path) -> None:
        """Give the stacks that are opened from now on this config file, in the place of their own."""
        self.project = replace(self.project, config_file=file.absolute())

    def use_inline_program(self, address: str) -> None:
        """Have the Automation API client at `address` run the program of the stacks that are opened from now on."""
        from engine.programs.inline import InlineRunner

        self._runner = InlineRunner(address)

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

    def summaries(self) -> list[StackSummary]:
        selected, found = self.selected(), []
        for name in self.stack_names():
            state = self._backend.stack(self.project.name, name)
            updated, count = checkpoint_summary(state)
            locked = bool(state.lock().holders())
            found.append(StackSummary(name, name == selected, updated, count, locked, state.is_interrupted()))
        return found

    def overview(self, name: str, known: StackOverview | None = None) -> StackOverview:
        """Read what the backend says about a stack. A failure is its `problem`."""
        return read_overview(self._backend.stack(self.project.name, name), known)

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

    def create_stack(self, name: str, secrets_provider: str = "") -> None:
        """Create a stack and select it. Without `secrets_provider`, it gets the one in its file, or the default."""
        name = self.listed_name(name)
        check_provider_name(secrets_provider, sandboxed=self.sandbox is not None)
        state = self._backend.stack(self.project.name, name)
        if not self.sandbox and not state.exists():
            has_service = implied_provider(state.keys(self._config_keys)) is not None
            give_first_key(self.project, name, secrets_provider, self._config_keys, has_service=has_service)
        if not self.ensure_stack(name):
            raise StackExistsError(name)
        self.select(name)

    def ensure_stack(self, name: str) -> bool:
        """Create a stack unless it exists, and return whether it was created."""
        state = self._backend.stack(self.project.name, name := self.listed_name(name))
        if state.exists():
            return False
        stored = state.load(missing_ok=True)
        provider = None if self.sandbox else config.load_settings(self.project, name).secrets_provider
        vault = writing_vault(state.keys(self._state_keys), provider)
        state.save(state.draft(stored, stored.checkpoint.with_snapshot(Snapshot(), vault)))
        return True

    async def remove_stack(self, name: str, *, force: bool = False, keep_config: bool = False) -> None:
        session = await asyncio.to_thread(self._session, name)
        was_selected = await asyncio.to_thread(self.selected) == session.state.name.stack
        is_shared = await asyncio.to_thread(self.shares_config, session.state.name.stack)
        await state_edits.remove_stack(session, force=force)
        # A sandbox stack shares its config file with the real stack, which still needs it.
        if not keep_config and not self.sandbox and not is_shared:
            self.project.stack_file(session.name).unlink(missing_ok=True)
        if was_selected:
            selection.select_stack(self.project, self.backend_url, None)

    def shares_config(self, name: str) -> bool:
        """Whether a stack of another organization has the same short name, and so the same config file."""
        others = set(self._backend.stack_names(self.project.name)) - {name}
        return name.rpartition("/")[2] in {each.rpartition("/")[2] for each in others}

    async def rename_stack(self, name: str | None, new_name: str) -> None:
        if self.sandbox:
            raise StackdeckError("a stack can't be renamed with --sandbox, since it shares its config file")
        session, new_name = await asyncio.to_thread(self._session, name), self.listed_name(new_name)
        old_file, new_file = self.project.stack_file(session.name), self.project.stack_file(new_name)
        if old_file.exists() and new_file.exists() and new_name not in self.stack_names():
            raise StackdeckError(f"{new_file.name} exists already", hint="Remove it, or choose another name.")
        await state_edits.rename_stack(session, self._backend.stack(self.project.name, new_name))
        if old_file.exists():
            old_file.rename(new_file)
        selection.select_stack(self.project, self.backend_url, new_name)

    def compare_stacks(self, source: str, target: str, *, ask: bool = False) -> Comparison:
        """Compare two stacks' config and state. Without `ask`, secrets are compared only if the passphrase is known."""
        return self._pair(source, target).compare(ask=ask)

    def copy_config(self, source: str, target: str, paths: Sequence[PropertyPath]) -> None:
        """Copy config values to `target`, all or none. One that `source` lacks is removed."""
        self._pair(source, target).copy_config(paths)

    def _pair(self, source: str, target: str) -> StackPair:
        return StackPair(
            load_project(self.project.root),
            self._backend,
            self._config_keys,
            self._state_keys,
            sandboxed=self.sandbox is not None,
            source=self.listed_name(source),
            target=self.listed_name(target),
        )

    def plan_move(
        self,
        source: str | None,
        destination: str | None,
        urns: Sequence[str],
        *,
        include_parents: bool = False,
        destination_prompt: Prompt | None = None,
    ) -> StateMove:
        """Plan a move of resources between two stacks of this backend. None stands for the selected stack."""

        def destination_keys(provider: SecretsProvider | None) -> Keyring:
            if uses_key_service(provider):
                return self._state_keys
            if not self.sandbox and DESTINATION_PASSPHRASE in os.environ:
                return Keyring([os.environ[DESTINATION_PASSPHRASE]])
            if provider is None or self._state_keys.opens(provider):
                return self._state_keys
            return Keyring(prompt=destination_prompt)

        origin, target = (
            require_store(self._stack_of_any_project(each), "state move") for each in (source, destination)
        )
        has_file = target.layout.project == self.project.name and not self.sandbox
        return StateMove(
            origin,
            target,
            urns,
            include_parents=include_parents,
            source_keys=self._state_keys,
            destination_keys=destination_keys,
            destination_provider=configured_provider(self.project, target.layout.stack) if has_file else None,
        )

    def guard_of(self, name: StackName) -> Guard:
        """Read the guard of any stack of the backend. Another project's config is known only from its history."""
        if name.project == self.project.name:
            return Guard(name.stack, guard_reason(self.project, name.stack))
        updates = self._backend.stack(*name).history.newest_first()
        config = next((each.config for each in updates if each.kind == Kind.UPDATE), {})
        return Guard(name.stack, f"{name} is guarded." if has_guard(config) else "")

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

    async def add_sdk(
        self,
        name: str,
        stack: str | None,
        source: str,
        version: str,
        progress: Progress,
        *,
        force: bool = False,
    ) -> "AddedSdk":
        """Generate a Python SDK for a Terraform provider. It needs no stack and no passphrase."""
        from engine.operations.sdks import add_terraform_sdk

        stack = stack or os.environ.get("PULUMI_STACK") or await asyncio.to_thread(self.selected)
        stack = stack and await asyncio.to_thread(self._existing, stack)
        flags = {key: value for key, value in (("source", source), ("version", version)) if value}
        return await add_terraform_sdk(self.project, stack, name, flags, progress, force=force)

    def open(self, name: str | None = None, secrets: Sequence[Value] = ()) -> "Stack":
        """Open the stack `name`, else PULUMI_STACK, else the selected one. `secrets` are extra values to mask."""
        kubeconfig, session = self.sandbox.kubeconfig if self.sandbox else None, self._session(name)
        session.redactor.learn(list(secrets))
        return Stack(session, built_in_observers(self.project.root, kubeconfig))

    @contextmanager
    def open_at(self, ref: str, name: str | None = None) -> Iterator["Stack"]:
        """Open a stack for previews of the program and the config in a Git commit. Close it inside the block.

        The backend, the selected stack and the passphrase are still the working project's.
        """
        name = self._chosen(name)
        with project_at_ref(self.project, ref) as at_ref:
            kubeconfig = self.sandbox.kubeconfig if self.sandbox else None
            observers = built_in_observers(at_ref.project.root, kubeconfig)
            yield Stack(self._session(name, at_ref.project), observers, at_ref)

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

    def _session(self, name: str | None, project: Project | None = None) -> StackSession:
        name, project = self._chosen(name), project or self.project
        kubeconfig = self.sandbox.kubeconfig if self.sandbox else None
        state = self._backend.stack(self.project.name, name)
        state.require_supported()
        references = StackReferences(
            self._backend, self.project.name, self._state_keys, lambda: not session.uses_key_service
        )
        environment = {"KUBECONFIG": str(kubeconfig)} if kubeconfig else {}
        provider_environment = ProviderEnvironment(
            project.name,
            project.root,
            project.program_folder,
            lambda: find_interpreter(session.program),
            environment,
            sandboxed=self.sandbox is not None,
            local_plugins=project.local_plugins,
        )
        session: StackSession = StackSession(
            project=project,
            name=state.name.short,
            state=state,
            providers=ProviderPool(
                {
                    **built_in(project.root, project.program_folder, kubeconfig),
                    "pulumi": lambda _: references,
                },
                ProviderFactory(provider_environment),
            ),
            runner=self._runner or Languages(),
            config_keys=state.keys(self._config_keys),
            state_keys=state.keys(self._state_keys),
            sandboxed=self.sandbox is not None,
            may_be_new=self._lists_configured,
            environment=environment,
        )
        return session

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

    def _in_organization(self, name: str) -> StackName | None:
        """Read a name as a backend with organizations does. None for another backend."""
        default = self._backend.default_organization
        found = StackName.referenced(name, self.project.name, default) if default else None
        if found:
            without_organization(found.stack)
        return found

    def listed_name(self, name: str) -> str:
        """Return the name that the backend lists."""
        if found := self._in_organization(name):
            if found.project != self.project.name:
                raise StackdeckError(f'"{name}" is not a stack of the project {self.project.name}')
            return found.stack
        name = name.removeprefix("organization/").removeprefix(f"{self.project.name}/")
        check_stack_name(name)
        return name
