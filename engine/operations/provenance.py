"""Who makes an update, when, and from which commit."""

from datetime import UTC, datetime

from engine.deploy.session import OperationInputs
from engine.model.update import Update
from engine.project.git_queries import query_text
from engine.state.lock import user_name


def describe_update(inputs: OperationInputs, kind: str, message: str) -> Update:
    """Start a history entry. It blocks. The result, the counts and the version are added when the update ends."""
    commit = query_text(inputs.project.root, "rev-parse", "--verify", "HEAD")
    return Update(
        version=0,
        kind=kind,
        succeeded=False,
        started=datetime.now(UTC),
        seconds=0,
        message=message,
        user=user_name(),
        commit=commit,
        dirty=bool(commit and query_text(inputs.project.root, "status", "--porcelain", ".")),
        config=inputs.settings.stored,
    )
