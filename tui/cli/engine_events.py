"""Pulumi's engine events, as `--event-log` and `--json` on an update give them: one JSON object for each.

A stream has a prelude, the steps and diagnostics, a summary, and always a last `cancelEvent`. It describes the update
if one began, and otherwise the preview. Secrets are always masked.
"""

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.events import Event, StepEnded, StepStarted, StepWaiting
from engine.model.goal import Outcome
from engine.model.parts import PARTS
from engine.model.plan import Kind, Op, Plan, Step
from engine.model.record import Record
from engine.model.update import UpdateReport
from engine.model.values import (
    MASK,
    SECRET_SIGNATURE,
    SIGNATURE,
    Props,
    Secret,
    Value,
    has_secret,
    map_leaves,
    masked,
)
from tui.cli.plan_json import diagnostic_json, diff_json
from tui.cli.terminal import as_plain_text

_MASKED_SECRET = {SIGNATURE: SECRET_SIGNATURE, "ciphertext": MASK}
_CREATE_REPLACEMENT = "create-replacement"

Sink = Callable[[str], None]


class EngineEvents:
    def __init__(self, kind: Kind, sinks: Sequence[Sink]) -> None:
        self._kind = kind
        self._sinks = sinks
        self._sequence = 0
        self._announced: set[tuple[str, str]] = set()
        self._deleting: set[str] = set()
        """The replacements that are still deleting their old object."""
        self._plan: Plan | None = None
        self._root: Step | None = None
        """The stack's own step. It ends last, when its outputs are known."""

    def begin(self, config: Props) -> None:
        texts = {key: MASK if has_secret(value) else as_plain_text(value) for key, value in config.items()}
        self._send("preludeEvent", {"config": texts})

    def previewed(self, plan: Plan) -> None:
        """Keep a plan, which is sent at the end unless an update has begun."""
        self._plan = plan

    def on_event(self, event: Event) -> None:
        """The listener of an update."""
        self._plan = None
        match event:
            case Diagnostic():
                self._diagnostic(event)
            case StepStarted(step):
                self._start(step)
            case StepWaiting(step, status):
                waiting = {"urn": step.urn, "message": f"{status}\n", "severity": Severity.INFO}
                self._send("diagnosticEvent", waiting | {"color": "never", "ephemeral": True})
            case StepEnded(step, Outcome.DONE):
                self._done(step)
            case StepEnded(step, Outcome.FAILED):
                op = Op.DELETE_REPLACED if step.key in self._deleting else _write_op(step)
                self._announce(step, op)
                self._send("resOpFailedEvent", {"metadata": _step(step, op), "status": 0, "steps": 0})

    def updated(self, report: UpdateReport) -> None:
        self._plan = None
        update = report.update
        self._summary(report.outputs, update.counts, update.seconds, succeeded=update.succeeded)

    def end(self, failure: Diagnostic | None) -> None:
        if plan := self._plan:
            for step in plan.steps:
                self._done(step)
            # A plan has no step of its own for the object that a replacement deletes last.
            for step in plan.steps:
                if step.op is Op.REPLACE and not step.delete_first:
                    self._done(Step(Op.DELETE_REPLACED, step.urn, step.old))
            for diagnostic in plan.diagnostics:
                self._diagnostic(diagnostic)
            counts = {str(op): n for op, n in plan.counts.items()}
            self._summary(plan.new_outputs, counts, plan.seconds, succeeded=not (plan.errors or failure))
        if failure:
            self._diagnostic(failure)
        self._send("cancelEvent", {})

    def _start(self, step: Step) -> None:
        """A replacement that deletes first starts twice: for its delete, and then for its create."""
        if step.op is Op.REPLACE and step.delete_first and self._announce(step, Op.DELETE_REPLACED):
            self._deleting.add(step.key)
            return
        if step.key in self._deleting:
            self._deleting.remove(step.key)
            self._send_step("resOutputsEvent", step, Op.DELETE_REPLACED)
        self._announce(step, _write_op(step))

    def _announce(self, step: Step, op: str) -> bool:
        """Send the event before a step, unless it was sent already. Return whether it was sent now."""
        if is_new := (step.key, op) not in self._announced:
            self._announced.add((step.key, op))
            self._send_step("resourcePreEvent", step, "refresh" if self._kind is Kind.REFRESH else op)
        return is_new

    def _done(self, step: Step) -> None:
        while (step.key, _write_op(step)) not in self._announced:
            self._start(step)
        if step.op is Op.REPLACE:
            self._send_step("resOutputsEvent", step, _CREATE_REPLACEMENT)
            self._announce(step, step.op)
        if step.urn.is_root and step.new:
            self._root = step
        else:
            self._send_step("resOutputsEvent", step, step.op)

    def _summary(self, outputs: Props, counts: Mapping[str, int], seconds: float, *, succeeded: bool) -> None:
        if root := self._root:
            self._send_step(
                "resOutputsEvent", replace(root, new=replace(root.record, outputs=outputs)), root.op
            )
        summary = {
            "maybeCorrupt": False,
            "durationSeconds": math.ceil(seconds),
            "resourceChanges": dict(counts),
            "PolicyPacks": {},
            "isPreview": self._plan is not None,
            "result": "succeeded" if succeeded else "failed",
        }
        self._send("summaryEvent", summary)

    def _diagnostic(self, diagnostic: Diagnostic) -> None:
        fields = diagnostic_json(diagnostic)
        self._send(
            "diagnosticEvent", fields | {"message": f"{fields.get('message', '')}\n", "color": "never"}
        )

    def _send_step(self, name: str, step: Step, op: str) -> None:
        if not step.is_hidden:
            self._send(name, {"metadata": _step(step, op)} | ({"planning": True} if self._plan else {}))

    def _send(self, name: str, body: Mapping[str, Any]) -> None:
        event = {"sequence": self._sequence, "timestamp": int(time.time()), name: body}
        self._sequence += 1
        line = json.dumps(event, separators=(",", ":"))
        for sink in self._sinks:
            sink(line)


