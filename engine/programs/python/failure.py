"""Turns a Python program's exception into a diagnostic, with the user's frames and hints for common mistakes."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.model.diagnostic import Diagnostic, Frame, Location, Severity
from engine.programs.errors import CLI_UNSUPPORTED, OUTPUT_AS_STRING, missing_config
from engine.programs.runner import Program
from engine.support.sources import project_path

_FAILED_INVOKE = re.compile(r"invoke of \S+ failed: (.*) \(\)", re.DOTALL)
_UNKNOWN_ARGUMENT = re.compile(r"(\w+)\._internal_init\(\) got an unexpected keyword argument '(\w+)'(.*)")
_SDK_PREAMBLE = re.compile(r"While processing (resource|input): .*\n\w+ has risen: ")
_WRONG_SHAPE = re.compile(
    r"expected a value of type `(?:<class ')?(.*?)(?:'>)?` but got a value of type `<class '(.*?)'>`( at [^:]*)?"
)


def explain_failure(failure: dict[str, Any], program: Program, python: Path) -> Diagnostic:
    frames = tuple(
        Frame(Location(project_path(path, program.root), line), code, function)
        for path, line, function, code in failure["frames"]
    )
    kind, text = failure["type"], failure["message"]
    found = Diagnostic(Severity.ERROR, "", location=frames[-1].location if frames else None, frames=frames)
    if failure.get("config"):
        return missing_config(found, program, *failure["config"])
    message, hint = _message_and_hint(kind, _SDK_PREAMBLE.sub("", text), python)
    if kind == "RecursionError" and len(frames) <= 1:
        message = "a value is nested too deeply, or contains itself"
    if resource := failure.get("resource"):
        message = f'{resource["type"].rpartition(":")[2]} "{resource["name"]}": {message}'
    return replace(found, message=message, hint=hint)


def _message_and_hint(kind: str, text: str, python: Path) -> tuple[str, str]:
    if "Calling __str__ on an Output" in text or "passed to Output.__format__" in text:
        return (
            OUTPUT_AS_STRING,
            'Use pulumi.Output.format("http://{}", output), or output.apply(lambda value: ...).',
        )
    if "Object of type Output is not JSON serializable" in text:
        return (
            "json.dumps was given an Output, whose value isn't there yet",
            "Use pulumi.Output.json_dumps(...).",
        )
    if kind == "TypeError" and re.search(
        r"""concatenate str \(not "Output"\)|for \+: 'Output' and 'str'""", text
    ):
        return (
            "a string was added to an Output, whose value isn't there yet",
            "Use pulumi.Output.concat(...).",
        )
    if unsupported := CLI_UNSUPPORTED.search(text):
        return f"Stackdeck doesn't support {unsupported[1]}", ""
    if invoke := _FAILED_INVOKE.fullmatch(text):
        return invoke[1], ""
    if argument := _UNKNOWN_ARGUMENT.fullmatch(text):
        return f'{argument[1]} has no argument "{argument[2]}"', argument[3].lstrip(". ")
    if shape := _WRONG_SHAPE.search(text):
        return f"expected a {shape[1]}, but got a {shape[2]}{shape[3] or ''}", ""
    if kind == "EOFError" and "reading a line" in text:
        return (
            "the program asked for input, but it has no standard input",
            "Take the value from pulumi.Config().",
        )
    if kind == "SystemExit":
        return f"the program called sys.exit({text})", ""
    if text and kind in ("RunError", "Exception"):
        return text, ""
    if kind == "ModuleNotFoundError":
        return (
            f"{kind}: {text}",
            f"If it is a package, install it for {python}, or in a venv folder in the project.",
        )
    return f"{kind}: {text}".removesuffix(": "), ""
