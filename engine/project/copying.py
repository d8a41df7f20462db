"""Copies config values from one stack's file to another's."""

from collections.abc import Sequence

from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path, value_at
from engine.model.values import ABSENT, Props, Secret, Value
from engine.project.config import StackSettings, load_settings
from engine.project.document import read_source
from engine.project.editing import write_config
from engine.project.keys import is_secure, key_path
from engine.project.project import Project
from engine.project.readings import hidden_by_comment
from engine.project.stackfile import parse_stack_file
from engine.secrets.provider import KeySource, Vault


def copy_config(
    project: Project, source: str, target: str, keys: Sequence[str | PropertyPath], vault: Vault
) -> None:
    """Give `target` the values that `source` has, all or none. A value that `source` lacks is removed.

    A key that is text may be a path, such as `tags.default`. `vault` is the target's.
    """
    origin, destination = load_settings(project, source), load_settings(project, target)
    paths = [_path(key, origin, destination) for key in keys]
    written = _as_written(origin, {str(path[0]) for path in paths})
    changes: dict[PropertyPath, Value] = {}
    for path in paths:
        value = value_at(written, path)
        # The source may have the value from the project's file.
        value = value_at(origin.stored, path) if value is ABSENT else value
        changes[path] = _decrypted(value, path, origin, vault.keyring)
    inherited = {key: value for key, value in destination.stored.items() if destination.is_inherited(key)}
    write_config(project, target, changes, vault, inherited)


def _path(key: str | PropertyPath, origin: StackSettings, destination: StackSettings) -> PropertyPath:
    both, path = (origin.masked(), destination.masked()), key
    if isinstance(path, str):
        is_whole = any(name in (key, f"{origin.project.name}:{key}") for each in both for name in each)
        path = key_path(path, origin.project.name, path=not is_whole)
    if all(value_at(each, path) is ABSENT for each in both):
        raise StackdeckError(
            f"neither {origin.file.name} nor {destination.file.name} has `{format_path(path)}`",
            hint="Nothing was copied.",
        )
    return path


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


def _decrypted(value: Value, path: PropertyPath, origin: StackSettings, keyring: KeySource) -> Value:
    if is_secure(value):
        secret: Secret = value_at(origin.get(str(path[0]), keyring), path[1:])
        return secret
    if isinstance(value, dict):
        return {key: _decrypted(item, (*path, key), origin, keyring) for key, item in value.items()}
    if isinstance(value, list):
        return [_decrypted(item, (*path, at), origin, keyring) for at, item in enumerate(value)]
    return value
