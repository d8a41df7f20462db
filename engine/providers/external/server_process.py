"""A provider's child process, which prints its gRPC address when it starts."""

import asyncio
import os
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

from engine.model.errors import OutcomeUnknownError, StackdeckError
from engine.protocol.server import CHANNEL_OPTIONS
from engine.support.processes import ChildProcess

_START_TIMEOUT_SECONDS = 60
_MAX_OUTPUT_LINES = 15


@dataclass(frozen=True, slots=True)
class ServerCommand:
    command: Sequence[str | Path]
    folder: Path
    environment: Mapping[str, str]


class NoAnswerError(StackdeckError):
    """The process exited or the call failed before there was a response."""

    def as_unknown_outcome(self) -> OutcomeUnknownError:
        return OutcomeUnknownError(
            self.diagnostic.message, hint="The change may have been made. Run `stackdeck recover`."
        )


class ServerProcess:
    def __init__(self, title: str) -> None:
        self.title = title
        """Such as "the plugin aws"."""
        self._cleanup = AsyncExitStack()
        self._printed: deque[str] = deque(maxlen=_MAX_OUTPUT_LINES)
        self._readers: list[asyncio.Task[None]] = []
        self._child: ChildProcess
        self._channel: grpc.aio.Channel

    @property
    def is_alive(self) -> bool:
        return self._child.is_alive

    async def stop(self) -> None:
        await self._cleanup.aclose()
        await asyncio.gather(*self._readers)

    async def _spawn(self, launch: ServerCommand) -> bytes:
        """Start the process and return the first line that it prints."""
        async with AsyncExitStack() as child_pipes:
            (stdout, output), (stderr, errors) = await self._pipe(child_pipes), await self._pipe(child_pipes)
            self._child = ChildProcess.start(
                launch.command, launch.folder, launch.environment, output, errors
            )
        self._cleanup.push_async_callback(self._child.end)
        self._readers.append(asyncio.create_task(self._drain(stderr)))
        try:
            first = (await asyncio.wait_for(stdout.readline(), _START_TIMEOUT_SECONDS)).strip()
        except (TimeoutError, ValueError):
            raise StackdeckError(f"{self.title} didn't start within {_START_TIMEOUT_SECONDS} s") from None
        finally:
            self._readers.append(asyncio.create_task(self._drain(stdout)))
        if not first:
            raise StackdeckError(await self._exit_message("at startup"))
        return first

    def _connect(self, target: str) -> None:
        self._channel = grpc.aio.insecure_channel(target, CHANNEL_OPTIONS)
        self._cleanup.push_async_callback(self._channel.close, None)

    async def _rpc(self, service: str, method: str, request: bytes) -> bytes:
        rpc: Any = self._channel.unary_unary(f"/{service}/{method}")
        try:
            return bytes(await rpc(request))
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.UNAVAILABLE and await self._exits_soon():
                raise NoAnswerError(await self._exit_message(f"during {method}")) from None
            raise

    def _on_print(self, text: str) -> None:
        self._printed.append(text)

    async def _pipe(self, child_pipes: AsyncExitStack) -> tuple[asyncio.StreamReader, int]:
        reading, writing = os.pipe()
        child_pipes.callback(os.close, writing)
        stream = asyncio.StreamReader()
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(stream), os.fdopen(reading, "rb", 0)
        )
        self._cleanup.callback(pipe.close)
        return stream, writing

    async def _drain(self, stream: asyncio.StreamReader) -> None:
        while True:
            try:
                data = await stream.readline()
            except ValueError:
                continue
            if not data:
                return
            if text := data.decode(errors="replace").rstrip():
                self._on_print(text)

    async def _exits_soon(self) -> bool:
        await asyncio.wait([self._child.exited], timeout=1)
        return self._child.exited.done()

    async def _exit_message(self, when: str) -> str:
        status = self._child.exited.result() if await self._exits_soon() else None
        await asyncio.wait(self._readers, timeout=0.5)
        if status is None:
            how = "closed its output"
        else:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return "\n".join([f"{self.title} {how} {when}", *self._printed])
