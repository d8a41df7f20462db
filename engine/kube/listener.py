"""A port on loopback whose connections are relayed to a pod.

Each direction reads only as fast as the other side takes the data, so a transfer of any size needs little memory.
"""

import asyncio
import errno
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress

from engine.kube.pod_socket import PodSocket
from engine.model.errors import StackdeckError
from engine.model.port_forward import LOOPBACK

_CHUNK = 1 << 16
# The protocol can't tell the pod that the client has finished sending. So each further answer has this long.
_LAST_ANSWER_SECONDS = 5.0
_BIND_PROBLEMS = {errno.EADDRINUSE: "is in use", errno.EACCES: "needs root"}


class Listener:
    def __init__(
        self, port: int, connect: Callable[[], Awaitable[PodSocket]], report: Callable[[str], None]
    ) -> None:
        """Take the port, or any free one for 0. `report` gets each connection's error, or "" once it works."""
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            problem = _BIND_PROBLEMS.get(error.errno or 0, f"can't be opened: {error.strerror}")
            raise StackdeckError(f"the local port {port} {problem}", hint="Choose another one.") from None
        self.port: int = self._socket.getsockname()[1]
        self._connect = connect
        self._report = report
        self._server: asyncio.Server | None = None
        self._connections: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        self._server = await asyncio.start_server(self._accept, sock=self._socket)

    async def close(self) -> None:
        """Free the port, and end its connections."""
        (self._server or self._socket).close()
        for each in self._connections:
            each.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        pod = None
        try:
            pod = await self._connect()
            await self._relay(reader, writer, pod)
            writer.close()
            await pod.close()
            await writer.wait_closed()
        except StackdeckError as error:
            self._report(error.diagnostic.message)
        except OSError:
            pass  # The client has gone.
        finally:
            _reset(writer)
            if pod:
                pod.abort()

    async def _relay(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, pod: PodSocket
    ) -> None:
        loop, received = asyncio.get_running_loop(), pod.received()
        waiting: asyncio.Timeout | None = None

        async def upload() -> None:
            with suppress(OSError):
                while data := await reader.read(_CHUNK):
                    await pod.send(data)
            if waiting:
                waiting.reschedule(loop.time() + _LAST_ANSWER_SECONDS)

        uploading, has_answered = asyncio.create_task(upload()), False
        try:
            while True:
                try:
                    async with asyncio.timeout(_LAST_ANSWER_SECONDS if uploading.done() else None) as waiting:
                        data = await anext(received)
                except (StopAsyncIteration, TimeoutError):
                    return
                finally:
                    waiting = None
                if not has_answered:
                    has_answered = True
                    self._report("")
                writer.write(data)
                await writer.drain()
        finally:
            uploading.cancel()


def _reset(writer: asyncio.StreamWriter) -> None:
    """End a connection that is still open with a reset, so that the client can't take part of an answer for all."""
    if not writer.is_closing() or writer.transport.get_write_buffer_size():
        with suppress(OSError):
            writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
        writer.transport.abort()
