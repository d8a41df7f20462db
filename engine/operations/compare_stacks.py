"""Reads two stacks of a project to compare them, and copies config from one to the other.

No program runs and no provider is contacted.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from engine.deploy.secret_marks import SecretMarks
from engine.deploy.session import replayed
from engine.model.comparison import Comparison
from engine.model.credentials import config_with_credentials_marked
from engine.model.errors import NoStackError, StackdeckError
from engine.model.paths import PropertyPath
from engine.model.record import Snapshot
from engine.model.redaction import Redactor
from engine.model.values import Props, has_secret
from engine.project.config import load_settings
from engine.project.copying import copy_config
from engine.project.project import Project
from engine.review.comparison import ComparedStack, compare_stacks
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import KeySource, SecretsProvider
from engine.secrets.service import writing_vault
from engine.state.interface import Backend


@dataclass(frozen=True)
class StackPair:
    """Two stacks, each of which is in the backend or has a config file."""

    project: Project
    backend: Backend
    config_keys: Keyring
    state_keys: Keyring
    sandboxed: bool
    source: str
    target: str

    def compare(self, *, ask: bool, needs_config: bool = False) -> Comparison:
        """With `ask`, a missing passphrase is asked for. Otherwise the secrets that need it are not compared.

        With `needs_config`, a config secret that can't be opened is an error, since it couldn't be masked elsewhere.
        """
        self._check_names()
        names = self.source, self.target
        read = [
            ComparedStack(name, self._config(name, ask, needs_config), self._snapshot(name, ask))
            for name in names
        ]
        # What is secret in one stack is masked in both.
        redactor = Redactor()
        marks = SecretMarks(redactor)
        for each in read:
            redactor.learn(each.config, declared=True)
            marks.learn(each.snapshot.records)
        # Marking one stack can find more secrets, which the other may hold too. So both are marked twice.
        snapshots = [marks.snapshot(each.snapshot) for each in read]
        source, target = (
            ComparedStack(each.name, marks.props(each.config), marks.snapshot(snapshot))
            for each, snapshot in zip(read, snapshots, strict=True)
        )
        return compare_stacks(self.project.name, source, target)

    def copy_config(self, paths: Sequence[PropertyPath]) -> None:
        self._check_names()
        settings = load_settings(self.project, self.target)
        provider = settings.secrets_provider
        if self.sandboxed:
            settings.require_room_for_a_key()
        elif provider is None:
            state = self.backend.stack(self.project.name, self.target)
            provider = state.load(missing_ok=True).checkpoint.secrets_provider
        copy_config(
            self.project,
            self.source,
            self.target,
            paths,
            writing_vault(self._config_keys(self.target), provider),
            self._config_keys(self.source),
        )

    def _config_keys(self, name: str) -> KeySource:
        return self.backend.stack(self.project.name, name).keys(self.config_keys)

    def _check_names(self) -> None:
        names = sorted({*self.backend.stack_names(self.project.name), *self.project.configured_stacks()})
        for name in self.source, self.target:
            if name not in names:
                hint = (
                    f"The stacks: {', '.join(names)}." if names else "Make one with `stackdeck stack init`."
                )
                raise NoStackError(f'{self.project.name} has no stack "{name}"', hint=hint)
        if self.source == self.target:
            raise StackdeckError(f'both stacks are "{self.source}"', hint="Name two different stacks.")

    def _config(self, name: str, ask: bool, is_needed: bool) -> Props:
        settings, keys = load_settings(self.project, name), self._config_keys(name)
        values = settings.masked()
        secret = [key for key, value in values.items() if has_secret(value)]
        if is_needed:
            values.update({key: settings.get(key, keys) for key in secret})
        elif secret and _opens(keys, settings.provider_for(keys), ask):
            for key in secret:
                # A damaged secret stays masked, and so is not compared.
                with suppress(StackdeckError):
                    values[key] = settings.get(key, keys)
        return config_with_credentials_marked(values, self.project.name)

    def _snapshot(self, name: str, ask: bool) -> Snapshot:
        state = self.backend.stack(self.project.name, name)
        stored, journal = state.load(missing_ok=True), state.journal()
        provider = stored.checkpoint.secrets_provider or (journal.secrets_provider if journal else None)
        own = state.keys(self.state_keys)
        keys = own if _opens(own, provider, ask) else None
        return replayed(stored.checkpoint.snapshot(keys), stored, journal, keys)


def _opens(keys: KeySource, provider: SecretsProvider | None, ask: bool) -> bool:
    if provider and ask:
        keys.open(provider)
    return provider is not None and keys.opens(provider)
