"""A plan as JSON, for scripts."""

from typing import Any, NamedTuple

from engine.api.plans import part_steps, review_plan
from engine.model.diagnostic import Diagnostic, Severity
from engine.model.drift import Drift
from engine.model.parts import PARTS
from engine.model.paths import format_path, value_at
from engine.model.plan import Op, Plan, Step
from engine.model.record import Record
from engine.model.review import Edit, Occurrence, Risk, Subject
from engine.model.values import ABSENT, Props, Value, masked
from tui.cli.git_json import git_json
from tui.views.summary import cautions


def plan_json(plan: Plan, config: Props, *, sames: bool) -> dict[str, Any]:
    """Return the plan as `pulumi preview --json` does. docs/commands.md lists the fields that Pulumi lacks."""
    listed = (step for step in plan.steps if not step.is_hidden)
    diagnostics = list(map(diagnostic_json, plan.diagnostics))
    return {
        **_present(config=masked(config), diagnostics=diagnostics, planId=plan.id, git=git_json(plan.git)),
        **_present(conditionalOn=list(map(str, plan.conditional_on))),
        **_present(renames=[{"from": each.old, "to": each.new} for each in plan.renames]),
        **_present(drift=[_drift_json(each) for each in plan.drift]),
        **_present(
            notRead=plan.unread.count and _present(count=plan.unread.count, lastRead=plan.unread.last_read)
        ),
        "edits": [edit_json(edit) for edit in review_plan(plan).edits],
        "steps": [
            step_json(step)
            for step in listed
            if sames or step.op is not Op.SAME or step.is_notable or step.urn.is_root
        ]
        + [step_json(step) | {"failed": True} for step in plan.failed_steps if not step.is_hidden],
        "duration": int(plan.seconds * 1e9),
        "changeSummary": plan.counts,
    }


def diagnostic_json(diagnostic: Diagnostic) -> dict[str, Any]:
    return _present(
        urn=diagnostic.urn,
        prefix="" if diagnostic.severity is Severity.INFO else f"{diagnostic.severity}: ",
        message=f"{diagnostic.headline}\n{diagnostic.hint}".strip(),
        severity=diagnostic.severity,
    )


def edit_json(edit: Edit) -> dict[str, Any]:
    # The edit of one resource needs no placeholder for its name.
    only = edit.occurrences[0] if len(edit.occurrences) == 1 else None
    return {
        "subject": edit.subject,
        "op": edit.op,
        "type": edit.type,
        "path": format_path(only.named if only else edit.path),
        **_values_json(edit.subject, only or edit),
        "urns": edit.urns,
        **_present(
            places=[place for place in edit.places if place],
            loss={Risk.DATA_LOSS: "data", Risk.DELETION: "object", Risk.DOWNTIME: "downtime"}.get(edit.risk),
            odd=edit.is_odd,
            unaffected=edit.unaffected,
            uncertain=edit.uncertain,
            undoesDrift=edit.undoes_drift,
            notes=edit.notes,
            follows=[edit_json(each) for each in edit.follows],
        ),
        "changes": [
            {"urn": each.urn, **_present(path=format_path(each.path), lines=each.lines)}
            | _values_json(edit.subject, each)
            for each in edit.occurrences
        ],
    }


def _values_json(subject: Subject, change: Edit | Occurrence) -> dict[str, Value]:
    return {
        side: "".join(f"{line}\n" for line in value) if subject is Subject.TEXT else masked(value)
        for side, value in (("old", change.old), ("new", change.new))
        if value is not ABSENT
    }


class DiffJson(NamedTuple):
    detail: dict[str, dict[str, Any]]
    """By path."""
    changed: list[str]
    """The top-level inputs that change."""
    forcing: list[str]
    """Those of them that force a replacement."""


def diff_json(step: Step) -> DiffJson:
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
    changed = [str(path[0]) for path in step.changed]
    return DiffJson(detail, list(dict.fromkeys(changed)), list(dict.fromkeys(forcing)))


def step_json(step: Step) -> dict[str, Any]:
    diff = diff_json(step)
    return {
        "op": step.op,
        "urn": step.urn,
        **_present(
            provider=step.record.provider and str(step.record.provider),
            oldState=step.old and _record_json(step.old),
            newState=step.new and _record_json(step.new),
            diffReasons=diff.changed,
            replaceReasons=diff.forcing,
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
            parts=[step_json(each) for each in part_steps(step) if each.is_notable],
        ),
        "detailedDiff": diff.detail or None,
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
