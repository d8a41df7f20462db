"""Where a project stands in Git, and how that relates to the stack's history."""

import enum
from dataclasses import dataclass


def short_id(commit: str) -> str:
    return commit[:7]


@dataclass(frozen=True, slots=True)
class Checkout:
    branch: str
    """Empty if HEAD is detached."""
    commit: str
    """Empty before the first commit."""
    changed_files: int = 0
    """In the whole repository, staged or not. An untracked folder counts as one."""


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    author: str
    subject: str


class Ancestry(enum.StrEnum):
    """How an earlier commit relates to HEAD."""

    ANCESTOR = "ancestor"
    """It is HEAD, or in HEAD's history."""
    NOT_ANCESTOR = "not-ancestor"
    """The repository has it, but HEAD is behind it or on another branch."""
    MISSING = "missing"
    """The repository doesn't have it."""
    UNKNOWN = "unknown"
    """A shallow clone has too little history to tell."""


@dataclass(frozen=True, slots=True)
class CommitRange:
    """The commits that HEAD has and an earlier commit doesn't. Empty if the ancestry is MISSING or UNKNOWN."""

    ancestry: Ancestry
    total: int = 0
    in_project: int = 0
    """How many of them touch the project's folder."""
    commits: tuple[Commit, ...] = ()
    """The newest few of those that touch the project's folder or, if none does, of all. Newest first."""

    @property
    def is_known(self) -> bool:
        return self.ancestry in (Ancestry.ANCESTOR, Ancestry.NOT_ANCESTOR)


@dataclass(frozen=True, slots=True)
class LastUpdate:
    """The newest update that ran the program."""

    version: int
    user: str
    commit: str
    """Empty if it was made outside a repository."""
    dirty: bool = False


@dataclass(frozen=True, slots=True)
class GitContext:
    checkout: Checkout
    last_update: LastUpdate | None = None
    """None if there is none, or if the plan doesn't run the program."""
    since: CommitRange | None = None
    """From the last update's commit to the checkout's. None unless both have one."""
    ref: str = ""
    """What `--ref` named. The checkout is then that commit, and not the working tree."""
