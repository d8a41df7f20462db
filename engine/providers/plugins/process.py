"""One running plugin: the calls to it, and what it logs or prints meanwhile."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import grpc

from engine.model.diagnostic import Severity
from engine.model.errors import StackdeckError
from engine.model.pulumi_version import require_pulumi_version
from engine.protocol.messages import SEVERITIES, engine_pb2
from engine.protocol.server import CallError, Status, serving
from engine.providers.external.server_process import ServerCommand, ServerProcess
from engine.providers.plugins.failures import failure_of
from engine.support.tasks import uninterrupted

# Pulumi's markup for colours.
_DIRECTIVE = re.compile(r"<\{%.*?%\}>")
_SERVING = b"\x08\x01"


@dataclass(frozen=True, slots=True)
class PluginLogLine:
    severity: Severity
    text: str
    urn: str = ""
    is_status: bool = False
    """Whether it is an ephemeral status message."""


@dataclass(frozen=True, eq=False)
class _LogListener:
    urn: str
    on_log: Callable[[PluginLogLine], None]


class PluginProcess(ServerProcess):
    def __init__(self, name: str, on_unclaimed: Callable[[PluginLogLine], None]) -> None:
        super().__init__(f"the plugin {name}")
        self.engine_address = ""
        self._on_unclaimed = on_unclaimed
        self._listeners: list[_LogListener] = []

    @classmethod
    async def start(
        cls, name: str, launch: ServerCommand, on_unclaimed: Callable[[PluginLogLine], None]
    ) -> Self:
        """Start a plugin. `on_unclaimed` receives the log lines that belong to no single call."""
        process = cls(name, on_unclaimed)
        try:
            await process._start(launch)
        except BaseException:
            await uninterrupted(process.stop())
            raise
        return process

    async def _start(self, launch: ServerCommand) -> None:
        self.engine_address = await self._cleanup.enter_async_context(serving(self._handle_engine_call))
        first = await self._spawn(replace(launch, command=[*launch.command, self.engine_address]))
        if not first.isdigit():
            raise StackdeckError(f"{self.title} printed {first[:80]!r} instead of its port")
        self._connect(f"127.0.0.1:{int(first)}")

    async def call(self, method: str, request: bytes) -> bytes:
        try:
            return await self._rpc("pulumirpc.ResourceProvider", method, request)
        except grpc.aio.AioRpcError as error:
            raise failure_of(error, self.title, method) from None

    @contextmanager
    def listening(self, urn: str, on_log: Callable[[PluginLogLine], None]) -> Iterator[None]:
        self._listeners.append(entry := _LogListener(urn, on_log))
        try:
            yield
        finally:
            self._listeners.remove(entry)

    def _dispatch(self, line: PluginLogLine) -> None:
        """Route a log line to its call. A line without a URN goes to the call in flight, if there is only one."""
        matching = [each for each in self._listeners if line.urn in ("", each.urn)]
        is_certain = len(matching) == 1 or (matching and line.urn)
        (matching[0].on_log if is_certain else self._on_unclaimed)(line)

    async def _handle_engine_call(self, method: str, message: bytes) -> bytes:
        name = method.rpartition("/")[2]
        if name == "Log":
            log = engine_pb2.LogRequest.FromString(message)
            if (severity := SEVERITIES.get(log.severity)) and (
                text := _DIRECTIVE.sub("", log.message).strip()
            ):
                self._dispatch(PluginLogLine(severity, text, log.urn, log.ephemeral))
        elif name == "Check":
            return _SERVING
        elif name == "RequirePulumiVersion":
            try:
                require_pulumi_version(
                    engine_pb2.RequirePulumiVersionRequest.FromString(message).pulumi_version_range
                )
            except StackdeckError as error:
                raise CallError(Status.UNKNOWN, str(error)) from None
        elif name not in ("GetRootResource", "SetRootResource"):
            raise CallError(Status.UNIMPLEMENTED, f"Stackdeck doesn't support a plugin's {name} call")
        return b""

    def _on_print(self, text: str) -> None:
        super()._on_print(text)
        self._dispatch(PluginLogLine(Severity.INFO, text))
