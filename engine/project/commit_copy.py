"""Writes a commit's files into an empty folder, without changing the repository. Every call blocks.

The copy is laid out like a linked worktree, with a HEAD and an index of its own, but the repository doesn't list it.
So checkout filters apply as usual, and a program that asks Git for its commit gets the copied one.
"""

import os
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.model.git import short_id
from engine.project.git_queries import git_environment, is_commit_id, query, query_text
from engine.support.attached import run_attached
from engine.support.toolchains import require_tool

_SUBMODULE_MODE = b"160000 "
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "submodule.recurse=false",
)


def repository_root(folder: Path) -> Path:
    """Return the real path of the working tree that `folder` is in."""
    top = _git(
        folder, f"--ref needs a Git repository, and {folder} is not in one", "rev-parse", "--show-toplevel"
    )
    return Path(top.removesuffix("\n")).resolve()


def resolve_commit(folder: Path, ref: str) -> str:
    """Return the id of the commit that a branch, a tag or any other revision names."""
    named = "" if ref.startswith("-") else query_text(folder, "rev-parse", "--verify", "--quiet", ref)
    # In two steps, since a suffix would become a part of a revision like `:/text`.
    commit = is_commit_id(named) and query_text(folder, "rev-parse", "--verify", f"{named}^{{commit}}")
    if not commit:
        raise StackdeckError(
            f'"{ref}" is not a commit, branch or tag of this repository',
            hint="Check the name. For one that is only on the remote, run `git fetch` and use origin/NAME.",
        )
    return commit


def copy_commit(repository: Path, commit: str, copy: Path) -> None:
    """Write `commit` into `copy`, with each submodule that is checked out in `repository`."""
    failure = f"commit {short_id(commit)} of {repository} can't be checked out"
    common = _git(repository, failure, "rev-parse", "--git-common-dir").removesuffix("\n")
    (copy / ".git").mkdir(parents=True)
    (copy / ".git/commondir").write_bytes(bytes((repository / common).resolve()) + b"\n")
    (copy / ".git/HEAD").write_text(f"{commit}\n")
    _git(
        copy,
        failure,
        *(part for each in _SETTINGS for part in ("-c", each)),
        "read-tree",
        "--reset",
        "-u",
        commit,
    )
    for entry in (query(copy, "ls-files", "--stage", "-z") or b"").split(b"\0"):
        if entry.startswith(_SUBMODULE_MODE):
            fields, _, name = os.fsdecode(entry).partition("\t")
            if (repository / name / ".git").exists():
                copy_commit(repository / name, fields.split()[1], copy / name)


def _git(folder: Path, failure: str, *arguments: str) -> str:
    done = run_attached([require_tool("git"), *arguments], git_environment(), folder)
    if done.status:
        reason = done.errors.strip().partition("\n")[0].removeprefix("fatal: ").removeprefix("error: ")
        raise StackdeckError(failure, hint=f"Git says: {reason}")
    return done.output
