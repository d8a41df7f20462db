"""Downloads an archive, and writes its members. Every call blocks."""

import hashlib
import http.client
import platform
import shutil
import tarfile
import zlib
from pathlib import Path
from typing import IO, Any
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from engine.model.errors import StackdeckError
from engine.support.tools import Progress

MAX_SIZE = 4 << 30
# What a download can raise, from the connection to a malformed answer.
DOWNLOAD_ERRORS = (OSError, ValueError, KeyError, TypeError, http.client.HTTPException)

_TIMEOUT_SECONDS = 30
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def this_platform() -> tuple[str, str]:
    """Return the operating system and architecture, by Go's names for them."""
    machine = platform.machine().lower()
    return platform.system().lower(), _ARCHITECTURES.get(machine, machine)


def get(url: str, token: str | None = None, media: str = "application/octet-stream") -> Any:
    if not url.startswith(("https://", "http://")):
        raise ValueError(f"{url} is not an HTTP URL")
    request = Request(url, headers={"Accept": media, "User-Agent": "stackdeck"})
    if token:
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    return urlopen(request, timeout=_TIMEOUT_SECONDS)


def save(answer: Any, path: Path, label: str, progress: Progress) -> None:
    with answer, path.open("wb") as file:
        total, done = answer.length, 0
        while chunk := answer.read1(1 << 20):
            done += file.write(chunk)
            if done > MAX_SIZE:
                raise ValueError(f"it is larger than the limit of {MAX_SIZE >> 30} GiB")
            progress(label, done, total)
        if total and done < total:
            raise ValueError("the download was cut short")


def describe(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"its answer has no {error}"
    cause = error.reason if isinstance(error, URLError) and not isinstance(error, HTTPError) else error
    return str(getattr(cause, "strerror", None) or cause)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Unpacker:
    """Extracts only regular files and folders, so that a link can't redirect a later member."""

    def __init__(self, folder: Path, label: str) -> None:
        self._folder = folder
        self._label = label
        self._size = 0

    def extract_tar(self, archive: Path) -> None:
        try:
            with tarfile.open(archive, "r|gz") as packed:
                for member in packed:
                    self.admit(member.name, member.size, is_plain=member.isfile() or member.isdir())
                    if content := packed.extractfile(member):
                        self.write(member.name, content, executable=bool(member.mode & 0o100))
        except (tarfile.TarError, EOFError, zlib.error):
            raise StackdeckError(f"the archive of {self._label} is damaged, or is not a .tar.gz") from None

    def admit(self, name: str, size: int, *, is_plain: bool) -> None:
        self._size += size
        if Path(name).is_absolute() or ".." in Path(name).parts or not is_plain:
            raise StackdeckError(
                f"{self._label} was not installed: {name!r} in its archive is not a regular file inside it"
            )
        if self._size > MAX_SIZE:
            raise StackdeckError(f"{self._label} unpacks to more than the limit of {MAX_SIZE >> 30} GiB")

    def write(self, name: str, content: IO[bytes], *, executable: bool) -> None:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file, 1 << 20)
        path.chmod(0o755 if executable else 0o644)
