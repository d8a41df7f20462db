"""Whether the server stores what a plan says it will."""

from dataclasses import replace

from engine.kube.client import Object
from engine.model.errors import StackdeckError
from engine.model.paths import format_path, is_ignored, named_path, value_at
from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.model.values import ABSENT, Props, has_unknown, reveal
from engine.planning.diff import differences
from engine.providers.base.call_context import call_context
from engine.providers.kubernetes.drift import drifted_inputs
from engine.providers.kubernetes.manifest import NAMESPACE, respell_extensions


def altered_fields(record: Record, answer: Object, expected: Props) -> list[str]:
    """Return the declared fields whose value in `answer` is neither the declared one nor that in `expected`."""
    stored = drifted_inputs(replace(record, outputs=expected), answer)
    return [
        format_path(named_path(path, record.inputs if after is ABSENT else stored))
        for path, _, after in differences(record.inputs, stored)
        # The server drops the namespace of an object that can have none.
        if path[0] != "status" and path != NAMESPACE and not is_ignored(path, record.ignore_changes)
    ]


def check_result(planned: Step, result: Record) -> None:
    """Raise if the server's answer to a write contradicts its answer to the dry run. Without a dry run, warn."""
    assert planned.new is not None
    answer = reveal(result.outputs)
    if result.urn.kind == "CustomResourceDefinition":
        answer = respell_extensions(answer, "_", "-")
    was_tried = (
        planned.op in (Op.CREATE, Op.UPDATE) and not planned.unchecked and not has_unknown(planned.new.inputs)
    )
    fields = altered_fields(result, answer, planned.new.outputs if was_tried else {})
    if was_tried and planned.op is Op.UPDATE:
        fields += [
            format_path(path)
            for path in planned.changed
            if all(isinstance(part, str) for part in path)
            and value_at(planned.new.outputs, path) is ABSENT
            and value_at(result.inputs, path) is ABSENT
            and value_at(answer, path) not in (ABSENT, {})
        ]
    if not fields:
        return
    problem = f"the server stored other values than the plan showed, in {', '.join(fields)}"
    hint = "An admission webhook or policy may have changed them. The state has what was stored."
    if was_tried:
        raise StackdeckError(problem, hint=hint)
    call_context().warn(problem, hint)
