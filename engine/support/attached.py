"""Short-lived programs that may need the user, such as git and credential plugins. Every call blocks.

Unlike those of `processes.py`, they stay in our process group, so they can ask for a passphrase on the terminal
and get its Ctrl+C. A process that one leaves running on exit, such as a browser, is not killed.
"""

import os
import selectors
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from engine.support.guard import Guard, kill_tree
from engine.support.processes import FinishedProcess

_POLL_SECONDS = 0.05
_running: set["subprocess.Popen[bytes]"] = set()


def run_attached(
    command: Sequence[str | Path],
    environment: Mapping[str, str],
    folder: Path | None = None,
    *,
    timeout: Callable[[], float] = lambda: float("inf"),
    on_error_line: Callable[[str], None] = lambda line: None,
) -> FinishedProcess:
    """Raises `OSError` if it can't start, and `TimeoutError` once it has run for `timeout()` seconds."""
    with (
        Guard.of_tree() as guard,
        subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process,
    ):
        guard.watch(process.pid)
        _running.add(process)
        try:
            output, errors = _read_until_exit(process, timeout, on_error_line)
        finally:
            _running.discard(process)
            _end(process)
            guard.dismiss()
    return FinishedProcess(
        process.returncode, output.decode(errors="replace"), errors.decode(errors="replace")
    )


def end_attached() -> None:
    """Kill the running attached programs. Their threads can't be cancelled, and would keep Stackdeck from exiting."""
    for process in list(_running):
        _end(process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        kill_tree(process.pid)


def _read_until_exit(
    process: "subprocess.Popen[bytes]", timeout: Callable[[], float], on_error_line: Callable[[str], None]
) -> tuple[bytearray, bytearray]:
    """Read output until the program exits. Its children may keep the pipes open, so don't wait for those to close."""
    output, errors, reported, began = bytearray(), bytearray(), 0, time.monotonic()
    assert process.stdout is not None
    assert process.stderr is not None
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, output)
        selector.register(process.stderr, selectors.EVENT_READ, errors)
        while True:
            has_exited = process.poll() is not None
            if not selector.get_map():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            ready = selector.select(0 if has_exited or not selector.get_map() else _POLL_SECONDS)
            for key, _ in ready:
                if data := os.read(key.fd, 1 << 16):
                    key.data.extend(data)
                else:
                    selector.unregister(key.fileobj)
            # A prompt has no line break, so a pause ends a line too.
            end = errors.rfind(b"\n", reported) + 1 if ready else len(errors)
            for line in errors[reported:end].decode(errors="replace").splitlines():
                on_error_line(line)
            reported = max(reported, end)
            if has_exited and not ready:
                return output, errors
            if time.monotonic() - began > timeout():
                raise TimeoutError
