"""Runs a program on the Pulumi SDK.

The patches that protect secrets and keep values exact are made on every run. None of them depends on a shortcut.
"""

from __future__ import annotations

import asyncio
import gc
import inspect
import logging
import sys
import threading
import traceback
import types
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote

import grpc
import pulumi
from pulumi.runtime.proto import engine_pb2_grpc, resource_pb2_grpc

from . import applies, cycles, final_outputs, integers, manifests, preloading, references, revealed
from .channel import LinkChannel
from .link import FOLDER, Link
from .secrets import Secrets
from .shortcuts.table import LINK, SHORTCUTS

# Without the shortcuts a resource holds a thread until its step ends, and one that waits must not hold up the others.
_THREADS = 4096
_SETTINGS = {"project", "stack", "dry_run", "organization", "root_directory"} & set(
    inspect.signature(pulumi.runtime.Settings).parameters
)


class Runtime:
    """Made before the run is known, so that a child which was forked ahead has little left to do."""

    def __init__(self, link: Link, shortcuts: list[str], *, dry_run: bool) -> None:
        self._has_link = LINK in shortcuts
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        self._loop.set_default_executor(threads := ThreadPoolExecutor(_THREADS))
        threads.submit(int)
        # One failure reaches every Output that depends on it, and asyncio would report each.
        logging.getLogger("asyncio").setLevel(logging.CRITICAL)
        # Nearly all objects of a program live until it exits, so collecting often is wasted work.
        gc.set_threshold(200_000)

        channel: Any = LinkChannel(link, dry_run=dry_run)
        self._stubs = resource_pb2_grpc.ResourceMonitorStub(channel), engine_pb2_grpc.EngineStub(channel)
        integers.keep_exact()
        for name, install in SHORTCUTS.items():
            if name in shortcuts:
                install(channel)
        _serve_transforms_on_unix_socket(link)
        secrets = Secrets(link)
        secrets.watch_new_secrets()
        applies.watch(secrets)
        final_outputs.make_known()
        references.watch()
        revealed.watch(link)
        cycles.search_without_recursion()

    def run(self, program: Callable[[], None], spec: dict[str, Any]) -> dict[str, list[str]]:
        """Run the program, and return the outputs that it read of other stacks.

        Raises any exception from it or from one of its `apply` callbacks.
        """
        monitor, engine = self._stubs if self._has_link else (spec["address"], spec["address"])
        named = {name: spec[name] for name in _SETTINGS if name in spec}
        settings: Any = pulumi.runtime.Settings(monitor=monitor, engine=engine, parallel=_THREADS, **named)
        # The SDK may use a lazy Output while it holds this lock, and takes the lock to create one.
        settings.lock = threading.RLock()
        pulumi.runtime.set_all_config(spec["config"], spec["secret_keys"])
        pulumi.runtime.configure(settings)
        manifests.keep_all_fields()

        def start() -> Any:
            program()
            # Without one loop iteration here, the wait for the calls takes quadratic time on SDKs that await this.
            return asyncio.ensure_future(asyncio.sleep(0)) if self._has_link else None

        self._loop.run_until_complete(pulumi.runtime.run_in_stack(start))
        return self._loop.run_until_complete(references.outputs_read())


def _serve_transforms_on_unix_socket(link: Link) -> None:
    """Serve transforms on a Unix socket. The SDK would use a loopback port, which every local user can reach.

    The SDK gets the socket's address in place of a port number, and passes it on to the engine.
    """
    make_server = grpc.aio.server

    def server(*arguments: Any, **options: Any) -> Any:
        made: Any = make_server(*arguments, **options)
        if sys._getframe(1).f_globals["__name__"].startswith("pulumi.runtime."):
            bind = made.add_insecure_port

            def add_insecure_port(address: str) -> str:
                bind(socket := f"unix:{link.ask(FOLDER)}/callbacks")
                return socket

            made.add_insecure_port = add_insecure_port
        return made

    setattr(grpc.aio, "server", server)  # noqa: B010


def reusable_modules(known: set[str]) -> list[str]:
    """Return the newly loaded modules that are safe to preload, because importing them doesn't depend on the run."""
    names = []
    for name in sys.modules.keys() - known:
        module = sys.modules[name]
        # A lazy module that nothing has touched has another type, and would load if it were looked at.
        if type(module) is types.ModuleType and "/site-packages/" in (getattr(module, "__file__", "") or ""):
            names.append(name)
    return preloading.reusable(names, lambda top: getattr(sys.modules.get(top), "__file__", None) or "")


def failed_resource(error: BaseException) -> dict[str, Any] | None:
    """Find the resource whose registration raised `error`.

    The SDK sends a resource long after the line that declares it has run, so that line is in no traceback.
    """
    for frame, _ in traceback.walk_tb(error.__traceback__):
        names = dict(frame.f_locals)
        if frame.f_code.co_name in ("do_register", "do_read") and {"ty", "name"} <= names.keys():
            position = names.get("source_position") or types.SimpleNamespace(uri="", line=0)
            path = unquote(position.uri.removeprefix("file://"))
            return {"type": names["ty"], "name": names["name"], "path": path, "line": position.line}
        # A component such as ConfigFile does its work in tasks of its own.
        for value in names.values():
            if isinstance(value, (pulumi.InvokeOptions, pulumi.ResourceOptions)) and (owner := value.parent):
                type_, name = getattr(owner, "_type", ""), getattr(owner, "_name", "")
                return {"type": type_, "name": name, "path": "", "line": 0}
    return None


def missing_config(error: BaseException) -> tuple[str, bool] | None:
    if isinstance(error, pulumi.ConfigMissingError):
        return error.key, getattr(error, "secret", False)
    return None
