"""Reads a line from the terminal, on any thread.

The engine asks for a passphrase from a worker thread, which Ctrl+C doesn't reach and which the event loop waits
for before it ends. So another thread can cancel a read.
"""

import os
import select
import sys
import termios
import threading
from collections.abc import Callable

reads_cancelled = threading.Event()
"""While this is set, every read returns None."""

_LOCAL_MODES = 3


def read_line(show_question: Callable[[], None], *, hidden: bool = False) -> str | None:
    """Read a line, or return None at the end of input. Input typed before the question is discarded."""
    try:
        return _read_line(sys.stdin.fileno(), show_question, hidden=hidden)
    except (OSError, termios.error):
        # The terminal was closed.
        return None


def _read_line(terminal: int, show_question: Callable[[], None], *, hidden: bool) -> str | None:
    usual, modes = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    if hidden:
        modes[_LOCAL_MODES] = modes[_LOCAL_MODES] & ~termios.ECHO | termios.ECHONL
    termios.tcsetattr(terminal, termios.TCSAFLUSH, modes)
    try:
        show_question()
        line = b""
        while not line.endswith(b"\n"):
            if reads_cancelled.is_set():
                return None
            if select.select([terminal], [], [], 0.1)[0]:
                if not (typed := os.read(terminal, 4096)):
                    return None
                line += typed
        return os.fsdecode(line[:-1])
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, usual)
