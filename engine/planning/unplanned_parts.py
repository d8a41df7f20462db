"""Compares the objects that a release is about to have with those that its approved step showed."""

from collections import Counter
from collections.abc import Sequence

from engine.model.parts import PARTS, Part, parts_before, parts_of
from engine.model.plan import Op, Step


def unplanned_part_steps(planned: Step, parts: Sequence[Part]) -> list[Step]:
    """The deletes and creates that `planned` didn't show.

    Some objects get a new name at each render, so one counts only if there are fewer or more of its type.
    Where the plan left the objects undetermined, only the deletion of data counts.
    """
    if planned.new is None:
        return []
    whole, is_determined = planned.new, isinstance(planned.new.outputs.get(PARTS), list)
    had = parts_before(planned.old, whole)
    shown = parts_of(whole) if is_determined else had
    shown_ids, ids = ({(part.type, part.id) for part in each} for each in (shown, parts))
    surplus = Counter(part.type for part in parts)
    surplus.subtract(part.type for part in shown)

    steps = []
    for part in had if planned.op is Op.UPDATE or planned.uncertain else ():
        is_dropped = (part.type, part.id) in shown_ids - ids and not part.unmanaged
        if is_dropped and (part.holds_data or (is_determined and surplus[part.type] < 0)):
            old = part.as_record(whole)
            steps.append(Step(Op.DELETE, old.urn, old, holds_data=part.holds_data))
    for part in parts if is_determined else ():
        if (part.type, part.id) not in shown_ids and surplus[part.type] > 0:
            new = part.as_record(whole)
            steps.append(Step(Op.CREATE, new.urn, new=new))
    return steps
