"""Where a plan's program stands in Git."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class GitContext:
    commit: str
