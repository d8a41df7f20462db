"""An update does only what was approved: a plan's id, and whether a step keeps to the plan."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import orjson

from engine.model import deep_json
from engine.model.errors import StackdeckError, StalePlanError
from engine.model.parts import PARTS
from engine.model.paths import PropertyPath, format_path, overlaps, parse_path, value_at
from engine.model.plan import RESOLVED, Basis, Op, Plan, Request, Step, Target
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import UNKNOWN, Secret, has_unknown, reveal
from engine.planning.diff import changed_paths

PLAN_AGAIN = "Nothing was changed. Preview again, and approve the new plan."
_MAKE_DETERMINISTIC = "Make the value the same on every run, or put it in config."
_MILDER_OPS = {Op.REPLACE: (Op.REPLACE, Op.UPDATE), Op.UPDATE: (Op.UPDATE,)}


def plan_content(request: Request, basis: Basis, steps: Sequence[Step]) -> bytes:
    """Encode the content that a plan's id is a digest of. It holds secrets in the clear, so key the digest."""
    listed = [
        (step.key, step.op, step.delete_first, step.uncertain, step.declared, step.new and step.new.inputs)
        for step in sorted(steps, key=lambda step: step.key)
    ]
    targets = sorted((urn, each.id or each.address, each.namespace) for urn, each in basis.targets.items())
    along = sorted(each.uid for step in steps for each in step.also_deletes if not each.generated)
    made_from = basis.state, basis.config, dict(basis.sources), dict(basis.environment), targets
    asked = asdict(request) | {"renames": [{"old": each.old, "new": each.new} for each in request.renames]}
    return deep_json.dumps(
        (asked, made_from, listed, along),
        default=_json_default,
        option=orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS,
    )


def _json_default(value: object) -> Any:
    if isinstance(value, Secret):
        return {"secret": value.value}
    raise TypeError(type(value))


def require_same_basis(planned: Basis, now: Basis) -> None:
    if planned.state != now.state:
        raise StalePlanError("the stack's state has changed since the plan was made", hint=PLAN_AGAIN)
    if planned.config != now.config:
        raise StalePlanError("the stack's config has changed since the plan was made", hint=PLAN_AGAIN)
    for path, digest in planned.sources.items():
        if now.sources.get(path) != digest:
            raise StalePlanError(f"{path} has changed since the plan was made", hint=PLAN_AGAIN)
    for name in sorted(planned.environment.keys() | now.environment.keys()):
        before, after = (each.environment.get(name, "unset") for each in (planned, now))
        if before != after:
            raise StalePlanError(
                f"{name} was {before} when the plan was made, and is {after} now", hint=PLAN_AGAIN
            )
    for urn, target in planned.targets.items():
        _require_same_target(target, now.targets.get(urn, target))


def _require_same_target(planned: Target, now: Target) -> None:
    if not now.matches(planned):
        raise StalePlanError(
            f"the plan was made for {planned.label}, and this is another cluster or account: {now.label}",
            hint=PLAN_AGAIN,
        )
    if planned.namespace and planned.namespace != now.namespace:
        raise StalePlanError(
            f'the plan was made with the default namespace "{planned.namespace}", and now it is "{now.namespace}"',
            hint=PLAN_AGAIN,
        )


@dataclass(frozen=True, slots=True)
class NeedsApproval:
    """The step differs from the plan in a way that the user may still approve."""

    reason: str
    advice: str


_NOT_PREVIEWED = NeedsApproval(
    "it depends on a value that the preview didn't know", "Preview again: the plan will have it now."
)


