"""One open stack, and the inputs that every operation reads from it at its start."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from engine.deploy.secret_marks import Searched, SecretMarks
from engine.model.access import Access
from engine.model.credentials import config_with_credentials_marked
from engine.model.drift import ObjectRead
from engine.model.errors import NeedsRecoveryError, PassphraseError, StackdeckError
from engine.model.plan import Step, Target
from engine.model.plugin import PLUGIN, TERRAFORM
from engine.model.record import Record, Snapshot
from engine.model.redaction import Redactor
from engine.model.update import UpdateReport
from engine.model.urn import Urn
from engine.model.values import has_secret, reveal
from engine.programs.runner import Program, Runner
from engine.project.config import Config, StackSettings, load_settings
from engine.project.guarding import GUARD_KEY, read_guard
from engine.project.project import Project, load_project
from engine.providers.base.provider import ObjectCache
from engine.providers.packages.pool import ProviderPool
from engine.secrets.provider import KeySource, SecretsProvider, Vault, uses_key_service
from engine.secrets.service import decrypt_ahead, writing_vault
from engine.state.checkpoint import Checkpoint
from engine.state.interface import StackState, StoredCheckpoint
from engine.state.journal import StoredJournal
from engine.state.key_change import require_no_key_change
from engine.state.move_journal import MoveJournal
from engine.state.working_state import WorkingState
from engine.support.memo import Memo
from engine.support.parallel import run_parallel

_PROVIDERS = "stackdeck:providers"
_HARMLESS_CONFIG = ("pulumi:tags", "pulumi:template", "pulumi:disable-default-providers", _PROVIDERS)


@dataclass(frozen=True, slots=True)
class OperationInputs:
    """Everything that an operation reads before it does anything."""

    project: Project
    stack: str
    settings: StackSettings
    config: Config
    stored: StoredCheckpoint
    snapshot: Snapshot
    journal: StoredJournal | None
    pins: dict[str, Target]
    vault: Vault
    redactor: Redactor
    seed: str
    """Derived from the state, so two previews of one state generate the same names, and no two updates do."""
    choices: dict[str, str]
    default_organization: str | None = None

    @property
    def is_interrupted(self) -> bool:
        return self.journal is not None or bool(self.snapshot.pending)

    def require_settled(self) -> None:
        if self.is_interrupted:
            raise needs_recovery(self.journal)

    def chosen_for(self, package: str) -> str:
        """What the stack's config puts in the place of the package's usual provider, if anything."""
        return self.choices.get(package, "")

    def allows_default_provider(self, package: str) -> bool:
        listed = reveal(self.config.values.get("pulumi:disable-default-providers") or [])
        try:
            return {package, "*"}.isdisjoint(json.loads(listed) if isinstance(listed, str) else listed)
        except (ValueError, TypeError):
            raise StackdeckError("the config value pulumi:disable-default-providers must be a list") from None


@dataclass
class StackSession:
    project: Project
    name: str
    state: StackState
    providers: ProviderPool
    runner: Runner
    config_keys: KeySource
    state_keys: KeySource
    access: Access = Access.FULL
    sandboxed: bool = False
    """A sandboxed stack's state has a passphrase of its own."""
    may_be_new: bool = False
    """The stack may not be in the backend yet. Its first update creates it."""
    environment: dict[str, str] = field(default_factory=dict)
    """Environment variables for the program."""
    unchanged: Memo[Any] = field(default_factory=Memo)
    """The resources that earlier previews found unchanged."""
    caches: dict[str, ObjectCache] = field(default_factory=dict)
    """The workbench's watches, by the id of a provider's record."""
    reads: dict[Urn, ObjectRead] = field(default_factory=dict)
    """What the workbench last found for the objects that it doesn't watch."""
    secrets: Redactor = field(default_factory=Redactor)
    """Every secret that any operation has seen, for masking what leaves the facade."""
    searched: Searched = field(default_factory=Memo)
    """What earlier previews have searched for secrets."""
    latest_rollback: tuple[str, UpdateReport | None] | None = None
    """A state's digest, and its latest change if that is a rollback."""
    recent_moves: tuple[str, Mapping[Urn, Step]] | None = None
    """A state's digest, and the steps of each `state move` since its last update."""
    uses_key_service: bool = False
    """As of the last operation's start. Such a stack never asks for a passphrase."""
    redactor: Redactor = field(init=False)
    """The secrets that are in neither the config nor the state."""
    _stored: StoredCheckpoint | None = None
    _decoded: tuple[str, Snapshot, Redactor] | None = None

    def __post_init__(self) -> None:
        self.redactor = Redactor(self.secrets)

    async def start(self, *, with_config: bool = True) -> OperationInputs:
        """Read an operation's inputs. Without config, a passphrase is needed only for secrets in the state."""
        self.providers.prune()
        return await asyncio.to_thread(self.read, with_config)

    def current_reads(self, records: Iterable[Record], state: str) -> dict[Urn, ObjectRead]:
        """Return the reads that apply to these records, of the state with this digest."""
        return {
            record.urn: read
            for record in (records if self.reads else ())
            if record.has_managed_object
            and (read := self.reads.get(record.urn))
            and read.holds_for(record, state)
        }

    def forget(self) -> None:
        """Drop every cached answer, so that the next preview asks again."""
        self.providers.forget()
        self.unchanged.clear()

    def release(self) -> None:
        self.forget()
        self.searched.clear()
        self._stored = self._decoded = None

    async def warm_up(self) -> None:
        """Start the program's interpreter ahead of a run. Errors are ignored, since the run reports them."""
        with suppress(StackdeckError):
            await self.runner.warm_up(self.program)

    def read(self, with_config: bool) -> OperationInputs:
        """Read an operation's inputs. It blocks, and touches no provider, so it is safe while an operation runs."""
        project = replace(load_project(self.project.root), config_file=self.project.config_file)
        if (project.name, project.backend_url) != (self.project.name, self.project.backend_url):
            raise StackdeckError(
                f"{project.file.name} now names another project or backend", hint="Start Stackdeck again."
            )
        if project.local_plugins != self.project.local_plugins:
            raise StackdeckError(
                f"{project.file.name} now names other plugins", hint="Start Stackdeck again."
            )
        self.project = project
        settings = load_settings(project, self.name)
        for key in settings.stored:
            if key.startswith(("pulumi:", "stackdeck:")) and key not in (*_HARMLESS_CONFIG, GUARD_KEY):
                raise StackdeckError(
                    f"the config key {key} is not supported", location=settings.locations[key]
                )
        read_guard(settings)
        stored, journal, all_pins = self._read_store()
        try:
            return self._decode(settings, stored, journal, all_pins, with_config)
        except PassphraseError:
            # The state and the config may be under two passphrases.
            require_no_key_change(self.state)
            raise

    def _decode(
        self,
        settings: StackSettings,
        stored: StoredCheckpoint,
        journal: StoredJournal | None,
        all_pins: dict[str, Target],
        with_config: bool,
    ) -> OperationInputs:
        project, decoded = settings.project, self._decoded
        if decoded is None or decoded[0] != stored.digest:
            decoded = stored.digest, stored.checkpoint.snapshot(self.state_keys), self.redactor.copy()
            SecretMarks(decoded[2]).learn(
                [*decoded[1].records, *(each.record for each in decoded[1].pending)]
            )
            self._decoded = decoded
        snapshot, redactor = decoded[1], decoded[2].copy()
        self._require_own(snapshot)
        config = settings.decrypt(self.config_keys) if with_config else Config({})
        _learn_config(redactor, config if with_config else self._readable_config(settings), project.name)
        secrets_provider = (
            stored.checkpoint.secrets_provider
            or (journal and journal.secrets_provider)
            or (None if self.sandboxed else settings.secrets_provider)
        )
        providers = {record.id for record in snapshot.records if record.urn.is_provider}
        pins = {id_: pin for id_, pin in all_pins.items() if id_ in providers or journal}
        seed = hashlib.sha256(f"{stored.key} {stored.digest}".encode()).hexdigest()
        vault = writing_vault(self.state_keys, secrets_provider)
        self.uses_key_service = vault.uses_key_service
        return OperationInputs(
            project,
            self.name,
            settings,
            config,
            stored,
            snapshot,
            journal,
            pins,
            vault,
            redactor,
            seed,
            _choices(config, settings),
            self.state.default_organization,
        )

    def vault(self, checkpoint: Checkpoint) -> Vault:
        """Return the vault for writing `checkpoint`. One without a key takes the key service that the config names."""
        provider = checkpoint.secrets_provider
        if provider is None and not self.sandboxed:
            provider = configured_key_service(self.project, self.name)
        return writing_vault(self.state_keys, provider)

    def known_marks(self) -> SecretMarks:
        """Get marks for the secrets seen so far, and the config's if they decrypt without a prompt. It blocks."""
        redactor = self.secrets.copy()
        try:
            config = self._readable_config(load_settings(self.project, self.name))
            _learn_config(redactor, config, self.project.name)
        except StackdeckError:
            if self.access < Access.FULL:
                raise
        return SecretMarks(redactor)

    def _readable_config(self, settings: StackSettings) -> Config:
        """Read the config for masking only, so a value that is missing, damaged or locked is no error.

        Below full access it is one, since older files may have that value in the clear.
        """
        values, provider = settings.masked(), settings.provider_for(self.config_keys)
        with suppress(StackdeckError):
            decrypt_ahead(self.config_keys, provider, settings.stored, is_config=True)
        for key in [key for key, value in values.items() if has_secret(value)]:
            if self.access < Access.FULL:
                values[key] = settings.get(key, self.config_keys)
                continue
            with suppress(StackdeckError):
                if provider and self.config_keys.opens(provider):
                    values[key] = settings.get(key, self.config_keys)
        return Config(values)

    def _read_store(self) -> tuple[StoredCheckpoint, StoredJournal | None, dict[str, Target]]:
        calls: list[Callable[[], Any]] = [self.load, self.state.journal, self.state.pins]
        stored, journal, pins = run_parallel(calls)
        return stored, journal, pins

    def load(self) -> StoredCheckpoint:
        self._stored = stored = self.state.load(missing_ok=self.may_be_new, known=self._stored)
        return stored

    def snapshot(self, keyring: KeySource | None) -> Snapshot:
        """The state as it is now, with what a running or interrupted update has done so far."""
        stored, journal = self.load(), self.state.journal()
        return replayed(stored.checkpoint.snapshot(keyring), stored, journal, keyring)

    def _require_own(self, snapshot: Snapshot) -> None:
        """Refuse another project's stack, which a plan would delete. In the flat layout projects share stack names."""
        owner = next((record.urn.project for record in snapshot.records), self.project.name)
        if owner != self.project.name:
            raise StackdeckError(
                f'the stack "{self.name}" holds resources of the project "{owner}", not "{self.project.name}"',
                hint="Choose another stack name, or restore the project's name.",
            )

    @property
    def program(self) -> Program:
        project = self.project
        return Program(project.name, project.root, project.main, project.runtime, project.runtime_options)


