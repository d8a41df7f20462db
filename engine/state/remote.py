"""What the stores on a server have in common: keys under a prefix, errors of one line, and tested conditions."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from engine.model.errors import StackdeckError, StoreError
from engine.state.store import Blob

NEEDS_CONDITIONS = (
    "Nothing was changed. Upgrade the server, or keep the state on one that has conditional writes."
)
CONNECT_SECONDS = 10
READ_SECONDS = 30
RETRIES = 3


class ConditionalWrite(NamedTuple):
    """The outcome of a conditional write."""

    tag: str | None
    """None if the condition failed."""
    retried: bool = False


class RemoteStore(ABC):
    """A subclass makes the requests. It is given an object's whole name, and lets its client's errors through."""

    client_errors: ClassVar[tuple[type[Exception], ...]]
    hint: ClassVar[str]
    conditions: ClassVar[tuple[str, str]] = ("If-None-Match", "If-Match")
    """The server's names for "only if absent" and "only if unchanged"."""
    impossible_tag: ClassVar[str]
    """Well formed, but of no object."""
    max_requests: ClassVar[int] = 10
    """At once. The default is the number of connections that the library `requests` keeps."""

    def __init__(self, url: str, place: str, prefix: str) -> None:
        """`place` names the bucket or the database in messages. Neither it nor `url` may hold a credential."""
        self.url = url
        self._place = place
        self._prefix = prefix
        self._requests = threading.Semaphore(self.max_requests)
        self._conditions_checked = False

    @abstractmethod
    def _read(self, name: str) -> Blob | None:
        """Return None for a missing object. A missing bucket is an error."""

    @abstractmethod
    def _write(self, name: str, data: bytes) -> None: ...

    @abstractmethod
    def _write_if(self, name: str, data: bytes, tag: str | None) -> ConditionalWrite: ...

    @abstractmethod
    def _remove(self, name: str) -> None:
        """A missing object is not an error."""

    @abstractmethod
    def _list(self, prefix: str) -> Iterable[tuple[str, float]]: ...

    def _reason(self, error: Exception) -> str:
        return first_line(error) or type(error).__name__

    def get(self, key: str) -> Blob | None:
        with self._request("read", key):
            return self._read(self._prefix + key)

    def put(self, key: str, data: bytes) -> None:
        with self._request("write", key):
            self._write(self._prefix + key, data)

    def put_if(self, key: str, data: bytes, tag: str | None) -> str | None:
        """Write conditionally. The first call, always for a lock, also tests the server with no-op writes."""
        if self._conditions_checked:
            return self._put_if(key, data, tag)
        found = self.get(key)
        if (found and found.tag) != tag:
            return None
        if found:
            self._require_conditions(key, found.data)
            return self._put_if(key, data, tag)
        written = self._put_if(key, data, None)
        if written:
            try:
                self._require_conditions(key, data)
            except StoreError:
                self.delete(key)
                raise
        return written

    def _require_conditions(self, key: str, data: bytes) -> None:
        """Check that the server enforces both conditions; some ignore one or both. `key` must already hold `data`."""
        for condition, tag in zip(self.conditions, (None, self.impossible_tag), strict=True):
            if self._put_if(key, data, tag, may_be_ours=False):
                raise StoreError(
                    f"the server of {self._place} ignores {condition} on writes, so it can't lock a stack",
                    hint=NEEDS_CONDITIONS,
                )
        self._conditions_checked = True

    def _put_if(self, key: str, data: bytes, tag: str | None, *, may_be_ours: bool = True) -> str | None:
        with self._request("write", key):
            written = self._write_if(self._prefix + key, data, tag)
        if written.tag or not (written.retried and may_be_ours):
            return written.tag
        # If the first attempt succeeded but its response was lost, the retry fails its condition.
        found = self.get(key)
        return found.tag if found and found.data == data else None

    def append(self, prefix: str, index: int, data: bytes) -> None:
        self.put(f"{prefix}.{index:08}.log", data)

    def delete(self, key: str) -> None:
        with self._request("delete", key):
            self._remove(self._prefix + key)

    def listing(self, folder: str) -> dict[str, float]:
        with self._request("list", folder):
            found = sorted(self._list(f"{self._prefix}{folder}/"))
        return {name.removeprefix(self._prefix): time for name, time in found if not name.endswith("/")}

    @contextmanager
    def _request(self, verb: str, key: str) -> Iterator[None]:
        try:
            with self._requests:
                yield
        except self.client_errors as error:
            raise StoreError(
                f"can't {verb} {self._place}/{self._prefix}{key}: {self._reason(error)}", hint=self.hint
            ) from error


def first_line(message: object) -> str:
    return " ".join(str(message).strip().partition("\n")[0].split())


def read_options(url: str, supported: Collection[str]) -> dict[str, str]:
    """Read a bucket URL's options, and refuse those that are not `supported`."""
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query))
    if unknown := options.keys() - set(supported):
        raise StackdeckError(
            f'the backend option "{min(unknown)}" is not supported',
            hint=f"{parts.scheme}:// takes {', '.join(sorted(supported))}.",
        )
    return options


def bucket_name(url: str) -> str:
    parts = urlsplit(url)
    if not parts.netloc or {":", "@"} & set(parts.netloc):
        raise StackdeckError(
            f"{parts.scheme}:// must be followed by the name of a bucket or container, with no login or port",
            hint=f"Write {parts.scheme}://NAME/PREFIX. Credentials come from the environment.",
        )
    return parts.netloc


def key_prefix(url: str, options: Mapping[str, str]) -> str:
    """Return what Pulumi puts before each key: the option `prefix`, and then the URL's path as a folder."""
    path = unquote(urlsplit(url).path).lstrip("/")
    return options.get("prefix", "") + (path and f"{path.removesuffix('/')}/")


def is_true(options: Mapping[str, str], name: str) -> bool:
    text = options.get(name, "false")
    if text.lower() not in ("true", "t", "1", "false", "f", "0"):
        raise StackdeckError(f'the backend option "{name}" must be true or false, not "{text}"')
    return text.lower() in ("true", "t", "1")
