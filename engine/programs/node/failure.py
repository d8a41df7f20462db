"""Turns a Node.js program's exception into diagnostics, with the user's frames and hints for common mistakes."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from engine.model.diagnostic import Diagnostic
from engine.programs.errors import COLOUR, OUTPUT_AS_STRING, Place, compiler_errors, error_at
from engine.programs.node.project import NodeProject
from engine.support.processes import run_tool

_TYPESCRIPT = re.compile(r"^(?:.*TSError: )?(.+?) ?\((\d+),\d+\): (?:error )?(TS\d+): (.*)", re.MULTILINE)
# Node.js prints the position of a syntax error above the stack.
_ABOVE_STACK = re.compile(r"(?:file://)?(/.+):(\d+)\n")
_NO_MODULE = re.compile(r"Cannot find (?:module|package) '([^']+)'(?: imported from (.+))?")
_PACKAGE = re.compile(r"(@[^/]+/)?[^./][^/]*")
_FAILED_INVOKE = re.compile(r"Invoke of '\S+' failed: (.*) \(\)", re.DOTALL)
_SDK_PREAMBLE = re.compile(r"^(Error: )?error serializing property \"\w+\": ")


async def explain_failure(
    failure: dict[str, Any], project: NodeProject, read: Iterable[str]
) -> list[Diagnostic]:
    """Build the diagnostics for a failure. `read` lists the program's files in the order in which it read them."""
    program = project.program
    name, text = failure["name"], COLOUR.sub("", failure["message"])
    if found := _TYPESCRIPT.findall(text):
        return compiler_errors(
            program,
            (
                (os.path.normpath(program.folder / path), int(line), f"{message} ({code})")
                for path, line, code, message in found
            ),
        )
    places: list[Place] = [(each["file"], each["line"], each["name"]) for each in failure["frames"]]
    if name == "SyntaxError" and (above := _ABOVE_STACK.match(failure["stack"])):
        places.insert(0, (unquote(above[1]), int(above[2]), ""))
    elif name == "SyntaxError" and not error_at(program, "", places).frames:
        places = await _syntax_error(project, read)
    elif (missing := _NO_MODULE.match(text)) and missing[2]:
        places = _import_of(missing[1], missing[2])
    message, hint = _message_and_hint(name, _SDK_PREAMBLE.sub("", text), project)
    return [error_at(program, message, places, hint)]


def _message_and_hint(name: str, text: str, project: NodeProject) -> tuple[str, str]:
    if "Calling [toString] on an [Output<T>]" in text:
        return OUTPUT_AS_STRING, "Use pulumi.interpolate`http://${output}`, or output.apply(value => ...)."
    if "Calling [toJSON] on an [Output<T>]" in text:
        return (
            "JSON.stringify was given an Output, whose value isn't there yet",
            "Use pulumi.jsonStringify(...).",
        )
    if missing := _NO_MODULE.match(text):
        package = _PACKAGE.match(missing[1])
        hint = f"Install it with `{project.manager} add {package[0]}`." if package else ""
        return f"the module '{missing[1]}' can't be found", hint
    if re.match(r'Unknown file extension "\.m?ts"', text):
        return (
            "TypeScript in an ES module needs a loader",
            f"Install one with `{project.manager} add ts-node typescript@5`.",
        )
    if invoke := _FAILED_INVOKE.fullmatch(text):
        return invoke[1], ""
    return (text if text and name in ("", "Error") else f"{name}: {text}".removesuffix(": ")), ""


async def _syntax_error(project: NodeProject, read: Iterable[str]) -> list[Place]:
    """Locate a syntax error in an ES module, which has no position, by running `node --check` on each file read."""
    for path in reversed([path for path in read if path.endswith((".js", ".mjs"))]):
        done = await run_tool([project.node, "--check", path], project.program.folder, os.environ)
        if above := _ABOVE_STACK.match(done.errors):
            return [(path, int(above[2]), "")]
    return []


def _import_of(module: str, importer: str) -> list[Place]:
    """Find the line of an ES module's failed import, for which Node.js reports only the file."""
    name = re.escape(module.rpartition("/")[2])
    try:
        lines = Path(importer).read_text(errors="replace").split("\n")
    except OSError:
        return []
    found = (number for number, line in enumerate(lines, 1) if re.search(rf"""["'/]{name}["'/]""", line))
    return [(importer, next(found, 1), "")]
