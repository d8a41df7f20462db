"""The facade for one open stack.

Coroutines run on the caller's event loop. Every other method blocks on files or the backend, so a front end
calls it in a thread.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from engine.deploy.applier import Controls
from engine.deploy.session import StackSession, needs_recovery
from engine.model.access import Access, needs, reads, restricted
from engine.model.action import ActionRequest, PreparedAction
from engine.model.errors import StackdeckError
from engine.model.events import Listener, ignore
from engine.model.git import Checkout
from engine.model.holder import LockHolder
from engine.model.paths import NamedPath, PropertyPath
from engine.model.plan import Plan, Request, Step, Target
from engine.model.property_origin import PropertyOrigin
from engine.model.readers import Readers
from engine.model.record import Snapshot
from engine.model.recovery import Choice, Interrupted, Recovery
from engine.model.references import PlannedOutputs, StackName
from engine.model.update import BROWSER, VIA, Update, UpdateReport
from engine.model.urn import Urn
from engine.model.values import Props, Value, has_secret
from engine.operations import actions, reading, recover, secrets_providers, state_edits
from engine.operations.git_context import GitContextReader
from engine.operations.last_change import last_change
from engine.operations.live import LiveView
from engine.operations.preview import preview
from engine.operations.ref_preview import ProjectAtRef, require_planned_commit
from engine.operations.update import update
from engine.planning import snapshot_edits
from engine.project import config, guarding
from engine.project.changes import check_changes
from engine.project.editing import write_config
from engine.project.git_queries import read_checkout
from engine.project.keys import key_path
from engine.project.project import Project
from engine.providers.base.call_context import provides_context
from engine.providers.base.observer import ObserverFactory
from engine.secrets.masking import mask_in_logs, masks_errors
from engine.secrets.provider import Vault
from engine.secrets.service import writing_vault
from engine.state.lock import locked_error
from engine.state.saved_plan import dump_plan, load_plan

if TYPE_CHECKING:
    from engine.operations.watch import SaveWatcher

__all__ = ["Controls", "LiveView", "Stack"]


@restricted
@masks_errors
@provides_context
class Stack:
    """One stack. It keeps its program's interpreter and its providers warm until it is closed."""

    def __init__(
        self,
        session: StackSession,
        observers: Mapping[str, ObserverFactory] | None = None,
        at_ref: ProjectAtRef | None = None,
        access: Access = Access.FULL,
    ) -> None:
        self._access = access
        self._origin = {} if access is Access.FULL else {VIA: BROWSER}
        self._session = session
        self._at_ref = at_ref
        self._git = GitContextReader(session.state.history)
        self._observers = observers or {}
        self._state = session.state
        self._secrets = session.secrets
        self.name = session.state.name.stack
        """As the backend lists it, with its organization unless that is the default one."""
        mask_in_logs(self._secrets)

    @property
    def access(self) -> Access:
        return self._access

    @property
    def project(self) -> Project:
        return self._session.project

    @property
    def label(self) -> str:
        return str(self._state.name)

    @property
    def backend_url(self) -> str:
        return self._state.url

    @reads
    async def warm_up(self) -> None:
        """Start up ahead of the first preview, while the caller waits for other things."""
        await self._session.warm_up()

    @reads
    async def close(self) -> None:
        await self._session.runner.close()
        await self._session.providers.close()

    @reads
    async def release(self) -> None:
        """Free the memory, connections and processes that make the next preview fast. The stack stays open."""
        self._session.release()
        await self.close()

    # Planning and applying

    @reads
    async def preview(
        self,
        request: Request | None = None,
        listener: Listener = ignore,
        planned_outputs: PlannedOutputs | None = None,
        *,
        ignored_readers: Collection[StackName] = (),
    ) -> Plan:
        """Compute a plan. Program and resource errors are in the plan; errors before the program starts are raised.

        The plan doesn't warn that the stacks in `ignored_readers` read outputs which it takes away.
        """
        if request and request.is_import:
            # It could read any object that the credentials reach.
            self._access.require(Access.FULL)
        return await preview(
            self._session,
            request or Request(),
            listener,
            self._git,
            self._at_ref,
            planned_outputs,
            ignored_readers,
        )

    @reads
    def forget_answers(self) -> None:
        """Make the next preview ask the providers everything again."""
        self._session.forget()

    @needs(Access.UPDATE)
    async def apply(
        self,
        approved: Plan | Request,
        listener: Listener = ignore,
        controls: Controls | None = None,
        message: str = "",
    ) -> UpdateReport:
        if not isinstance(approved, Plan) or approved.request.is_import:
            self._access.require(Access.FULL)
        self._require_checkout()
        if isinstance(approved, Plan):
            await asyncio.to_thread(require_planned_commit, approved, self.project.root)
        controls = controls or Controls(asyncio.Event())
        controls = replace(controls, origin={**controls.origin, **self._origin})
        return await update(self._session, approved, listener, controls, message)

    @needs(Access.UPDATE)
    async def prepare_action(self, request: ActionRequest) -> PreparedAction:
        """Read the live object and say what the action would do, or refuse it. It changes nothing."""
        self._require_checkout()
        return await actions.prepare_action(self._session, request)

    @needs(Access.UPDATE)
    async def run_action(self, approved: PreparedAction) -> Update:
        """Do exactly what was prepared, and return its history entry."""
        self._require_checkout()
        return await actions.run_action(self._session, approved, self._origin)

    def _require_checkout(self) -> None:
        if self._at_ref:
            raise StackdeckError(
                f"{self._at_ref.ref} can only be previewed", hint="Check it out to update it."
            )

    async def ensure_key(self) -> bool:
        """Give the state a key if it has none, and return whether it changed.

        Without a key, a plan that holds secrets has a different id in each process.
        """
        return await state_edits.ensure_key(self._session)

    def dump_plan(self, plan: Plan) -> bytes:
        if self._at_ref:
            self._at_ref.require_portable(plan)
        return dump_plan(plan, self._session.vault(self._session.load().checkpoint))

    def load_plan(self, data: bytes, name: str) -> Plan:
        return load_plan(data, name, self._session.state_keys)

    def declaration(self, plan: Plan, step: Step) -> str:
        """The code for a resource that `plan` imports."""
        provider = next(each.record for each in plan.steps if each.record.ref == step.record.provider)
        return self._session.providers.get(step.urn.package, provider.inputs).declaration(step.record)

    @reads
    def watcher(self, on_save: Callable[[], None]) -> "SaveWatcher":
        from engine.operations.watch import SaveWatcher

        return SaveWatcher(
            self.project.root, [self.project.file, self.project.stack_file(self.name)], on_save
        )

    @reads
    def live(self, on_change: Callable[[], None]) -> LiveView:
        """Open a live view, which the caller must close."""
        return reading.MaskedLiveView(self._session, self._observers, on_change, self._access)

    # Reading

    @reads
    def stamp(self) -> object:
        """Return a cheap value that changes whenever anyone locks, unlocks or writes the stack."""
        return self._state.stamp()

    @reads
    def snapshot(self, *, reveal: bool = False) -> Snapshot:
        """Read the state. Unless `reveal` is set, secrets are masked and no passphrase is needed."""
        if reveal:
            self._access.require(Access.FULL)
        return reading.snapshot(self._session, reveal=reveal)

    @reads
    def targets(self) -> list[Target]:
        """What the stack is pinned to."""
        providers = {record.id for record in self._session.snapshot(None).records}
        return list(dict.fromkeys(pin for id_, pin in self._state.pins().items() if id_ in providers))

    @reads
    def referenced(self, text: str) -> StackName | None:
        """Read the name that this stack's program gave a `StackReference`. It doesn't block."""
        return StackName.referenced(text, self.project.name, self._state.default_organization)

    @reads
    def readers(self) -> Readers:
        """Find the stacks of the backend whose state refers to this one. It needs no passphrase."""
        return self._state.readers()

    @reads
    def history(self) -> list[Update]:
        """Newest first."""
        return reading.history(self._session)

    @reads
    def history_page(self, size: int, page: int) -> list[Update]:
        """Newest first. Pages count from 1, and later ones are not read."""
        return reading.history_page(self._session, size, page)

    def past_secrets(self, update: Update) -> Props:
        """Decrypt the values of an update's config that have secrets, as far as today's key opens them."""
        return reading.past_secrets(self._session, update)

    @reads
    def tags(self) -> dict[str, str]:
        return self._state.tags()

    def set_tag(self, name: str, value: str | None) -> None:
        """Set a tag, or remove it for None."""
        self._state.set_tag(name, value)

    @reads
    def report(self, version: int) -> UpdateReport:
        """Read the report of a past update, with secrets masked."""
        return reading.report(self._session, version)

    @reads
    def compare(self, earlier: int, later: int) -> tuple[list[Step], Props, Props]:
        """The steps from one update's state to another's, and the outputs of both.

        A change to a secret shows only if the passphrase is available.
        """
        return reading.compare(self._session, earlier, later)

    @reads
    def checkout(self) -> Checkout | None:
        """Read the branch, the commit and the count of changed files. None outside a Git repository."""
        if self._at_ref:
            return Checkout("", self._at_ref.commit)
        found = read_checkout(self.project.root)
        return found and replace(found, branch=self._secrets.mask(found.branch))

    @reads
    def last_change(self, urn: Urn, path: NamedPath, plan: Plan | None = None) -> PropertyOrigin | None:
        """Find the update that last changed an input of a resource or of a part. None if the history has none.

        With `plan`, the URN and the path's positions are that plan's. Otherwise they are the state's.
        """
        return last_change(self._session, urn, path, plan)

    @reads
    def require_writable(self) -> None:
        """Raise early, as an update would, if the stack is locked or needs recovery."""
        if holders := self.holders():
            raise locked_error(holders)
        stamp = self.stamp()
        journal = self._state.journal()
        if journal or self._session.load().checkpoint.deployment.get("pending_operations"):
            # The journal may belong to an update that has just started.
            holders = self.holders()
            raise locked_error(holders) if holders or self.stamp() != stamp else needs_recovery(journal)

    @reads
    def holders(self) -> list[LockHolder]:
        return self._state.lock().holders()

    # Config

    @reads
    def config(self, *, reveal: bool = False) -> Props:
        """Return the config by full key."""
        if reveal:
            self._access.require(Access.FULL)
        settings = config.load_settings(self.project, self.name)
        return settings.decrypt(self._session.config_keys).values if reveal else settings.masked()

    @reads
    def is_guarded(self) -> bool:
        """Whether the config guards the stack. It raises if that can't be read, and needs no passphrase."""
        return guarding.is_guarded(self.project, self.name)

    @reads
    def guard_reason(self) -> str:
        """Say why every approval takes the stack's name. Empty only if the stack is known to be unguarded."""
        return guarding.guard_reason(self.project, self.name)

    def get_config(self, key: str, *, path: bool = False) -> Value:
        return config.load_settings(self.project, self.name).get(key, self._session.config_keys, path=path)

    def set_config(self, key: str, value: str, *, secret: bool = False, path: bool = False) -> None:
        guarding.require_valid_guard(key_path(key, self.project.name, path=path), value, secret=secret)
        vault = self._config_vault() if secret else None
        config.set_config(self.project, self.name, key, value, path=path, vault=vault)

    def change_config(self, changes: Mapping[PropertyPath, Value]) -> None:
        """Make all of `changes` in one write, or none. ABSENT removes a value, and each `Secret` is encrypted."""
        check_changes(self.project, changes)
        is_secret = has_secret(list(changes.values()))
        vault = self._config_vault() if is_secret else Vault(self._session.config_keys, None)
        write_config(self.project, self.name, changes, vault, {})

    def _config_vault(self) -> Vault:
        settings = config.load_settings(self.project, self.name)
        provider = settings.secrets_provider
        if self._session.sandboxed:
            settings.require_room_for_a_key()
        elif provider is None:
            provider = self._session.load().checkpoint.secrets_provider
        return writing_vault(self._session.config_keys, provider)

    def remove_config(self, key: str, *, path: bool = False) -> None:
        config.remove_config(self.project, self.name, key, path=path)

    # Repairing

    async def examine(self) -> Recovery:
        return await recover.examine(self._session)

    async def recover(self, choices: Mapping[str, Choice]) -> tuple[Interrupted, ...]:
        return await recover.recover(self._session, choices)

    def cancel(self) -> None:
        """Remove every lock. A journal that was left still needs a recovery."""
        self._state.lock().break_all()

    async def retarget(self, *, write: bool) -> dict[Urn, tuple[Target | None, Target]]:
        return await state_edits.retarget(self._session, write=write)

    async def change_secrets_provider(
        self, provider: str, ask_new_passphrase: Callable[[], str]
    ) -> secrets_providers.KeyChange:
        return await secrets_providers.change_secrets_provider(self._session, provider, ask_new_passphrase)

    def export_state(self, *, show_secrets: bool = False) -> bytes:
        return state_edits.export_state(self._session, show_secrets=show_secrets)

    async def import_state(self, data: bytes, name: str) -> None:
        await state_edits.import_state(self._session, data, name)

    async def forget(self, urn: str, *, force: bool = False, with_dependents: bool = False) -> None:
        await state_edits.edit_state(
            self._session,
            lambda state: snapshot_edits.forgotten(state, urn, force=force, with_dependents=with_dependents),
        )

    async def rename(self, urn: str, name: str) -> None:
        await state_edits.edit_state(self._session, lambda state: snapshot_edits.renamed(state, urn, name))

    async def protect(self, urns: Sequence[str] | None, protect: bool) -> None:
        """Set or clear protection on `urns`, or on every resource for None."""
        await state_edits.edit_state(
            self._session, lambda state: snapshot_edits.protected(state, urns, protect)
        )
