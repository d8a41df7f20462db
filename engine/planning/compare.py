"""The difference between two states, as the steps that would lead from one to the other."""

from engine.model.plan import Op, Step
from engine.model.record import Snapshot
from engine.planning.diff import changed_paths


def compare_snapshots(before: Snapshot, after: Snapshot) -> list[Step]:
    """Return a step for each resource that differs."""
    earlier = {record.urn: record for record in before.records if not record.pending_delete}
    steps = []
    for new in (record for record in after.records if not record.pending_delete):
        old = earlier.pop(new.urn, None)
        if old is None:
            steps.append(Step(Op.READ if new.external else Op.CREATE, new.urn, None, new))
            continue
        changed = changed_paths(old.inputs, new.inputs)
        if old.id != new.id or (old.created and new.created and old.created != new.created):
            steps.append(Step(Op.REPLACE, new.urn, old, new, changed=changed))
        elif changed:
            steps.append(Step(Op.UPDATE, new.urn, old, new, changed=changed))
    gone = (
        Step(Op.DISCARD if old.external else Op.DELETE, urn, old) for urn, old in reversed(earlier.items())
    )
    return [*steps, *gone]
