"""The few things that state needs from a folder or a bucket. Every call blocks."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from urllib.parse import parse_qs, unquote, urlsplit

from engine.model.errors import StackdeckError


@dataclass(frozen=True, slots=True)
class Blob:
    data: bytes
    tag: str
    """Changes when the data does."""


class Store(Protocol):
    """Keys are paths with slashes. Writes are atomic and durable. Failures are `StoreError`."""

    url: str

    def get(self, key: str) -> Blob | None: ...

    def put(self, key: str, data: bytes) -> None: ...

    def put_if(self, key: str, data: bytes, tag: str | None) -> str | None:
        """Write only if the key still has `tag`, or is absent for None. Gives the new tag, or None if not."""

    def append(self, prefix: str, index: int, data: bytes) -> None:
        """Add piece number `index` to a log. The keys that start with `prefix`, in order, hold the whole."""

    def delete(self, key: str) -> None: ...

    def listing(self, folder: str) -> dict[str, float]:
        """Every key below `folder`, sorted, with the time of its last write."""


def open_store(url: str) -> Store:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise StackdeckError(f'"{url}" is not a backend URL: {error}') from None
    if parts.scheme == "file":
        from engine.state.local import LocalStore

        if unknown := parse_qs(parts.query).keys() - {"no_tmp_dir", "metadata", "create_dir"}:
            raise StackdeckError(f'the backend option "{min(unknown)}" is not supported')
        if "#" in url:
            raise StackdeckError(
                f'the "#" in {url} would cut the folder\'s name short', hint="Write it as %23."
            )
        folder = os.path.expanduser(unquote(parts.netloc + parts.path))  # noqa: PTH111 (never raises)
        return LocalStore(Path(folder).absolute(), url)
    if parts.scheme == "s3":
        from engine.state.s3 import S3Store

        return S3Store(url)
    if parts.scheme in ("http", "https"):
        raise StackdeckError(
            f"this project's state is in Pulumi Cloud ({parts.hostname}), which Stackdeck doesn't use",
            hint="Move it: `pulumi stack change-secrets-provider passphrase`, `pulumi stack export --file "
            "stack.json`, then `stackdeck login --local`, `stackdeck stack init NAME` and "
            "`stackdeck stack import --file stack.json`.",
        )
    raise StackdeckError(
        f"the backend {parts.scheme}:// is not supported"
        if parts.scheme
        else f'"{url}" is not a backend URL',
        hint="Use file://FOLDER or s3://BUCKET/PREFIX.",
    )
