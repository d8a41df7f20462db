"""Everything that touches the Pulumi SDK, including all that leans on its internals.

On a version in `TESTED`, calls travel over the link. Any other version gets its own stock gRPC client.
"""

from __future__ import annotations

import asyncio
import inspect
import logging
import sys
import types
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import Any

import grpc
import pulumi
import pulumi.output
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc, resource_pb2_grpc

from .link import OK, SECRET, Link

TESTED = ((3, 272),)
VERSION = metadata.version("pulumi")

# A resource holds a thread until its step ends, and one that waits must not hold up the others.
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
    """As much of a gRPC channel as the SDK's generated stubs use."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def unary_unary(self, method: str, request_serializer: Any, response_deserializer: Any, **_: Any) -> Any:
        def call(request: Any, **_: Any) -> Any:
            if isinstance(request, engine_pb2.LogRequest) and request.severity == engine_pb2.DEBUG:
                return None
            status, answer = self._link.call(method, request_serializer(request))
            if status != OK:
                raise _LinkError(status, answer.decode())
            return response_deserializer(answer)

        return call

    unary_stream = unary_unary


def run_program(program: Callable[[], None], spec: dict[str, Any], link: Link) -> None:
    """Raises what the program, or any of its `apply` callbacks, raised."""
    monitor = engine = spec["address"]
    if not monitor:
        channel: Any = _LinkChannel(link)
        monitor, engine = resource_pb2_grpc.ResourceMonitorStub(channel), engine_pb2_grpc.EngineStub(channel)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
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

    def start() -> Any:
        program()
        # Without a turn of the loop here, the SDK's wait for its calls takes quadratic time.
        return None if spec["address"] else asyncio.sleep(0)

    loop.run_until_complete(pulumi.runtime.run_in_stack(start))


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


def reusable_modules() -> list[str]:
    """The loaded modules that are known to do nothing on import that depends on the run."""
    names = []
    generated: dict[str, bool] = {"yaml": True}
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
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


def missing_config(error: BaseException) -> tuple[str, bool] | None:
    if isinstance(error, pulumi.ConfigMissingError):
        return error.key, getattr(error, "secret", False)
    return None