def _write_op(step: Step) -> str:
    return _CREATE_REPLACEMENT if step.op is Op.REPLACE else step.op


def _step(step: Step, op: str) -> dict[str, Any]:
    record, diff = step.new or step.old, diff_json(step)
    detail = {
        path: {"diffKind": each["kind"], "inputDiff": each["inputDiff"]} for path, each in diff.detail.items()
    }
    optional = {
        "keys": diff.forcing,
        "diffs": diff.changed,
        "logical": op not in ("refresh", Op.DELETE_REPLACED, _CREATE_REPLACEMENT),
    }
    return {
        "op": op,
        "urn": step.urn,
        "type": step.urn.type,
        "old": step.old and _state(step.old),
        "new": step.new and _state(step.new),
        "provider": str(record.provider) if record and record.provider else "",
        "detailedDiff": detail or None,
        **{name: value for name, value in optional.items() if value},
    }


def _state(record: Record) -> dict[str, Any]:
    optional = {
        "custom": record.custom,
        "delete": record.pending_delete,
        "protect": record.protect,
        "retainOnDelete": record.retain_on_delete,
        "initErrors": record.init_errors,
    }
    outputs = {key: each for key, each in record.outputs.items() if not key.startswith(PARTS)}
    return {
        "type": record.urn.type,
        "urn": record.urn,
        "id": record.id,
        "parent": record.parent or "",
        "provider": str(record.provider or ""),
        "inputs": map_leaves(record.inputs, _leaf),
        "outputs": map_leaves(outputs, _leaf),
        **{name: value for name, value in optional.items() if value},
    }


def _leaf(leaf: Value) -> Value:
    return _MASKED_SECRET if isinstance(leaf, Secret) else masked(leaf)
