"""Gives a new stack its key, and moves a stack to another. `engine.state.key_change` has the order of the writes."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from engine.deploy.session import StackSession, needs_recovery
from engine.model.errors import StackdeckError, StoreError
from engine.model.record import Snapshot
from engine.model.values import has_secret
from engine.project.config import StackSettings, load_settings
from engine.project.editing import reencrypting_config, set_secrets_provider
from engine.project.project import Project
from engine.secrets.key_services.url import is_passphrase, parse_key_url
from engine.secrets.passphrase import PASSPHRASE, Keyring, passphrases_from_environment
from engine.secrets.provider import CLOUD, Cipher, KeySource, SecretsProvider, Vault, cloud_provider
from engine.state import key_change
from engine.state.backend import StoreStack
from engine.state.opening import require_store
from engine.state.transaction import locked
from engine.support.parallel import run_parallel
from engine.support.tasks import uninterrupted


@dataclass(frozen=True, slots=True)
class KeyChange:
    rewritten: int
    """How many files of the history and the backups now have the new key."""
    left: dict[str, str]
    """The files that keep an earlier key, and why."""


def check_provider_name(name: str, *, sandboxed: bool) -> None:
    """Refuse a `--secrets-provider` that can't be used. It contacts nothing."""
    if is_passphrase(name):
        return
    parse_key_url(name)
    if sandboxed:
        raise StackdeckError(
            "a key service can't be chosen with --sandbox, since the real stack shares the config file",
            hint="The sandbox's state has a passphrase of its own.",
        )


def check_provider(name: str, *, sandboxed: bool) -> None:
    """Like `check_provider_name`, and try the key service with a data key that is then discarded."""
    check_provider_name(name, sandboxed=sandboxed)
    if not is_passphrase(name):
        Keyring().open(cloud_provider(name))


def give_first_key(
    project: Project, stack: str, wanted: str, keys: Keyring, *, has_service: bool = False
) -> None:
    """Prepare a new stack's file for the provider `wanted`. If that is empty or "default", the file chooses."""
    settings = load_settings(project, stack)
    written = settings.secrets_provider
    has = "" if written is None else written.state["url"] if written.type == CLOUD else PASSPHRASE
    wanted = has if wanted in ("", "default") else wanted
    if has and has != wanted:
        raise StackdeckError(
            f"{settings.file.name} names another secrets provider",
            hint="Leave out --secrets-provider, and then run `stackdeck stack change-secrets-provider`.",
        )
    if not is_passphrase(wanted) and (written is None or written.lacks_key):
        settings.require_room_for_a_key()
        set_secrets_provider(project, stack, keys.open(cloud_provider(wanted)).provider)
    elif has_service and wanted == PASSPHRASE and written is None:
        # A file that names nothing stands for the backend's secrets service.
        settings.require_room_for_a_key()
        set_secrets_provider(project, stack, keys.create().provider)


async def change_secrets_provider(
    session: StackSession, wanted: str, ask_new_passphrase: Callable[[], str]
) -> KeyChange:
    """Encrypt the config, the state, the history and the backups with a new key, or finish an interrupted change."""
    if session.sandboxed:
        raise StackdeckError(
            "the secrets provider can't be changed with --sandbox, since the real stack shares the config file"
        )
    check_provider_name(wanted, sandboxed=False)
    state = require_store(session.state, "stack change-secrets-provider")
    async with locked(state, take_over=True) as lock:
        # Not shielded, since the user may cancel a prompt.
        change = await asyncio.to_thread(_Change, session, state.under(lock), wanted, ask_new_passphrase)
        try:
            return await uninterrupted(asyncio.to_thread(change.write))
        except StoreError as error:
            hint = "Nothing is lost. When the backend works again, run the same command to finish."
            raise StoreError(error.diagnostic.message, hint=hint) from error


