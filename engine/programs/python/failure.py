"""Puts a program's exception to the user: their own lines, and what to do about the mistakes that are common."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.model.diagnostic import Diagnostic, Frame, Location, Severity
from engine.programs.runner import Program
from engine.programs.sources import project_path

_CLI_LACKS = re.compile(r"The Pulumi CLI does not support (?:the )?(.*?)\.")


def explain_failure(failure: dict[str, Any], program: Program, python: Path) -> Diagnostic:
    frames = tuple(
        Frame(Location(project_path(path, program.root), line), code, function)
        for path, line, function, code in failure["frames"]
    )
    kind, text = failure["type"], failure["message"]
    found = Diagnostic(Severity.ERROR, "", location=frames[-1].location if frames else None, frames=frames)
    if failure.get("config"):
        key, secret = failure["config"]
        short = key.removeprefix(f"{program.project}:")
        return replace(
            found,
            message=f'the config value "{short}" is missing',
            hint=f"Set it with `stackdeck config set {'--secret ' if secret else ''}{short} VALUE`.",
            missing_config=key,
            missing_config_is_secret=secret,
        )
    message, hint = _advice(kind, text, python)
    return replace(found, message=message, hint=hint)


def _advice(kind: str, text: str, python: Path) -> tuple[str, str]:
    if "Calling __str__ on an Output" in text:
        return (
            "an Output was turned into a string, but its value isn't there yet",
            'Use pulumi.Output.format("http://{}", output), or output.apply(lambda value: ...).',
        )
    if "Object of type Output is not JSON serializable" in text:
        return (
            "json.dumps was given an Output, whose value isn't there yet",
            "Use pulumi.Output.json_dumps(...).",
        )
    if lacking := _CLI_LACKS.search(text):
        return f"Stackdeck doesn't support {lacking[1]}", ""
    if kind == "SystemExit":
        return f"the program called sys.exit({text})", ""
    if kind == "RunError":
        return text, ""
    if kind == "ModuleNotFoundError":
        return (
            f"{kind}: {text}",
            f"If it is a package, install it for {python}, or in a venv folder in the project.",
        )
    return f"{kind}: {text}".removesuffix(": "), ""
