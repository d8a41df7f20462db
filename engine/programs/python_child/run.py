"""One run of a program, in a freshly forked child."""

from __future__ import annotations

import atexit
import contextlib
import json
import linecache
import os
import runpy
import signal
import sys
import threading
import traceback
from collections.abc import Iterable
from concurrent import futures
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from . import applies, imports, memory, sdk
from .link import END, START, Link
from .shortcuts import look_ups
from .shortcuts.table import LINK
from .sources import Reads, is_library

_IDLE_SECONDS = 0.05


def main(
    link_descriptor: int,
    output: int,
    loaded: set[str],
    preloaded: set[str],
    shortcuts: list[str],
    *,
    dry_run: bool,
) -> NoReturn:
    """Run the program and exit.

    `loaded` names the modules that the parent has executed, and `preloaded` those that a fresh interpreter would lack.
    """
    for standard in 1, 2:
        os.dup2(output, standard)
    os.close(output)
    sys.stdout, sys.stderr = (
        os.fdopen(standard, "w", buffering=1, encoding="utf-8", errors="replace", closefd=False)
        for standard in (1, 2)
    )

    link = Link(link_descriptor)
    runtime = sdk.Runtime(link, shortcuts, dry_run=dry_run)
    imports.ignore_cached_bytecode()
    spec = _wait_for_run(link, needs_grpc=LINK not in shortcuts)
    os.environ.clear()
    os.environ.update(spec["environment"])
    entry = Path(spec["main"])
    folder = entry if entry.is_dir() else entry.parent
    os.chdir(folder)
    sys.argv = [str(entry)]
    sys.path.insert(0, str(folder))
    imports.unload_shadowed(preloaded, folder)
    if spec["is_own_python"]:
        imports.hide_stackdeck(folder)
    reads = Reads(spec["root_directory"])
    outputs_read: dict[str, list[str]] = {}

    def end(failure: dict[str, Any] | None) -> NoReturn:
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(Exception):
                stream.flush()
        modules = sdk.reusable_modules(loaded)
        reusable = {"modules": modules, "look_ups": look_ups.made({*modules, *preloaded})}
        skipped = applies.may_have_skipped_resources()
        report = {"failure": failure, "sources": reads.digests(), "reusable": reusable, "skipped": skipped}
        link.ask(END, {**report, "outputs_read": outputs_read})
        # The engine can go on once these are closed. The kernel would first free this process's memory.
        os.closerange(1, 3)
        link.stop_sending()
        os._exit(0)

    def on_timeout(number: int, frame: FrameType | None) -> None:
        failure = {"type": "", "message": "", "frames": _user_frames(traceback.extract_stack(frame))}
        if link.is_sending:
            # This handler may have interrupted the sender, which must finish before `end` can send.
            threading.Thread(target=end, args=[failure], daemon=True).start()
        else:
            end(failure)

    def program() -> None:
        try:
            runpy.run_path(str(entry), run_name="__main__")
        except SystemExit as request:
            if request.code not in (0, None):
                raise

    signal.signal(signal.SIGUSR1, on_timeout)
    sys.setrecursionlimit(2000)  # The SDK takes up to four frames for each level of a nested value.
    atexit._clear()
    failure = None
    try:
        outputs_read.update(runtime.run(program, spec))
    except BaseException as error:
        if isinstance(error, SyntaxError) and not error.filename:
            # Python doesn't say which file has a zero byte in it.
            error.filename = reads.latest
        failure = _describe(error)
    atexit._run_exitfuncs()
    end(failure)


def _wait_for_run(link: Link, *, needs_grpc: bool) -> Any:
    started = link.begin(START, json.dumps({"needs_grpc": needs_grpc}).encode())
    if not futures.wait([started], _IDLE_SECONDS).done:
        with contextlib.suppress(OSError, ImportError):
            memory.fault_in(started.done)
    return json.loads(started.result()[1])


def _describe(error: BaseException) -> dict[str, Any]:
    causes = _causes(error)
    traces = (_user_frames(traceback.extract_tb(cause.__traceback__)) for cause in causes)
    frames = next(filter(None, traces), [])
    if not frames and (used_at := next(filter(None, map(applies.failed_use, causes)), None)):
        frames = [_frame_at(*used_at)]
    resource = None if frames else next(filter(None, map(sdk.failed_resource, causes)), None)
    if resource and resource["path"] and not is_library(resource["path"]):
        frames = [_frame_at(resource["path"], resource["line"])]
    message = ""
    if isinstance(error, SyntaxError) and error.filename and not is_library(error.filename):
        code = error.text or linecache.getline(error.filename, error.lineno or 0)
        frames.append([error.filename, error.lineno, "", code.strip()])
        message = error.msg
    with contextlib.suppress(Exception):
        message = message or str(error)
    return {
        "type": type(error).__name__,
        "message": message,
        "frames": frames,
        "config": sdk.missing_config(error),
        "resource": resource,
    }


def _frame_at(path: str, line: int) -> list[Any]:
    return [path, line, "", linecache.getline(path, line).strip()]


def _causes(error: BaseException) -> list[BaseException]:
    """Return the chain of causes, outermost first. The SDK makes some errors their own cause."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and all(
        cause is not each for each in chain
    ):
        chain.append(cause)
    return chain


def _user_frames(stack: Iterable[traceback.FrameSummary]) -> list[list[Any]]:
    own = [frame for frame in stack if not is_library(frame.filename)]
    return [[frame.filename, frame.lineno, frame.name, frame.line or ""] for frame in own[-12:]]
