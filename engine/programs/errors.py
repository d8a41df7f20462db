"""Builds the program errors that are the same in every language."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from engine.model.diagnostic import Diagnostic, Frame, Location, Severity
from engine.model.errors import StackdeckError
from engine.programs.origin import is_installed
from engine.programs.runner import Program
from engine.support.sources import project_path

OUTPUT_AS_STRING = "an Output was turned into a string, but its value isn't there yet"
COLOUR = re.compile(r"\x1b\[[\d;]*m")

_MAX_FRAMES = 12
_MAX_COMPILER_ERRORS = 10
_MAX_CODE = 500
_MISSING_CONFIG = re.compile(r"missing required configuration variable '([^']+)'", re.IGNORECASE)
CLI_UNSUPPORTED = re.compile(r"CLI does not support (.*?)\. Please")

Place = tuple[str, int, str]
"""An absolute path, a line and a function."""


def check_options(program: Program, known: Mapping[str, type]) -> None:
    for name, value in program.options.items():
        if name not in known:
            raise StackdeckError(f'the runtime option "{name}" in Pulumi.yaml is not supported')
        if not isinstance(value, known[name]):
            wanted = "true or false" if known[name] is bool else "text"
            raise StackdeckError(f'the runtime option "{name}" in Pulumi.yaml must be {wanted}')


def no_program(entry: Path, root: Path) -> StackdeckError:
    return StackdeckError(
        f"there is no program: {project_path(str(entry), root)} doesn't exist",
        hint="Create it, or point `main` in Pulumi.yaml at the program.",
    )


def missing_config(found: Diagnostic, program: Program, key: str, secret: bool) -> Diagnostic:
    short = key.removeprefix(f"{program.project}:")
    return replace(
        found,
        message=f'the config value "{short}" is missing',
        hint=f"Set it with `stackdeck config set {'--secret ' if secret else ''}{short} VALUE`.",
        missing_config=key,
        missing_config_is_secret=secret,
    )


def error_at(program: Program, message: str, places: Iterable[Place] = (), hint: str = "") -> Diagnostic:
    """Build an error with the user's frames, and reword the SDKs' standard messages.

    `places` are innermost first. Those in libraries are left out.
    """
    own = [place for place in places if Path(place[0]).is_absolute() and not is_installed(place[0])]
    frames = tuple(
        Frame(Location(project_path(path, program.root), line), _code(path, line), function)
        for path, line, function in reversed(own[:_MAX_FRAMES])
    )
    found = Diagnostic(
        Severity.ERROR, message, hint, location=frames[-1].location if frames else None, frames=frames
    )
    if key := _MISSING_CONFIG.search(message):
        # Go's SDK reports the key as the program wrote it, which may be without the project's prefix.
        whole = key[1] if ":" in key[1] else f"{program.project}:{key[1]}"
        return missing_config(found, program, whole, "--secret" in message)
    if unsupported := CLI_UNSUPPORTED.search(message):
        return replace(found, message=f"Stackdeck doesn't support {unsupported[1]}")
    return found


def compiler_errors(program: Program, found: Iterable[tuple[str, int, str]]) -> list[Diagnostic]:
    """Build errors from (path, line, message). Keeps the first few, since they tend to cause the later ones."""
    first = list(dict.fromkeys(found))[:_MAX_COMPILER_ERRORS]
    return [error_at(program, message, [(path, line, "")]) for path, line, message in first]


def _code(path: str, line: int) -> str:
    try:
        text = Path(path).read_text("utf-8-sig", errors="replace").split("\n")[line - 1].strip()
    except (OSError, IndexError):
        return ""
    # A truncated line could end in part of a secret, which would not be masked.
    return text if len(text) <= _MAX_CODE else ""
