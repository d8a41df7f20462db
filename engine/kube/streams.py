"""Responses that stay open: watches and logs.

The transport blocks, so each stream has a thread. The thread reads only a little further than its
consumer has got, and never keeps the process from ending.
"""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from urllib.parse import urlencode

import urllib3

from engine.kube.client import ApiError, parse_response, retry_after
from engine.kube.kubeconfig import Access
from engine.kube.transport import Transport
from engine.model.errors import StackdeckError

_CHUNK = 1 << 16
_MAX_UNREAD = 1 << 18
_BUFFERED_READ_SECONDS = 0.0001


class Streams:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._transport = Transport(access)

    def close(self) -> None:
        self._transport.close()

    async def lines(
        self,
        path: str,
        query: dict[str, str],
        *,
        silence: float | None = None,
        longest: int = 1 << 26,
        pause: float = 0,
    ) -> AsyncGenerator[list[bytes], None]:
        """Yield lines in batches, as they arrive. The first batch is empty, and means that the request succeeded.

        After `silence` seconds without a byte the connection counts as lost. A line is cut at `longest`.
        With a `pause`, the thread sleeps that long whenever it has caught up, and doesn't wake for each line.
        """
        reader = _StreamReader(lambda: self._open(f"{path}?{urlencode(query)}", silence), pause)
        rest = b""
        try:
            while (chunk := await reader.next()) is not None:
                *lines, unfinished = chunk.split(b"\n")
                if lines:
                    lines[0], rest = (rest + lines[0])[:longest], b""
                rest += unfinished[: longest - len(rest)]
                yield lines
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise StackdeckError(f"the connection to {self._access.server} was lost") from error
        finally:
            reader.stop()
        if rest:
            yield [rest]

    def _open(self, path: str, silence: float | None) -> urllib3.BaseHTTPResponse:
        timeout = urllib3.Timeout(connect=5, read=silence)
        response = self._transport.send("GET", path, {}, timeout=timeout, preload_content=False)
        if response.status < 300:
            return response
        text = response.read(_CHUNK)
        response.close()
        raise ApiError(response.status, parse_response(text), retry_after(response))


class _StreamReader:
    """Collects what arrives until it is taken, since a busy log comes as one chunk for each line."""

    def __init__(self, open_: Callable[[], urllib3.BaseHTTPResponse], pause: float) -> None:
        self._pause = pause
        self._loop = asyncio.get_running_loop()
        self._arrived: asyncio.Queue[bytearray | Exception | None] = asyncio.Queue()
        self._unread: bytearray | None = None
        """The item of the queue to which the thread still adds."""
        self._room = threading.Condition()
        self._stopped = False
        self._response: urllib3.BaseHTTPResponse | None = None
        threading.Thread(target=self._run, args=[open_], name="kubernetes-stream", daemon=True).start()

    async def next(self) -> bytes | None:
        item = await self._arrived.get()
        if isinstance(item, Exception):
            raise item
        with self._room:
            if item is self._unread:
                self._unread = None
                self._room.notify()
        return None if item is None else bytes(item)

    def stop(self) -> None:
        with self._room:
            self._stopped = True
            self._room.notify()
        if self._response:
            # It may have ended by itself.
            with suppress(ValueError, RuntimeError, OSError):
                self._response.shutdown()

    def _run(self, open_: Callable[[], urllib3.BaseHTTPResponse]) -> None:
        try:
            self._response = response = open_()
            self._deliver(bytearray())
            asked = time.monotonic()
            while not self._stopped and (chunk := response.read1(_CHUNK)):
                has_waited = time.monotonic() - asked > _BUFFERED_READ_SECONDS
                self._collect(chunk)
                if self._pause and has_waited and _is_drained(response):
                    time.sleep(self._pause)
                asked = time.monotonic()
            self._deliver(None)
        except Exception as error:
            self._deliver(error)
        finally:
            if self._response:
                self._response.close()

    def _collect(self, chunk: bytes) -> None:
        with self._room:
            self._room.wait_for(lambda: self._stopped or len(self._unread or b"") < _MAX_UNREAD)
            if self._unread is None:
                self._unread = bytearray()
                self._deliver(self._unread)
            self._unread += chunk

    def _deliver(self, item: bytearray | Exception | None) -> None:
        if not self._stopped:
            # The loop may have closed.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._arrived.put_nowait, item)


def _is_drained(response: urllib3.BaseHTTPResponse) -> bool:
    sock = getattr(response.connection, "sock", None)
    # It may have been closed meanwhile.
    with suppress(OSError, ValueError):
        return sock is not None and not urllib3.util.wait_for_read(sock, timeout=0)
    return False
