"""What a plan's steps do to the real objects."""

from collections.abc import Callable, Sequence

from engine.model.paths import overlaps, value_at
from engine.model.plan import Op, Step
from engine.model.review import Effect
from engine.model.urn import Urn

_WORKLOADS = {f"kubernetes:apps/v1:{kind}" for kind in ("Deployment", "StatefulSet", "DaemonSet")}
_TEMPLATE = ("spec", "template")


def effect_of(steps: Sequence[Step]) -> Effect:
    def urns(has_effect: Callable[[Step], object]) -> tuple[Urn, ...]:
        return tuple(sorted(step.urn for step in steps if has_effect(step)))

    return Effect(
        rolled=urns(_rolls),
        interrupted=urns(lambda step: step.op is Op.REPLACE and step.delete_first and step.deletes_object),
        deleted=urns(lambda step: step.op is Op.DELETE and step.deletes_object),
        lost=urns(loses_data),
        unassessed=urns(lambda step: step.deletes_object and step.urn.package != "kubernetes"),
        undetermined=urns(lambda step: step.is_undetermined),
    )


def loses_data(step: Step) -> bool:
    return (step.holds_data and step.is_destructive) or any(each.holds_data for each in step.also_deletes)


def _rolls(step: Step) -> bool:
    """Whether a Kubernetes workload gets new pods in place of running ones."""
    if not (step.is_change and step.old and step.new and step.urn.type.removesuffix("Patch") in _WORKLOADS):
        return False
    old, new = step.old.inputs, step.new.inputs
    if value_at(new, ("spec", "replicas")) == 0:
        return False
    if step.op is Op.REPLACE:
        return not step.delete_first
    is_held = value_at(new, ("spec", "paused")) is True
    if is_held or value_at(new, ("spec", "updateStrategy", "type")) == "OnDelete":
        return False
    is_resumed = value_at(old, ("spec", "paused")) is True
    return is_resumed or any(overlaps(_TEMPLATE, path) for path in step.changed)
