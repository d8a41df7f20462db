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
Answer = tuple[int, bytes]
"""A status and a payload."""
OK = 0
"""Any other status is a gRPC code, and the payload then says why."""

START = "stackdeck/start"
SECRET = "stackdeck/secret"
REVEAL = "stackdeck/reveal"
FOLDER = "stackdeck/folder"
END = "stackdeck/end"

MAX_EXACT_INTEGER = 2**53
INTEGER_MARK = "stackdeck-integer-7c1d5e0a:"
"""The prefix of the string that encodes a larger integer."""
FINAL_OUTPUTS = "stackdeck:final"
"""An output that says that the resource has no others. The Node.js child knows it too."""
OTHER_FIELDS = "stackdeck-other-fields-7c1d5e0a"
"""The key in a custom resource's `metadata` that holds its other top-level fields on their way to the engine."""

_READ_BYTES = 1 << 18


class Link:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._sending = threading.Lock()
        self._unsent: list[bytes] = []
        self._numbers = itertools.count()
        self._calls: dict[int, Callable[[Answer], object]] = {}
        threading.Thread(target=self._receive, name="stackdeck link", daemon=True).start()

    @property
    def is_sending(self) -> bool:
        return self._sending.locked()

    def call(self, method: str, message: bytes) -> Answer:
        return self.begin(method, message).result()

    def begin(self, method: str, message: bytes) -> Future[Answer]:
        answer: Future[Answer] = Future()
        self.queue(method, message, answer.set_result)
        self.flush()
        return answer

    def queue(self, method: str, message: bytes, on_answer: Callable[[Answer], object]) -> int:
        """Add a call for the next `flush`, and return how many wait for it. `on_answer` is called in another thread."""
        number = next(self._numbers)
        self._calls[number] = on_answer
        payload = method.encode() + b"\0" + message
        with self._sending:
            self._unsent.append(HEADER.pack(len(payload), number, OK) + payload)
            return len(self._unsent)

    def flush(self) -> None:
        with self._sending:
            if self._unsent:
                self._socket.sendall(b"".join(self._unsent))
                self._unsent.clear()

    def stop_sending(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)

    def ask(self, method: str, message: Any = None) -> Any:
        return json.loads(self.call(method, json.dumps(message).encode())[1])

    def _receive(self) -> None:
        try:
            stream = self._socket.makefile("rb", _READ_BYTES)
            while header := stream.read(HEADER.size):
                length, number, status = HEADER.unpack(header)
                self._calls.pop(number)((status, stream.read(length)))
        finally:
            # The engine is gone, and a program must not outlive it.
            os.killpg(0, signal.SIGKILL)
