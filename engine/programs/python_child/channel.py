"""A gRPC channel for the SDK's generated stubs, whose calls travel over the link."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from typing import Any

import grpc

from .link import OK, Answer, Link

_BATCH_SIZE = 16


class _LinkError(grpc.RpcError):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self._status = status

    def code(self) -> grpc.StatusCode:
        return next(code for code in grpc.StatusCode if code.value[0] == self._status)

    def details(self) -> str:
        return str(self.args[0])


class _Sent(BaseException):
    """Stops a function at its call, once the call is sent."""


class _Replay(threading.local):
    on_answer: Callable[[Answer], object] | None = None
    answer: Answer | None = None


class LinkChannel:
    def __init__(self, link: Link, *, dry_run: bool) -> None:
        self._link = link
        # In an update a callback may block until something exists, so no call may wait for the loop's next turn.
        self._batch_size = _BATCH_SIZE if dry_run else 1
        self._replay = _Replay()
        self._arrived: list[tuple[asyncio.Future[Answer], Answer]] = []
        self._arriving = threading.Lock()

    def unary_unary(self, method: str, request_serializer: Any, response_deserializer: Any, **_: Any) -> Any:
        def call(request: Any, **_: Any) -> Any:
            if on_answer := self._replay.on_answer:
                self._send(method, request_serializer(request), on_answer)
                raise _Sent
            answer, self._replay.answer = self._replay.answer, None
            status, message = answer or self._link.call(method, request_serializer(request))
            if status != OK:
                raise _LinkError(status, message.decode())
            return response_deserializer(message)

        return call

    unary_stream = stream_unary = stream_stream = unary_unary

    async def without_blocking(self, function: Callable[[], Any]) -> Any:
        """Run a function that starts with a call, without blocking the loop while the call is open.

        The function runs as far as the call. When the answer has come it runs again, and the call returns at once.
        """
        answered: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._replay.on_answer = lambda answer: self._on_answer(answered, answer)
        try:
            return function()
        except _Sent:
            pass
        finally:
            self._replay.on_answer = None
        self._replay.answer = await answered
        try:
            return function()
        finally:
            self._replay.answer = None

    def _send(self, method: str, message: bytes, on_answer: Callable[[Answer], object]) -> None:
        """Write calls in batches, since each write wakes the engine."""
        unsent = self._link.queue(method, message, on_answer)
        if unsent >= self._batch_size:
            self._link.flush()
        elif unsent == 1:
            asyncio.get_running_loop().call_soon(self._link.flush)

    def _on_answer(self, answered: asyncio.Future[Answer], answer: Answer) -> None:
        """Pass an answer from the link's thread to the loop, which is woken once for all that arrive together."""
        with self._arriving:
            self._arrived.append((answered, answer))
            is_first = len(self._arrived) == 1
        if is_first:
            answered.get_loop().call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        with self._arriving:
            arrived, self._arrived = self._arrived, []
        for answered, answer in arrived:
            if not answered.done():
                answered.set_result(answer)
