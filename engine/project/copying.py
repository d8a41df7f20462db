"""Copies config values from one stack's file to another's."""

from collections.abc import Sequence

from engine.model.credentials import is_credential_setting
from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path, value_at
from engine.model.values import ABSENT, Props, Secret, Value, is_secure
from engine.project.config import StackSettings, load_settings
from engine.project.document import read_source
from engine.project.editing import write_config
from engine.project.project import Project
from engine.project.readings import hidden_by_comment
from engine.project.scalars import as_text
from engine.project.stackfile import parse_stack_file
from engine.secrets.provider import KeySource, Vault


def copy_config(
    project: Project,
    source: str,
    target: str,
    paths: Sequence[PropertyPath],
    vault: Vault,
    source_keys: KeySource | None = None,
) -> None:
    """Give `target` the values that `source` has, all or none. A value that `source` lacks is removed.

    Each path starts with a full key. `vault` is the target's. Its keyring opens the source too,
    unless `source_keys` is given.
    """
    origin, destination = load_settings(project, source), load_settings(project, target)
    written = _as_written(origin, {str(path[0]) for path in paths})
    changes: dict[PropertyPath, Value] = {}
    for path in paths:
        value = value_at(written, path)
        # The source may have the value from the project's file.
        value = value_at(origin.stored, path) if value is ABSENT else value
        if value is ABSENT and value_at(destination.stored, path) is ABSENT:
            raise StackdeckError(
                f"neither {origin.file.name} nor {destination.file.name} has `{format_path(path)}`",
                hint="Nothing was copied.",
            )
        changes[path] = _with_secrets(value, path, origin, destination, source_keys or vault.keyring)
    inherited = {key: value for key, value in destination.stored.items() if destination.is_inherited(key)}
    write_config(project, target, changes, vault, inherited)


def _as_written(settings: StackSettings, keys: set[str]) -> Props:
    """Read values from the file itself, where `1.10` and `010` still have their spelling."""
    label = settings.project.label(settings.file)
    text = read_source(settings.file, label)
    content = parse_stack_file(text, label, settings.project.name)
    nodes = {key: content.entry(key)[1] for key in keys if key in content.spellings}
    for node in nodes.values():
        if problem := hidden_by_comment(node, text):
            raise problem
    return {key: node.data for key, node in nodes.items()}


def _with_secrets(
    value: Value, path: PropertyPath, origin: StackSettings, destination: StackSettings, keyring: KeySource
) -> Value:
    """Copy `value` with a `Secret` for each part that the target must have encrypted."""
    if is_secure(value):
        return value_at(origin.get(str(path[0]), keyring), path[1:])
    if isinstance(value, dict):
        return {
            key: _with_secrets(item, (*path, key), origin, destination, keyring)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            _with_secrets(item, (*path, at), origin, destination, keyring) for at, item in enumerate(value)
        ]
    if value is ABSENT or value is None:
        return value
    return Secret(as_text(value)) if _must_be_secret(value, path, destination) else value


def _must_be_secret(value: Value, path: PropertyPath, destination: StackSettings) -> bool:
    """Whether a plain value replaces a secret, is declared a secret, or is a provider's credential."""
    project = destination.project
    holders = [path[:depth] for depth in range(1, len(path) + 1)]
    return (
        any(is_secure(value_at(destination.stored, each)) for each in holders)
        or any(each.secret and each.path == path for each in project.declarations)
        or (isinstance(value, str) and is_credential_setting(path, value, project.name))
    )
