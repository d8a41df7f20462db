"""The warm parent: it imports the SDK once, then forks a child for each run.

It never imports a user's module, starts a thread or opens a channel, so each child starts as a fresh
interpreter would. Requests and replies are JSON lines on what were its standard input and output.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import signal
import socket
import sys
import traceback
from typing import Any


def main(descriptor_channel: int) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard in 0, 1:
        os.dup2(nowhere, standard)
    descriptors = socket.socket(fileno=descriptor_channel)

    def reply(**fields: Any) -> None:
        replies.write(json.dumps(fields).encode() + b"\n")

    try:
        from . import run
    except Exception as error:
        reply(error=f"{type(error).__name__}: {error}")
        return
    stock_modules = set(sys.modules)
    reply(watch=[folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))])

    for line in requests:
        request = json.loads(line)
        if "preload" in request:
            _preload(request["preload"])
            continue
        _, (link, output), _, _ = socket.recv_fds(descriptors, 1, 2)
        gc.freeze()
        pid = os.fork()
        if pid == 0:
            try:
                os.setsid()
                for file in requests, replies, descriptors:
                    file.close()
                run.main(link, output, set(sys.modules) - stock_modules)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        os.close(link)
        os.close(output)
        reply(pid=pid)
        _, status = os.waitpid(pid, 0)
        # Whatever the program left running would keep its output open.
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        reply(status=os.waitstatus_to_exitcode(status))


def _preload(names: list[str]) -> None:
    for name in names:
        # A module that fails here fails again in the child, where the user gets to see why.
        with contextlib.suppress(Exception):
            # Touching it makes one of the SDK's lazy modules load.
            _ = importlib.import_module(name).__file__
