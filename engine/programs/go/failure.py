"""Turns the output of Go's compiler and runtime into diagnostics."""

import os
import re
from dataclasses import replace

from engine.model.diagnostic import Diagnostic
from engine.programs.errors import OUTPUT_AS_STRING, compiler_errors, error_at
from engine.programs.origin import origin
from engine.programs.runner import Program, ProgramRun
from engine.protocol.messages import resource_pb2

FATAL_LOG = re.compile(r"^an unhandled error occurred: program failed: ")
CRASH = re.compile(r"panic: |fatal error: |SIGQUIT: quit|runtime: goroutine stack exceeds")

_COMPILER = re.compile(r"^(\S[^\n:]*(?:\.go|go\.mod|go\.work)):(\d+)(?::\d+)?: (.*(?:\n\t.*)*)", re.MULTILINE)
_NOT_DOWNLOADED = re.compile(
    r"GOPROXY=off|missing go\.sum entry|no required module provides|updates to go\.mod needed|-mod=readonly"
)
_FRAME = re.compile(r"^(\S+)\(.*\)\n\t(/.+):(\d+)(?: .*)?$", re.MULTILINE)
_CAUSE = re.compile(r"^(?:panic|fatal error): .*?(?=\n\n|\n\[signal |\Z)", re.MULTILINE | re.DOTALL)
_WRAPPING = re.compile(r"\d+ errors? occurred:\s*\* |waiting for RPCs: ")
# How fmt prints an Output: with a verb such as %s, and with %v.
_FORMATTED_OUTPUT = re.compile(rb"%!\w\(\*(internal|pulumi)\.OutputState=|\{0x[0-9a-f]{9,11}[08]\}")


def explain_build(printed: str, program: Program) -> list[Diagnostic]:
    found = compiler_errors(
        program,
        (
            (os.path.normpath(program.folder / path), int(line), message.replace("\n\t", "\n"))
            for path, line, message in _COMPILER.findall(printed)
        ),
    )
    lines = [line for line in printed.splitlines() if not line.startswith(("#", "go: downloading"))]
    found = found or [error_at(program, "\n".join(lines).removeprefix("go: ") or "`go build` failed")]
    if _NOT_DOWNLOADED.search(printed):
        message = "a module that the program needs is not installed, and a preview downloads nothing"
        return [replace(found[0], message=message, hint="Install it with `go mod tidy`.")]
    if "go.mod file not found" in printed or "cannot find main module" in printed:
        return [
            error_at(program, "there is no go.mod", hint="Run `go mod init NAME`, and then `go mod tidy`.")
        ]
    return found


def explain_crash(failure_text: str, program: Program) -> Diagnostic:
    if FATAL_LOG.match(failure_text):
        # A returned error has no stack trace.
        return error_at(
            program, _WRAPPING.sub("", FATAL_LOG.sub("", failure_text)).strip().replace("\n\t* ", "\n")
        )
    cause = _CAUSE.search(failure_text)
    message = cause[0].strip() if cause else failure_text.partition("\n")[0]
    for goroutine in failure_text.split("\n\n"):
        places = [
            (path, int(line), name.rpartition("/")[2]) for name, path, line in _FRAME.findall(goroutine)
        ]
        if (found := error_at(program, message, places)).frames:
            return found
    return found


def formatted_output(run: ProgramRun, registration: bytes) -> Diagnostic | None:
    if not _FORMATTED_OUTPUT.search(registration) or os.environ.get("PULUMI_ERROR_OUTPUT_STRING") == "false":
        return None
    location = origin(
        resource_pb2.RegisterResourceRequest.FromString(registration), run.program.root
    ).location
    places = [(str(run.program.root / location.path), location.line or 1, "")] if location else []
    hint = 'Use pulumi.Sprintf("http://%s", output), or output.ApplyT(...), for the inputs of this resource.'
    return error_at(run.program, OUTPUT_AS_STRING, places, hint)
