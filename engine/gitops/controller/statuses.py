"""Computes a Stack's next status. No I/O.

The conditions follow kstatus: `Ready`, and while they are true, `Reconciling` and `Stalled`. A run that only plans
leaves `Ready` as it was, so that what depends on it doesn't flap.
"""

from datetime import datetime

from engine.gitops.controller.decisions import INVALID, BlockRun, pause_after
from engine.gitops.messages import RunOutcome, RunReport
from engine.gitops.resource import Object, StackObject

_MESSAGES = {
    RunOutcome.APPLYING: "Applying {plan}: {summary}.",
    RunOutcome.PENDING: "{plan} awaits approval: {summary}.",
    RunOutcome.APPLIED: "Applied {plan} at {revision}.",
    RunOutcome.UNCHANGED: "No changes at {revision}.",
    RunOutcome.DESTROYED: "Its resources are destroyed.",
}


def blocked(stack: StackObject, block: BlockRun, now: datetime) -> Object:
    """Mark the Stack as blocked. The last run's trigger is cleared, so that a run starts as soon as it is unblocked."""
    status: Object = stack.status | {"observedGeneration": stack.generation}
    if "lastRun" in status:
        status["lastRun"] = status["lastRun"] | {"trigger": ""}
    ready = _condition(
        "Ready", "Unknown" if block.reason == "Suspended" else "False", block.reason, block.message
    )
    stalled = [_condition("Stalled", "True", INVALID, block.message)] if block.reason == INVALID else []
    return _with(status, [ready, *stalled], stack.generation, now)


def begun(stack: StackObject, run: str, trigger: str, now: datetime) -> Object:
    record = {"id": run, "generation": stack.generation, "trigger": trigger, "started": _stamp(now)}
    record["claim"] = stack.state_volume[0]
    busy = "Planning", "A run is planning."
    is_known = stack.status.get("lastRun", {}).get("trigger")
    ready = stack.ready if is_known else _condition("Ready", "Unknown", *busy)
    conditions = [ready, _condition("Reconciling", "True", *busy)]
    return _with(stack.status | {"run": record}, conditions, stack.generation, now)


def waiting(stack: StackObject, why: str, now: datetime) -> Object:
    conditions = [stack.ready, _condition("Reconciling", "True", "Waiting", why)]
    return _with(stack.status, conditions, stack.run["generation"], now)


def applying(stack: StackObject, report: RunReport, now: datetime) -> Object:
    conditions = [
        _condition(type_, holds, report.outcome, describe_report(report))
        for type_, holds in (("Ready", "Unknown"), ("Reconciling", "True"))
    ]
    return _with(_with_report(stack, report), conditions, stack.run["generation"], now)


def ended(stack: StackObject, report: RunReport, now: datetime) -> Object:
    status, outcome = _with_report(stack, report), report.outcome
    run, failures = status.pop("run"), stack.failures + 1 if outcome.is_failure else 0
    status["observedGeneration"] = run["generation"]
    status["lastRun"] = {"trigger": run["trigger"], "ended": _stamp(now), "failures": failures}
    message, is_ready = describe_report(report), outcome in (RunOutcome.APPLIED, RunOutcome.UNCHANGED)
    if is_ready:
        status["lastAppliedRevision"] = report.revision
    if report.plan and outcome in (RunOutcome.APPLIED, RunOutcome.OUTPUTS_FAILED):
        status["plan"] |= {"lastApplied": report.plan}
    if outcome is RunOutcome.PENDING:
        status["plan"] |= {"pending": report.plan, "summary": report.summary}
        status["plan"] |= {"dataLoss": report.data_loss} if report.data_loss else {}
    conditions = [_condition("Ready", str(is_ready), outcome, message)]
    if failures:
        retry = (
            f"Failure {failures} in a row. The next try is after {pause_after(failures, stack.interval)} s."
        )
        conditions.append(_condition("Reconciling", "True", "BackingOff", retry))
    return _with(status, conditions, run["generation"], now)


def describe_report(report: RunReport) -> str:
    if report.outcome.is_failure:
        return report.message
    text = _MESSAGES[report.outcome].format(
        plan=report.plan, summary=report.summary, revision=report.revision
    )
    if report.data_loss:
        text += (
            f" It loses stored data by replacing {', '.join(report.data_loss.splitlines())}."
            " To accept that, add each URN to spec.replace, or approve the plan in the workbench."
        )
    return f"{text} Drift in {report.drift}." if report.drift else text


def _with_report(stack: StackObject, report: RunReport) -> Object:
    """Copy a run's report into the status. Any report clears the plan that was pending before it."""
    status = stack.status
    status["plan"] = {key: value for key, value in status.get("plan", {}).items() if key == "lastApplied"}
    if report.revision:
        status["lastAttemptedRevision"] = report.revision
    # A deletion destroys the state recorded here. A mistaken spec doesn't change it unless its update is approved.
    is_adopted = report.outcome is RunOutcome.UNCHANGED and "state" not in status
    if report.project and (report.began_update or is_adopted):
        place = {"project": report.project, "stack": report.stack, "backend": report.backend}
        status["state"] = place | {"claim": stack.run["claim"]}
    return status


def _condition(type_: str, holds: str, reason: str, message: str) -> Object:
    return {"type": type_, "status": holds, "reason": str(reason), "message": message}


def _with(status: Object, conditions: list[Object], generation: int, now: datetime) -> Object:
    """Set the conditions. One that is carried over keeps its generation, and one whose status is the same its time."""
    before = {(each["type"], each["status"]): each for each in status.get("conditions", ())}

    def dated(condition: Object) -> Object:
        since = before.get((condition["type"], condition["status"]), {}).get(
            "lastTransitionTime", _stamp(now)
        )
        return {"observedGeneration": generation, "lastTransitionTime": since, **condition}

    # Server-side apply turns an object that loses all its fields into a null, which the schema refuses.
    kept = {key: value for key, value in status.items() if value != {}}
    return kept | {"conditions": list(map(dated, conditions))}


def _stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
