"""Runs a command again and again, each time in a real process that gets SIGKILL just before another of its writes.

A write is the renaming or removal of a file, so the kill leaves the write's draft and all earlier writes. The
processes are forked from one that has done the imports. That one is not pytest's, which has threads.
"""

import importlib
import itertools
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager

KEY_ROUNDS = 1


@contextmanager
def killable(arguments, folders, stdin=""):
    """Give a function that kills the command before its Nth write in `folders`. It returns False if there is none."""
    command = [sys.executable, "-P", __file__, os.pathsep.join(map(str, folders)), stdin, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:

        def kill_before(write: int) -> bool:
            print(write, file=parent.stdin, flush=True)
            status = int(parent.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            return status != 0

        yield kill_before


def _die_before(write: int, folders: tuple[str, ...]) -> None:
    writes = itertools.count(1)

    def on_event(event, arguments):
        if event in ("os.rename", "os.remove"):
            path = os.fsdecode(arguments[0])
            if path.startswith(folders) and os.path.lexists(path) and next(writes) == write:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(on_event)


def _serve() -> None:
    from engine.secrets import passphrase
    from engine.state import lock
    from engine.support import parallel
    from tui.cli.main import main

    for name in "engine.api.project", "tui.cli.stacks", "engine.secrets.key_services.gcp":
        importlib.import_module(name)
    passphrase._ROUNDS = KEY_ROUNDS
    # So that the Nth write is the same one on a machine of any speed.
    parallel.MAX_AT_ONCE, lock.HEARTBEAT_SECONDS = 1, 3600
    _, folders, stdin, *arguments = sys.argv
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            with tempfile.TemporaryFile() as typed:
                os.pwrite(typed.fileno(), stdin.encode(), 0)
                os.dup2(typed.fileno(), 0)
            os.dup2(2, 1)
            sys.argv = ["stackdeck", *arguments]
            _die_before(int(line), tuple(folders.split(os.pathsep)))
            sys.exit(main())
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
