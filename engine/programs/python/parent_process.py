"""Starts and ends a warm parent's process. It needs no event loop, so a command can start one before its imports."""

import os
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.support.home import stackdeck_home

_CHILD = Path(__file__).parents[1] / "python_child"
# The first statement takes the current folder off the path, where a user's file could shadow the library.
_BOOT = """
import sys
sys.path[:] = [folder for folder in sys.path if folder]
import types
package = sys.modules["_stackdeck_child"] = types.ModuleType("_stackdeck_child")
package.__path__ = [sys.argv[1]]
from _stackdeck_child.parent import main
main(int(sys.argv[2]), *sys.argv[3:])
"""


class ParentProcess:
    def __init__(self, python: Path, project: str, *, dry_run: bool | None = None) -> None:
        """With `dry_run`, the process checks the shortcuts for such a run without waiting to be asked for one."""
        self.python = python
        expected = "" if dry_run is None or not wants_shortcuts() else "preview" if dry_run else "update"
        (self.requests, standard), (self.descriptors, theirs) = socket.socketpair(), socket.socketpair()
        try:
            self._process = subprocess.Popen(
                [*map(str, (python, "-c", _BOOT, _CHILD, theirs.fileno(), preload_file(project), expected))],
                stdin=standard.fileno(),
                stdout=standard.fileno(),
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # A fixed hash seed keeps the order of sets the same from a preview to its update.
                env={"PYTHONHASHSEED": "0", **os.environ, "GRPC_VERBOSITY": "NONE"},
                start_new_session=True,
            )
        except OSError as error:
            self.requests.close()
            self.descriptors.close()
            raise StackdeckError(
                f"can't run {python}: {error.strerror}", hint="Recreate the virtual environment."
            ) from None
        finally:
            standard.close()
            theirs.close()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        """Kill the process, and the children in which it checks the shortcuts."""
        self.descriptors.close()
        if self.is_alive:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def wait(self) -> None:
        self._process.wait()

    def discard(self) -> None:
        """End a process that nothing has talked to."""
        self.kill()
        self.requests.close()
        self.wait()


_started_ahead: list[ParentProcess] = []


@contextmanager
def started_ahead(python: Path, project: str, *, dry_run: bool) -> Iterator[None]:
    """Start a process for `take_or_start`. If nothing has taken it when the block ends, it is ended."""
    _started_ahead.append(process := ParentProcess(python, project, dry_run=dry_run))
    try:
        yield
    finally:
        if process in _started_ahead:
            _started_ahead.remove(process)
            process.discard()


def take_or_start(python: Path, project: str) -> ParentProcess:
    """Return the process that was started ahead, if it runs this interpreter, and else a new one."""
    while _started_ahead:
        process = _started_ahead.pop()
        if process.python == python and process.is_alive:
            return process
        process.discard()
    return ParentProcess(python, project)


def wants_shortcuts() -> bool:
    return os.environ.get("STACKDECK_STOCK_SDK") != "1"


def preload_file(project: str) -> Path:
    """The file that names what earlier runs loaded. Projects of the same name share it, which changes no result."""
    return stackdeck_home() / "preload" / f"{project}.json"
