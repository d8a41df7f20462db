"""Runs a program on the Pulumi SDK. Only this module and `shortcuts` touch the SDK, or lean on its internals.

On a version in `TESTED`, calls travel over the link. Any other version gets its own stock gRPC client.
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

from . import cycles, shortcuts
from .link import FOLDER, OK, SECRET, Link
from .sources import is_library

TESTED = ((3, 272),)
VERSION = metadata.version("pulumi")

# On the stock path a resource holds a thread until its step ends, and one that waits must not hold up the others.
_THREADS = 4096
_USED_AT = "_stackdeck_used_at"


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
    """As much of a gRPC channel as the SDK's generated stubs use."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._instead = threading.local()

    def unary_unary(self, method: str, request_serializer: Any, response_deserializer: Any, **_: Any) -> Any:
        def call(request: Any, **_: Any) -> Any:
            if instead := getattr(self._instead, "call", None):
                return instead(method, request_serializer(request), response_deserializer)
            if isinstance(request, engine_pb2.LogRequest) and request.severity == engine_pb2.DEBUG:
                return None
            status, answer = self._link.call(method, request_serializer(request))
            if status != OK:
                raise _LinkError(status, answer.decode())
            return response_deserializer(answer)

        return call

    unary_stream = unary_unary

    async def without_blocking(self, function: Callable[[], Any]) -> Any:
        """For a function that makes one call and gives its answer. If the call fails, it runs again to learn so."""
        loop = asyncio.get_running_loop()
        answered: asyncio.Future[tuple[int, bytes]] = loop.create_future()

        def send(method: str, message: bytes, deserializer: Any) -> Any:
            self._link.send(method, message, lambda got: loop.call_soon_threadsafe(answered.set_result, got))
            return deserializer

        def refuse(*_: Any) -> Any:
            raise _LinkError(status, answer.decode())

        deserializer = self._with(send, function)
        status, answer = await answered
        return deserializer(answer) if status == OK else self._with(refuse, function)

    def _with(self, call: Callable[..., Any], function: Callable[[], Any]) -> Any:
        self._instead.call = call
        try:
            return function()
        finally:
            self._instead.call = None


def run_program(program: Callable[[], None], spec: dict[str, Any], link: Link) -> None:
    """Raises what the program, or any of its `apply` callbacks, raised."""
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    monitor = engine = spec["address"]
    if not monitor:
        channel: Any = _LinkChannel(link)
        monitor, engine = resource_pb2_grpc.ResourceMonitorStub(channel), engine_pb2_grpc.EngineStub(channel)
        setattr(pulumi.runtime.resource, "_get_stack_trace", _stack_trace)  # noqa: B010
        shortcuts.take()
        shortcuts.register_without_threads(loop, channel)
        # Nearly all that a program makes lives until its end.
        gc.set_threshold(200_000)
    if is_tested():
        _close_callbacks_to_others(link)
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
    _announce_secrets(link)
    _remember_where_outputs_are_used()
    cycles.search_without_recursion()

    def start() -> Any:
        program()
        # Without a turn of the loop here, the SDK's wait for its calls takes quadratic time.
        return None if spec["address"] else asyncio.sleep(0)

    loop.run_until_complete(pulumi.runtime.run_in_stack(start))


def _stack_trace() -> source_pb2.StackTrace:
    """Where a resource is declared: the user's lines outside its own constructors, and any `apply` on the way.

    The SDK counts constructors instead, which loses a plain `ComponentResource(...)`, and reads every source line.
    """
    frame: types.FrameType | None = sys._getframe(1)
    resource = frame and frame.f_locals["res"]
    trace = source_pb2.StackTrace()
    while frame:
        code = frame.f_code
        uri = _telling_uri(code.co_filename)
        constructs = code.co_name in ("__init__", "_internal_init") and code.co_argcount
        if uri and not (constructs and frame.f_locals.get(code.co_varnames[0]) is resource):
            trace.frames.add(pc=source_pb2.SourcePosition(uri=uri, line=frame.f_lineno))
        frame = frame.f_back
    return trace


@functools.cache
def _telling_uri(path: str) -> str:
    tells = not is_library(path) or path in (pulumi.output.__file__, __file__)
    return Path(path).absolute().as_uri() if tells else ""


def _close_callbacks_to_others(link: Link) -> None:
    """The SDK would serve the program's transforms on a loopback port, which every user of the machine can reach."""
    callbacks: Any = sys.modules["pulumi.runtime._callbacks"]
    construct = callbacks._CallbackServicer.__init__

    def on_unix_socket(servicer: Any, monitor: Any) -> None:
        target = f"unix:{link.ask(FOLDER)}/callbacks"

        def make_server(**options: Any) -> Any:
            server: Any = grpc.aio.server(**options)
            bind = server.add_insecure_port
            server.add_insecure_port = lambda address: bind(target)
            return server

        callbacks.aio = types.SimpleNamespace(server=make_server)
        construct(servicer, monitor)
        servicer._target = target

    callbacks._CallbackServicer.__init__ = on_unix_socket


def _announce_secrets(link: Link) -> None:
    """The engine never receives a secret that the program only prints. So it is told of each one first."""
    told: set[str] = set()

    def tell(value: Any) -> None:
        if isinstance(value, dict | list | tuple):
            for item in value.values() if isinstance(value, dict) else value:
                tell(item)
        elif isinstance(value, str | int | float) and not isinstance(value, bool) and str(value) not in told:
            told.add(str(value))
            link.ask(SECRET, str(value))

    make_secret = pulumi.Output.secret

    def secret(val: Any) -> Any:
        tell(val)
        return make_secret(val)

    setattr(pulumi.Output, "secret", staticmethod(secret))  # noqa: B010
    if is_tested():
        # Also what is computed from a secret. Not maps and lists, which one secret inside makes secret as a whole.
        data_class: Any = pulumi.output._OutputData
        finish = data_class.__post_init__

        def post_init(data: Any) -> None:
            finish(data)
            if data.is_secret and isinstance(data.value, str):
                tell(data.value)

        data_class.__post_init__ = post_init


def _remember_where_outputs_are_used() -> None:
    """`output.name`, `output[key]` and `output.apply(int)` fail later, with no line of the user's on the stack."""
    apply: Any = pulumi.Output.apply
    is_own = functools.cache(lambda path: not is_library(path))

    def apply_from_here(output: Any, func: Any, *others: Any, **options: Any) -> Any:
        caller = sys._getframe(1)
        if caller.f_code.co_name in ("__getattr__", "__getitem__") and caller.f_back:
            caller = caller.f_back
        if not is_own(caller.f_code.co_filename):
            return apply(output, func, *others, **options)
        place = caller.f_code.co_filename, caller.f_lineno

        def call(value: Any) -> Any:
            try:
                return func(value)
            except Exception as error:
                vars(error).setdefault(_USED_AT, place)
                raise

        return apply(output, call, *others, **options)

    setattr(pulumi.Output, "apply", apply_from_here)  # noqa: B010


def failed_use(error: BaseException) -> tuple[str, int] | None:
    """The file and line at which the program asked for the part or the function of an Output that failed."""
    return vars(error).get(_USED_AT)


def reusable_modules(known: set[str]) -> list[str]:
    """Those of the newly loaded modules that are known to do nothing on import that depends on the run."""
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
    """The SDK sends a resource long after the line that declares it, so no traceback has that line."""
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
