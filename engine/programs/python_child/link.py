"""The child's socket to the engine. It carries the SDK's calls in place of gRPC, and a few of Stackdeck's own.

A frame is a header (payload length, call number, status) and a payload. A call's payload is the method's name,
a zero byte and the message. Any thread may call; answers come in any order.
"""

from __future__ import annotations

import itertools
import json
import os
import signal
import socket
import struct
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

HEADER = struct.Struct("!IIB")
OK = 0
"""Any other status is a gRPC code, and the payload then says why."""

START = "stackdeck/start"
SECRET = "stackdeck/secret"
FOLDER = "stackdeck/folder"
END = "stackdeck/end"

MAX_EXACT_INTEGER = 2**53
INTEGER_MARK = "stackdeck-integer-7c1d5e0a:"
"""The prefix of the string that encodes a larger integer."""
OTHER_FIELDS = "stackdeck-other-fields-7c1d5e0a"
"""The key in a custom resource's `metadata` that holds its other top-level fields on their way to the engine."""


class Link:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._sending = threading.Lock()
        self._numbers = itertools.count()
        self._calls: dict[int, Callable[[tuple[int, bytes]], object]] = {}
        threading.Thread(target=self._receive, name="stackdeck link", daemon=True).start()

    @property
    def is_sending(self) -> bool:
        return self._sending.locked()

    def call(self, method: str, message: bytes) -> tuple[int, bytes]:
        answer: Future[tuple[int, bytes]] = Future()
        self.send(method, message, answer.set_result)
        return answer.result()

    def send(self, method: str, message: bytes, on_answer: Callable[[tuple[int, bytes]], object]) -> None:
        """`on_answer` is called in another thread."""
        number = next(self._numbers)
        self._calls[number] = on_answer
        payload = method.encode() + b"\0" + message
        with self._sending:
            self._socket.sendall(HEADER.pack(len(payload), number, OK) + payload)

    def ask(self, method: str, message: Any = None) -> Any:
        return json.loads(self.call(method, json.dumps(message).encode())[1])

    def _receive(self) -> None:
        try:
            stream = self._socket.makefile("rb")
            while header := stream.read(HEADER.size):
                length, number, status = HEADER.unpack(header)
                self._calls.pop(number)((status, stream.read(length)))
        finally:
            # The engine is gone, and a program must not outlive it.
            os.killpg(0, signal.SIGKILL)
