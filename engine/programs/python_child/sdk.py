"""Runs a program on the Pulumi SDK.

On a version in `TESTED`, calls go over the link and `shortcuts` are installed. Any other version uses its stock
gRPC client. The patches that protect secrets and keep values exact apply to every version.
"""

from __future__ import annotations

import asyncio
import functools
import gc
import inspect
import logging
import sys
import threading
import traceback
import types
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import grpc
import pulumi
import pulumi.output
import pulumi.runtime.resource
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc, resource_pb2_grpc, source_pb2

from . import applies, cycles, integers, manifests, references, shortcuts
from .link import FOLDER, OK, Link
from .secrets import Secrets
from .sources import is_library

TESTED = ((3, 272),)
VERSION = metadata.version("pulumi")

# On the stock path a resource holds a thread until its step ends, and one that waits must not hold up the others.
_THREADS = 4096


def is_tested() -> bool:
    return tuple(int(part) for part in VERSION.split(".")[:2]) in TESTED


class _LinkError(grpc.RpcError):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self._status = status

    def code(self) -> grpc.StatusCode:
        return next(code for code in grpc.StatusCode if code.value[0] == self._status)

    def details(self) -> str:
        return str(self.args[0])


class _LinkChannel:
    """Implements the part of a gRPC channel that the SDK's generated stubs use."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._override = threading.local()

    def unary_unary(self, method: str, request_serializer: Any, response_deserializer: Any, **_: Any) -> Any:
        def call(request: Any, **_: Any) -> Any:
            if override := getattr(self._override, "call", None):
                return override(method, request_serializer(request), response_deserializer)
            if isinstance(request, engine_pb2.LogRequest) and request.severity == engine_pb2.DEBUG:
                return None
            status, answer = self._link.call(method, request_serializer(request))
            if status != OK:
                raise _LinkError(status, answer.decode())
            return response_deserializer(answer)

        return call

    unary_stream = unary_unary

    async def without_blocking(self, function: Callable[[], Any]) -> Any:
        """Run a function that makes one call and returns its answer, without blocking the loop.

        If the call fails, the function is run again and the call raises, so that its own error handling runs.
        """
        loop = asyncio.get_running_loop()
        answered: asyncio.Future[tuple[int, bytes]] = loop.create_future()

        def send(method: str, message: bytes, deserializer: Any) -> Any:
            self._link.send(method, message, lambda got: loop.call_soon_threadsafe(answered.set_result, got))
            return deserializer

        def refuse(*_: Any) -> Any:
            raise _LinkError(status, answer.decode())

        deserializer = self._run_with_override(send, function)
        status, answer = await answered
        return deserializer(answer) if status == OK else self._run_with_override(refuse, function)

    def _run_with_override(self, call: Callable[..., Any], function: Callable[[], Any]) -> Any:
        self._override.call = call
        try:
            return function()
        finally:
            self._override.call = None


def run_program(program: Callable[[], None], spec: dict[str, Any], link: Link) -> dict[str, list[str]]:
    """Run the program, and return the outputs that it read of other stacks.

    Raises any exception from it or from one of its `apply` callbacks.
    """
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    monitor = engine = spec["address"]
    integers.keep_exact()
    if not monitor:
        channel: Any = _LinkChannel(link)
        monitor, engine = resource_pb2_grpc.ResourceMonitorStub(channel), engine_pb2_grpc.EngineStub(channel)
        setattr(pulumi.runtime.resource, "_get_stack_trace", _stack_trace)  # noqa: B010
        shortcuts.install()
        shortcuts.register_without_threads(loop, channel)
        # Nearly all objects of a program live until it exits, so collecting often is wasted work.
        gc.set_threshold(200_000)
    _serve_transforms_on_unix_socket(link)
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    # One failure reaches every Output that depends on it, and asyncio would report each.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)

    settings = {
        name: spec[name] for name in ("project", "stack", "dry_run", "organization", "root_directory")
    }
    accepted = inspect.signature(pulumi.runtime.Settings).parameters
    settings = {name: value for name, value in settings.items() if name in accepted}
    pulumi.runtime.set_all_config(spec["config"], spec["secret_keys"])
    pulumi.runtime.configure(
        pulumi.runtime.Settings(monitor=monitor, engine=engine, parallel=_THREADS, **settings)
    )
    secrets = Secrets(link)
    secrets.watch_new_secrets()
    applies.watch(secrets)
    references.watch()
    manifests.keep_all_fields()
    cycles.search_without_recursion()

    def start() -> Any:
        program()
        # Without one loop iteration here, the SDK's wait for its calls takes quadratic time.
        return None if spec["address"] else asyncio.sleep(0)

    loop.run_until_complete(pulumi.runtime.run_in_stack(start))
    return loop.run_until_complete(references.outputs_read())


def _stack_trace() -> source_pb2.StackTrace:
    """Return where a resource is declared: the user's frames outside its own constructors, and any `apply`.

    The SDK counts constructors instead, which loses a plain `ComponentResource(...)`, and reads every source line.
    """
    frame: types.FrameType | None = sys._getframe(1)
    resource = frame and frame.f_locals["res"]
    trace = source_pb2.StackTrace()
    while frame:
        code = frame.f_code
        uri = _relevant_uri(code.co_filename)
        constructs = code.co_name in ("__init__", "_internal_init") and code.co_argcount
        if uri and not (constructs and frame.f_locals.get(code.co_varnames[0]) is resource):
            trace.frames.add(pc=source_pb2.SourcePosition(uri=uri, line=frame.f_lineno))
        frame = frame.f_back
    return trace


@functools.cache
def _relevant_uri(path: str) -> str:
    is_relevant = not is_library(path) or path in (pulumi.output.__file__, __file__)
    return Path(path).absolute().as_uri() if is_relevant else ""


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
    generated: dict[str, bool] = {"yaml": True}
    for name in sys.modules.keys() - known:
        module, top = sys.modules[name], name.partition(".")[0]
        # A lazy module that nothing has touched has another type, and would load if it were looked at.
        if type(module) is not types.ModuleType or "/site-packages/" not in (
            getattr(module, "__file__", "") or ""
        ):
            continue
        if top not in generated:
            folder = Path(getattr(sys.modules.get(top), "__file__", None) or "/").parent
            generated[top] = top.startswith("pulumi_") and (folder / "pulumi-plugin.json").is_file()
        if generated[top] and "config" not in name.split("."):
            names.append(name)
    return names


def failed_resource(error: BaseException) -> dict[str, Any] | None:
    """Find the resource whose registration raised `error`.

    The SDK sends a resource long after the line that declares it has run, so that line is in no traceback.
    """
    for frame, _ in traceback.walk_tb(error.__traceback__):
        names = frame.f_locals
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
