"""A plan's place in Git: the checkout, the commits since the last update, and the warning that it may undo one."""

import logging
from collections.abc import Callable
from dataclasses import replace

from engine.deploy.session import OperationInputs
from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError
from engine.model.git import Ancestry, CommitRange, GitContext, LastUpdate, short_id
from engine.model.plan import Kind
from engine.project.git_queries import commit_range, is_commit_id, read_checkout
from engine.state.interface import History

_log = logging.getLogger(__name__)


class GitContextReader:
    """Reads the context of one stack's plans. While HEAD and the state stay the same, that is one `git status`.

    The read of a cancelled preview may still be running, so each cache is one tuple that is replaced whole.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self._last_update: tuple[str, LastUpdate | None] | None = None
        """By the state's digest."""
        self._range: tuple[tuple[str, str], CommitRange] | None = None
        """By its two commits."""

    def read(self, inputs: OperationInputs, kind: Kind) -> GitContext | None:
        """Blocks. The result is not masked."""
        checkout = read_checkout(inputs.project.root)
        if checkout is None:
            return None
        last = self._read_last_update(inputs) if kind is Kind.UPDATE else None
        since = self._read_range(inputs, last.commit, checkout.commit) if last else None
        return GitContext(checkout, last, since)

    def _read_last_update(self, inputs: OperationInputs) -> LastUpdate | None:
        if (cached := self._last_update) and cached[0] == inputs.stored.digest:
            return cached[1]
        try:
            update = next((each for each in self._history.newest_first() if each.kind == Kind.UPDATE), None)
        except StackdeckError as error:
            # A plan doesn't depend on the history.
            _log.debug("the last update can't be read", exc_info=error)
            return None
        last = None
        if update:
            commit = update.commit if is_commit_id(update.commit) else ""
            last = LastUpdate(update.version, str(update.user), commit, update.dirty)
        # A running update writes its checkpoint before its history entry.
        if inputs.journal is None:
            self._last_update = inputs.stored.digest, last
        return last

    def _read_range(self, inputs: OperationInputs, earlier: str, head: str) -> CommitRange | None:
        if (cached := self._range) and cached[0] == (earlier, head):
            return cached[1]
        found = commit_range(inputs.project.root, earlier, head)
        # A fetch changes what is known without moving HEAD.
        if found and found.is_known:
            self._range = (earlier, head), found
        return found


def masked_context(context: GitContext, mask: Callable[[str], str]) -> GitContext:
    since, last = context.since, context.last_update
    if since:
        commits = (
            replace(each, author=mask(each.author), subject=mask(each.subject)) for each in since.commits
        )
        since = replace(since, commits=tuple(commits))
    return replace(
        context,
        checkout=replace(context.checkout, branch=mask(context.checkout.branch)),
        last_update=last and replace(last, user=mask(last.user)),
        since=since,
    )


def undo_warning(context: GitContext) -> Diagnostic | None:
    """Warn if the last update's commit is known not to be in the history of the planned commit."""
    last, ancestry = context.last_update, context.since and context.since.ancestry
    if last is None or ancestry not in (Ancestry.MISSING, Ancestry.NOT_ANCESTOR):
        return None
    commit = short_id(last.commit)
    if ancestry is Ancestry.MISSING:
        problem = "which this checkout doesn't have"
        hint = f"Run `git fetch`, and merge or rebase onto {commit}. It may not have been pushed yet."
    else:
        head = short_id(context.checkout.commit)
        problem = f"which is not in the history of {head}"
        hint = f"`git log {head}..{commit}` lists what is missing. Merge or rebase to keep it."
    person = f" by {last.user}" if last.user else ""
    return Diagnostic(
        Severity.WARNING,
        f"this plan may undo update {last.version}{person}: it was made from commit {commit}, {problem}",
        hint,
    )
