"""Hashes assets and archives, which the SDKs send without one. The hashes equal Pulumi's."""

import hashlib
import os
import tarfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from engine.model.errors import StackdeckError
from engine.model.values import (
    ASSET_SIGNATURE,
    Props,
    Secret,
    Value,
    has_unknown,
    is_asset,
    reveal,
    signature,
)
from engine.programs.python.child.sources import digest

_BLOCK = 512
# Offsets in a tar header.
_CHECKSUM = slice(148, 156)
_DEVICE_NUMBERS = slice(329, 345)


def has_assets(value: Value) -> bool:
    if isinstance(value, dict):
        return is_asset(value) or any(map(has_assets, value.values()))
    if isinstance(value, list):
        return any(map(has_assets, value))
    return isinstance(value, Secret) and has_assets(value.value)


class Hasher:
    """Blocks. `sources` collects the files and folders that were read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.sources: dict[str, str] = {}

    def hashed(self, value: Value) -> Value:
        if isinstance(value, Secret):
            return Secret(self.hashed(value.value))
        if isinstance(value, list):
            return [self.hashed(item) for item in value]
        if not isinstance(value, dict):
            return value
        fields = {key: self.hashed(item) for key, item in value.items()}
        if not is_asset(value) or has_unknown(value):
            return fields
        try:
            return fields | {"hash": self._hash(reveal(fields))}
        except OSError as error:
            raise StackdeckError(f"can't read the asset {error.filename}: {error.strerror}") from None

    def _hash(self, asset: Props) -> str:
        path = self._path(asset)
        if signature(asset) == ASSET_SIGNATURE or (path and not path.is_dir()):
            return hashlib.sha256(self._content(asset)).hexdigest()
        result = hashlib.sha256()
        for name, data in self._members(asset):
            result.update(_tar_header(name, len(data)) + data + bytes(-len(data) % _BLOCK))
        result.update(bytes(2 * _BLOCK))
        return result.hexdigest()

    def _members(self, archive: Props) -> Iterator[tuple[str, bytes]]:
        if folder := self._path(archive):
            if not folder.is_dir():
                raise StackdeckError(
                    f"the archive file {folder.name} inside another archive is not supported"
                )
            yield from (
                (path.relative_to(folder).as_posix(), self._read(path)) for path in self._walk(folder)
            )
        for name, member in sorted(archive.get("assets", {}).items()):
            if signature(member) == ASSET_SIGNATURE:
                yield name, self._content(member)
            else:
                yield from (
                    (os.path.normpath(f"{name}/{inner}"), data) for inner, data in self._members(member)
                )

    def _walk(self, folder: Path) -> Iterator[Path]:
        self.sources[f"{folder}/"] = digest(f"{folder}/")
        for path in sorted(folder.iterdir(), key=lambda each: each.name):
            if path.is_file():
                yield path
            elif path.is_dir() and not path.is_symlink() and path.name != ".pulumi":
                yield from self._walk(path)

    def _content(self, asset: Props) -> bytes:
        path = self._path(asset)
        return self._read(path) if path else str(asset.get("text", "")).encode()

    def _read(self, path: Path) -> bytes:
        self.sources[str(path)] = ""
        data = path.read_bytes()
        self.sources[str(path)] = hashlib.sha256(data).hexdigest()
        return data

    def _path(self, asset: Props) -> Path | None:
        uri = asset.get("uri", "")
        if uri and not uri.startswith("file://"):
            raise StackdeckError("remote assets and archives are not supported")
        name = asset.get("path") or unquote(uri.removeprefix("file://"))
        return Path(os.path.normpath(self._folder / name)) if name else None


def _tar_header(name: str, size: int) -> bytes:
    """As Go's tar writer makes it, which unlike Python's spells out the two device numbers."""
    info = tarfile.TarInfo(name)
    info.size, info.mode = size, 0o600
    blocks = info.tobuf(tarfile.PAX_FORMAT if len(name) > 100 or not name.isascii() else tarfile.USTAR_FORMAT)
    header = bytearray(blocks[-_BLOCK:])
    header[_DEVICE_NUMBERS] = b"0000000\0" * 2
    header[_CHECKSUM] = b" " * 8
    header[_CHECKSUM] = b"%06o\0 " % sum(header)
    return blocks[:-_BLOCK] + header
