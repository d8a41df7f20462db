"""Computes the hashes of assets and archives, which the SDKs don't send. The hashes equal Pulumi's."""

import hashlib
import io
import os
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from engine.model.errors import StackdeckError
from engine.model.values import (
    ASSET_SIGNATURE,
    SIGNATURE,
    Props,
    Secret,
    Value,
    has_unknown,
    is_asset,
    may_hold,
    reveal,
    signature,
)
from engine.programs.tar import BLOCK, tar_member
from engine.support.sources import digest

_ZIP = (".zip", ".jar")
_TAR = (".tar", ".tgz", ".tar.gz")


def has_assets(value: Value) -> bool:
    return may_hold(value, SIGNATURE) and _has_assets(value)


def _has_assets(value: Value) -> bool:
    if isinstance(value, dict):
        return is_asset(value) or any(map(_has_assets, value.values()))
    if isinstance(value, list):
        return any(map(_has_assets, value))
    return isinstance(value, Secret) and _has_assets(value.value)


class Hasher:
    """Adds hashes to assets, with blocking I/O. `sources` collects the files and folders that were read."""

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
            name = os.path.relpath(error.filename, self._folder) if error.filename else "file"
            raise StackdeckError(f"can't read the asset {name}: {error.strerror or error}") from None

    def _hash(self, asset: Props) -> str:
        path = self._path(asset)
        if signature(asset) == ASSET_SIGNATURE or (path and path.name.endswith(_ZIP + _TAR)):
            return hashlib.sha256(self._content(asset)).hexdigest()
        result, seen = hashlib.sha256(), set()
        for name, data in self._members(asset):
            if name not in seen:
                seen.add(name)
                result.update(tar_member(name, data))
        result.update(bytes(2 * BLOCK))
        return result.hexdigest()

    def _members(self, archive: Props) -> Iterator[tuple[str, bytes]]:
        source = self._path(archive)
        if source and source.name.endswith(_ZIP + _TAR):
            yield from _unpacked(source.name, self._read(source))
        elif source and source.is_file():
            raise StackdeckError(f"the archive {source.name} is neither a folder nor a zip or tar file")
        elif source:
            yield from (
                (path.relative_to(source).as_posix(), self._read(path)) for path in self._walk(source)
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
            if path.name == ".pulumi":
                continue
            if path.is_file():
                yield path
            elif path.is_dir() and not path.is_symlink():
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


def _unpacked(name: str, data: bytes) -> list[tuple[str, bytes]]:
    try:
        if name.endswith(_ZIP):
            with zipfile.ZipFile(io.BytesIO(data)) as packed:
                files = [
                    (each.filename, packed.read(each)) for each in packed.infolist() if not each.is_dir()
                ]
        else:
            with tarfile.open(fileobj=io.BytesIO(data)) as tar:
                files = [
                    (each.name, file.read())
                    for each in tar
                    if each.isfile() and (file := tar.extractfile(each))
                ]
    except (zipfile.BadZipFile, tarfile.TarError, EOFError):
        raise StackdeckError(f"the archive {name} is damaged") from None
    return [(os.path.normpath(inner), content) for inner, content in files]
