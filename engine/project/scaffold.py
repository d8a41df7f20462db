"""New projects, from templates."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.model.plugin import BICEP, HOSTS
from engine.model.values import Props
from engine.project.document import YamlNode, parse
from engine.project.project import PROJECT_FILES, Project, check_project_name, load_project
from engine.project.scalars import as_text
from engine.project.splicing import rewrite
from engine.project.template import PROJECT_FILE, TemplateFile, read_template

_PLACEHOLDER = re.compile(rb"\$\{(PROJECT|DESCRIPTION)\}")
_KUBERNETES_SDK = re.compile(rb"pulumi[-_./]kubernetes|type: kubernetes:", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class TemplateSetting:
    """A config value that a template asks for."""

    key: str
    description: str
    default: str | None
    secret: bool


@dataclass(frozen=True, slots=True)
class Template:
    files: Mapping[str, TemplateFile]
    description: str
    settings: tuple[TemplateSetting, ...]
    quickstart: str

    @property
    def is_for_kubernetes(self) -> bool:
        return any(_KUBERNETES_SDK.search(file.content) for file in self.files.values())

    @property
    def missing_sdks(self) -> list[str]:
        """The built-in packages that the program imports, and that the template doesn't include."""
        program = self.files.get("__main__.py", TemplateFile(b"")).content
        return [
            name
            for name in (HOSTS, BICEP)
            if f"import stackdeck_{name}".encode() in program
            and f"stackdeck_{name}/__init__.py" not in self.files
        ]


def load_template(source: str, base: Path = Path()) -> Template:
    """Load a template by built-in name, folder or Git URL."""
    files = read_template(source, base)
    top = parse(files[PROJECT_FILE].content, PROJECT_FILE)
    description = top.text("description", '"What the project is for"').replace("${DESCRIPTION}", "")
    block = top.child("template", dict, "{description: A web server}")
    if block is None:
        return Template(files, description, (), "")
    asked = block.child("config", dict, "{aws:region: {default: us-east-1}}")
    settings = tuple(_setting(key, node) for key, (_, node) in asked.fields.items()) if asked else ()
    about = block.text("description", '"A web server"')
    return Template(files, description or about, settings, block.text("quickstart", '"Run it."'))


def _setting(key: str, node: YamlNode) -> TemplateSetting:
    given = node.data if isinstance(node.data, dict) else {}
    default = None if given.get("default") is None else as_text(given["default"])
    return TemplateSetting(key, str(given.get("description") or ""), default, given.get("secret") is True)


def create_project(
    template: str | Template, folder: Path, name: str | None = None, description: str = ""
) -> Project:
    """Write all of the template's files into `folder`, or none of them."""
    template = load_template(template) if isinstance(template, str) else template
    folder = Path(os.path.normpath(folder.absolute()))
    if name is None:
        name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.name)[:100].strip("-.") or "project"
    check_project_name(name)
    description = description or template.description
    files = {
        path.replace("${PROJECT}", name): replace(
            file, content=_filled(path, file.content, name, description)
        )
        for path, file in template.files.items()
    }
    if taken := sorted({each for path in (*files, *PROJECT_FILES) if (each := _conflict(folder, path))}):
        raise StackdeckError(
            f"{folder} already has {', '.join(taken)}",
            hint="Choose another folder with --dir. Nothing was written.",
        )
    made: list[Path] = []
    try:
        _write_all(folder, files, made)
        return load_project(folder)
    except BaseException:
        for path in reversed(made):
            with suppress(OSError):
                if path.is_dir():
                    path.rmdir()
                else:
                    path.unlink()
        raise


def _filled(path: str, content: bytes, name: str, description: str) -> bytes:
    if path == PROJECT_FILE:
        return _project_file(content, name, description)
    if b"\0" in content:
        return content
    about = json.dumps(description)[1:-1] if path.endswith(".json") else description
    values = {b"PROJECT": name.encode(), b"DESCRIPTION": about.encode(errors="replace")}
    return _PLACEHOLDER.sub(lambda found: values[found[1]], content)


def _project_file(content: bytes, name: str, description: str) -> bytes:
    """Fill in Pulumi.yaml. The name and description are set as YAML values, since they may need quoting."""
    content = content.replace(b"${PROJECT}", name.encode())
    fields: Props = {"template": None, "name": name, "description": description or None}
    for key, value in fields.items():
        before = parse(content, PROJECT_FILE).data
        wanted = {each: held for each, held in (before | {key: value}).items() if each != key or value}
        if wanted != before:
            content = rewrite(content.decode(), PROJECT_FILE, (key,), wanted).encode()
    return content


def _conflict(folder: Path, name: str) -> str:
    """Return the existing path that blocks writing `name`, or "". A symlink blocks it, as it could lead anywhere."""
    for parent in reversed(Path(name).parents[:-1]):
        if (path := folder / parent).is_symlink() or (path.exists() and not path.is_dir()):
            return str(parent)
    return name if os.path.lexists(folder / name) else ""


def _write_all(folder: Path, files: Mapping[str, TemplateFile], made: list[Path]) -> None:
    try:
        for name, file in files.items():
            path = folder / name
            for parent in reversed([each for each in path.parents if not each.exists()]):
                parent.mkdir()
                made.append(parent)
            mode = 0o777 if file.executable else 0o666
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as target:
                made.append(path)
                target.write(file.content)
    except OSError as error:
        raise StackdeckError(
            f"the project can't be written to {folder}: {error.strerror}",
            hint="Choose another folder with --dir.",
        ) from None
