"""The update that last changed a property."""

from dataclasses import dataclass

from engine.model.git import Commit
from engine.model.paths import NamedPath
from engine.model.update import Update
from engine.model.values import Value


@dataclass(frozen=True, slots=True)
class PropertyOrigin:
    """The update that gave a property the value that it has in the state."""

    update: Update
    path: NamedPath
    old: Value
    """ABSENT if the property was added. Secrets are masked here and in `new`."""
    new: Value
    """ABSENT if the property was removed."""
    commit: Commit | None = None
    """The commit of an update that ran the program, if the repository has it."""
    created: bool = False
    """The update created or imported the resource."""
    uncertain: bool = False
    """The update changed the resource, but only the passphrase could show whether this secret changed."""
