"""Warns that a plan would undo the rollback which was the stack's latest change."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from engine.deploy.reporter import Reporter
from engine.deploy.session import OperationInputs, StackSession
from engine.model.errors import StackdeckError
from engine.model.goal import Outcome
from engine.model.plan import Kind, Op, Step
from engine.model.update import UpdateReport
from engine.planning.undoing import changed_again
from engine.state.interface import History

# These leave what the program or a rollback declared as it is.
_NOT_CHANGES = (Kind.REFRESH, Kind.REVERT, Kind.RECOVER, Kind.STATE_MOVE)


async def warn_of_undone_rollback(
    session: StackSession, inputs: OperationInputs, steps: Sequence[Step], reporter: Reporter
) -> None:
    # A running update writes its checkpoint before its history entry, so an answer now must not be cached.
    if inputs.is_interrupted or not any(step.is_change for step in steps):
        return
    cached = session.latest_rollback
    if cached is None or cached[0] != inputs.stored.digest:
        found = await asyncio.to_thread(_latest_rollback, session.state.history)
        cached = session.latest_rollback = inputs.stored.digest, found
    if (rollback := cached[1]) is None:
        return
    restored = (each.step for each in rollback.steps if each.outcome is Outcome.DONE)
    again = list(changed_again(restored, (step for step in steps if not step.is_hidden)))
    if not again:
        return
    update, undoing = rollback.update, [step for step, is_undone in again if is_undone]
    name = f"update {update.version}, the rollback to {update.restored_version}"
    if undoing:
        message = f"this plan would undo {name}, in {_names(undoing)}"
    else:
        message = f"this plan changes what {name}, restored in {_names([step for step, _ in again])}"
    reporter.warn(
        message, hint=f"To keep the rollback, make the program match update {update.restored_version}."
    )


def _names(steps: Sequence[Step]) -> str:
    first = min(step.urn.label for step in steps)
    return first if len(steps) == 1 else f"{first} and {len(steps) - 1:,} more"


def _latest_rollback(history: History) -> UpdateReport | None:
    """Read the latest successful change, if that is a rollback. A damaged history doesn't fail a preview."""
    with suppress(StackdeckError):
        for update in history.newest_first():
            has_changes = any(count for op, count in update.counts.items() if op not in (Op.SAME, Op.READ))
            if update.succeeded and has_changes and update.kind not in _NOT_CHANGES:
                return history.report(update.version, None) if update.restored_version else None
    return None
