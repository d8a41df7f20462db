"""Reads from the history where the resources of an earlier update have moved since."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from engine.model.errors import StackdeckError
from engine.model.plan import Step
from engine.model.record import Snapshot
from engine.model.urn import Urn
from engine.planning.past_moves import moves_between, one_to_one, unmatched
from engine.state.interface import History
from engine.state.renaming import record_in, urn_in


def trace_moves(
    history: History, before: Snapshot, after: Snapshot, first: int, last: int | None = None
) -> dict[Urn, Urn]:
    """Map the URNs of `before`, the state after update `first`, to those of `after`. It blocks.

    `after` is the state after update `last`, or else the current one. The updates in between are read only for
    resources that may have been both moved and replaced.
    """
    if last is not None and last < first:
        return {new: old for old, new in trace_moves(history, after, before, last, first).items()}
    moves = moves_between(before, after)
    gone, added = unmatched(before, after)
    added -= set(moves.values())
    kinds = {urn.kind for urn in added}
    followed = {urn: urn for urn in gone if urn not in moves and urn.kind in kinds}
    if not followed:
        return moves
    for version, state in _states(history, first, last, after):
        present = {each.urn for each in state.records if not each.pending_delete}
        if not present.issuperset(followed.values()):
            stack = next(iter(followed)).stack
            made = moves_between(before, state, _steps(history, version, stack) if version else ())
            followed = {old: now for old, urn in followed.items() if (now := made.get(urn, urn)) in present}
        if not followed:
            break
        before = state
    return moves | one_to_one({old: new for old, new in followed.items() if new in added})


def _states(
    history: History, first: int, last: int | None, final: Snapshot
) -> Iterator[tuple[int | None, Snapshot]]:
    for version in range(first + 1, (history.latest_version() if last is None else last) + 1):
        # Old checkpoints may have been cleared out of the backend.
        with suppress(StackdeckError):
            yield version, history.snapshot(version, None)
    yield None, final


def _steps(history: History, version: int, stack: str) -> list[Step]:
    try:
        steps = [each.step for each in history.report(version, None).steps]
    except StackdeckError:
        return []
    return [
        replace(step, urn=urn_in(stack, step.urn), old=record_in(stack, step.old))
        for step in steps
        if step.old
    ]
