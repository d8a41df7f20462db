"""The facade for projects and their stacks.

Coroutines run on the caller's event loop. Every other method blocks on files or the backend, so a front end
calls it in a thread.
"""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from engine.api.project_stacks import ProjectStacks
from engine.api.sessions import Shared, keyrings, new_session
from engine.api.stack import Stack
from engine.deploy.session import StackSession, configured_provider
from engine.model.access import Access, reads, restricted
from engine.model.comparison import Comparison
from engine.model.errors import StackdeckError, StackExistsError
from engine.model.paths import PropertyPath
from engine.model.record import Snapshot
from engine.model.references import StackName
from engine.model.values import Value
from engine.operations import state_edits
from engine.operations.compare_stacks import StackPair
from engine.operations.demo import DEMO_STACK, prepare_demo, prepare_platform_demo
from engine.operations.ref_preview import project_at_ref
from engine.operations.secrets_providers import check_provider, check_provider_name, give_first_key
from engine.operations.state_move import DESTINATION_PASSPHRASE, StateMove
from engine.project import config, selection
from engine.project.discovery import projects_below
from engine.project.git import without_credentials
from engine.project.guarding import Guard, guard_reason, has_guard, is_guarded, lifts_guard
from engine.project.installing import install_advice, install_dependencies
from engine.project.keys import key_path, typed
from engine.project.project import Project, check_stack_name, load_project
from engine.project.scaffold import Template, create_project, load_template
from engine.project.template import templates
from engine.providers.packages.pool import built_in_observers
from engine.sandbox import Sandbox
from engine.secrets.passphrase import Keyring, Prompt
from engine.secrets.provider import SecretsProvider, uses_key_service
from engine.secrets.service import implied_provider, writing_vault
from engine.state.opening import require_store
from engine.support.toolchains import entry_file
from engine.support.tools import Progress

if TYPE_CHECKING:
    from engine.operations.sdks import AddedSdk

__all__ = [
    "DEMO_STACK",
    "DESTINATION_PASSPHRASE",
    "Guard",
    "OpenProject",
    "Project",
    "Sandbox",
    "Template",
    "add_built_in_sdk",
    "check_provider",
    "check_provider_name",
    "check_stack_name",
    "create_project",
    "entry_file",
    "guard_reason",
    "has_guard",
    "install_advice",
    "install_dependencies",
    "is_guarded",
    "key_path",
    "lifts_guard",
    "load_project",
    "load_template",
    "prepare_demo",
    "prepare_platform_demo",
    "projects_below",
    "templates",
    "typed",
    "without_credentials",
]


def add_built_in_sdk(project: Project, package: str, *, force: bool = False) -> Path:
    from engine.operations import sdks

    return sdks.add_built_in_sdk(project, package, force=force)


@restricted
class OpenProject(ProjectStacks):
    """A project and its stacks in one backend. With `sandbox`, that backend and the only cluster are the sandbox's."""

    def __init__(
        self,
        folder: Path,
        *,
        sandbox: bool = False,
        prompt: Prompt | None = None,
        shared: Shared | None = None,
        access: Access = Access.FULL,
    ) -> None:
        """`shared` is given to each project of a platform."""
        super().__init__(
            folder, sandbox=sandbox, lists_configured=sandbox or shared is not None, access=access
        )
        self._config_keys, self._state_keys = (
            shared.keyrings if shared else keyrings(sandbox=sandbox, prompt=prompt)
        )
        self._runner = shared.runner if shared else None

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

    @reads
    def compare_stacks(self, source: str, target: str, *, ask: bool = False) -> Comparison:
        """Compare two stacks' config and state. Without `ask`, secrets are compared only if the passphrase is known."""
        if ask:
            self._access.require(Access.FULL)
        return self._pair(source, target).compare(ask=ask, needs_config=self._access < Access.FULL)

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

    @reads
    def open(self, name: str | None = None, secrets: Sequence[Value] = ()) -> "Stack":
        """Open the stack `name`, else PULUMI_STACK, else the selected one. `secrets` are extra values to mask."""
        kubeconfig, session = self.sandbox.kubeconfig if self.sandbox else None, self._session(name)
        session.redactor.learn(list(secrets))
        return Stack(session, built_in_observers(self.project.root, kubeconfig), access=self._access)

    @contextmanager
    def open_at(self, ref: str, name: str | None = None) -> Iterator["Stack"]:
        """Open a stack for previews of the program and the config in a Git commit. Close it inside the block.

        The backend, the selected stack and the passphrase are still the working project's.
        """
        name = self._chosen(name)
        with project_at_ref(self.project, ref) as at_ref:
            kubeconfig = self.sandbox.kubeconfig if self.sandbox else None
            observers = built_in_observers(at_ref.project.root, kubeconfig)
            yield Stack(self._session(name, at_ref.project), observers, at_ref, self._access)

    def _session(self, name: str | None, project: Project | None = None) -> StackSession:
        return new_session(
            project or self.project,
            self._backend,
            StackName(self.project.name, self._chosen(name)),
            (self._config_keys, self._state_keys),
            runner=self._runner,
            sandbox=self.sandbox,
            may_be_new=self._lists_configured,
            access=self._access,
        )