class _Change:
    """Making one opens the old keys, creates the new one, and writes nothing. It blocks."""

    def __init__(
        self, session: StackSession, state: StoreStack, wanted: str, ask_new_passphrase: Callable[[], str]
    ) -> None:
        if journal := state.journal():
            raise needs_recovery(journal)
        self._session, self._state, keys = session, state, session.state_keys
        stored, settings = state.load(), load_settings(session.project, session.name)
        checkpoint = stored.checkpoint
        _require_own_secrets(settings)
        interrupted = key_change.read_marker(state)
        if not interrupted:
            # A wrong passphrase or a denied key is reported before the user types a new passphrase.
            checkpoint.snapshot(keys)
            for key in settings.stored:
                settings.get(key, keys)
        self._providers = _with_keys([*interrupted, settings.secrets_provider, checkpoint.secrets_provider])

        new_keys = Keyring()
        if is_passphrase(wanted):
            # As in Pulumi, the environment's passphrase is the new one unless it is the old one.
            is_rotation = bool(self._providers) and self._providers[0].type == PASSPHRASE
            new_keys = Keyring(
                [] if is_rotation else passphrases_from_environment(), lambda _: ask_new_passphrase()
            )
        self._cipher = new_keys.create() if is_passphrase(wanted) else keys.open(cloud_provider(wanted))

        self._old = _OldKeys(keys, new_keys, self._providers)
        if len(interrupted) > 1 and (problem := self._old.problem_with(interrupted[0])):
            # Finishing without it would leave the rest of the history under the old key.
            raise key_change.needs_old_key(state, problem)
        self._reencryption = key_change.Reencryption(self._old.decrypt, self._cipher)
        if not checkpoint.deployment:
            checkpoint = checkpoint.with_snapshot(Snapshot(), Vault(keys))
        self._draft = state.draft(stored, self._reencryption.checkpoint(checkpoint))

    def write(self) -> KeyChange:
        session, state = self._session, self._state
        with reencrypting_config(
            session.project, session.name, self._old.decrypt, self._cipher
        ) as save_config:
            key_change.write_marker(state, [*self._providers, self._cipher.provider])
            state.save(self._draft)
            save_config()
        results: dict[str, bool | str] = {}
        for keys in key_change.past_files(state):
            results |= zip(keys, run_parallel(partial(self._rewrite, key) for key in keys), strict=True)
        key_change.remove_marker(state)
        left = {key: result for key, result in results.items() if isinstance(result, str)}
        return KeyChange(sum(result is True for result in results.values()), left)

    def _rewrite(self, key: str) -> bool | str:
        """Return whether the file was rewritten, or why it can't be."""
        blob = self._state.store.get(key)
        try:
            data = self._reencryption.past_file(key, blob.data) if blob else None
        except StackdeckError as error:
            return error.diagnostic.message
        if data is not None:
            self._state.store.put(key, data)
        return data is not None


class _OldKeys:
    """The keys that a stack's files were encrypted with. Only making one prompts, and only for `providers`."""

    def __init__(self, keys: KeySource, new_keys: Keyring, providers: Iterable[SecretsProvider]) -> None:
        self._keys = keys
        self._new_keys = new_keys
        self._lock = threading.Lock()
        self._opened: list[tuple[SecretsProvider, Cipher | StackdeckError]] = []
        for provider in providers:
            self._open(provider, may_ask=True)

    def decrypt(self, provider: SecretsProvider | None, text: str) -> str:
        if provider:
            if isinstance(found := self._open(provider, may_ask=False), StackdeckError):
                raise found
            return found.decrypt(text)
        for _, found in self._opened:
            if not isinstance(found, StackdeckError):
                with suppress(StackdeckError):
                    return found.decrypt(text)
        raise StackdeckError("it has a secret that none of the available keys decrypts")

    def problem_with(self, provider: SecretsProvider) -> str:
        """Say why a key is not available. Empty if it is."""
        found = self._open(provider, may_ask=False)
        return found.diagnostic.message if isinstance(found, StackdeckError) else ""

    def _open(self, provider: SecretsProvider, *, may_ask: bool) -> Cipher | StackdeckError:
        with self._lock:
            found = next((each for known, each in self._opened if known == provider), None)
            if found is None:
                try:
                    found = self._cipher_of(provider, may_ask=may_ask)
                except StackdeckError as error:
                    found = error
                self._opened.append((provider, found))
            return found

    def _cipher_of(self, provider: SecretsProvider, *, may_ask: bool) -> Cipher:
        if provider.type == PASSPHRASE:
            # An interrupted change has left files under the new passphrase.
            if self._new_keys.opens(provider):
                return self._new_keys.open(provider)
            if not may_ask and not self._keys.opens(provider):
                raise StackdeckError("it was encrypted with an earlier passphrase")
        return self._keys.open(provider)


def _with_keys(providers: Iterable[SecretsProvider | None]) -> list[SecretsProvider]:
    found: list[SecretsProvider] = []
    for provider in providers:
        if provider and not provider.lacks_key and provider not in found:
            found.append(provider)
    return found


def _require_own_secrets(settings: StackSettings) -> None:
    for key, value in settings.masked().items():
        if has_secret(value) and settings.is_inherited(key):
            raise StackdeckError(
                f"`{key}` is a secret in the project's file, which other stacks share",
                hint=f"Move it to {settings.file.name} first.",
                location=settings.locations[key],
            )
