"""The controller's command-line options."""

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
    max_runs: int
    timeout: int
    listen: tuple[str, int]
    webhook: tuple[str, str] | None = field(repr=False)
    """The URL and the signing key."""
    sandbox: Path | None
    """The sandbox's kubeconfig."""
