"""A Bolt project: its inventory, and the modules that hold its tasks and plans. All of it may block."""

import os
from collections.abc import Sequence
from pathlib import Path

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.values import Props
from engine.providers.hosts.bolt.document import Map, parse
from engine.providers.hosts.bolt.files import Files
from engine.providers.hosts.bolt.inventory import Inventory
from engine.providers.hosts.target import Target

BOLTDIR, SETTINGS = "Boltdir", "bolt-project.yaml"


class BoltProject:
    def __init__(self, folder: Path, files: Files, inventory: Inventory) -> None:
        self.folder = folder
        self.files = files
        self.inventory = inventory

    @classmethod
    def find(
        cls, folder: Path, inventory_file: Path | None = None, *, defaults: Props | None = None
    ) -> "BoltProject":
        """In `folder`'s Boltdir, or else in `folder`. `defaults` is a `config` that the inventory's overrides."""
        files = Files(folder := Path(os.path.normpath(folder.absolute())))
        home = folder / BOLTDIR if files.is_folder(folder / BOLTDIR) else folder
        path = folder / inventory_file if inventory_file else home / "inventory.yaml"
        if inventory_file and not files.is_file(path):
            raise StackdeckError(f"there is no inventory file {files.label(path)}")
        return cls(home, files, Inventory(_optional(files, path), home, defaults or {}))

    @property
    def config(self) -> Props:
        """That of the group `all`."""
        return self.inventory.config

    def targets(self, expression: str | Sequence[str]) -> list[Target]:
        expressions = [expression] if isinstance(expression, str) else expression
        return list({each.name: each for one in expressions for each in self.inventory.targets(one)}.values())


def _optional(files: Files, path: Path) -> Map:
    label = files.label(path)
    return parse(files.read(path, is_content=False), label) if files.is_file(path) else Map(Location(label))
