"""What the app is asked to open, and what it asks its caller to open next."""

import enum
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from engine.model.access import Access
from tui.models.link import Link

if TYPE_CHECKING:
    from engine.model.plan import Plan


class RestartRequest(enum.Enum):
    DEMO = "demo"
    GITOPS = "gitops"


@dataclass(frozen=True, slots=True)
class OpenRequest:
    folder: Path
    stack: str | None = None
    sandbox: bool = False
    gitops: bool = False
    """Show only the cluster's Stacks, without a project."""
    saved_plan: "tuple[Plan, Path] | None" = None
    """Show only this plan, which was read from that file."""
    access: Access = Access.FULL
    url: str = ""
    """The server's URL, in a browser."""
    link: Link | None = None
