"""Turns the arguments of `config set`, `set-all` and `--config` into changes, under the same checks."""

import json
import math
import re
from collections.abc import Mapping, Sequence

import click

from engine.api.project import key_path, lifts_guard, typed
from engine.api.stack import Stack
from engine.model.credentials import is_credential_setting
from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, value_at
from engine.model.values import ABSENT, Secret, Value, has_secret, reveal
from tui.cli.terminal import as_plain_text, confirm

TYPES = {"string": str, "int": int, "bool": bool, "float": float}

# A quoted part of a path may have an equals sign.
_PAIR = re.compile(r'((?:"[^"]*"|[^="])+)=(.*)', re.DOTALL)


def as_utf8(text: str) -> str:
    """An ASCII locale leaves the bytes of UTF-8 text undecoded."""
    return text.encode(errors="surrogateescape").decode(errors="surrogateescape")


def require_no_secret_at(stack: Stack, key: str, where: PropertyPath, hint: str) -> None:
    if has_secret(value_at(stack.config(), where)):
        raise StackdeckError(
            f"`{key}` holds a secret, and this would store its new value as plain text", hint=hint
        )


def confirm_lifting_guard(stack: Stack, changes: Mapping[PropertyPath, Value]) -> None:
    for where, value in changes.items():
        if lifts_guard(where, None if value is ABSENT else as_plain_text(reveal(value))):
            confirm("Turn the guard off?", yes=True, stacks=[stack])


def apply_changes(stack: Stack, changes: Mapping[PropertyPath, Value]) -> None:
    confirm_lifting_guard(stack, changes)
    stack.change_config(changes)


def set_pairs(stack: Stack, pairs: Sequence[tuple[str, bool | None]], *, path: bool) -> None:
    """Set each KEY=VALUE, all or none. With each comes whether it is a secret, or None if the user didn't say."""
    project, changes = stack.project, dict[PropertyPath, Value]()
    for pair, secret in pairs:
        if not (found := _PAIR.fullmatch(as_utf8(pair))):
            raise click.UsageError("Give each config value as KEY=VALUE.")
        key, text = found.groups()
        where = key_path(key, project.name, path=path)
        if secret is None:
            require_no_secret_at(stack, key, where, "Set it with `stackdeck config set --secret`.")
            secret = is_credential_setting(where, text, project.name)
        plain = typed(text, project.runtime) if len(where) > 1 else text
        changes[where] = Secret(text) if secret else plain
    apply_changes(stack, changes)


def of_type(text: str, type_: str, runtime: str) -> Value:
    value = text if type_ == "string" else _float(text) if type_ == "float" else typed(text, runtime)
    if type(value) is not TYPES[type_]:
        raise click.UsageError(f"The value is not of type {type_}.")
    return value


def _float(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None


def changes_in_json(text: str, project: str) -> dict[PropertyPath, Value]:
    """Read what `config --json --show-secrets` prints. A map or list that is secret is stored as one secret."""
    wrong = click.UsageError(
        '--json takes a map of keys, each with a text as "value", as `config --json` prints it.'
    )
    try:
        entries = json.loads(as_utf8(text))
    except ValueError:
        raise wrong from None
    if not isinstance(entries, dict):
        raise wrong
    changes: dict[PropertyPath, Value] = {}
    for key, entry in entries.items():
        if not isinstance(entry, dict) or not isinstance(entry.get("value"), str):
            raise wrong
        nested = entry.get("objectValue")
        plain = nested if isinstance(nested, dict | list) else entry["value"]
        changes[key_path(key, project, path=False)] = Secret(entry["value"]) if entry.get("secret") else plain
    return changes
