"""The working data of one declared resource during an operation."""

import asyncio
from dataclasses import dataclass, replace

from engine.model.errors import StackdeckError
from engine.model.goal import Goal
from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props
from engine.planning.diff import ignore_changes

DECLARED_IN_APPLY = "declaredInApply"
"""The key in `Record.extra` for a resource declared in an `apply`, whose callback a preview may be unable to run."""

# These are written afresh at each registration, so old ones would be wrong.
_STALE_EXTRAS = ("stackTrace", "aliases", DECLARED_IN_APPLY)


@dataclass(frozen=True, slots=True)
class DeletedAhead:
    """This resource is deleted ahead of another resource's delete-first replacement."""

    reason: str
    uncertain: bool
    deleted: asyncio.Future[bool]


@dataclass
class Declaration:
    goal: Goal
    new: Record
    """The record as declared, before its provider has checked or named it."""
    index: int | None
    """The index of the old record that it continues."""
    step: Step
    """The step as far as it is decided, so that a failure can say what failed."""
    deleted_ahead: DeletedAhead | None = None
    is_marked: bool = False

    @classmethod
    def of(
        cls, goal: Goal, urn: Urn, parent: Record | None, index: int | None, old: Record | None
    ) -> "Declaration":
        if old and _category(old.urn, old.custom) != _category(urn, goal.custom):
            raise StackdeckError(
                f"a {_category(urn, goal.custom)} can't take the place of the {_category(old.urn, old.custom)} "
                f"{old.urn.label}",
                hint="Remove the alias, or give it another name.",
            )

        def inherited(own: bool | None, name: str) -> bool:
            return bool(parent and getattr(parent, name)) if own is None else own

        extra = {name: value for name, value in old.extra.items() if name not in _STALE_EXTRAS} if old else {}
        # What a chart, a manifest or a plugin declares has its component's line, and comes and goes with that.
        if (goal.deferred or not goal.has_stack_trace) and goal.location != (parent and parent.location):
            extra[DECLARED_IN_APPLY] = True
        new = Record(
            urn=urn,
            custom=goal.custom,
            inputs=goal.inputs,
            parent=goal.parent,
            provider=goal.provider if goal.custom else None,
            dependencies=goal.dependencies,
            property_dependencies=goal.property_dependencies,
            protect=inherited(goal.protect, "protect"),
            retain_on_delete=inherited(goal.retain_on_delete, "retain_on_delete"),
            deleted_with=goal.deleted_with or (parent.deleted_with if parent else None),
            additional_secret_outputs=goal.additional_secret_outputs,
            ignore_changes=goal.ignore_changes,
            replace_on_changes=goal.replace_on_changes,
            timeouts=goal.timeouts,
            import_id=goal.import_id,
            location=goal.location,
            extra=extra,
            replace_with=goal.replace_with,
            replacement_trigger=goal.replacement_trigger,
            hide_diffs=goal.hide_diffs,
            hooks=goal.hooks,
            member_dependencies=goal.member_dependencies,
            extension=goal.plugin.extension if goal.custom and not urn.is_provider else None,
        )
        return cls(goal, new, index, Step(Op.UPDATE if old else Op.CREATE, urn, old, new))

    def set_inputs(self, inputs: Props) -> None:
        """Replace the declared inputs."""
        self.goal, self.new = replace(self.goal, inputs=inputs), replace(self.new, inputs=inputs)
        self.step = replace(self.step, new=self.new)

    def inputs_over(self, old: Record) -> Props:
        return ignore_changes(self.goal.inputs, old.inputs, self.goal.ignore_changes)


def _category(urn: Urn, custom: bool) -> str:
    if urn.is_provider:
        return f"provider of {urn.package}"
    return "resource" if custom else "component"
