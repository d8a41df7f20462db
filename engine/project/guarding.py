"""`stackdeck:guarded`, the config key that makes every approval take the stack's name. It needs no passphrase."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Final, NamedTuple

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath
from engine.model.values import Value
from engine.project.config import StackSettings, load_settings
from engine.project.project import Project

GUARD_KEY: Final = "stackdeck:guarded"
_ON, _OFF = "true", "false"


class Guard(NamedTuple):
    name: str
    """The stack's name, which the user types."""
    reason: str
    """Empty if the stack is not guarded."""


def is_guarded(project: Project, stack: str) -> bool:
    """Read whether a stack is guarded. Raise if its config can't be read, or the value is invalid."""
    # Another config file doesn't lift the guard in the stack's own.
    if project.config_file and is_guarded(replace(project, config_file=None), stack):
        return True
    return read_guard(load_settings(project, stack))


def read_guard(settings: StackSettings) -> bool:
    value = settings.stored.get(GUARD_KEY, _OFF)
    if value not in (_ON, _OFF):
        raise _invalid(settings.locations[GUARD_KEY])
    return bool(value == _ON)


def has_guard(config: Mapping[str, Value]) -> bool:
    """Whether to display a stack with this config as guarded. An invalid value counts as true."""
    return bool(config.get(GUARD_KEY, _OFF) != _OFF)


def guard_reason(project: Project, stack: str) -> str:
    """Say why the guard applies to a stack, or return an empty string if the stack is known to be unguarded.

    It never raises, so that a lock can still be removed, and a wrong value corrected, by typing the name.
    """
    label = f"{project.name}/{stack}"
    try:
        return f"{label} is guarded." if is_guarded(project, stack) else ""
    except StackdeckError as error:
        problem = error.diagnostic
        where = f" ({problem.location})" if problem.location else ""
        return f"{label} is treated as guarded, since its config has an error{where}: {problem.message}."


def require_valid_guard(where: PropertyPath, value: str, *, secret: bool) -> None:
    """Refuse to store a value for the guard that `read_guard` would refuse."""
    if where[0] == GUARD_KEY and (len(where) > 1 or secret or value not in (_ON, _OFF)):
        raise _invalid(None)


def lifts_guard(where: PropertyPath, value: str | None) -> bool:
    """Whether setting `value` at `where`, or removing it for None, turns the guard off."""
    return where == (GUARD_KEY,) and value in (None, _OFF)


def _invalid(location: Location | None) -> StackdeckError:
    return StackdeckError(
        f"{GUARD_KEY} must be true or false, and not a secret",
        hint=f"Run `stackdeck config set --plaintext {GUARD_KEY} true`.",
        location=location,
    )
