"""Calls the functions that a program has given to the engine: its transforms and its hooks."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.model.errors import StackdeckError
from engine.programs.origin import is_installed
from engine.protocol.messages import callback_pb2
from engine.protocol.server import CHANNEL_OPTIONS
from engine.support.sources import project_path

if TYPE_CHECKING:
    import grpc

_FRAME = re.compile(r'^  File "(.*)", line (\d+), in ', re.MULTILINE)
_NODE_FRAME = re.compile(r"^\s+at (?:.*? \()?(?:file://)?(/.*):(\d+):\d+\)?$", re.MULTILINE)


class Callbacks:
    def __init__(self, root: Path) -> None:
        self.open_calls = 0
        self._root = root
        self._channels: dict[str, grpc.Channel] = {}

    def close(self) -> None:
        for channel in self._channels.values():
            channel.close()

    async def call(self, callback: callback_pb2.Callback, rpc_request: Any, label: str) -> bytes:
        """Call a function. `label` names it in an error."""
        import grpc

        if callback.target not in self._channels:
            # The SDK of a Python or Node.js program was given a Unix socket in place of a port number.
            address = re.sub(r"^[^/]*:(?=unix:/)", "", callback.target)
            self._channels[callback.target] = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        invoke: Any = self._channels[callback.target].unary_unary("/pulumirpc.Callbacks/Invoke")
        request = callback_pb2.CallbackInvokeRequest(
            token=callback.token, request=rpc_request.SerializeToString()
        )
        loop, done = asyncio.get_running_loop(), asyncio.Event()

        def wake(_: object) -> None:
            # The loop may be closed if the run was cancelled.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(done.set)

        # A callback may wait for another resource, so waiting for it must not take up a thread.
        call = invoke.future(request.SerializeToString())
        call.add_done_callback(wake)
        self.open_calls += 1
        try:
            await done.wait()
            return callback_pb2.CallbackInvokeResponse.FromString(call.result()).response
        except grpc.RpcError as error:
            raise StackdeckError(self._failure(error.details() or "", label)) from None
        finally:
            self.open_calls -= 1

    def _failure(self, details: str, label: str) -> str:
        """Build a message from the SDK's error details: the exception's text, followed by its traceback."""
        text = _FRAME.split(details.partition(" error: ")[2] or details)[0]
        text = text.partition("\n    at ")[0].strip().removesuffix(":")
        frames = [*_FRAME.findall(details), *reversed(_NODE_FRAME.findall(details))]
        own = [(path, line) for path, line in frames if not is_installed(path)]
        where = f" at {project_path(own[-1][0], self._root)}:{own[-1][1]}" if own else ""
        return f"{label} failed{where}: {text}"
