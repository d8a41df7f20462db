"""Operations in words and signs. The words are Pulumi's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from rich.text import Text

from engine.model.plan import Kind, Op, Plan, Step, count_changed_outputs, count_steps
from engine.model.values import Props
from engine.planning.parts import with_parts
from tui.views.text import plural


@dataclass(frozen=True, slots=True)
class Look:
    sign: str
    style: str
    planned: str
    running: str
    done: str


LOOKS = {
    Op.CREATE: Look("+", "create", "create", "creating", "created"),
    Op.UPDATE: Look("~", "update", "update", "updating", "updated"),
    Op.REPLACE: Look("±", "replace", "replace", "replacing", "replaced"),
    Op.DELETE: Look("-", "delete", "delete", "deleting", "deleted"),
    Op.IMPORT: Look("=", "create", "import", "importing", "imported"),
    Op.READ: Look(">", "muted", "read", "reading", "read"),
    Op.DISCARD: Look("<", "muted", "discard", "discarding", "discarded"),
    Op.SAME: Look(" ", "muted", "", "", "unchanged"),
    Op.DELETE_REPLACED: Look(
        "-", "replace", "delete the old one", "deleting the old one", "deleted the old one"
    ),
}
TITLES = {
    Kind.UPDATE: "Update",
    Kind.DESTROY: "Destroy",
    Kind.REFRESH: "Refresh",
    Kind.IMPORT: "Import",
    Kind.ROLLBACK: "Roll back",
    Kind.RECOVER: "Recover",
}


def is_notable(step: Step) -> bool:
    return step.is_change or step.edits_state or step.is_undetermined


def planned_word(step: Step) -> str:
    if step.uncertain:
        return "undetermined" if step.is_undetermined else "may replace"
    return "state only" if step.edits_state else LOOKS[step.op].planned


def steps_summary(steps: Iterable[Step], *, outputs: int = 0) -> Text:
    """`2 to create · 1 to update · 5 unchanged`."""
    steps = [step for step in steps if not step.is_hidden]
    counts = count_steps(step for step in steps if not step.uncertain and not step.edits_state)
    parts = [
        (f"{n:,} to {LOOKS[op].planned}", LOOKS[op].style)
        for op, n in counts.items()
        if op not in (Op.SAME, Op.READ)
    ]
    if uncertain := sum(step.uncertain and step.is_change for step in steps):
        parts.append((f"{uncertain:,} may be replaced", "replace"))
    if undetermined := sum(step.is_undetermined for step in steps):
        parts.append((f"{undetermined:,} undetermined", "unknown"))
    if edits := sum(step.edits_state for step in steps):
        parts.append((f"{edits:,} to change in the state", "update"))
    if outputs and not parts:
        parts.append((f"{plural(outputs, 'output')} to change", "update"))
    return _joined(parts, counts)


def plan_summary(plan: Plan) -> Text:
    return steps_summary(plan.steps, outputs=count_changed_outputs(plan.old_outputs, plan.new_outputs))


def result_summary(counts: Mapping[str, int], *, edits: int = 0, outputs: int = 0) -> Text:
    """`2 created · 1 updated · 5 unchanged`."""
    counts = {**counts, Op.SAME: counts.get(Op.SAME, 0) - edits}
    known: dict[Op, int] = {op: counts[op] for op in Op if counts.get(op) and op is not Op.DELETE_REPLACED}
    parts = [
        (f"{n:,} {LOOKS[op].done}", LOOKS[op].style)
        for op, n in known.items()
        if op not in (Op.SAME, Op.READ)
    ]
    if edits:
        parts.append((f"{edits:,} changed in the state", "update"))
    if outputs and not parts:
        parts.append((f"{plural(outputs, 'output')} changed", "update"))
    return _joined(parts, known)


def comparison_summary(steps: Iterable[Step], before: Props, after: Props) -> Text:
    counts = {str(op): count for op, count in count_steps(steps).items()}
    return result_summary(counts, outputs=count_changed_outputs(before, after))


def _joined(changes: list[tuple[str, str]], counts: Mapping[Op, int]) -> Text:
    rest = [(f"{counts[op]:,} {LOOKS[op].done}", "muted") for op in (Op.READ, Op.SAME) if op in counts]
    return Text.assemble((" · ", "muted")).join(
        Text.assemble(part) for part in [*(changes or [("no changes", "")]), *rest]
    )


def cautions(steps: Iterable[Step]) -> list[tuple[Step, str]]:
    """What a person should read before approving: deletes and replacements, the worst first."""
    found = []
    for step in (
        each for whole in steps for each in ([whole] if whole.is_destructive else with_parts([whole]))
    ):
        if step.is_destructive and not step.is_hidden:
            remarks = ["holds data"] * step.holds_data
            if step.delete_first:
                remarks.append("deleted first, even if the program then fails")
            remarks += [
                f"because of {reason}" if " " not in reason else reason for reason in step.reasons[:2]
            ]
            found.append((step, "; ".join([*remarks, *step.notes[:1]] if step.op is Op.DELETE else remarks)))
    return sorted(
        found,
        key=lambda pair: (
            not pair[0].holds_data,
            not pair[0].record.is_physical,
            pair[0].op is not Op.DELETE,
        ),
    )


def needs_typed_name(plan: Plan) -> bool:
    """Whether a plain "yes" is too little."""
    return plan.request.kind is Kind.DESTROY or any(
        step.holds_data and step.is_destructive for step in with_parts(plan.steps)
    )
