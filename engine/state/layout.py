"""Where a stack's files are in a store: Pulumi's under `.pulumi/`, and ours beside them under `.stackdeck/`."""

import re
from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.model.references import ORGANIZATION
from engine.state.checkpoint import SUFFIXES
from engine.state.store import Store

META = ".pulumi/meta.yaml"


@dataclass(frozen=True, slots=True)
class StoreLayout:
    project: str
    stack: str
    flat: bool = False
    """Pulumi's older layout, in which stacks aren't grouped by project."""

    @property
    def qualified_name(self) -> str:
        return self.stack if self.flat else f"{ORGANIZATION}/{self.project}/{self.stack}"

    @property
    def _path(self) -> str:
        return self.stack if self.flat else f"{self.project}/{self.stack}"

    @property
    def checkpoints(self) -> str:
        return ".pulumi/stacks" if self.flat else f".pulumi/stacks/{self.project}"

    @property
    def checkpoint_stem(self) -> str:
        return f".pulumi/stacks/{self._path}"

    @property
    def history(self) -> str:
        return f".pulumi/history/{self._path}"

    @property
    def backups(self) -> str:
        return f".pulumi/backups/{self._path}"

    @property
    def locks(self) -> str:
        return f".pulumi/locks/{self.qualified_name}"

    @property
    def ours(self) -> str:
        return f".stackdeck/stacks/{self._path}"


def is_flat(store: Store) -> bool:
    meta = store.get(META)
    if meta is None:
        return bool(stack_names(store, StoreLayout("", "", flat=True)))
    match = re.search(rb"^version:\s*(\d+)", meta.data, re.MULTILINE)
    if match is None or int(match[1]) > 1:
        raise StackdeckError(f"{META} in {store.url} names a layout that Stackdeck doesn't know")
    return int(match[1]) == 0


def stack_names(store: Store, layout: StoreLayout) -> list[str]:
    """List the stacks in the same checkpoint folder as `layout`."""
    names = (key.removeprefix(f"{layout.checkpoints}/") for key in store.listing(layout.checkpoints))
    return sorted(
        {
            name.removesuffix(end)
            for name in names
            for end in SUFFIXES
            if name.endswith(end) and "/" not in name
        }
    )
