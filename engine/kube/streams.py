"""Responses that stay open: watches and logs.

The official client's transport blocks, so each stream has a thread. The thread reads no further than its
consumer has got, and never keeps the process from ending.
"""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from urllib.parse import urlencode

import urllib3

from engine.kube.client import ApiError, parse_response
from engine.kube.kubeconfig import Access
from engine.kube.transport import Transport
from engine.model.errors import StackdeckError

_CHUNK = 1 << 16


class Streams:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._transport = Transport(access)

    def close(self) -> None:
        self._transport.close()

    async def lines(
        self, path: str, query: dict[str, str], *, silence: float | None = None, longest: int = 1 << 26
    ) -> AsyncGenerator[list[bytes], None]:
        """Yield lines in batches, as they arrive. The first batch is empty, and means that the request succeeded.

        After `silence` seconds without a byte the connection counts as lost. A line is split at `longest`.
        """
        reader = _StreamReader(lambda: self._open(f"{path}?{urlencode(query)}", silence))
        rest = b""
        try:
            while (chunk := await reader.next()) is not None:
                *lines, rest = (rest + chunk).split(b"\n")
                if len(rest) > longest:
                    lines, rest = [*lines, rest], b""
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
        raise ApiError(response.status, parse_response(text))


class _StreamReader:
    def __init__(self, open_: Callable[[], urllib3.BaseHTTPResponse]) -> None:
        self._loop = asyncio.get_running_loop()
        self._arrived: asyncio.Queue[bytes | Exception | None] = asyncio.Queue()
        self._room = threading.Semaphore(4)
        self._stopped = False
        self._response: urllib3.BaseHTTPResponse | None = None
        threading.Thread(target=self._run, args=[open_], name="kubernetes-stream", daemon=True).start()

    async def next(self) -> bytes | None:
        item = await self._arrived.get()
        self._room.release()
        if isinstance(item, Exception):
            raise item
        return item

    def stop(self) -> None:
        self._stopped = True
        self._room.release()
        if self._response:
            # It may have ended by itself.
            with suppress(ValueError, RuntimeError, OSError):
                self._response.shutdown()

    def _run(self, open_: Callable[[], urllib3.BaseHTTPResponse]) -> None:
        try:
            self._response = response = open_()
            self._deliver(b"")
            while not self._stopped and (chunk := response.read1(_CHUNK)):
                self._deliver(chunk)
            self._deliver(None)
        except Exception as error:
            self._deliver(error)
        finally:
            if self._response:
                self._response.close()

    def _deliver(self, item: bytes | Exception | None) -> None:
        if not self._stopped:
            self._room.acquire()
            # The loop may have closed.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._arrived.put_nowait, item)
