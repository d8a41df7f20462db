"""A loopback TCP proxy that makes a server seem far away.

It delays bytes, not requests, so a TLS handshake costs its round trips too. It doesn't limit bandwidth.
"""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import yaml


class DelayingProxy:
    def __init__(self, port: int, round_trip: float) -> None:
        """`port` is that of the server behind it."""
        self.round_trip = round_trip
        """In seconds. It may be changed while connections are open."""
        self.connections = 0
        """How many it has accepted."""
        self._behind = port
        self._loop = asyncio.new_event_loop()
        self._writers: set[asyncio.StreamWriter] = set()

    def __enter__(self) -> "DelayingProxy":
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        starting = asyncio.start_server(self._serve, "127.0.0.1", 0)
        self._server = asyncio.run_coroutine_threadsafe(starting, self._loop).result()
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    def __exit__(self, *_) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _close(self) -> None:
        self._server.close()
        while serving := asyncio.all_tasks() - {asyncio.current_task()}:
            for writer in self._writers:
                writer.transport.abort()
            await asyncio.wait(serving, timeout=0.1)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        # The kernel has completed TCP's handshake at once.
        await asyncio.sleep(self.round_trip)
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._behind)
            self._writers |= {writer, far_writer}
            await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))
            self._writers -= {writer, far_writer}
        writer.close()

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Each piece leaves half a round trip after it came, however many are on their way."""
        pieces: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def receive() -> None:
            with suppress(OSError):
                while data := await reader.read(1 << 18):
                    pieces.put_nowait((self._loop.time() + self.round_trip / 2, data))
            pieces.put_nowait((0, b""))

        async def deliver() -> None:
            while (piece := await pieces.get())[1]:
                await asyncio.sleep(piece[0] - self._loop.time())
                if not writer.is_closing():
                    writer.write(piece[1])
            writer.close()

        await asyncio.gather(receive(), deliver())


@contextmanager
def far_away(kubeconfig: Path, target: Path, round_trip: float) -> Iterator[DelayingProxy]:
    """Writes to `target` a kubeconfig that reaches the same cluster through the proxy."""
    config = yaml.safe_load(kubeconfig.read_text())
    cluster = config["clusters"][0]["cluster"]
    with DelayingProxy(urlsplit(cluster["server"]).port, round_trip) as proxy:
        cluster["server"] = f"https://127.0.0.1:{proxy.port}"
        target.write_text(yaml.safe_dump(config))
        yield proxy
