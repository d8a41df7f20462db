"""How the controller was told to work."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class ControllerOptions:
    namespaces: Sequence[str]
    """Empty for all."""
    image: str
    stackdeck: Sequence[str]
    """The command that starts Stackdeck here, if runs are child processes and not Jobs."""
    most_runs: int
    timeout: int
    listen: tuple[str, int]
    webhook: tuple[str, str] | None = field(repr=False)
    """The address and the key."""
    sandbox: Path | None
    """Its kubeconfig."""
