"""Serves gRPC, which is how every official SDK and plugin reaches its engine."""

import enum
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

from engine.protocol.sockets import private_folder

Handler: TypeAlias = Callable[[str, bytes], Awaitable[bytes]]


CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    # An error's details can hold a whole resource.
    ("grpc.max_metadata_size", 1 << 26),
]


class Status(enum.IntEnum):
    """The status codes of gRPC that the engine answers with."""

    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    UNIMPLEMENTED = 12


class CallError(Exception):
    """The failure of one call, which the SDK raises in the program."""

    def __init__(self, code: Status, text: str) -> None:
        super().__init__(text)
        self.code = code


@asynccontextmanager
async def serving(handler: Handler, grace_seconds: float | None = None) -> AsyncIterator[str]:
    """Start a server and yield its address: a Unix socket in a folder that other users can't enter."""
    # A Python program usually calls over its link, and then nothing needs gRPC.
    import grpc

    class EveryMethod(grpc.GenericRpcHandler):
        def service(self, handler_call_details: Any) -> Any:
            async def answer(message: bytes, context: Any) -> bytes:
                try:
                    return await handler(handler_call_details.method, message)
                except CallError as error:
                    await context.abort(grpc.StatusCode[error.code.name], str(error))
                    raise

            return grpc.unary_unary_rpc_method_handler(answer)

    with private_folder() as folder:
        server = grpc.aio.server(handlers=[EveryMethod()], options=CHANNEL_OPTIONS)
        address = f"unix:{folder}/monitor"
        server.add_insecure_port(address)
        await server.start()
        try:
            yield address
        finally:
            await server.stop(grace=grace_seconds)
