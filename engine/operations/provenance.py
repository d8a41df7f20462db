"""Who makes an update, when, and from which commit."""

import os
from datetime import UTC, datetime
from pathlib import Path

from engine.deploy.session import OperationInputs
from engine.model.update import Update
from engine.state.lock import user_name
from engine.support.attached import run_attached


def describe_update(inputs: OperationInputs, kind: str, message: str) -> Update:
    """Start a history entry. It blocks. The result, the counts and the version are added when the update ends."""
    commit = _git(inputs.project.root, "rev-parse", "--verify", "HEAD")
    return Update(
        version=0,
        kind=kind,
        succeeded=False,
        started=datetime.now(UTC),
        seconds=0,
        message=message,
        user=user_name(),
        commit=commit,
        dirty=bool(commit and _git(inputs.project.root, "status", "--porcelain", ".")),
        config=inputs.settings.stored,
    )


def _git(folder: Path, *arguments: str) -> str:
    """Run Git and return its output. Empty without Git, or outside a repository."""
    try:
        answer = run_attached(
            ["git", *arguments], {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}, folder, timeout=lambda: 10
        )
    except OSError:
        return ""
    return "" if answer.status else answer.output.strip()
