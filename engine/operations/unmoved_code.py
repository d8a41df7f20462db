"""Warns that a plan creates or deletes resources only because their code has not followed a `state move`."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from engine.deploy.reporter import Reporter
from engine.deploy.session import OperationInputs, StackSession
from engine.model.errors import StackdeckError
from engine.model.plan import Kind, Op, Step
from engine.model.urn import Urn
from engine.state.interface import History
from engine.state.renaming import urn_in

# By the operation in the move's history entry: the planned operation that conflicts with it, and the warning.
_CONFLICTS = {
    Op.DISCARD: (
        Op.CREATE,
        "this plan creates {} again",
        "Remove the code from this program. Don't import it.",
    ),
    Op.IMPORT: (
        Op.DELETE,
        "this plan deletes {}",
        "Add the code to this program, with the same names and parents.",
    ),
}


async def warn_of_unmoved_code(
    session: StackSession, inputs: OperationInputs, planned: Mapping[Urn, Op], reporter: Reporter
) -> None:
    if inputs.is_interrupted or {Op.CREATE, Op.DELETE}.isdisjoint(planned.values()):
        return
    cached = session.recent_moves
    if cached is None or cached[0] != inputs.stored.digest:
        found = await asyncio.to_thread(_recent_moves, session.state.history, inputs.stack)
        cached = session.recent_moves = inputs.stored.digest, found
    affected: dict[tuple[Op, str], list[str]] = {}
    for urn, move in cached[1].items():
        if move.record.is_physical and planned.get(urn) is _CONFLICTS[move.op][0]:
            affected.setdefault((move.op, move.notes[0]), []).append(urn.label)
    for (op, note), labels in affected.items():
        _, message, hint = _CONFLICTS[op]
        names = min(labels) if len(labels) == 1 else f"{min(labels)} and {len(labels) - 1:,} more"
        reporter.warn(f"{message.format(names)}, which `state move` {note}", hint=hint)


def _recent_moves(history: History, stack: str) -> Mapping[Urn, Step]:
    """Read the steps of the moves since the last complete update. A damaged history doesn't fail a preview."""
    found: dict[Urn, Step] = {}
    with suppress(StackdeckError):
        for update in history.newest_first():
            if update.kind in (Kind.UPDATE, Kind.DESTROY) and update.succeeded and not update.held_back:
                break
            if update.kind == Kind.STATE_MOVE:
                for ended in history.report(update.version, None).steps:
                    # Without its own record of the steps, the history derives others from the checkpoints.
                    if ended.step.op in _CONFLICTS and ended.step.notes:
                        found.setdefault(urn_in(stack, ended.step.urn), ended.step)
    return found
