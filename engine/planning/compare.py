"""The difference between two states, as the steps that would lead from one to the other."""

from collections.abc import Mapping

from engine.model.plan import Op, Step
from engine.model.record import Snapshot
from engine.model.urn import Urn
from engine.planning.decide import state_edits
from engine.planning.diff import changed_paths
from engine.planning.past_moves import moves_between


def compare_snapshots(
    before: Snapshot, after: Snapshot, moves: Mapping[Urn, Urn] | None = None
) -> list[Step]:
    """Return a step for each resource that differs. Without `moves`, it follows those that the two states show."""
    moves = moves_between(before, after) if moves is None else moves
    earlier = {
        moves.get(record.urn, record.urn): record for record in before.records if not record.pending_delete
    }
    steps = []
    for new in (record for record in after.records if not record.pending_delete):
        old = earlier.pop(new.urn, None)
        if old is None:
            steps.append(Step(Op.READ if new.external else Op.CREATE, new.urn, None, new))
            continue
        changed = changed_paths(old.inputs, new.inputs)
        notes = state_edits(old, new) if old.urn != new.urn else ()
        if old.id != new.id or (old.created and new.created and old.created != new.created):
            steps.append(Step(Op.REPLACE, new.urn, old, new, changed=changed, notes=notes))
        elif changed or notes:
            steps.append(
                Step(Op.UPDATE if changed else Op.SAME, new.urn, old, new, changed=changed, notes=notes)
            )
    gone = (
        Step(Op.DISCARD if old.external else Op.DELETE, urn, old) for urn, old in reversed(earlier.items())
    )
    return [*steps, *gone]
