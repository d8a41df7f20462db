"""What a step does to the parts of its resource, expressed as steps."""

from collections.abc import Iterable
from dataclasses import replace

from engine.model.parts import PARTS, parts_before, parts_of
from engine.model.plan import Op, Step
from engine.model.values import UNKNOWN
from engine.planning.diff import changed_paths


def with_parts(steps: Iterable[Step]) -> list[Step]:
    return [each for step in steps for each in (step, *part_steps(step))]


def part_steps(step: Step) -> list[Step]:
    whole = step.record
    if step.spares_object or (PARTS not in whole.outputs and not (step.old and PARTS in step.old.outputs)):
        return []
    had = parts_before(step.old, step.new)
    if step.old and not had and PARTS not in step.old.outputs and step.is_change:
        return []  # What it held before is not known, so no step for a part would be reliable.
    before = {part.as_record(whole).urn: part for part in had}
    if step.new and step.new.outputs.get(PARTS, UNKNOWN) is UNKNOWN:
        records = (part.as_record(whole) for part in had)
        return [Step(Op.SAME, record.urn, record, record, uncertain=True) for record in records]

    steps = []
    for part in parts_of(step.new):
        new = part.as_record(whole)
        old = before.pop(new.urn).as_record(whole) if new.urn in before else None
        changed = changed_paths(old.inputs, new.inputs) if old else ()
        its = Step(
            Op.UPDATE if old else Op.CREATE,
            new.urn,
            old,
            new,
            changed=changed,
            notes=(part.note,) if part.note else (),
        )
        if not step.is_change or (old and not changed and step.op is not Op.REPLACE):
            its = Step(Op.SAME, new.urn, new, new)
        elif old and step.op is Op.REPLACE and not part.unmanaged:
            its = replace(its, op=Op.REPLACE, uncertain=step.uncertain, holds_data=part.holds_data)
        steps.append(its)
    gone = ((urn, part) for urn, part in before.items() if not part.unmanaged and step.is_change)
    return steps + [
        Step(Op.DELETE, urn, part.as_record(whole), holds_data=part.holds_data) for urn, part in gone
    ]
