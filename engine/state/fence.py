"""A store that refuses writes once its owner has lost the stack's lock."""

from collections.abc import Callable

from engine.state.store import Blob, Store


class FencedStore:
    """Calls `verify` before each change."""

    def __init__(self, store: Store, verify: Callable[[], None]) -> None:
        self.url = store.url
        self._store = store
        self._verify = verify

    def get(self, key: str) -> Blob | None:
        return self._store.get(key)

    def listing(self, folder: str) -> dict[str, float]:
        return self._store.listing(folder)

    def put(self, key: str, data: bytes) -> None:
        self._verify()
        self._store.put(key, data)

    def put_if(self, key: str, data: bytes, tag: str | None) -> str | None:
        self._verify()
        return self._store.put_if(key, data, tag)

    def append(self, prefix: str, index: int, data: bytes) -> None:
        self._verify()
        self._store.append(prefix, index, data)

    def delete(self, key: str) -> None:
        self._verify()
        self._store.delete(key)
