"""A template's files, read from `templates/`, from a folder or from a Git repository."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from engine.model.errors import StackdeckError
from engine.project.document import parse
from engine.project.git import Repository, without_credentials

PROJECT_FILE = "Pulumi.yaml"

_BUILT_IN = Path(__file__).with_name("templates")
LIBRARY = _BUILT_IN / "library"
"""Three projects that are joined by stack references."""
_FIRST = "kubernetes-python"
_LEFT_OUT = {".git", ".pulumi", ".venv", "venv", "node_modules", "__pycache__"}
_MAX_BYTES = 100 << 20
_GIT_URL = re.compile(r"(https?|ssh|git|file)://.+|\w[\w.-]*@[\w.-]+:.+")


@dataclass(frozen=True, slots=True)
class TemplateFile:
    content: bytes
    executable: bool = False


def templates() -> dict[str, str]:
    """Return each built-in template's name and description, the recommended one first."""
    files = sorted(_BUILT_IN.glob(f"*/{PROJECT_FILE}"), key=lambda file: (file.parent.name != _FIRST, file))
    return {file.parent.name: parse(file.read_bytes(), PROJECT_FILE).data["description"] for file in files}


def read_template(source: str, base: Path) -> dict[str, TemplateFile]:
    """Read a template's files, keyed by their paths in it. A relative folder is resolved against `base`."""
    if source in templates():
        return _read_folder(_BUILT_IN / source, source)
    if _GIT_URL.fullmatch(source):
        with tempfile.TemporaryDirectory(prefix="stackdeck-") as clone:
            return _read_folder(_fetch(source, Path(clone)), without_credentials(source))
    if os.path.isdir(folder := base / os.path.expanduser(source)) and source:  # noqa: PTH111, PTH112 (never raise)
        return _read_folder(folder, source)
    raise StackdeckError(
        f"there is no template {source!r}",
        hint=f"Give a folder, a Git URL or one of: {', '.join(templates())}.",
    )


def _read_folder(folder: Path, label: str) -> dict[str, TemplateFile]:
    folder = folder.resolve()
    if not any((folder / name).is_file() for name in (PROJECT_FILE, "Pulumi.yml")):
        inside = sorted(file.parent.name for file in folder.glob(f"*/{PROJECT_FILE}"))
        hint = f"Name one of the folders in it: {', '.join(inside[:20])}." if inside else ""
        raise StackdeckError(f"{label} is not a template: it has no {PROJECT_FILE}", hint=hint)

    def refuse(error: OSError) -> None:
        raise error

    files, size = {}, 0
    try:
        for parent, folders, names in os.walk(folder, onerror=refuse):
            folders[:] = sorted(set(folders) - _LEFT_OUT)
            links = [name for name in folders if Path(parent, name).is_symlink()]
            for path in (Path(parent, name) for name in sorted({*names, *links} - _LEFT_OUT)):
                name = str(path.relative_to(folder))
                if not (path.is_file() and path.resolve().is_relative_to(folder)):
                    raise StackdeckError(
                        f"{name} in {label} is neither a file nor a link to one of the template's files",
                        hint="Nothing was written.",
                    )
                if (size := size + path.stat().st_size) > _MAX_BYTES:
                    raise StackdeckError(
                        f"{label} is larger than {_MAX_BYTES >> 20} MB", hint="Nothing was written."
                    )
                files[name] = TemplateFile(path.read_bytes(), bool(path.stat().st_mode & 0o100))
    except OSError as error:
        raise StackdeckError(f"{error.filename} can't be read: {error.strerror}") from None
    if PROJECT_FILE not in files:
        files[PROJECT_FILE] = files.pop("Pulumi.yml")
    return files


def _fetch(url: str, clone: Path) -> Path:
    """Clone a repository and return the template's folder. The URL may end in /tree/BRANCH/SUBDIR."""
    repository, rest = url.rstrip("/"), ""
    if found := re.fullmatch(r"(file://.+?|\w+://[^/]+/.+?|[^/]+:[^/].*?)(?:/-)?/tree/(.+)", repository):
        repository, rest = found[1], unquote(found[2])
    revision, inside = _split_revision(repository, rest) if rest else ("", "")
    if re.fullmatch(r"[0-9a-f]{7,64}", revision):
        Repository(repository).git("clone", "--no-checkout", "--", repository, str(clone))
        Repository(repository).git("-C", str(clone), "checkout", revision, "--")
    else:
        Repository(repository).clone(clone, revision)
    folder = clone / inside
    if not (os.path.isdir(folder) and folder.resolve().is_relative_to(clone.resolve())):  # noqa: PTH112
        raise StackdeckError(f'{without_credentials(repository)} has no folder "{inside}" at {revision}')
    return folder


def _split_revision(repository: str, rest: str) -> tuple[str, str]:
    """Split `rest` into a revision and a folder. Branch names may contain slashes, so it asks the repository."""
    listed = Repository(repository).git("ls-remote", "--heads", "--tags", "--", repository)
    names = re.findall(r"\trefs/(?:heads|tags)/(\S+)", listed)
    matching = [name for name in names if f"{rest}/".startswith(f"{name}/")]
    revision = max(matching, key=len, default=rest.partition("/")[0])
    return revision, rest.removeprefix(revision).lstrip("/")
