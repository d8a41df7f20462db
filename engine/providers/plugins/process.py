"""One running plugin: the calls to it, and what it logs or prints meanwhile."""

import asyncio
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import grpc

from engine.children import Child
from engine.model.diagnostic import Severity
from engine.model.errors import StackdeckError
from engine.protocol.messages import engine_pb2
from engine.protocol.server import CHANNEL_OPTIONS, CallError, serving
from engine.providers.plugins.failures import PluginDiedError, failure_of
from engine.tasks import uninterrupted

_START_SECONDS = 60
_LAST_LINES = 15
_SEVERITIES = {
    engine_pb2.INFO: Severity.INFO,
    engine_pb2.WARNING: Severity.WARNING,
    engine_pb2.ERROR: Severity.ERROR,
}
# Pulumi's markup for colours.
_DIRECTIVE = re.compile(r"<\{%.*?%\}>")
_SERVING = b"\x08\x01"


@dataclass(frozen=True, slots=True)
class Launch:
    name: str
    command: Sequence[str | Path]
    folder: Path
    environment: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Line:
    severity: Severity
    text: str
    urn: str = ""
    is_status: bool = False
    """It says what is going on just now."""


@dataclass(frozen=True, eq=False)
class _Listening:
    urn: str
    hear: Callable[[Line], None]


class Process:
    def __init__(self, name: str, stray: Callable[[Line], None]) -> None:
        self.name = name
        self.engine_address = ""
        self._stray = stray
        self._listening: list[_Listening] = []
        self._printed: deque[str] = deque(maxlen=_LAST_LINES)
        self._cleanup = AsyncExitStack()
        self._child: Child
        self._channel: grpc.aio.Channel
        self._readers: list[asyncio.Task[None]] = []

    @classmethod
    async def start(cls, launch: Launch, stray: Callable[[Line], None]) -> Self:
        """`stray` hears what belongs to no one call."""
        process = cls(launch.name, stray)
        try:
            await process._start(launch)
        except BaseException:
            await uninterrupted(process.stop())
            raise
        return process

    async def _start(self, launch: Launch) -> None:
        self.engine_address = await self._cleanup.enter_async_context(serving(self._answer))
        async with AsyncExitStack() as childs_ends:
            (stdout, output), (stderr, errors) = await self._pipe(childs_ends), await self._pipe(childs_ends)
            command = [*launch.command, self.engine_address]
            self._child = Child.start(command, launch.folder, launch.environment, output, errors)
        self._cleanup.push_async_callback(self._child.end)
        self._readers.append(asyncio.create_task(self._drain(stderr)))
        try:
            first = (await asyncio.wait_for(stdout.readline(), _START_SECONDS)).strip()
        except (TimeoutError, ValueError):
            raise StackdeckError(f"the plugin {self.name} didn't start within {_START_SECONDS} s") from None
        finally:
            self._readers.append(asyncio.create_task(self._drain(stdout)))
        if not first:
            raise StackdeckError(await self._last_words("at its start"))
        if not first.isdigit():
            raise StackdeckError(f"the plugin {self.name} printed {first[:80]!r} in place of its port")
        self._channel = grpc.aio.insecure_channel(f"127.0.0.1:{int(first)}", CHANNEL_OPTIONS)
        self._cleanup.push_async_callback(self._channel.close, None)

    @property
    def is_alive(self) -> bool:
        return not self._child.exited.done()

    async def stop(self) -> None:
        await self._cleanup.aclose()
        await asyncio.gather(*self._readers)

    async def _pipe(self, childs_ends: AsyncExitStack) -> tuple[asyncio.StreamReader, int]:
        reading, writing = os.pipe()
        childs_ends.callback(os.close, writing)
        stream = asyncio.StreamReader()
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(stream), os.fdopen(reading, "rb", 0)
        )
        self._cleanup.callback(pipe.close)
        return stream, writing

    async def call(self, method: str, request: bytes) -> bytes:
        rpc: Any = self._channel.unary_unary(f"/pulumirpc.ResourceProvider/{method}")
        try:
            return bytes(await rpc(request))
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.UNAVAILABLE and await self._ends_soon():
                raise PluginDiedError(await self._last_words(f"during {method}")) from None
            raise failure_of(error, self.name, method) from None

    @contextmanager
    def listening(self, urn: str, hear: Callable[[Line], None]) -> Iterator[None]:
        self._listening.append(entry := _Listening(urn, hear))
        try:
            yield
        finally:
            self._listening.remove(entry)

    def _pass_on(self, line: Line) -> None:
        """A line that names no resource belongs to the call in flight, if there is only one."""
        fitting = [each for each in self._listening if line.urn in ("", each.urn)]
        is_certain = len(fitting) == 1 or (fitting and line.urn)
        (fitting[0].hear if is_certain else self._stray)(line)

    async def _answer(self, method: str, message: bytes) -> bytes:
        name = method.rpartition("/")[2]
        if name == "Log":
            log = engine_pb2.LogRequest.FromString(message)
            if (severity := _SEVERITIES.get(log.severity)) and (
                text := _DIRECTIVE.sub("", log.message).strip()
            ):
                self._pass_on(Line(severity, text, log.urn, log.ephemeral))
        elif name == "Check":
            return _SERVING
        elif name not in ("GetRootResource", "SetRootResource", "RequirePulumiVersion"):
            raise CallError(
                grpc.StatusCode.UNIMPLEMENTED, f"Stackdeck doesn't support a plugin's {name} call"
            )
        return b""

    async def _drain(self, stream: asyncio.StreamReader) -> None:
        while True:
            try:
                data = await stream.readline()
            except ValueError:
                continue
            if not data:
                return
            if text := data.decode(errors="replace").rstrip():
                self._printed.append(text)
                self._pass_on(Line(Severity.INFO, text))

    async def _ends_soon(self) -> bool:
        await asyncio.wait([self._child.exited], timeout=1)
        return not self.is_alive

    async def _last_words(self, when: str) -> str:
        status = self._child.exited.result() if await self._ends_soon() else None
        await asyncio.wait(self._readers, timeout=0.5)
        how = "closed its output" if status is None else f"exited with status {status}"
        how = f"was killed by signal {-status}" if status and status < 0 else how
        return "\n".join([f"the plugin {self.name} {how} {when}", *self._printed])
