"""Wraps stdout and stderr so that a write never raises in the caller.

A closed pipe or terminal discards the rest of the output. Any other failure, such as a full disk, is kept and
reported when the command has ended. An update writes through a thread, so a reader that stalls can't stall it.
"""

import codecs
import errno
import io
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import Executor

_READER_IS_GONE = (errno.EPIPE, errno.ECONNRESET, errno.ENOTCONN)
_ENCODING_ERRORS = "stackdeck"
# ASCII substitutes of the same width, for an encoding that lacks the symbols that we print.
_ASCII = dict(zip("→←↑↓…⋯·‹›│├└┌┐┘┤─━▌", "><^v..-<>|++++++-=|", strict=True))


class _Descriptor(io.FileIO):
    writer: "Executor | None" = None
    """Shared by both streams, which keeps their order."""

    def __init__(self, number: int) -> None:
        super().__init__(number, "w", closefd=False)
        self.failure: OSError | None = None
        self._is_terminal = self.isatty()
        self._is_lost = False

    def write(self, data: Any) -> int:
        data = bytes(data)
        if writer := _Descriptor.writer:
            writer.submit(self._write_all, data)
        else:
            self._write_all(data)
        return len(data)

    def _write_all(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest and not self._is_lost:
            try:
                rest = rest[os.write(self.fileno(), rest) :]
            except BlockingIOError:
                select.select([], [self], [])
            except OSError as error:
                self._is_lost = True
                if not self._is_terminal and error.errno not in _READER_IS_GONE:
                    self.failure = error


_descriptors: dict[str, _Descriptor] = {}


def protect_streams() -> None:
    """Replace the process's own two streams. One that a caller has replaced already is left alone."""
    codecs.register_error(_ENCODING_ERRORS, _substitute)
    for name in "stdout", "stderr":
        stream = getattr(sys, name)
        if stream is None or stream is not getattr(sys, f"__{name}__"):
            continue
        _descriptors[name] = _Descriptor(stream.fileno())
        protected = io.TextIOWrapper(
            io.BufferedWriter(_descriptors[name]),
            stream.encoding,
            _ENCODING_ERRORS,
            line_buffering=stream.line_buffering or stream.write_through,
        )
        setattr(sys, name, protected)
        # Textual writes to this one.
        setattr(sys, f"__{name}__", protected)


def stdout_failure() -> OSError | None:
    """Return the error that left stdout incomplete, if any. A closed pipe is not an error."""
    if "stdout" not in _descriptors:
        return None
    sys.stdout.flush()
    return _descriptors["stdout"].failure


@contextmanager
def written_in_background() -> Iterator[None]:
    """Queue writes to a thread during the block, and wait for all of them at its end."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1, thread_name_prefix="output") as writer:
        _Descriptor.writer = writer
        try:
            yield
        finally:
            _Descriptor.writer = None


def _substitute(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if "\udc80" <= character <= "\udcff":
        # An undecodable byte of a file name.
        return os.fsencode(character), error.start + 1
    return _ASCII.get(character) or ascii(character)[1:-1], error.start + 1