class Approval:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._steps = {step.key: step for step in plan.steps}
        self._by_old_urn = {
            step.old.urn: step for step in plan.steps if step.old and not step.old.pending_delete
        }
        self._had_unknowns = any(
            step.is_change and step.new is not None and step.new.custom for step in plan.steps
        ) or any(step.new is not None and step.op is Op.READ and not step.new.id for step in plan.steps)

    def planned(self, urn: Urn) -> Step | None:
        """Find the planned step of a resource by its new or its old URN."""
        return self._steps.get(urn) or self._by_old_urn.get(urn)

    def check_step(self, step: Step, *, deferred: bool = False) -> NeedsApproval | None:
        """Compare `step` with the plan. Return None if the plan covers it, and raise if it exceeds the plan.

        `deferred` says that it was declared inside an `apply`.
        """
        if not step.is_change and not step.edits_state:
            return None
        planned = self._steps.get(step.key)
        if step.op is Op.DELETE_REPLACED or (step.is_hidden and step.op is not Op.REPLACE):
            return None
        if step.new and (planned is None or planned.new is None) and deferred and self._had_unknowns:
            return _NOT_PREVIEWED
        if planned is None:
            raise _exceeds_plan(step, f"the plan doesn't have this {step.op}")
        if planned.is_undetermined:
            return _NOT_PREVIEWED
        if name := _changed_resolution(planned, step):
            raise _exceeds_plan(step, f"its {name} is not the one that the preview found")
        path = _first_changed_input(planned, step)
        differs = path and f"{format_path(path)} is not what the preview saw: it differs from run to run"
        if differs and not planned.is_change:
            raise _exceeds_plan(step, differs, _MAKE_DETERMINISTIC)
        if step.op not in (planned.op, Op.SAME, *_MILDER_OPS.get(planned.op, ())):
            was = "no change" if planned.op is Op.SAME else f"to {planned.op} it"
            cause = f" ({', '.join(step.reasons)})" if step.reasons else ""
            raise _exceeds_plan(step, f"the plan was {was}, but now it would {step.op}{cause}")
        if step.op is Op.REPLACE and step.delete_first and not planned.delete_first:
            raise _exceeds_plan(
                step, "the plan was to create the new one first, but now the old one must go first"
            )
        if step.op is Op.DELETE and planned.spares_object and not step.spares_object:
            raise _exceeds_plan(step, "the plan was to leave the object, but now it would be deleted")
        if step.op is Op.IMPORT and step.changed and not planned.changed:
            raise _exceeds_plan(
                step, f"the plan was to import it as it is, but now {format_path(step.changed[0])} differs"
            )
        if undone := _unplanned_revert(planned, step):
            raise _exceeds_plan(
                step, f"{format_path(undone)} has drifted since the plan was made, and this would undo that"
            )
        if _options(planned) != _options(step):
            raise _exceeds_plan(
                step,
                "its options are not what the preview saw: they differ from run to run",
                _MAKE_DETERMINISTIC,
            )
        return NeedsApproval(differs, _MAKE_DETERMINISTIC) if differs else None

    def require_planned_target(self, provider: Urn, target: Target) -> None:
        """Raise if a provider whose settings the preview knew now reaches another target."""
        planned = self._steps.get(provider)
        if planned and planned.new and not has_unknown(planned.new.inputs):
            _require_same_target(self.plan.basis.targets.get(provider, target), target)

    def require_as_previewed(self, refreshed: Record, *, is_missing: bool) -> None:
        """Raise if an object has changed since the preview read it, and the update would silently undo that."""
        planned = self.planned(refreshed.urn)
        if planned is None or planned.old is None or planned.new is None or refreshed.pending_delete:
            return
        if is_missing and planned.old.id == refreshed.id:
            raise StalePlanError("it has been deleted since the plan was made", hint=PLAN_AGAIN)
        now, ignored = reveal(refreshed.inputs), [parse_path(each) for each in planned.new.ignore_changes]
        for path in changed_paths(reveal(planned.old.inputs), now):
            wanted = reveal(value_at(planned.new.inputs, path))
            is_ignored = any(overlaps(pattern, path) for pattern in ignored)
            if wanted != value_at(now, path) and not has_unknown(wanted) and not is_ignored:
                raise StalePlanError(
                    f"{format_path(path)} has been changed since the plan was made", hint=PLAN_AGAIN
                )


def first_excess(approved: Plan, now: Plan) -> StackdeckError | None:
    """Find what a new plan of the same request does beyond an approved one."""
    approval = Approval(approved)
    along = {each.uid for step in approved.steps for each in step.also_deletes}
    for step in now.steps:
        # A component's inputs reach no provider, so they may differ from the plan's.
        is_inert = step.old and step.new and not step.new.custom and not step.new.hooks
        compared = replace(step, op=Op.SAME) if is_inert else step
        try:
            question = approval.check_step(compared)
        except StackdeckError as error:
            return StalePlanError(error.diagnostic.message, hint=PLAN_AGAIN, urn=step.urn)
        if question:
            return StalePlanError(
                question.reason, hint=f"Nothing was changed. {question.advice}", urn=step.urn
            )
        if more := [each.label for each in step.also_deletes if each.uid not in along and not each.generated]:
            return StalePlanError(
                f"it would also delete {more[0]}, which the plan didn't have", hint=PLAN_AGAIN, urn=step.urn
            )
    return None


def _first_changed_input(planned: Step, step: Step) -> PropertyPath | None:
    """The first input that was known in the plan and has another value now."""
    if planned.new is None or step.new is None:
        return None
    expected = reveal(planned.declared)
    for path in changed_paths(expected, reveal(step.declared)):
        if value_at(expected, path) is not UNKNOWN:
            return path
    return None


def _unplanned_revert(planned: Step, step: Step) -> PropertyPath | None:
    """Find drift that the update would undo and the plan didn't show: a changed path that is in no inputs.

    An update of a Helm release can't leave such drift in place.
    """
    if step.op is not Op.UPDATE or step.old is None or step.new is None or PARTS not in step.old.outputs:
        return None
    inputs = step.old.inputs.keys() | step.new.inputs.keys()
    undone = (
        path for path in step.changed if path[1:] and path[0] not in inputs and path not in planned.changed
    )
    return next(undone, None) if planned.op is Op.UPDATE else None


def _changed_resolution(planned: Step, step: Step) -> str:
    if planned.new is None or step.new is None:
        return ""
    then, now = planned.new.inputs.get(RESOLVED, {}), step.new.inputs.get(RESOLVED, {})
    return next((name for name, value in then.items() if now.get(name, value) != value), "")


def _options(step: Step) -> object:
    new = step.new
    provider = new and new.provider and new.provider.urn
    return new and (new.protect, new.retain_on_delete, new.deleted_with, provider, new.import_id, new.hooks)


def _exceeds_plan(
    step: Step, why: str, advice: str = "Preview again, and approve the new plan."
) -> StackdeckError:
    return StackdeckError(why, hint=f"The update stopped before this step. {advice}", urn=step.urn)
