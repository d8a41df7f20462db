"""The storage interface that a folder, a bucket or a database implements. Every call blocks."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Blob:
    data: bytes
    tag: str
    """Changes when the data does."""


class Store(Protocol):
    """Keys are paths with slashes. Writes are atomic and durable. Failures are `StoreError`."""

    url: str
    """Without a password, so it may be shown."""

    def get(self, key: str) -> Blob | None: ...

    def put(self, key: str, data: bytes) -> None: ...

    def put_if(self, key: str, data: bytes, tag: str | None) -> str | None:
        """Write only if the key still has `tag`, or is absent for None. Return the new tag, or None on a mismatch."""

    def append(self, prefix: str, index: int, data: bytes) -> None:
        """Add piece number `index` to a log. The keys that start with `prefix`, in order, hold the whole."""

    def delete(self, key: str) -> None: ...

    def listing(self, folder: str) -> dict[str, float]:
        """Every key below `folder`, sorted, with the time of its last write."""
