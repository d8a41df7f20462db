"""What the confirm dialog says about a plan."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from engine.api.plans import part_steps
from engine.model.diagnostic import Severity
from engine.model.parts import is_part
from engine.model.plan import Kind, Op, Plan, Step, Target
from tui.views.changes import Change
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.diff import step_changes
from tui.views.drift import drift_lines
from tui.views.step_pages import all_diffs, outputs_diff, step_heading
from tui.views.summary import cautions, plan_summary, steps_summary
from tui.views.text import facts, first_few, indented, literal, plural, sections
from tui.views.tree import step_nodes

_FIELDS_NAMED = 4


def target_words(targets: Iterable[Target]) -> str:
    return ", ".join(dict.fromkeys(target.label for target in targets))


def plan_facts(plan: Plan, where: Iterable[tuple[str, str]], *, left_out: int, message: str) -> list[Text]:
    remark = f"{plural(left_out, 'unticked change')}, which will stay in the plan" if left_out else ""
    return facts(
        [
            *where,
            ("changes", plan_summary(plan)),
            ("left out", remark),
            ("message", message),
        ]
    )


def plan_overview(plan: Plan) -> list[Text]:
    """List a plan's changes, with deletes and replacements first."""
    dangerous = [] if plan.request.kind is Kind.REFRESH else cautions(plan.steps)
    named = {step.key for step, _ in dangerous}
    lines = []
    for step, remark in dangerous:
        lines += [step_heading(step), *indented([literal(remark, "warning")] if remark else [], "    ")]
    others = [
        node.item
        for node in step_nodes(plan.steps)
        if node.key not in named and not is_part(node.item.record)
    ]
    lines += [_with_fields(step) for step in others if step.is_change or step.edits_state]
    only_state = [literal("A refresh changes the state, and nothing in the cluster.", "muted")]
    return sections(
        lines,
        drift_lines(plan.drift),
        _warnings(plan),
        only_state if plan.request.kind is Kind.REFRESH else [],
    )


def plan_details(plan: Plan, width: int) -> list[Text]:
    changes = [step for step in plan.steps if (step.is_change or step.edits_state) and not step.is_hidden]
    dangerous = [step for step in changes if step.is_destructive]
    others = [step for step in changes if not step.is_destructive]
    return sections(
        all_diffs(dangerous, width),
        all_diffs(others, width),
        outputs_diff(plan.old_outputs, plan.new_outputs, width),
        drift_lines(plan.drift, detailed=True),
        _warnings(plan),
    )


def _with_fields(step: Step) -> Text:
    fields = list(dict.fromkeys(_field_names(step_changes(step)))) if step.op is Op.UPDATE else []
    remark = "; ".join(step.notes) if step.edits_state else first_few(fields, _FIELDS_NAMED)
    if parts := part_steps(step):
        remark = f"inside it: {steps_summary(parts).plain}"
    return Text.assemble(step_heading(step), literal(f"  {remark}", "muted"))


def _field_names(changes: Iterable[Change]) -> Iterator[str]:
    for change in changes:
        if change.children:
            yield from _field_names(change.children)
        else:
            yield next(part for part in reversed(change.path) if isinstance(part, str))


def _warnings(plan: Plan) -> list[Text]:
    return all_diagnostic_lines(each for each in plan.diagnostics if each.severity is Severity.WARNING)
