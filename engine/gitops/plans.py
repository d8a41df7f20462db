"""The pending plan: its id, and the copy that is kept for people to read.

That copy is never applied. A run plans again, and applies its own plan if that has the approved id.
"""

import base64
import gzip
import hashlib
import zlib
from collections.abc import Iterable

from engine.gitops.messages import RunReport
from engine.gitops.resource import Object
from engine.model.errors import StackdeckError
from engine.model.paths import value_at
from engine.model.plan import Op, Plan
from engine.model.record import Snapshot
from engine.model.values import ABSENT, fingerprint, masked
from engine.planning.data_loss import losses_in
from engine.planning.scope import UrnPatterns
from engine.project.login import with_known_password
from engine.project.project import Project
from engine.state.interface import StackState
from engine.state.opening import open_backend
from engine.state.saved_plan import load_plan

# A ConfigMap holds 1 MiB, of which the report needs a little.
MAX_IN_CLUSTER = 900_000

_KEY = "plan.json.gz"
_ID_DIGITS = 24
_MAX_NAMED = 5


def plan_id(plan: Plan) -> str:
    """Return the id to approve. Unlike the engine's, it also covers the drifted values that the plan overwrites."""
    overwritten = [
        [step.key, path, None if (value := value_at(masked(step.old.inputs), path)) is ABSENT else value]
        for step in plan.changes
        if step.old
        for path in step.changed
    ]
    content = b"\n".join([plan.id.encode(), *sorted(map(fingerprint, overwritten))])
    return f"plan-{hashlib.sha256(content).hexdigest()[:_ID_DIGITS]}"


def allowed_losses(plan: Plan, spec: Object) -> tuple[str, ...]:
    """Return the URN patterns of the resources whose data the Stack lets this plan lose."""
    accepted = losses_in(plan) if spec.get("approveDataLoss") == plan_id(plan) else []
    return (*spec.get("replace", ()), *(step.urn.pattern for step in accepted))


def refused_losses(plan: Plan, spec: Object) -> list[str]:
    """Return the URN patterns that `spec.replace` lacks. Possible replacements count, so no update stops halfway."""
    allowed = UrnPatterns(allowed_losses(plan, spec))
    return [step.urn.pattern for step in losses_in(plan) if step.urn not in allowed]


def summary(plan: Plan) -> str:
    parts = [f"{count} to {op}" for op, count in plan.counts.items() if op not in (Op.SAME, Op.READ)]
    if along := sum(not each.generated for step in plan.steps for each in step.also_deletes):
        parts.append(f"{along} deleted along")
    return ", ".join(parts) or "only outputs or state to change"


def drifted(plan: Plan, stored: Snapshot) -> str:
    """Name the resources that the plan changes and whose live inputs differ from the state."""
    inputs = {record.urn: record.inputs for record in stored.records if not record.pending_delete}
    return first_few(
        step.urn.label
        for step in plan.changes
        if step.urn in inputs
        and (step.old is None or fingerprint(step.old.inputs) != fingerprint(inputs[step.urn]))
    )


def first_few(names: Iterable[str]) -> str:
    names = sorted(names)
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more


def keep(saved: bytes, report: RunReport, project: Project) -> Object:
    """Store a plan, and return the ConfigMap's `binaryData`, which is empty if the plan went to the backend. Blocks."""
    packed = gzip.compress(saved, 6)
    if len(packed) <= MAX_IN_CLUSTER:
        return {_KEY: base64.b64encode(packed).decode()}
    _state(report, project).save_pending_plan(packed)
    return {}


def discard(report: RunReport, project: Project) -> None:
    """Blocks."""
    _state(report, project).save_pending_plan(None)


def is_in_cluster(config_map: Object) -> bool:
    return bool(config_map.get("binaryData", {}).get(_KEY))


def read(config_map: Object, report: RunReport) -> Plan:
    """Load the stored plan. Its secrets are masked, so it needs no passphrase. Blocks."""
    hint = "The next run stores it again."
    try:
        packed = (
            base64.b64decode(config_map["binaryData"][_KEY])
            if is_in_cluster(config_map)
            else _from_backend(report)
        )
        saved = gzip.decompress(packed)
    except (OSError, EOFError, zlib.error):
        raise StackdeckError("the stored plan is damaged", hint=hint) from None
    plan = load_plan(saved, "the stored plan", None)
    if plan_id(plan) != report.plan:
        raise StackdeckError(f"the stored plan is not {report.plan}", hint=hint)
    return plan


def _from_backend(report: RunReport) -> bytes:
    try:
        packed, why = _state(report).pending_plan(), "it isn't there"
    except StackdeckError as error:
        packed, why = None, error.diagnostic.message
    if packed is None:
        raise StackdeckError(
            f"the plan is too large for the cluster, and can't be read from {report.backend}: {why}",
            hint="Open the plan on a machine that can reach that backend.",
        )
    return packed


def _state(report: RunReport, project: Project | None = None) -> StackState:
    return open_backend(with_known_password(report.backend, project)).stack(report.project, report.stack)
