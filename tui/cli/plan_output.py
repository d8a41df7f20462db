"""A plan on stdout, for people."""

from collections.abc import Sequence
from dataclasses import replace

import click
from rich.text import Text

from engine.api.plans import review_plan, step_changes
from engine.model.plan import Kind, Plan, Step
from engine.model.record import Record
from engine.model.values import Props, conceal
from tui.cli.terminal import show, show_table
from tui.views.confirmation import condition_lines, target_noun, target_words
from tui.views.diff import props_diff, step_diff, unified
from tui.views.drift import drift_lines
from tui.views.edits import short_path
from tui.views.git import checkout_label, commit_lines
from tui.views.markdown import plan_markdown
from tui.views.review import review_lines
from tui.views.step_pages import dependent_lines
from tui.views.summary import OP_STYLES, TITLES, cautions, plan_summary, planned_word
from tui.views.text import first_few, literal, paragraph
from tui.views.tree import lay_out, row_name, step_nodes

_MAX_FIELDS = 3


def show_plan(plan: Plan, place: str, backend: str, *, diff: bool, with_rows: bool = True) -> None:
    checkout = checkout_label(plan.git.checkout).plain if plan.git else ""
    targets = plan.basis.targets.values()
    where = ("git", checkout), (target_noun(targets), target_words(targets)), ("state", backend)
    facts = "".join(f"  {name}: {value}" for name, value in where if value)
    purpose = "" if plan.request.kind is Kind.UPDATE else f" ({TITLES[plan.request.kind].lower()})"
    title = f"Preview of {place}{purpose}"
    show([Text.assemble(literal(title, "heading"), literal(facts, "muted")), *condition_lines(plan), Text()])
    if diff or with_rows:
        show_steps(plan.steps, diff=diff)
    if diff and (outputs := unified(props_diff(plan.old_outputs, plan.new_outputs))):
        show([literal("Outputs", "heading"), *outputs, Text()])
    if diff and plan.remaining_drift:
        show([*drift_lines(plan.remaining_drift, detailed=True), Text()])
    review = review_plan(plan)
    if review.edits or (review.drift and not diff):
        shown = replace(review, drift=tuple(each for each in review.drift if each.reverted or not diff))
        show([*review_lines(shown)[0 if review.edits else 2 :], Text()])
    if commits := commit_lines(plan.git):
        show([*commits, Text()])
    if plan.remaining_drift:
        show([literal("Add --refresh to undo the drift.", "muted")])
    show([plan_summary(plan)])


def with_outputs_masked(plan: Plan) -> Plan:
    """Copy a plan for `--suppress-outputs`. It shows which of the stack's outputs change, but not their values."""

    def hidden(outputs: Props) -> Props:
        return {name: conceal(value) for name, value in outputs.items()}

    def root(record: Record | None) -> Record | None:
        return record and replace(record, outputs=hidden(record.outputs))

    steps = (
        replace(each, old=root(each.old), new=root(each.new)) if each.urn.is_root else each
        for each in plan.steps
    )
    return replace(
        plan, steps=tuple(steps), old_outputs=hidden(plan.old_outputs), new_outputs=hidden(plan.new_outputs)
    )


def show_markdown(plans: Sequence[Plan], introduction: str = "") -> None:
    click.echo(plan_markdown(plans, introduction).encode(), nl=False)


def show_steps(steps: Sequence[Step], *, diff: bool) -> None:
    rows = lay_out(step_nodes(steps), wanted=lambda step: step.is_notable)
    if diff:
        for row in rows:
            if row.item.is_notable:
                show([*_in_detail(row.item), Text()])
    elif rows:
        show_table([_cells(row.item, row.guide) for row in rows])
        show([Text()])


def changed_fields(step: Step) -> str:
    changes = step_changes(step)[: _MAX_FIELDS + 1] if step.changed else ()
    return first_few([short_path(step.urn.type, each.named) for each in changes], _MAX_FIELDS)


def _cells(step: Step, guide: str) -> list[Text]:
    op_style = OP_STYLES[step.op]

    return [
        Text.assemble(
            (f"{op_style.sign} ", op_style.style), (guide, "guide"), literal(row_name(step.record))
        ),
        literal(step.urn.kind, "muted"),
        literal(planned_word(step), op_style.style),
        literal(" ".join("; ".join(filter(None, [changed_fields(step), *step.notes])).split("\n")), "muted"),
    ]


def _in_detail(step: Step) -> list[Text]:
    op_style = OP_STYLES[step.op]
    place = literal(f"  {step.location}" if step.location else "", "muted")
    title = Text.assemble(
        literal(f"{op_style.sign} {planned_word(step)} ", op_style.style),
        literal(step.urn.label, "heading"),
        place,
    )
    own = replace(step, notes=(), also_deletes=())
    remarks = [*(remark for each, remark in cautions([own]) if each is own and remark), *step.notes]
    body = [
        *(line for remark in remarks for line in paragraph(remark, "warning", "  ")),
        *(Text.assemble("  ", line) for line in dependent_lines(step)),
        *unified(step_diff(step)),
    ]
    return [title, *(Text.assemble("  ", line) for line in body)]
