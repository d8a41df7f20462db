"""Calls the services of a language host or an Automation API client, which listen on this machine."""

import asyncio
import importlib
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import grpc

from engine.model.errors import StackdeckError
from engine.protocol.messages import engine_pb2
from engine.protocol.server import CHANNEL_OPTIONS

__all__ = ["channel_to", "language_pb2", "require_loopback", "streaming_events"]

if TYPE_CHECKING:
    from pulumi.runtime.proto import events_pb2, language_pb2
else:
    # From the package through which `messages` loads the SDK's generated modules.
    events_pb2, language_pb2 = (
        importlib.import_module(f".{name}", engine_pb2.__package__) for name in ("events_pb2", "language_pb2")
    )

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\]):[0-9]{1,5}")


def require_loopback(address: str, flag: str) -> None:
    """Refuse another machine. The calls are not encrypted, and a program is sent the config's secrets."""
    if not _LOOPBACK.fullmatch(address):
        raise StackdeckError(f"{flag} takes only a port of this machine, as in 127.0.0.1:PORT")


def channel_to(address: str) -> grpc.aio.Channel:
    return grpc.aio.insecure_channel(address, options=CHANNEL_OPTIONS)


@asynccontextmanager
async def streaming_events(address: str) -> AsyncIterator[Callable[[str], None]]:
    """Yield a function that queues an event for the `Events` service. The block's end waits until all have arrived."""
    require_loopback(address, "--event-log")
    queue: asyncio.Queue[str | None] = asyncio.Queue()

    async def requests() -> AsyncIterator[bytes]:
        while (event := await queue.get()) is not None:
            yield events_pb2.EventRequest(event=event).SerializeToString()

    async with channel_to(address) as channel:
        stream: grpc.aio.StreamUnaryMultiCallable[bytes, bytes] = channel.stream_unary(
            "/pulumirpc.Events/StreamEvents"
        )
        call = stream(requests())
        try:
            await call.wait_for_connection()
        except grpc.aio.AioRpcError:
            raise StackdeckError(f"nothing takes events at {address}") from None
        try:
            yield queue.put_nowait
        finally:
            queue.put_nowait(None)
            (answer,) = await asyncio.gather(call, return_exceptions=True)
    if isinstance(answer, BaseException):
        raise StackdeckError(f"the events are incomplete: {address} stopped taking them")
