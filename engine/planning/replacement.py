"""Decisions about replacement that go beyond the provider's diff: `--replace`, `deleted_with`, and a new provider."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from engine.model.errors import StackdeckError
from engine.model.goal import Goal
from engine.model.plan import Op, Step, Target
from engine.model.record import Record
from engine.model.urn import Urn
from engine.planning.decide import decide
from engine.planning.diff import Diff, changed_paths

NAMED_BY_FLAG = "--replace names it"


@dataclass(frozen=True, slots=True)
class Causes:
    """Reasons for a replacement that lie outside the resource's inputs."""

    forced: tuple[str, ...] = ()
    possible: tuple[str, ...] = ()


def outside_causes(
    old: Record,
    new: Record,
    replaced: Mapping[Urn, bool],
    *,
    is_named: bool = False,
    owner_is_leftover: bool = False,
) -> Causes:
    """Collect the causes that come from `--replace`, `replace_with` and the resource's `deleted_with` owner.

    `replaced` has each resource that this operation replaces, and whether that is uncertain. `owner_is_leftover`
    says that an earlier update replaced the owner but not this resource.
    """
    forced: tuple[str, ...] = (NAMED_BY_FLAG,) if is_named else ()
    possible: tuple[str, ...] = ()
    for urn in (each for each in new.replace_with if each in replaced):
        reason = f"it is replaced with {urn.label}"
        forced, possible = (forced, (*possible, reason)) if replaced[urn] else ((*forced, reason), possible)
    if (owner := new.deleted_with) and owner == old.deleted_with:
        cause = f"it goes with {owner.label}, which is replaced"
        if owner_is_leftover or replaced.get(owner) is False:
            return Causes((*forced, cause), possible)
        if owner in replaced:
            return Causes(forced, (*possible, cause))
    return Causes(forced, possible)


def move_reason(
    old: Record, new: Record, pin: Target | None, target: Target | None, *, between_plugins: bool = False
) -> str:
    """Say why a provider that reaches `target` can't take over an object at `pin`. Empty if it can.

    Only a plugin can take over from another package, as an alias to that package's type asks.
    """
    if target and pin and not pin.matches(target):
        return f"it moves from {pin.label} to {target.label}"
    return "its provider changed" if old.urn.package != new.urn.package and not between_plugins else ""


def decide_move(goal: Goal, old: Record, new: Record, reason: str, *, is_requested: bool) -> Step:
    """Replace a resource that moves to another target. Raise unless the move is intended."""
    assert old.provider is not None
    assert new.provider is not None
    # The same provider under a new id was replaced, by this update or by an earlier one that stopped halfway.
    if not is_requested and new.provider.urn != old.provider.urn:
        raise StackdeckError(
            f"{reason}, which the stack is not pinned to",
            hint=f"Check its provider. To really move it, add --replace '{new.urn.pattern}'.",
        )
    return replace_elsewhere(goal, old, new, reason)


def replace_elsewhere(goal: Goal, old: Record, new: Record, reason: str) -> Step:
    """Replace without a provider's diff: no provider can compare objects at two targets, and they can't collide."""
    return decide(goal, old, new, Diff(changed_paths(old.inputs, new.inputs)), forced=[reason])


def decide_in_place(goal: Goal, old: Record, new: Record, diff: Diff, causes: Causes) -> Step:
    """Decide the step of a resource whose target stays the same."""
    if diff.missing:
        return Step(Op.CREATE, new.urn, None, new, notes=("it no longer exists, so it is created again",))
    return decide(goal, old, new, diff, forced=causes.forced, possible=causes.possible)


def decide_with_unknown_provider(goal: Goal, old: Record, new: Record, diff: Diff, causes: Causes) -> Step:
    """Decide the step of a resource that may move, because its new provider's settings are not known yet."""
    assert new.provider is not None
    may_move = f"the settings of {new.provider.urn.label} are not known yet"
    step = decide(goal, old, new, diff, forced=causes.forced, possible=(*causes.possible, may_move))
    without_move = decide(goal, old, new, diff, forced=causes.forced, possible=causes.possible)
    # A move alone never needs the old object deleted first.
    if without_move.op is not Op.REPLACE and not goal.delete_before_replace:
        return replace(step, delete_first=False)
    return step


def decide_after_deletion(goal: Goal, old: Record, new: Record, reason: str, diff: Diff | None) -> Step:
    """Replace a resource that was deleted ahead of another's replacement.

    Pass `diff` if that replacement is uncertain: the resource's own changes may make its replacement certain.
    """
    if diff is not None:
        own = decide(goal, old, new, diff)
        if own.op is Op.REPLACE and not own.uncertain:
            return replace(own, delete_first=True)
    changed = changed_paths(old.inputs, new.inputs)
    step = Step(Op.REPLACE, new.urn, old, new, changed=changed, reasons=(reason,))
    return replace(step, delete_first=True, uncertain=diff is not None)


def reusing_name(goal: Goal, step: Step, old: Record) -> Step:
    """Adjust a replacement whose new object has the old one's name. By default the old one is deleted first."""
    if old.retain_on_delete and not step.uncertain:
        raise StackdeckError(
            f"{old.id} is retained on delete, so its replacement can't have the same name",
            hint="Give it another name, or update with retain_on_delete=False first.",
        )
    return replace(step, delete_first=True) if goal.delete_before_replace is None else step
