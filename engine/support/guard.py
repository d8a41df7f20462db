"""Kills a child process when Stackdeck ends, however it ends.

A guard is a shell that waits on a pipe that only Stackdeck holds. It acts when the pipe closes, which the kernel does
even after `kill -9`. A child is unguarded for the moment between its start and `watch`.

Run as a script, this module kills a process and its descendants.
"""

import subprocess
import sys
from contextlib import suppress
from typing import Self

# A second line dismisses the guard.
_WAIT = "read -r pid || exit; read -r _ && exit; "


class Guard:
    """Kills one child. Create it before the child, to keep the unguarded time short."""

    def __init__(self, action: str, *arguments: str) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT + action, "guard", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            start_new_session=True,
        )

    @classmethod
    def of_group(cls) -> Self:
        """Guard a child that leads a process group."""
        return cls('kill -s KILL -- "-$pid"')

    @classmethod
    def of_tree(cls) -> Self:
        """Guard a child that is in our own process group."""
        return cls('exec "$@" "$pid"', sys.executable, "-P", __file__)

    def watch(self, pid: int) -> None:
        self._send(b"%d\n" % pid)

    def dismiss(self) -> None:
        self._send(b"\n")

    def close(self) -> None:
        """Kill what it watches, unless it was dismissed."""
        self._shell.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, line: bytes) -> None:
        assert self._shell.stdin is not None
        with suppress(BrokenPipeError):
            self._shell.stdin.write(line)


def kill_tree(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in root, *root.children(recursive=True):
            with suppress(psutil.Error):
                process.kill()


if __name__ == "__main__":
    kill_tree(int(sys.argv[1]))
