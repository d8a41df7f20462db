"""Turns the output of Maven, Gradle and the JVM into diagnostics."""

import re
import shlex
from dataclasses import replace

from engine.model.diagnostic import Diagnostic
from engine.programs.errors import COLOUR, OUTPUT_AS_STRING, compiler_errors, error_at
from engine.programs.java.sources import JavaSources
from engine.programs.runner import Program
from engine.support.java_builds import BuildTool

FATAL_LOG = re.compile(
    r"\ARunning program \[PID: \d+\].*? failed with an unhandled exception:\s*|\A(?=Missing required configuration)",
    re.DOTALL,
)
LOG_COPY = re.compile(r".* com\.pulumi\.\S+EngineLogger errorAsync")
"""Starts the copy that the SDK prints of an error that it logs."""
_CRASH = re.compile(
    r'Exception in thread "|Error: (Could not find|LinkageError|Invalid or)|no main manifest|\[(ERROR|WARNING)\] '
)
CRASH = re.compile(f"{_CRASH.pattern}|{LOG_COPY.pattern}")

_COMPILERS = (
    re.compile(r"^\[ERROR\] (/.+?):\[(\d+)(?:,\d+)?\] (.*(?:\n  \S.*)*)", re.MULTILINE),
    re.compile(r"^(/.+?):(\d+): error: (.*)", re.MULTILINE),
    re.compile(r"^(?:e:|\[ERROR\]) file://(/.+?):(\d+):\d+ (.*)", re.MULTILINE),
)
_IN_POM = re.compile(r"Non-parseable POM (/.+?): (.*?) ?@ (?:.*, )?line (\d+)")
_IN_SCRIPT = re.compile(r"^(?:Build|Settings) file '(/.+)' line: (\d+)", re.MULTILINE)
_WENT_WRONG = re.compile(r"\* What went wrong:\n(.*?)(?:\n\* Try:|\Z)", re.DOTALL)
_MAVEN_ERROR = re.compile(r"^\[ERROR\] (\S.*?)(?: -> \[Help \d+\])?$", re.MULTILINE)
_NOT_DOWNLOADED = re.compile(
    r"offline mode|Could not resolve dependencies|No plugin found for prefix|Plugin \[id: .* was not found"
)
_NO_MAIN = re.compile(r"parameters? 'mainClass'|property 'mainClass'|Task 'run' not found")
_FRAME = re.compile(r"^\s+at (?:\S+/)?([\w.$<>]+) ?\(([^:()]+):(\d+)\)", re.MULTILINE)
_CAUSE = re.compile(r'^(?:Caused by: |Exception in thread ".*?" |\[WARNING\] *\n)', re.MULTILINE)
_SKIPPED_STEP = re.compile(r"StatusRuntimeException: UNKNOWN: (.*) skipped$")
_FAILED_STEP = re.compile(r"StatusRuntimeException: UNKNOWN: (.* failed)$")


def explain_build(printed: str, program: Program, tool: BuildTool) -> list[Diagnostic]:
    printed = COLOUR.sub("", printed)
    if _NOT_DOWNLOADED.search(printed):
        message = (
            "a dependency or plugin that the build needs is not installed, and a preview downloads nothing"
        )
        return [error_at(program, message, hint=f"Install it with `{shlex.join(tool.install_command)}`.")]
    if _NO_MAIN.search(printed):
        where = "exec-maven-plugin" if tool.kind == "maven" else "the application plugin"
        return [error_at(program, "the build names no main class", hint=f"Set `mainClass` for {where}.")]
    # Maven lists each error twice, the first time with its details.
    errors: dict[tuple[str, int, str], str] = {}
    for path, line, message in (each for pattern in _COMPILERS for each in pattern.findall(printed)):
        errors.setdefault((path, int(line), message.partition("\n")[0]), re.sub(r" {2,}", " ", message))
    if errors:
        return compiler_errors(
            program, ((path, line, message) for (path, line, _), message in errors.items())
        )
    if pom := _IN_POM.search(printed):
        return [error_at(program, pom[2], [(pom[1], int(pom[3]), "")])]
    said = _WENT_WRONG.search(printed) or _MAVEN_ERROR.search(printed)
    places = [(path, int(line), "") for path, line in _IN_SCRIPT.findall(printed)]
    return [error_at(program, f"`{tool.name}` failed: {(said[1] if said else printed).strip()}", places)]


def is_exception(text: str) -> bool:
    return bool(FATAL_LOG.match(text) or _FRAME.search(text))


def explain_exception(text: str, program: Program, sources: JavaSources) -> Diagnostic:
    """Report the root cause, at the user's line that is nearest to it."""
    causes = [each.strip() for each in _CAUSE.split(FATAL_LOG.sub("", COLOUR.sub("", text))) if each.strip()]
    message = re.split(r"\n\s+(?:at |\.\.\. \d+ more)", causes[-1] if causes else text)[0]
    found = error_at(program, message.removeprefix("java.lang."))
    for cause in reversed(causes):
        places = [
            (sources.file_of(method, name), int(line), method) for method, name, line in _FRAME.findall(cause)
        ]
        if (found := error_at(program, message.removeprefix("java.lang."), places)).frames:
            break
    if "Calling 'toString' on an 'Output<T>'" in message:
        hint = 'Use Output.format("http://%s", output), or output.applyValue(value -> ...).'
        return replace(found, message=OUTPUT_AS_STRING, hint=hint)
    if skipped := _SKIPPED_STEP.search(message):
        message = (
            f"{skipped[1]} is left out, and a Java program can't go on without a resource that it declares"
        )
        return replace(found, message=message, hint="Include its create, or remove it from the program.")
    return found


def is_failed_step(error: Diagnostic) -> bool:
    """Whether it is the SDK's exception for a step whose cause the engine has already reported."""
    return _FAILED_STEP.search(error.message) is not None
