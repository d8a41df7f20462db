"""The folder in which Pulumi keeps plugins. Stackdeck shares it."""

import os
import re
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from engine.model.errors import StackdeckError

MANIFEST = "PulumiPlugin.yaml"
"""Marks a plugin that is source code."""

_NAME = r"[A-Za-z0-9][\w.-]*?"
_VERSION = r"\d+\.\d+\.\d+([-+][\w.+-]+)?"
_FOLDER = re.compile(
    rf"resource-(?P<name>{_NAME})-v(?P<version>{_VERSION})(?<!\.partial)(?<!\.lock)", re.ASCII
)


@dataclass(frozen=True, slots=True)
class InstalledPlugin:
    name: str
    version: str
    folder: Path

    @property
    def size(self) -> int:
        return sum(path.lstat().st_size for path in self.folder.rglob("*") if not path.is_dir())

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.folder.stat().st_mtime, UTC)

    @property
    def last_read(self) -> datetime:
        return datetime.fromtimestamp(self.folder.stat().st_atime, UTC)


def plugins_folder() -> Path:
    return Path(os.environ.get("PULUMI_HOME") or "~/.pulumi").expanduser().absolute() / "plugins"


def program_name(name: str) -> str:
    return f"pulumi-resource-{name}"


def require_name(name: str) -> None:
    if not re.fullmatch(_NAME, name, re.ASCII):
        raise StackdeckError(f"{name!r} can't be a plugin's name")


def folder_of(name: str, version: str) -> Path:
    require_name(name)
    if not re.fullmatch(_VERSION, version, re.ASCII):
        raise StackdeckError(f"{version!r} is not a plugin's version", hint="Write it like 4.18.0.")
    return plugins_folder() / f"resource-{name}-v{version}"


def partial_marker(folder: Path) -> Path:
    """Return the marker file that Pulumi puts next to a folder that is not fully unpacked."""
    return folder.with_name(f"{folder.name}.partial")


def installed() -> list[InstalledPlugin]:
    """List the installed plugins, sorted by name and then by version."""
    found = [
        InstalledPlugin(match["name"], match["version"], folder)
        for folder in plugins_folder().glob("resource-*")
        if (match := _FOLDER.fullmatch(folder.name))
        and folder.is_dir()
        and not partial_marker(folder).exists()
    ]
    return sorted(found, key=lambda each: (each.name, _precedence(each.version)))


def _precedence(version: str) -> tuple[bool, list[int]]:
    return "-" not in version.partition("+")[0], [int(part) for part in re.findall(r"\d+", version)]


def on_path(name: str) -> Path | None:
    require_name(name)
    if os.environ.get("PULUMI_IGNORE_AMBIENT_PLUGINS", "").lower() in ("1", "true"):
        return None
    found = shutil.which(program_name(name))
    return Path(found).absolute() if found else None


def in_cache(name: str, version: str) -> Path | None:
    """Return the cached executable or manifest of that version, or of the newest if `version` is empty."""
    matching = [each for each in installed() if each.name == name and version in ("", each.version)]
    if not matching:
        return None
    program = matching[-1].folder / program_name(name)
    if program.is_file():
        return program
    if program.with_name(MANIFEST).is_file():
        return program.with_name(MANIFEST)
    raise StackdeckError(
        f"the plugin {name} has no {program.name} in {program.parent}",
        hint=f"Remove it with `stackdeck plugin rm resource {name} {matching[-1].version}`.",
    )


def remove(plugin: InstalledPlugin) -> None:
    """Remove a plugin. The partial marker prevents a half-removed one from being used."""
    try:
        partial_marker(plugin.folder).touch()
        if plugin.folder.is_symlink():
            plugin.folder.unlink()
        else:
            shutil.rmtree(plugin.folder)
        partial_marker(plugin.folder).unlink()
    except OSError as error:
        raise StackdeckError(f"can't remove {plugin.folder}: {error.strerror}") from None
