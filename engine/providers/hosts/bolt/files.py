"""Reads a Bolt project's files. Each path that is read or looked for is reported, so saving it starts a preview."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.providers.base.call_context import call_context
from engine.support.sources import digest, is_scratch, project_path


@dataclass(frozen=True, slots=True)
class UploadEntry:
    """A file to upload, or a folder if `content` is None."""

    name: str
    mode: int
    content: bytes | None = field(default=None, repr=False)


class Files:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.digests: dict[str, str] = {}
        """The digest of each file that was read as content, by label."""

    def label(self, path: Path) -> str:
        return project_path(str(path), self.root)

    def is_file(self, path: Path) -> bool:
        _report(str(path))
        return os.path.isfile(path)  # noqa: PTH113 (never raises)

    def is_folder(self, path: Path) -> bool:
        _report(f"{path}/")
        return os.path.isdir(path)  # noqa: PTH112 (never raises)

    def inside(self, folder: Path) -> list[Path]:
        """List a folder. The list is empty if the path is not a folder."""
        if not self.is_folder(folder):
            return []
        try:
            return sorted(each for each in folder.iterdir() if not is_scratch(each.name))
        except OSError as error:
            raise self._unreadable(folder, error) from None

    def read(self, path: Path, *, is_content: bool = True) -> bytes:
        """Read a file. Pass `is_content=False` for settings, whose changes must not make anything run again."""
        _report(str(path))
        try:
            content = path.read_bytes()
        except OSError as error:
            raise self._unreadable(path, error) from None
        if is_content:
            self.digests[self.label(path)] = hashlib.sha256(content).hexdigest()[:16]
        return content

    def entries(self, path: Path, name: str, above: tuple[Path, ...] = ()) -> list[UploadEntry]:
        """Return upload entries for a file, or recursively for a folder. Links are followed."""
        if not path.is_dir():
            if not self.is_file(path):
                raise StackdeckError(f"there is no file {self.label(path)}")
            return [UploadEntry(name, path.stat().st_mode & 0o755, self.read(path))]
        if (real := path.resolve()) in above:
            raise StackdeckError(f"{self.label(path)} is a link to one of its own parent folders")
        below = (self.entries(each, f"{name}/{each.name}", (*above, real)) for each in self.inside(path))
        return [UploadEntry(name, path.stat().st_mode & 0o755), *(entry for each in below for entry in each)]

    def _unreadable(self, path: Path, error: OSError) -> StackdeckError:
        return StackdeckError(f"it can't be read: {error.strerror}", location=Location(self.label(path)))


def _report(path: str) -> None:
    call_context().read({path: digest(path)})
