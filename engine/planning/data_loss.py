"""Replacements that lose stored data. Each needs the user's explicit consent, which `--yes` does not give."""

import shlex
from collections.abc import Container, Iterable, Sequence

from engine.model.errors import StackdeckError
from engine.model.plan import Op, Plan, Step
from engine.model.urn import Urn
from engine.planning.parts import with_parts
from engine.planning.scope import UrnPatterns


def losses_in(plan: Plan) -> list[Step]:
    """The replacements of a plan that lose data, with the deletes of resources that look renamed."""
    return replacements_losing_data(plan.steps, {each.old for each in plan.renames})


def replacements_losing_data(steps: Iterable[Step], renamed: Container[Urn] = ()) -> list[Step]:
    """The steps that delete an object with data, and create an empty one in its place.

    A delete and a create of one type count as a replacement too, if the resource has only moved to another parent,
    or if both are in one chart, manifest or list, whose objects are identified by their names.
    """
    steps = [each for step in steps for each in ([step] if step.is_destructive else with_parts([step]))]
    created = [step for step in steps if step.op is Op.CREATE]
    siblings = {(step.record.parent, step.urn.type) for step in created}
    names = {(step.urn.name, step.urn.type) for step in created}

    def is_replaced(step: Step) -> bool:
        if step.op is Op.REPLACE or step.record.pending_delete:
            return step.op is Op.REPLACE
        parent, type_ = step.record.parent, step.urn.type
        is_member = parent is not None and parent.package == step.urn.package
        return (
            step.urn in renamed
            or (step.urn.name, type_) in names
            or (is_member and (parent, type_) in siblings)
        )

    return [step for step in steps if step.holds_data and step.deletes_object and is_replaced(step)]


def require_consent(urns: Sequence[Urn], allowed: Iterable[str], outcome: str) -> None:
    """Raise unless `allowed` has a pattern for each of `urns`. `outcome` says what has been done so far."""
    patterns = UrnPatterns(allowed)
    if refused := [urn for urn in urns if urn not in patterns]:
        flags = " ".join(f"--replace {shlex.quote(urn.pattern)}" for urn in refused)
        raise DataLossError(
            f"replacing {', '.join(urn.label for urn in refused)} loses stored data, which was not approved",
            hint=f"{outcome} To accept the loss, type the stack's name at the prompt, or plan with {flags}",
            urns=refused,
        )


class DataLossError(StackdeckError):
    def __init__(self, message: str, *, hint: str, urns: Sequence[Urn]) -> None:
        super().__init__(message, hint=hint)
        self.urns = urns
