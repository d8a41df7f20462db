"""Turns the host's errors and warnings into diagnostics. Each has a summary, and may have a line and a detail."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError
from engine.programs.errors import COLOUR, compiler_errors, error_at
from engine.programs.runner import Program
from engine.support.toolchains import entry_file

_HEADING = re.compile(r"^(Error|Warning): ", re.MULTILINE)
# The position, and the lines of source that are quoted under it.
_POSITION = re.compile(
    r"^  on (.+?) line (\d+).*:\n(?:(?: *\d+: .*|  \(source code not available\))\n?)*", re.M
)
_LISTED = re.compile(r"^(?:-error: )?(\w+\.(?:yaml|json)):(\d+),[\d,-]+: (.*)", re.MULTILINE)
_SYNTAX = re.compile(r"^<nil>: yaml: line (\d+): (.*)")
_NO_SCHEMA = re.compile(r'no schema for "([^"]+)"')
_WRAPPING = re.compile(r"\d+ errors? occurred:\s*\* |waiting for RPCs: |rpc error: code = \w+ desc = ")
_MAX_ERRORS = 10


def explain(
    lines: Iterable[str], program: Program, refused: Mapping[str, StackdeckError]
) -> list[Diagnostic]:
    """`refused` has the reason for each package whose schema the host didn't get."""
    before, *parts = _HEADING.split(COLOUR.sub("", "\n".join(lines)))
    found = [Diagnostic(Severity.INFO, line) for line in before.splitlines() if line.strip()]
    explained: set[str] = set()
    for heading, text in zip(parts[::2], parts[1::2], strict=True):
        summary, *position, detail = _POSITION.split(text, 1) if _POSITION.search(text) else (text, "")
        places = [(str(program.folder / position[0]), int(position[1]), "")] if position else []
        if position and position[0].startswith("<"):
            places, summary = [], f"line {position[1]} of the compiler's output: {summary}"
        message, hint = _plain(summary), detail.strip()
        if message.endswith(": no diagnostics") and any(each.is_error for each in found):
            continue
        if (package := _NO_SCHEMA.search(message)) and package[1] in refused:
            if package[1] in explained:
                continue
            explained.add(package[1])
            message, hint = (getattr(refused[package[1]].diagnostic, name) for name in ("message", "hint"))
        error = error_at(program, message, places, hint)
        found.append(error if heading == "Error" else replace(error, severity=Severity.WARNING, frames=()))
    found = list(dict.fromkeys(found))
    surplus = [each for each in found if each.is_error][_MAX_ERRORS:]
    return [each for each in found if each not in surplus]


def explain_response(error: str, program: Program) -> list[Diagnostic]:
    """Explain the error with which `Run` ended. That of a program that can't be parsed lists its mistakes."""
    if syntax := _SYNTAX.search(error):
        listed = [(entry_file("yaml", program.folder).name, *syntax.groups())]
    else:
        listed = _LISTED.findall(error)
    if not listed or program.options.get("compiler"):
        return [error_at(program, _plain(error) or "the program failed")]
    return compiler_errors(
        program, ((str(program.folder / name), int(line), text.rstrip("; ")) for name, line, text in listed)
    )


def _plain(text: str) -> str:
    """Remove what Go's SDK and gRPC wrap an error in."""
    return _WRAPPING.sub("", text).strip().replace("\n\t* ", "\n")
