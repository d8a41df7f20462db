"""New projects, from the folders under `templates/`."""

import os
import re
from importlib import resources
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.project.document import parse
from engine.project.project import PROJECT_FILES, Project, check_project_name, load_project
from engine.project.splicing import rewrite

_TEMPLATES = resources.files("engine.project") / "templates"
_PROJECT_FILE = "Pulumi.yaml"


def templates() -> dict[str, str]:
    """Each template's name and description."""
    files = {folder.name: folder / _PROJECT_FILE for folder in _TEMPLATES.iterdir()}
    return {
        name: parse(files[name].read_bytes(), _PROJECT_FILE).data["description"]
        for name in sorted(files)
        if files[name].is_file()
    }


def create_project(template: str, folder: Path, name: str | None = None, description: str = "") -> Project:
    """Write all of the template's files into `folder`, or none of them."""
    if template not in templates():
        raise StackdeckError(
            f"there is no template {template!r}", hint=f"The templates: {', '.join(templates())}."
        )
    folder = Path(os.path.normpath(folder.absolute()))
    if name is None:
        name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.name)[:100].strip("-.") or template
    check_project_name(name)
    files = {file.name: file.read_bytes() for file in (_TEMPLATES / template).iterdir() if file.is_file()}
    files[_PROJECT_FILE] = _with_field(files[_PROJECT_FILE], "name", name)
    if description:
        files[_PROJECT_FILE] = _with_field(files[_PROJECT_FILE], "description", description)
    if taken := sorted(each for each in {*files, *PROJECT_FILES} if os.path.lexists(folder / each)):
        raise StackdeckError(
            f"{folder} already has {', '.join(taken)}",
            hint="Choose another folder with --dir. Nothing was written.",
        )
    _write_all(folder, files)
    return load_project(folder)


def _with_field(source: bytes, key: str, value: str) -> bytes:
    wanted = parse(source, _PROJECT_FILE).data | {key: value}
    return rewrite(source.decode(), _PROJECT_FILE, (key,), wanted).encode()


def _write_all(folder: Path, files: dict[str, bytes]) -> None:
    written: list[Path] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            with (folder / name).open("xb") as file:
                written.append(folder / name)
                file.write(content)
    except OSError as error:
        for path in written:
            path.unlink()
        raise StackdeckError(
            f"the project can't be written to {folder}: {error.strerror}",
            hint="Choose another folder with --dir.",
        ) from None
