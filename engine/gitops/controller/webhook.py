"""Sends signed notifications to one URL. They go out in order, and never block a Stack."""

import asyncio
import hmac
import logging
from collections.abc import Mapping

import aiohttp

from engine.state.codec import dump_json

_log = logging.getLogger(__name__)

_PAUSES = 0, 1, 5, 30
_TIMEOUT_SECONDS = aiohttp.ClientTimeout(total=10)
_MAX_WAITING = 1000
_SECONDS_AT_CLOSE = 3


class Webhook:
    def __init__(self, url: str, secret: str) -> None:
        self._url = url
        self._secret = secret.encode()
        self._waiting: asyncio.Queue[bytes] = asyncio.Queue(_MAX_WAITING)
        self._sender = asyncio.create_task(self._send_all())

    def send(self, notice: Mapping[str, str]) -> None:
        if self._waiting.full():
            _log.warning("the webhook is %d notices behind, so one was dropped", _MAX_WAITING)
        else:
            self._waiting.put_nowait(dump_json(notice))

    async def close(self) -> None:
        emptied = asyncio.ensure_future(self._waiting.join())
        await asyncio.wait([emptied], timeout=_SECONDS_AT_CLOSE)
        emptied.cancel()
        self._sender.cancel()
        await asyncio.wait([self._sender])

    async def _send_all(self) -> None:
        async with aiohttp.ClientSession(timeout=_TIMEOUT_SECONDS) as session:
            while True:
                await self._deliver(session, await self._waiting.get())
                self._waiting.task_done()

    async def _deliver(self, session: aiohttp.ClientSession, body: bytes) -> None:
        """Post `body`, with retries. The URL is never logged, since it may hold a token."""
        signature = hmac.new(self._secret, body, "sha256").hexdigest()
        headers = {"Content-Type": "application/json", "X-Stackdeck-Signature": f"sha256={signature}"}
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            try:
                async with session.post(
                    self._url, data=body, headers=headers, allow_redirects=False
                ) as answer:
                    if answer.status < 300:
                        return
                    problem = f"it answered {answer.status}"
            except (aiohttp.ClientError, TimeoutError) as error:
                problem = type(error).__name__
            _log.warning("the webhook failed: %s", problem)
