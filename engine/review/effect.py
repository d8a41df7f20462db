"""What a plan's steps do to the real objects."""

from collections.abc import Callable, Sequence

from engine.model.plan import Op, Step
from engine.model.review import Effect
from engine.model.urn import Urn
from engine.review.workloads import rolls, stale_workloads


def effect_of(steps: Sequence[Step]) -> Effect:
    """`steps` include the unchanged ones, and those of parts."""
    notable = [step for step in steps if step.is_notable]

    def urns(has_effect: Callable[[Step], object]) -> tuple[Urn, ...]:
        return tuple(sorted(step.urn for step in notable if has_effect(step)))

    return Effect(
        rolled=urns(rolls),
        interrupted=urns(lambda step: step.op is Op.REPLACE and step.delete_first and step.deletes_object),
        deleted=urns(lambda step: step.op is Op.DELETE and step.deletes_object),
        lost=urns(loses_data),
        unassessed=urns(lambda step: step.deletes_object and step.urn.package != "kubernetes"),
        undetermined=urns(lambda step: step.is_undetermined),
        stale=stale_workloads(steps),
    )


def loses_data(step: Step) -> bool:
    return (step.holds_data and step.is_destructive) or any(each.holds_data for each in step.also_deletes)
