"""A plan's place in Git, as `preview --json` prints it."""

from typing import Any

from engine.model.git import GitContext


def git_json(context: GitContext | None) -> dict[str, Any] | None:
    if context is None:
        return None
    checkout, last, since = context.checkout, context.last_update, context.since
    return {
        "branch": checkout.branch or None,
        "commit": checkout.commit or None,
        "changedFiles": checkout.changed_files,
        "ref": context.ref or None,
        "lastUpdate": last
        and {"version": last.version, "user": last.user, "commit": last.commit or None, "dirty": last.dirty},
        "since": since
        and {
            "ancestry": since.ancestry.value,
            "total": since.total if since.is_known else None,
            "inProject": since.in_project if since.is_known else None,
            "commits": [
                {"id": each.id, "author": each.author, "subject": each.subject} for each in since.commits
            ],
        },
    }
