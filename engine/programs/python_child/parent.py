"""The warm parent: it imports the SDK once, then forks a child for each run.

It never imports a user's module, starts a thread or opens a channel, so each child starts as a fresh
interpreter would. Requests and replies are JSON lines on its original standard input and output.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import traceback
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

REPLY = b"stackdeck reply "
"""The prefix of each reply, needed because a `sitecustomize` may print before this module runs."""


def main(descriptor_channel: int, preload_list: str, expected_run: str) -> None:
    """`expected_run` is "preview", "update" or empty."""
    # What this process imports lives as long as it does, so a collection would find nothing.
    gc.disable()
    installed = modification_times(
        folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))
    )
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    devnull = os.open(os.devnull, os.O_RDWR)
    for standard in 0, 1:
        os.dup2(devnull, standard)
    descriptors = socket.socket(fileno=descriptor_channel)

    def reply(**fields: Any) -> None:
        replies.write(REPLY + json.dumps(fields).encode() + b"\n")

    try:
        with _without_grpc_threads():
            from . import fit, preloading, run
            from .shortcuts import inputs, look_ups
    except Exception as error:
        reply(error=f"{type(error).__name__}: {error}")
        return
    stock_modules, preloaded = set(sys.modules), set[str]()
    loaded = stock_modules
    reply(installed=installed)
    signalled, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)

    check = functools.cache(fit.check)

    def preload(modules: list[str], type_look_ups: list[str]) -> None:
        nonlocal preloaded, loaded
        _preload(modules)
        inputs.prepare(look_ups.repeat(type_look_ups))
        preloaded = sys.modules.keys() - stock_modules
        loaded = {name for name, module in sys.modules.items() if type(module) is types.ModuleType}

    # The check comes first, because a small process forks sooner.
    if expected_run:
        check(dry_run=expected_run == "preview")
    if any(listed := preloading.trusted_names(preload_list)):
        preload(*listed)

    for line in requests:
        request = json.loads(line)
        if "modules" in request:
            preload(request["modules"], request["look_ups"])
            continue
        left_out = check(dry_run=request["dry_run"]) if request["with_shortcuts"] else {}
        _, (link, output), _, _ = socket.recv_fds(descriptors, 1, 2)
        gc.freeze()
        pid = os.fork()
        if pid == 0:
            try:
                os.setsid()
                gc.enable()
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for file in requests, replies, descriptors, signalled, waker:
                    file.close()
                shortcuts = [name for name, why in left_out.items() if not why]
                run.main(link, output, loaded, preloaded, shortcuts, dry_run=request["dry_run"])
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        os.close(link)
        os.close(output)
        try:
            reply(pid=pid, left_out=left_out)
            status = _wait(pid, signalled, descriptors)
        finally:
            # Whatever the program left running would keep its output open.
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
        reply(status=os.waitstatus_to_exitcode(status))


def modification_times(folders: Iterable[str]) -> dict[str, int]:
    return {folder: Path(folder).stat().st_mtime_ns if Path(folder).exists() else 0 for folder in folders}


@contextlib.contextmanager
def _without_grpc_threads() -> Iterator[None]:
    """Keep the SDK from starting gRPC's thread on import, as some versions do.

    A forked child would lack the thread, and its transforms would hang. gRPC starts it anyway with its first server.
    """
    aio: Any = importlib.import_module("grpc.experimental.aio")
    start, aio.init_grpc_aio = aio.init_grpc_aio, lambda: None
    try:
        yield
    finally:
        aio.init_grpc_aio = start


def _wait(pid: int, signalled: socket.socket, engine: socket.socket) -> int:
    """Wait for the child. Exits if the engine dies first, which a program that is stuck in C code can't detect."""
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        if engine in select.select([signalled, engine], [], [])[0]:
            sys.exit(1)
        signalled.recv(1024)
    return ended[1]


def _preload(names: list[str]) -> None:
    # Packages first. Importing a module of a package that is still lazy would load it twice, and leave the module
    # in place of the class of the same name.
    for name in sorted(names):
        # A module that fails here fails again in the child, where the user gets to see why.
        with contextlib.suppress(Exception):
            # Looking up any ordinary attribute makes one of the SDK's lazy modules load.
            hasattr(importlib.import_module(name), "anything")
