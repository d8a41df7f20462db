"""Questions about the Git repository that a folder is in. Every call blocks.

None of them writes, takes a lock or uses the network. Without Git, outside a repository, or in one that Git
refuses to read, the answer is None.
"""

import os
import re
import subprocess
from pathlib import Path

from engine.model.git import Ancestry, Checkout, Commit, CommitRange

MAX_COMMITS = 20

_TIMEOUT_SECONDS = 10
_COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# Git sets these for a hook, and they would override the folder.
_LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
# A partial clone fetches any object that it lacks. Older versions of Git know only the second variable.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


def git_environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATING_VARIABLES}
    return inherited | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


def query(folder: Path, *arguments: str) -> bytes | None:
    """Run a Git command that only reads. Return its output, or None if it fails."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=git_environment() | _OFFLINE,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout


def query_text(folder: Path, *arguments: str) -> str:
    """Like `query`, as text without the last line break. Empty if it fails."""
    return (query(folder, *arguments) or b"").decode(errors="replace").removesuffix("\n")


def is_commit_id(text: object) -> bool:
    """Whether `text` is a full commit id. Nothing else from a stack's history may be passed to Git."""
    return isinstance(text, str) and _COMMIT_ID.fullmatch(text) is not None


def read_checkout(folder: Path) -> Checkout | None:
    status = query_text(
        folder, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=normal"
    )
    if not status:
        return None
    # Git quotes a file name that has a line break.
    lines = status.split("\n")
    headers = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# "))
    branch, commit = headers["branch.head"], headers["branch.oid"]
    return Checkout(
        branch="" if branch == "(detached)" else branch,
        commit=commit if is_commit_id(commit) else "",
        changed_files=sum(not line.startswith("# ") for line in lines),
    )


def read_commit(folder: Path, commit: str) -> Commit | None:
    found = _list_commits(folder, 1, f"{commit}^{{commit}}", "--") if is_commit_id(commit) else ()
    return found[0] if found else None


def commits_ahead(folder: Path, commit: str) -> int | None:
    """Count the commits that touch `folder`, and that HEAD has and `commit` doesn't.

    None if the repository lacks `commit`, or is a shallow clone that lacks some of the commits since.
    """
    if not is_commit_id(commit):
        return None
    span = f"{commit}..HEAD"
    count = _count(folder, span, "--", ".")
    return None if count is None or _is_truncated(folder, span) else count


def commit_range(folder: Path, earlier: str, head: str) -> CommitRange | None:
    """Compare the commit `earlier` with the commit `head`, which the repository must have."""
    if not is_commit_id(earlier) or not is_commit_id(head):
        return None
    if earlier == head:
        return CommitRange(Ancestry.ANCESTOR)
    if not query(folder, "rev-parse", "--verify", "--quiet", f"{earlier}^{{commit}}"):
        return CommitRange(Ancestry.UNKNOWN if _is_shallow(folder) else Ancestry.MISSING)
    span = f"{earlier}..{head}"
    if _is_truncated(folder, span):
        return CommitRange(Ancestry.UNKNOWN)
    sides = query_text(folder, "rev-list", "--count", "--left-right", f"{earlier}...{head}", "--").split()
    if not sides:
        return None
    behind, total = map(int, sides)
    in_project = _count(folder, span, "--", ".") if total else 0
    if in_project is None:
        return None
    commits = _list_commits(folder, MAX_COMMITS, span, "--", *(["."] if in_project else [])) if total else ()
    return CommitRange(Ancestry.NOT_ANCESTOR if behind else Ancestry.ANCESTOR, total, in_project, commits)


def _is_shallow(folder: Path) -> bool:
    return query_text(folder, "rev-parse", "--is-shallow-repository") == "true"


def _is_truncated(folder: Path, span: str) -> bool:
    """Whether a range reaches the end of a shallow clone's history, where a commit appears to have no parent."""
    return _is_shallow(folder) and _count(folder, "--max-parents=0", span, "--") != 0


def _count(folder: Path, *arguments: str) -> int | None:
    count = query_text(folder, "rev-list", "--count", *arguments)
    return int(count) if count else None


def _list_commits(folder: Path, limit: int, *arguments: str) -> tuple[Commit, ...]:
    # Unlike `git log`, this doesn't depend on the user's settings. It prints a header line before each commit.
    options = f"--max-count={limit}", "--encoding=UTF-8", "--format=%H%x00%an%x00%s"
    lines = query_text(folder, "rev-list", *options, *arguments).split("\n")
    return tuple(Commit(*line.split("\0")) for line in lines if line.count("\0") == 2)
