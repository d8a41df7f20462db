"""What a program prints, a line at a time and within bounds."""

import asyncio

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError
from engine.model.goal import Registrar

MOST_LINES = 1000
LONGEST_LINE = 64 * 1024
MOST_BYTES = 32 * 1024 * 1024


async def relay_output(stream: asyncio.StreamReader, registrar: Registrar) -> None:
    """Raises once the program has written so much that it must be stuck."""
    shown = total = 0
    partial = b""

    def show(line: bytes) -> None:
        nonlocal shown
        shown += 1
        if shown == MOST_LINES + 1:
            registrar.report(
                Diagnostic(Severity.WARNING, f"the program's output after line {MOST_LINES} is not shown")
            )
        elif shown <= MOST_LINES:
            # Cutting a line short could cut a secret in two, and then its first half wouldn't be masked.
            text = (
                line.decode(errors="replace").rstrip("\r")
                if len(line) <= LONGEST_LINE
                else "(a very long line)"
            )
            registrar.report(Diagnostic(Severity.INFO, text))

    while chunk := await stream.read(1 << 16):
        total += len(chunk)
        if total > MOST_BYTES:
            raise StackdeckError(
                f"the program printed more than {MOST_BYTES >> 20} MB, and was stopped",
                hint="Look for a print in an endless loop.",
            )
        if shown <= MOST_LINES:
            *lines, partial = (partial + chunk).split(b"\n")
            partial = partial[: LONGEST_LINE + 1]
            for line in lines:
                show(line)
    if partial:
        show(partial)
