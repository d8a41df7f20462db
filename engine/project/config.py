"""A stack's configuration: its own file merged with the project's, first encrypted and then decrypted."""

import hashlib
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from engine.model.diagnostic import Location
from engine.model.errors import PassphraseError, StackdeckError, StackWideError, StoreError
from engine.model.paths import PropertyPath, format_path, value_at
from engine.model.plugin import DYNAMIC
from engine.model.values import ABSENT, MASK, Props, Secret, Value, has_secret, is_secure, reveal
from engine.project.declarations import ConfigDeclaration, has_type
from engine.project.document import read_source
from engine.project.editing import remove_config, set_config
from engine.project.keys import assign, key_path, typed
from engine.project.own_keys import is_own_key
from engine.project.project import Project
from engine.project.readings import hidden_by_comment, read_value
from engine.project.scalars import as_text
from engine.project.stackfile import parse_stack_file
from engine.secrets.provider import KeySource, SecretsProvider
from engine.secrets.service import decrypt_ahead, implied_provider

__all__ = ["Config", "StackSettings", "load_settings", "remove_config", "set_config"]


@dataclass(frozen=True)
class Config:
    values: Props
    """By full key: text, or a map or list. Secrets are `Secret` leaves."""
    project: str = ""

    def for_program(self) -> tuple[dict[str, str], list[str]]:
        """What goes into PULUMI_CONFIG and PULUMI_CONFIG_SECRET_KEYS."""
        texts = {key: as_text(reveal(value)) for key, value in self.values.items()}
        return texts, [key for key, value in self.values.items() if has_secret(value)]

    def for_package(self, package: str) -> Props:
        """The inputs of the package's default provider. A dynamic one gets all the config."""
        inputs: Props = {}
        for key, value in self.values.items():
            namespace, _, name = key.partition(":")
            if (namespace == package and not is_own_key(key, self.project)) or package in DYNAMIC:
                text = as_text(reveal(value))
                inputs[key if package in DYNAMIC else name] = Secret(text) if has_secret(value) else text
        return inputs

    def for_terraform(self, name: str) -> Props:
        """The inputs of the default provider for the types `terraform:NAME:...`."""
        settings = self.values.get(f"terraform:{name}", {})
        if not isinstance(settings, dict):
            raise StackdeckError(
                f"the config value terraform:{name} must be a map",
                hint="It holds source, version and config.",
            )
        return {**settings, "name": name}


@dataclass(frozen=True)
class StackSettings:
    """The config in effect, with its secrets still encrypted."""

    file: Path
    secrets_provider: SecretsProvider | None
    stored: Mapping[str, Any]
    """By full key, with `{"secure": ...}` leaves: the form that Pulumi's history files hold."""
    digest: str
    project: Project = field(repr=False)
    locations: Mapping[str, Location] = field(repr=False)
    """Where each key is set."""
    problems: Mapping[str, StackdeckError] = field(default_factory=dict, repr=False)
    """The keys whose value is ambiguous. They stop a run, but the file can still be listed and edited."""

    def provider_for(self, keyring: KeySource) -> SecretsProvider | None:
        """Return the provider that the file names, else the backend's secrets service, which it never names."""
        return self.secrets_provider or implied_provider(keyring)

    def require_room_for_a_key(self) -> None:
        """Refuse to give the file its first key if it has secrets already, which that key would make unreadable."""
        if self.secrets_provider is None and has_secret(self.masked()):
            raise StackdeckError(
                f"{self.file.name} has secrets that another key encrypted, such as Pulumi Cloud's",
                hint="A new key would make them unreadable. Use another stack, or remove them first.",
            )

    def masked(self) -> Props:
        return {key: _with_secrets(value, lambda _: MASK) for key, value in self.stored.items()}

    def is_inherited(self, key: str) -> bool:
        """Whether `key` comes from the project's file. Setting part of it for the stack could then hide the rest."""
        return key in self.locations and self.locations[key].path != self.project.label(self.file)

    def decrypt(self, keyring: KeySource) -> Config:
        """The config for a run, checked against the project's declarations."""
        # Report these before prompting for the passphrase.
        for problem in self.problems.values():
            raise problem
        self._check_complete()
        decrypt_ahead(keyring, self.provider_for(keyring), self.stored, is_config=True)
        values = {key: self._open(key, value, keyring) for key, value in self.stored.items()}
        for declaration in self.project.declarations:
            self._check_type(declaration, value_at(values, declaration.path))
        return Config(values, self.project.name)

    def get(self, key: str, keyring: KeySource, *, path: bool = False) -> Value:
        """Return one value, without decrypting any other."""
        where = key_path(key, self.project.name, path=path)
        if value_at(self.masked(), where) is ABSENT:
            raise StackdeckError(
                f"`{key}` is not set",
                hint=f"Set it with `{_set_command(key, path=path)}`.",
                location=Location(self.project.label(self.file)),
            )
        return self._open(str(where[0]), value_at(self.stored, where), keyring)

    def _open(self, key: str, value: Value, keyring: KeySource) -> Value:
        def decrypt(ciphertext: str) -> str:
            if (provider := self.provider_for(keyring)) is None or provider.lacks_key:
                line = "encryptedkey" if provider else "encryptionsalt"
                raise StackdeckError(
                    f"`{key}` is a secret, but the stack's file has no `{line}`",
                    hint="Restore that line, or set the secret again with `stackdeck config set --secret`.",
                    location=self.locations[key],
                )
            try:
                return keyring.open(provider).decrypt(ciphertext)
            except (PassphraseError, StackWideError, StoreError):
                raise
            except StackdeckError as error:
                raise StackdeckError(
                    f"`{key}`: {error.diagnostic.message}",
                    hint=error.diagnostic.hint or "Set it again with `stackdeck config set --secret`.",
                    location=self.locations[key],
                ) from None

        return _with_secrets(value, decrypt)

    def _check_complete(self) -> None:
        missing = [each for each in self.project.declarations if value_at(self.stored, each.path) is ABSENT]
        if missing:
            names = ", ".join(f"`{each.name}`" for each in missing)
            error = StackdeckError(
                f"{self.file.name} has no value for {names}",
                hint=f"Run {', '.join(f'`{_command_for(each)}`' for each in missing)}.",
                location=missing[0].location,
            )
            if plain := next(filter(_is_one_value, missing), None):
                error.diagnostic = replace(
                    error.diagnostic, missing_config=str(plain.path[0]), missing_config_is_secret=plain.secret
                )
            raise error

    def _check_type(self, declaration: ConfigDeclaration, value: Value) -> None:
        if declaration.secret and not has_secret(value):
            need = "a secret"
        elif not has_type(read_value(reveal(value), self.project.runtime).value, declaration.type):
            need = f"of type {declaration.type_name}"
        else:
            return
        raise StackdeckError(
            f"`{declaration.name}` must be {need}, as {declaration.location} declares",
            hint=f"Set it again with `{_command_for(declaration)}`.",
            location=self.locations[str(declaration.path[0])],
        )


