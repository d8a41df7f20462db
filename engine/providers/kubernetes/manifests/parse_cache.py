"""Keeps parsed YAML in memory by its content, so that a save parses only the texts that have changed."""

import hashlib
import marshal
import threading
from collections.abc import Callable
from typing import TypeVar, cast

T = TypeVar("T")


class ParseCache:
    """Any thread may use it. Results are stored serialised, so each caller gets a copy of its own."""

    def __init__(self, max_bytes: int) -> None:
        self._free = max_bytes
        self._kept: dict[bytes, bytes] = {}
        """The one that was used last comes last."""
        self._lock = threading.Lock()

    def get(self, text: str, parse: Callable[[], T]) -> T:
        key = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
        with self._lock:
            if stored := self._kept.pop(key, None):
                self._kept[key] = stored
        if stored:
            return cast(T, marshal.loads(stored))
        result = parse()
        self._keep(key, marshal.dumps(result))  # type: ignore[arg-type]
        return result

    def _keep(self, key: bytes, stored: bytes) -> None:
        with self._lock:
            self._free += len(self._kept.pop(key, b"")) - len(stored)
            self._kept[key] = stored
            while self._free < 0:
                self._free += len(self._kept.pop(next(iter(self._kept))))
