"""The folders and variables with which a provider's process is started."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class ProviderEnvironment:
    project: str
    root: Path
    folder: Path
    """The program's folder."""
    python: Callable[[], Path]
    """Finds the program's interpreter. Blocks."""
    environment: Mapping[str, str] = field(default_factory=dict)
    sandboxed: bool = False
    local_plugins: Mapping[str, Path] = field(default_factory=dict)
    """The folder of each plugin that Pulumi.yaml places."""
    may_write_lock_file: bool = True
