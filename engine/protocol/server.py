"""Serves gRPC, which is how every official SDK and plugin reaches its engine."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

import grpc

from engine.protocol.sockets import private_folder

Handler: TypeAlias = Callable[[str, bytes], Awaitable[bytes]]


CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    # An error's details can hold a whole resource.
    ("grpc.max_metadata_size", 1 << 26),
]


class CallError(Exception):
    """The failure of one call, which the SDK raises in the program."""

    def __init__(self, code: grpc.StatusCode, text: str) -> None:
        super().__init__(text)
        self.code = code


class _EveryMethod(grpc.GenericRpcHandler):
    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    def service(self, handler_call_details: Any) -> Any:
        async def answer(message: bytes, context: Any) -> bytes:
            try:
                return await self._handler(handler_call_details.method, message)
            except CallError as error:
                await context.abort(error.code, str(error))
                raise

        return grpc.unary_unary_rpc_method_handler(answer)


@asynccontextmanager
async def serving(handler: Handler, grace_seconds: float | None = None) -> AsyncIterator[str]:
    """Start a server and yield its address: a Unix socket in a folder that other users can't enter."""
    with private_folder() as folder:
        server = grpc.aio.server(handlers=[_EveryMethod(handler)], options=CHANNEL_OPTIONS)
        address = f"unix:{folder}/monitor"
        server.add_insecure_port(address)
        await server.start()
        try:
            yield address
        finally:
            await server.stop(grace=grace_seconds)
