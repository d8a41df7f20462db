"""Finds a project's modules. If two have the same name, the first on the module path is used."""

from collections.abc import Sequence
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.providers.hosts.bolt.files import Files
from engine.providers.hosts.bolt.members import OBJECT_TYPES
from engine.providers.hosts.puppet.loader import QUALIFIED_NAME, Loader
from engine.providers.hosts.puppet.values import suggestion


class Modules:
    def __init__(self, files: Files, path: Sequence[Path], own: dict[str, Path], project: Path) -> None:
        """`own` holds the project, which is a module too if it has a name."""
        self.files = files
        self._path = path
        self._own = own
        self.loader = Loader(self, project, OBJECT_TYPES)

    def folder(self, name: str) -> Path | None:
        if name in self._own or not QUALIFIED_NAME.fullmatch(name):
            return self._own.get(name)
        return next((each / name for each in self._path if self.files.is_folder(each / name)), None)

    def source(self, path: Path) -> tuple[bytes, str] | None:
        return (self.files.read(path), self.files.label(path)) if self.files.is_file(path) else None

    def has(self, path: Path) -> bool:
        return self.files.is_file(path) or self.files.is_folder(path)

    def named(self, kind: str, name: str) -> list[Path]:
        """Return the files of a task or plan, with any extension."""
        module, *rest = name.split("::")
        *below, stem = rest or ["init"]
        folder = self.folder(module) if QUALIFIED_NAME.fullmatch(name) else None
        inside = self.files.inside(folder.joinpath(f"{kind}s", *below)) if folder else []
        return [each for each in inside if each.stem == stem and each.is_file()]

    def unknown(self, kind: str, name: str) -> StackdeckError:
        folders = {each.name: each for folder in self._path for each in self.files.inside(folder)} | self._own
        known = {
            module if file.stem == "init" else f"{module}::{file.stem}"
            for module, folder in folders.items()
            for file in self.files.inside(folder / f"{kind}s")
        }
        searched = ", ".join(map(self.files.label, self._path))
        hint = (
            suggestion(name, known) or f"Modules are looked for in {searched}. Bolt's own are not included."
        )
        return StackdeckError(f"there is no {kind} {name}", hint=hint)

    def file(self, reference: str) -> Path:
        """Resolve an absolute path, or MODULE/PATH in the module's files/ folder or else in the module itself."""
        module, _, rest = reference.partition("/")
        places = []
        if rest and (folder := self.folder(module)):
            places = [folder / "files" / rest, folder / rest]
        elif rest and not module:
            places = [Path(reference)]
        for path in places:
            if self.has(path):
                return path
        raise StackdeckError(
            f"there is no file {reference}",
            hint="Write MODULE/files/NAME, MODULE/scripts/NAME or an absolute path.",
        )
