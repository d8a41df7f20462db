"""A plan on stdout, for people and for scripts."""

from dataclasses import replace
from typing import Any

from rich.text import Text

from engine.api.plans import part_steps
from engine.api.stack import Stack
from engine.model.diagnostic import Severity
from engine.model.drift import Drift
from engine.model.parts import PARTS
from engine.model.paths import format_path, value_at
from engine.model.plan import Kind, Op, Plan, Step
from engine.model.record import Record
from engine.model.values import ABSENT, Props, masked
from tui.cli.terminal import show, show_table
from tui.views.diff import props_diff, step_diff, unified
from tui.views.drift import drift_lines
from tui.views.step_pages import dependent_lines
from tui.views.summary import OP_STYLES, TITLES, cautions, is_notable, plan_summary, planned_word
from tui.views.text import first_few, literal
from tui.views.tree import lay_out, row_name, step_nodes

_MAX_FIELDS = 3


def show_plan(stack: Stack, plan: Plan, *, diff: bool) -> None:
    targets = ", ".join(dict.fromkeys(target.label for target in plan.basis.targets.values()))
    facts = f"{f'  cluster: {targets}' if targets else ''}  state: {stack.backend_url}"
    purpose = "" if plan.request.kind is Kind.UPDATE else f" ({TITLES[plan.request.kind].lower()})"
    title = f"Preview of {stack.project.name}/{stack.name}{purpose}"
    show([Text.assemble(literal(title, "heading"), literal(facts, "muted")), Text()])
    show_steps(plan.steps, diff=diff)
    if outputs := unified(props_diff(plan.old_outputs, plan.new_outputs)):
        show([literal("Outputs", "heading"), *outputs, Text()])
    if not diff and (remarks := [(step, remark) for step, remark in cautions(plan.steps) if remark]):
        show([*(literal(f"{step.urn.label}: {remark}", "warning") for step, remark in remarks), Text()])
    if plan.drift:
        advice = [literal("Add --refresh to undo it.", "muted")] if plan.remaining_drift else []
        show([*drift_lines(plan.drift, detailed=diff), *advice, Text()])
    show([plan_summary(plan)])


def show_steps(steps: "tuple[Step, ...] | list[Step]", *, diff: bool) -> None:
    rows = lay_out(step_nodes(steps), wanted=is_notable)
    if diff:
        for row in rows:
            if is_notable(row.item):
                show([*_in_detail(row.item), Text()])
    elif rows:
        show_table([_cells(row.item, row.guide) for row in rows])
        show([Text()])


def changed_fields(step: Step) -> str:
    return first_few([format_path(path) for path in step.changed[: _MAX_FIELDS + 1]], _MAX_FIELDS)


def _cells(step: Step, guide: str) -> list[Text]:
    op_style = OP_STYLES[step.op]

    return [
        Text.assemble(
            (f"{op_style.sign} ", op_style.style), (guide, "guide"), literal(row_name(step.record))
        ),
        literal(step.urn.kind, "muted"),
        literal(planned_word(step), op_style.style),
        literal("; ".join(filter(None, [changed_fields(step), *step.notes])), "muted"),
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
        *(literal(f"  {remark}", "warning") for remark in remarks),
        *(Text.assemble("  ", line) for line in dependent_lines(step)),
        *unified(step_diff(step)),
    ]
    return [title, *(Text.assemble("  ", line) for line in body)]


def plan_json(plan: Plan, config: Props, *, sames: bool) -> dict[str, Any]:
    """Return the plan as `pulumi preview --json` does. docs/commands.md lists the fields that Pulumi lacks."""
    listed = (step for step in plan.steps if not step.is_hidden)
    prefixes = {Severity.INFO: "", Severity.WARNING: "warning: ", Severity.ERROR: "error: "}
    diagnostics = [
        _present(
            urn=each.urn,
            prefix=prefixes[each.severity],
            message=f"{each.headline}\n{each.hint}".strip(),
            severity=each.severity,
        )
        for each in plan.diagnostics
    ]
    return {
        **_present(config=masked(config), diagnostics=diagnostics, planId=plan.id),
        **_present(renames=[{"from": each.old, "to": each.new} for each in plan.renames]),
        **_present(drift=[_drift_json(each) for each in plan.drift]),
        **_present(
            notRead=plan.unread.count and _present(count=plan.unread.count, lastRead=plan.unread.last_read)
        ),
        "steps": [
            step_json(step)
            for step in listed
            if sames or step.op is not Op.SAME or is_notable(step) or step.urn.is_root
        ],
        "duration": int(plan.seconds * 1e9),
        "changeSummary": plan.counts,
    }


def step_json(step: Step) -> dict[str, Any]:
    old, new = step.old.inputs if step.old else {}, step.new.inputs if step.new else {}
    detail = {}
    for path in step.changed:
        if value_at(old, path) is ABSENT:
            kind = "add"
        elif value_at(new, path) is ABSENT:
            kind = "delete"
        else:
            kind = "update"
        if format_path(path) in step.reasons:
            kind += "-replace"
        detail[format_path(path)] = {"kind": kind, "inputDiff": True}
    forcing = [str(path[0]) for path in step.changed if format_path(path) in step.reasons]
    return {
        "op": step.op,
        "urn": step.urn,
        **_present(
            provider=step.record.provider and str(step.record.provider),
            oldState=step.old and _record_json(step.old),
            newState=step.new and _record_json(step.new),
            diffReasons=list(dict.fromkeys(str(path[0]) for path in step.changed)),
            replaceReasons=list(dict.fromkeys(forcing)),
            uncertain=step.uncertain,
            notes=step.notes,
            holdsData=step.holds_data,
            deleteBeforeReplace=step.delete_first,
            cautions=[remark for each, remark in cautions([step]) if each is step and remark],
            alsoDeletes=[
                _present(
                    group=each.group,
                    kind=each.kind,
                    id=each.id,
                    holdsData=each.holds_data,
                    generated=each.generated,
                )
                for each in step.also_deletes
            ],
            parts=[step_json(each) for each in part_steps(step) if is_notable(each)],
        ),
        "detailedDiff": detail or None,
    }


def _drift_json(drift: Drift) -> dict[str, Any]:
    fields = [
        {"path": each.field, **_present(manager=each.manager)}
        | {
            side: masked(value)
            for side, value in (("recorded", each.recorded), ("live", each.live))
            if value is not ABSENT
        }
        for each in drift.fields
    ]
    return {"urn": drift.urn, **_present(missing=drift.missing, fields=fields, reverted=drift.reverted)}


def _record_json(record: Record) -> dict[str, Any]:
    return {
        "urn": record.urn,
        "custom": record.custom,
        "type": record.urn.type,
        **_present(
            id=record.id,
            inputs=masked(record.inputs),
            outputs=masked({key: each for key, each in record.outputs.items() if not key.startswith(PARTS)}),
            parent=record.parent,
            protect=record.protect,
            dependencies=record.dependencies,
            provider=record.provider and str(record.provider),
            sourcePosition=record.location and f"project:///{record.location.path}#{record.location.line}",
        ),
    }


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