def load_settings(project: Project, stack: str) -> StackSettings:
    """Read a stack's config, without a passphrase. A stack without a file has only the project's config."""
    file = project.stack_file(stack)
    label = project.label(file)
    source = read_source(file, label)
    written = parse_stack_file(source, label, project.name)
    stored: Props = {}
    locations: dict[str, Location] = {}
    problems: dict[str, StackdeckError] = {}
    integers = {each.path for each in project.declarations if each.type == ("integer",)}

    def read(path: PropertyPath, data: Value) -> Value:
        reading = read_value(data, project.runtime, is_integer=path in integers)
        if reading.problem:
            problems.setdefault(str(path[0]), reading.problem)
        return reading.value

    for key in written.spellings:
        name, node = written.entry(key)
        stored[key] = read((key,), node.data)
        locations[key] = name.location
        if problem := hidden_by_comment(node, source):
            problems.setdefault(key, problem)
    for declaration in project.declarations:
        if declaration.fallback is not None and value_at(stored, declaration.path) is ABSENT:
            value = read(declaration.path, declaration.fallback)
            stored = _with_fallback(stored, declaration, value, project.runtime)
            locations.setdefault(str(declaration.path[0]), declaration.location)
    stored = dict(sorted(stored.items()))
    digest = hashlib.sha256(as_text(stored).encode()).hexdigest()
    return StackSettings(file, written.secrets_provider, stored, digest, project, locations, problems)


def _with_fallback(stored: Props, declaration: ConfigDeclaration, value: Value, runtime: str) -> Props:
    if len(declaration.path) > 1 and isinstance(value, str):
        value = typed(value, runtime)
    try:
        return dict(assign(stored, declaration.path, value))
    except StackdeckError as error:
        raise StackdeckError(
            f"`{format_path(declaration.path)}` can't be filled in: {error.diagnostic.message}",
            hint="Give the stack's value the shape that the project declares.",
            location=declaration.location,
        ) from None


def _with_secrets(value: Value, decrypt: Callable[[str], str]) -> Value:
    if is_secure(value):
        return Secret(decrypt(value["secure"]))
    if isinstance(value, dict):
        return {key: _with_secrets(item, decrypt) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_secrets(item, decrypt) for item in value]
    return value


def _is_one_value(declaration: ConfigDeclaration) -> bool:
    return len(declaration.path) == 1 and not {"array", "object"} & set(declaration.type or ())


def _command_for(declaration: ConfigDeclaration) -> str:
    inside = {"array": "[0]", "object": ".KEY"}.get(declaration.type[0], "") if declaration.type else ""
    path = bool(inside) or len(declaration.path) > 1
    return _set_command(declaration.name + inside, path=path, secret=declaration.secret)


def _set_command(key: str, *, path: bool, secret: bool = False) -> str:
    flags = " --secret" if secret else ""
    if path:
        flags += " --path"
    return f"stackdeck config set{flags} {shlex.quote(key)} VALUE"
