"""Reads the files that a resource names, and tells the engine that it has. Every function blocks."""

import glob
import hashlib
import os
import re
import time
import urllib.request
from functools import lru_cache
from http.client import HTTPException
from pathlib import Path
from urllib.parse import unquote

from engine.model.errors import StackdeckError
from engine.model.values import Props, reveal
from engine.providers.base.call_context import call_context
from engine.providers.kubernetes.manifests.decode import text_of
from engine.support.sources import FileStamp, digest, file_stamp, is_scratch

_MAX_SIZE = 64 << 20
# Some file systems keep times in steps of two seconds.
_SETTLED_SECONDS = 3
_PATTERN = re.compile(r"[*?\[]")


def is_url(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def path_in(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(folder / name))


def read_bytes(folder: Path, name: str) -> bytes:
    """Read `name`, which is a path relative to `folder`, or a URL."""
    path = path_in(folder, name)
    try:
        with urllib.request.urlopen(name, timeout=30) if is_url(name) else path.open("rb") as file:
            data = bytes(file.read(_MAX_SIZE + 1))
    except (OSError, HTTPException, ValueError) as error:
        if not is_url(name):
            call_context().read({str(path): ""})
        raise StackdeckError(f"can't read {name}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > _MAX_SIZE:
        raise StackdeckError(f"{name} is larger than {_MAX_SIZE >> 20} MB")
    if not is_url(name):
        call_context().read({str(path): hashlib.sha256(data).hexdigest()})
    return data


def read_text(folder: Path, name: str) -> str:
    return text_of(read_bytes(folder, name), name)


def asset_name(asset: Props) -> str:
    """Return an asset's path or URL. Empty for an inline asset."""
    fields = reveal(asset)
    return str(fields.get("path") or unquote(fields.get("uri", "").removeprefix("file://")))


def read_asset(folder: Path, asset: Props) -> bytes:
    name = asset_name(asset)
    return read_bytes(folder, name) if name else str(reveal(asset).get("text", "")).encode()


def matching(folder: Path, pattern: str) -> list[str]:
    """Expand a glob. The searched folders are reported as read, so a file that matches later is noticed."""
    if is_url(pattern) or not _PATTERN.search(pattern):
        return [pattern]
    parts = Path(pattern).parts
    searched = [
        f"{path_in(folder, name)}/"
        for depth, part in enumerate(parts)
        if _PATTERN.search(part)
        for name in _glob(folder, str(Path(*parts[:depth]))) or [str(Path(*parts[:depth]))]
    ]
    call_context().read({each: digest(each) for each in searched})
    return [name for name in _glob(folder, pattern) if not is_scratch(Path(name).name)]


def _glob(folder: Path, pattern: str) -> list[str]:
    return sorted(glob.glob(pattern, root_dir=folder, include_hidden=True))  # noqa: PTH207


def digests_below(folder: Path) -> dict[str, str]:
    """Return the digest of each file and folder at any depth, apart from hidden folders such as `.git`."""
    found: dict[str, str] = {}
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        # Symbolic links can form a cycle.
        is_new = (real := os.path.realpath(parent)) not in seen
        seen.add(real)
        folders[:] = [
            name for name in folders if is_new and not name.startswith(".") and not is_scratch(name)
        ]
        paths = [f"{parent}/", *(f"{parent}/{name}" for name in names if not is_scratch(name))]
        found |= {path: _cached_digest(path) for path in paths}
    return found


def _cached_digest(path: str) -> str:
    """Hash a file again only if its status has changed, or is too recent to show a second write."""
    if (stamp := file_stamp(path)) is None:
        return ""
    if time.time() - stamp.changed_ns / 1e9 < _SETTLED_SECONDS:
        return digest(path)
    return _digest_at(path, stamp) or digest(path)


@lru_cache(maxsize=8192)
def _digest_at(path: str, stamp: FileStamp) -> str:
    return digest(path)
