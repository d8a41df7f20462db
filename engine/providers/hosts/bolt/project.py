"""A Bolt project: its inventory, and the modules with its tasks and plans. Any call may block."""

import os
import stat
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from engine.model.diagnostic import Location
from engine.model.errors import MissingExtraError, StackdeckError
from engine.model.spelling import did_you_mean
from engine.model.values import Props
from engine.providers.hosts.bolt.document import Map, parse
from engine.providers.hosts.bolt.files import Files
from engine.providers.hosts.bolt.inventory import Inventory
from engine.providers.hosts.bolt.modules import Modules
from engine.providers.hosts.bolt.plan import BoltPlan, load_plan
from engine.providers.hosts.bolt.task import BoltTask, load_task
from engine.providers.hosts.target import HostTarget

BOLTDIR, SETTINGS = "Boltdir", "bolt-project.yaml"

_MODULEPATH = ("modules", "site-modules", "site")
_CONCURRENCY = 100


class BoltProject:
    def __init__(
        self,
        folder: Path,
        files: Files,
        inventory: Inventory,
        inventory_file: Path,
        modulepath: Sequence[Path],
    ) -> None:
        self._inventory_file = inventory_file
        self.folder = folder
        self.files = files
        self.inventory = inventory
        self._modulepath = modulepath
        self._tasks: dict[str, BoltTask] = {}
        self._plans: dict[str, BoltPlan] = {}

    @classmethod
    def find(
        cls,
        folder: Path,
        inventory_file: Path | None = None,
        *,
        defaults: Props | None = None,
        modulepath: Sequence[Path] = (),
    ) -> "BoltProject":
        """Load the project in `folder`/Boltdir, or else in `folder`. The inventory overrides `defaults`."""
        files = Files(folder := Path(os.path.normpath(folder.absolute())))
        home = folder / BOLTDIR if files.is_folder(folder / BOLTDIR) else folder
        path = folder / inventory_file if inventory_file else home / "inventory.yaml"
        if inventory_file and not files.is_file(path):
            raise StackdeckError(f"there is no inventory file {files.label(path)}")
        return cls(home, files, Inventory(_optional(files, path), home, defaults or {}), path, modulepath)

    def without_cache(self) -> "BoltProject":
        """Return a copy with the same inventory and no task or plan loaded."""
        return BoltProject(
            self.folder, Files(self.files.root), self.inventory, self._inventory_file, self._modulepath
        )

    @property
    def config(self) -> Props:
        """The config of the group `all`."""
        return self.inventory.config

    def targets(self, expression: str | Sequence[str], *, is_declared: bool = False) -> list[HostTarget]:
        """Resolve target expressions.

        Programs pass `is_declared`: a missing group taken for a host would delete their resources.
        """
        expressions = [expression] if isinstance(expression, str) else expression
        for name in (name for one in expressions for name in self.inventory.unknown_names(one)):
            if cause := self._why_not_a_host(name, is_declared=is_declared):
                raise StackdeckError(
                    f'there is no group or target "{name}": {cause}',
                    hint=did_you_mean(name, self.inventory.names)
                    or "If it is a host's name, list it under `targets` in the inventory.",
                )
        return list({each.name: each for one in expressions for each in self.inventory.targets(one)}.values())

    def _why_not_a_host(self, name: str, *, is_declared: bool) -> str:
        """Explain why a name missing from the inventory is an error. Empty if it counts as a hostname, as in Bolt."""
        path, misnamed = self._inventory_file, self._inventory_file.with_suffix(".yml")
        label = self.files.label(path)
        if path.is_file() and self.inventory.is_empty:
            cause = f"{label} is empty"
        elif not path.is_file() and misnamed.is_file():
            cause = f"{self.files.label(misnamed)} is not read, since the inventory's name is {path.name}"
        elif is_declared:
            cause = f"{label} doesn't have it" if path.is_file() else f"there is no {label}"
        else:
            return ""
        return "" if name != "all" and _is_ssh_alias(name) else cause

    @cached_property
    def settings(self) -> Map:
        settings = _optional(self.files, self.folder / SETTINGS)
        for key in "name", "modulepath", "concurrency":
            if isinstance(settings.get(key), dict) and "_plugin" in settings[key]:
                raise settings.error("a plugin (`_plugin`) is not supported", key, "Write the value here.")
        return settings

    @property
    def concurrency(self) -> int:
        count: int = self.settings.typed("concurrency", int, _CONCURRENCY)
        if count < 1:
            raise self.settings.error("`concurrency` must be at least 1", "concurrency")
        return count

    @cached_property
    def modules(self) -> Modules:
        written = [part for each in self.settings.texts("modulepath") for part in each.split(os.pathsep)]
        path = self._modulepath or [self.folder / os.path.expanduser(each) for each in written or _MODULEPATH]  # noqa: PTH111
        name = self.settings.typed("name", str)
        return Modules(
            self.files,
            [*path, self.folder / ".modules"],
            {str(name): self.folder} if name else {},
            self.folder,
        )

    def task(self, name: str) -> BoltTask:
        """Load a task once, so that the task that runs is the one that was validated."""
        if name not in self._tasks:
            self._tasks[name] = load_task(self.modules, name)
        return self._tasks[name]

    def plan(self, name: str) -> BoltPlan:
        if name not in self._plans:
            self._plans[name] = load_plan(self.modules, name)
        return self._plans[name]


def nearest_project(start: Path) -> Path:
    """Find the nearest folder with a Boltdir or bolt-project.yaml, or else `start`.

    World-writable parents are skipped.
    """
    start = start.resolve()
    for folder in start, *(each for each in start.parents if not each.stat().st_mode & stat.S_IWOTH):
        if (folder / BOLTDIR).is_dir() or (folder / SETTINGS).is_file():
            return folder
    return start


def _is_ssh_alias(name: str) -> bool:
    try:
        # Imported late, because asyncssh takes 0.5 s to load.
        from engine.providers.hosts.transport.ssh_config import is_alias
    except ModuleNotFoundError as error:
        raise MissingExtraError("hosts", error.name) from None
    return is_alias(name)


def _optional(files: Files, path: Path) -> Map:
    label = files.label(path)
    return parse(files.read(path, is_content=False), label) if files.is_file(path) else Map(Location(label))