def configured_provider(project: Project, stack: str) -> SecretsProvider | None:
    """Return the secrets provider in a stack's file. The state can be repaired while that file has an error."""
    with suppress(StackdeckError):
        return load_settings(project, stack).secrets_provider
    return None


def configured_key_service(project: Project, stack: str) -> SecretsProvider | None:
    provider = configured_provider(project, stack)
    return provider if uses_key_service(provider) else None


def _learn_config(redactor: Redactor, config: Config, project: str) -> None:
    redactor.learn(config.values, declared=True)
    redactor.learn(config_with_credentials_marked(config.values, project))


def _choices(config: Config, settings: StackSettings) -> dict[str, str]:
    chosen = reveal(config.values.get(_PROVIDERS) or {})
    if not isinstance(chosen, dict) or any(
        each != PLUGIN and (package, each) != ("aws", TERRAFORM) for package, each in chosen.items()
    ):
        raise StackdeckError(
            f'{_PROVIDERS} must map packages to "{PLUGIN}", or aws to "{TERRAFORM}"',
            hint=f"Write it like `{_PROVIDERS}: {{kubernetes: {PLUGIN}}}`.",
            location=settings.locations.get(_PROVIDERS),
        )
    return chosen


def replay(snapshot: Snapshot, journal: StoredJournal, keyring: KeySource | None) -> WorkingState:
    working_state = WorkingState(snapshot.records)
    for entry in journal.entries(keyring):
        working_state.apply(entry)
    return working_state


def replayed(
    snapshot: Snapshot, stored: StoredCheckpoint, journal: StoredJournal | None, keyring: KeySource | None
) -> Snapshot:
    return (
        replay(snapshot, journal, keyring).snapshot()
        if journal and journal.extends(stored.digest)
        else snapshot
    )


def needs_recovery(journal: StoredJournal | None = None) -> NeedsRecoveryError:
    if journal and journal.is_move:
        move, _ = MoveJournal.read(journal)
        return NeedsRecoveryError(
            f"a move of resources from {move.source.name} to {move.destination.name} was interrupted",
            hint="Run `stackdeck recover` to finish it.",
        )
    return NeedsRecoveryError(
        "an earlier update was interrupted, and what it did isn't in the state yet",
        hint="Run `stackdeck recover`.",
    )
