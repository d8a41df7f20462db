"""Operations in words and signs. The words are Pulumi's."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from rich.text import Text

from engine.api.plans import consent
from engine.model.paths import format_path, named_path
from engine.model.plan import Dependent, Kind, Op, Plan, Step, count_changed_outputs, count_steps
from engine.model.values import Props
from tui.views.text import ago, literal, plural


@dataclass(frozen=True, slots=True)
class OpStyle:
    sign: str
    style: str
    planned: str
    running: str
    done: str


_MAX_REASONS = 2

OP_STYLES = {
    Op.CREATE: OpStyle("+", "create", "create", "creating", "created"),
    Op.UPDATE: OpStyle("~", "update", "update", "updating", "updated"),
    Op.REPLACE: OpStyle("±", "replace", "replace", "replacing", "replaced"),
    Op.DELETE: OpStyle("-", "delete", "delete", "deleting", "deleted"),
    Op.IMPORT: OpStyle("=", "create", "import", "importing", "imported"),
    Op.READ: OpStyle(">", "muted", "read", "reading", "read"),
    Op.DISCARD: OpStyle("<", "muted", "discard", "discarding", "discarded"),
    Op.SAME: OpStyle(" ", "muted", "", "", "unchanged"),
    Op.DELETE_REPLACED: OpStyle(
        "-", "replace", "delete the old one", "deleting the old one", "deleted the old one"
    ),
}
TITLES = {
    Kind.UPDATE: "Update",
    Kind.DESTROY: "Destroy",
    Kind.REFRESH: "Refresh",
    Kind.IMPORT: "Import",
    Kind.ROLLBACK: "Roll back",
    Kind.REVERT: "Revert",
    Kind.RECOVER: "Recover",
    Kind.STATE_MOVE: "Move",
}


def stack_of(plan: Plan) -> str:
    """Return PROJECT/STACK. A plan without any step doesn't say."""
    return next((f"{step.urn.project}/{step.urn.stack}" for step in plan.steps), "the stack")


def plan_title(plan: Plan, quoted: Callable[[str], str] = str) -> str:
    purpose = "" if plan.request.kind is Kind.UPDATE else f" ({TITLES[plan.request.kind].lower()})"
    return f"Preview of {quoted(stack_of(plan))}{purpose}"


def planned_word(step: Step) -> str:
    if step.uncertain:
        return "undetermined" if step.is_undetermined else "may replace"
    return "state only" if step.edits_state else OP_STYLES[step.op].planned


def done_word(step: Step) -> str:
    return (
        "left the old one"
        if step.op is Op.DELETE_REPLACED and step.spares_object
        else OP_STYLES[step.op].done
    )


def steps_summary(steps: Iterable[Step], *, outputs: int = 0, drifted: int = 0) -> Text:
    """`2 to create · 1 to update · 5 unchanged`."""
    steps = [step for step in steps if not step.is_hidden]
    counts = count_steps(step for step in steps if not step.uncertain and not step.edits_state)
    parts = [
        (f"{n:,} to {OP_STYLES[op].planned}", OP_STYLES[op].style)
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
    if along := sum(not each.generated for step in steps for each in step.also_deletes):
        parts.append((f"{along:,} deleted along", "delete"))
    if drifted:
        parts.append((f"{drifted:,} drifted", "warning"))
    return _joined(parts, counts)


def plan_summary(plan: Plan) -> Text:
    outputs = count_changed_outputs(plan.old_outputs, plan.new_outputs)
    summary = steps_summary(plan.steps, outputs=outputs, drifted=len(plan.remaining_drift))
    if unread := plan.unread.count:
        last = plan.unread.last_read
        when = f" (last read {ago(datetime.fromisoformat(last))})" if last else ""
        summary.append_text(literal(f" · {unread:,} not read{when}", "muted"))
    return summary


def result_summary(
    counts: Mapping[str, int], *, edits: int = 0, outputs: int = 0, held_back: int = 0
) -> Text:
    """`2 created · 1 updated · 5 unchanged`."""
    counts = {**counts, Op.SAME: counts.get(Op.SAME, 0) - edits}
    known: dict[Op, int] = {op: counts[op] for op in Op if counts.get(op) and op is not Op.DELETE_REPLACED}
    parts = [
        (f"{n:,} {OP_STYLES[op].done}", OP_STYLES[op].style)
        for op, n in known.items()
        if op not in (Op.SAME, Op.READ)
    ]
    if edits:
        parts.append((f"{edits:,} changed in the state", "update"))
    if outputs and not parts:
        parts.append((f"{plural(outputs, 'output')} changed", "update"))
    if held_back:
        parts.append((f"{held_back:,} held back", "warning"))
        # Pulumi's count of unchanged resources includes most of these.
        known.pop(Op.SAME, None)
    return _joined(parts, known)


def comparison_summary(steps: Sequence[Step], before: Props, after: Props) -> Text:
    counts = {str(op): count for op, count in count_steps(steps).items()}
    edits = sum(step.edits_state and not step.is_hidden for step in steps)
    return result_summary(counts, edits=edits, outputs=count_changed_outputs(before, after))


def _joined(changes: list[tuple[str, str]], counts: Mapping[Op, int]) -> Text:
    rest = [(f"{counts[op]:,} {OP_STYLES[op].done}", "muted") for op in (Op.READ, Op.SAME) if op in counts]
    return Text.assemble((" · ", "muted")).join(
        Text.assemble(part) for part in [*(changes or [("no changes", "")]), *rest]
    )


def cautions(steps: Iterable[Step]) -> list[tuple[Step, str]]:
    """What a person should read before approving: the steps that delete something, the worst first."""
    found = [(step, _caution(step)) for step in consent.risky_steps(steps)]
    return sorted(
        found,
        key=lambda pair: (
            not pair[0].holds_data,
            not pair[0].record.is_physical,
            pair[0].op is not Op.DELETE,
        ),
    )


def _caution(step: Step) -> str:
    remarks = ["holds data"] if step.holds_data and step.is_destructive else []
    if step.delete_first:
        remarks.append("deleted first, even if the program then fails")
    remarks += [f"because of {reason}" if " " not in reason else reason for reason in named_reasons(step)]
    if step.op is Op.DELETE:
        remarks += [note.partition("\n")[0] for note in step.notes[:1]]
    if step.also_deletes:
        remarks.append(f"also deletes {dependent_words(step.also_deletes)}")
    return "; ".join(remarks)


def named_reasons(step: Step) -> list[str]:
    """Return the first reasons for a replacement, with list entries by name in those that are paths."""
    inputs = [record.inputs for record in (step.new, step.old) if record]
    named = {format_path(path): format_path(named_path(path, *inputs)) for path in step.changed}
    return [named.get(reason, reason) for reason in step.reasons[:_MAX_REASONS]]


def dependent_words(dependents: Sequence[Dependent]) -> str:
    """Name the dependents, those with data first. Objects that controllers generate are only counted."""
    named = sorted((each for each in dependents if not each.generated), key=lambda each: not each.holds_data)
    counts = Counter(each.kind for each in dependents if each.generated)
    counted = [
        f"{count:,} {kind}" if count == 1 or kind.endswith("s") else plural(count, kind)
        for kind, count in counts.items()
    ]
    return ", ".join([*map(dependent_label, named), *counted])


def dependent_label(dependent: Dependent) -> str:
    return f"{dependent.label} (holds data)" if dependent.holds_data else dependent.label
