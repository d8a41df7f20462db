"""Relays what a program prints or logs, with limits on its size."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError

MAX_LINES = 1000
MAX_LINE = 64 * 1024
MAX_BYTES = 32 * 1024 * 1024


Report = Callable[[Diagnostic], None]


class HeldOutput:
    """Delays all output but errors, for an SDK that reveals a secret to the engine only when it sends the value."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._held: list[Diagnostic] = []

    def report(self, diagnostic: Diagnostic) -> None:
        if diagnostic.is_error:
            self._report(diagnostic)
        else:
            self._held.append(diagnostic)

    def release(self) -> None:
        for diagnostic in self._held:
            self._report(diagnostic)
        self._held.clear()


class OutputLimit:
    """Reports the first lines of one stream. The first error is always reported, since it fails the run."""

    def __init__(self, report: Report, stream: str) -> None:
        self._report = report
        self._stream = stream
        self._count = 0
        self._failed = False

    @property
    def exceeded(self) -> bool:
        return self._count > MAX_LINES

    def report(self, diagnostic: Diagnostic) -> None:
        self._count += 1
        if self._count == MAX_LINES + 1:
            message = f"the program's {self._stream} after line {MAX_LINES} is not shown"
            self._report(Diagnostic(Severity.WARNING, message))
        if not self.exceeded or (diagnostic.is_error and not self._failed):
            self._failed = self._failed or diagnostic.is_error
            # A truncated line could end in part of a secret, which would not be masked.
            too_long = len(diagnostic.message) > MAX_LINE
            self._report(replace(diagnostic, message="(a very long line)") if too_long else diagnostic)


async def relay_output(
    stream: asyncio.StreamReader, report: Report, capture: Callable[[str], bool] | None = None
) -> None:
    """Report each line that the program prints. Raises if it prints so much that it must be in a loop.

    `capture` sees every line first, and hides those for which it returns True.
    """
    output_limit = OutputLimit(report, "output")
    total, partial = 0, b""

    def show(line: bytes) -> None:
        text = line.decode(errors="replace").rstrip("\r")
        if not (capture and capture(text)) and not output_limit.exceeded:
            output_limit.report(Diagnostic(Severity.INFO, text))

    while chunk := await stream.read(1 << 16):
        total += len(chunk)
        if total > MAX_BYTES:
            raise StackdeckError(
                f"the program printed more than {MAX_BYTES >> 20} MB, and was stopped",
                hint="Look for a print in an endless loop.",
            )
        if capture or not output_limit.exceeded:
            *lines, partial = (partial + chunk).split(b"\n")
            # A character has at most four bytes, so the part that is kept of a long line is still over the limit.
            partial = partial[: 4 * (MAX_LINE + 1)]
            for line in lines:
                show(line)
    if partial:
        show(partial)
