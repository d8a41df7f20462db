"""Serves a monitor over gRPC, which is how every official SDK reaches its engine."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

import grpc

from engine.programs.monitor import CallError
from engine.programs.sockets import private_folder
from engine.programs.transforms import CHANNEL_OPTIONS

Handler: TypeAlias = Callable[[str, bytes], Awaitable[bytes]]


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
async def serving(handler: Handler) -> AsyncIterator[str]:
    """Gives the address: a Unix socket in a folder that other users can't enter."""
    with private_folder() as folder:
        server = grpc.aio.server(handlers=[_EveryMethod(handler)], options=CHANNEL_OPTIONS)
        address = f"unix:{folder}/monitor"
        server.add_insecure_port(address)
        await server.start()
        try:
            yield address
        finally:
            await server.stop(grace=None)
