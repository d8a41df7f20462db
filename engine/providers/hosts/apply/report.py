"""The result of applying a catalog, in the form of Bolt's ApplyResult and Puppet's report."""

from collections.abc import Sequence

from engine.model.values import Props
from engine.providers.hosts.apply.handler import Handler
from engine.providers.hosts.bolt.result import BoltFailure

_COUNTED = ("skipped", "failed", "restarted", "changed", "out_of_sync")


def result_value(target: str, handlers: Sequence[Handler], *, noop: bool) -> Props:
    statuses = {each.wanted.resource.reference: _status(each) for each in handlers}
    counts = {"total": len(statuses)} | {
        name: sum(each[name] for each in statuses.values()) for name in _COUNTED
    }
    changed, failed, skipped = counts["changed"], counts["failed"], counts["skipped"]
    untouched = [
        each for each in statuses.values() if not (each["changed"] or each["failed"] or each["skipped"])
    ]
    pending = sum(each["out_of_sync"] for each in untouched)
    metrics = [[name, name.replace("_", " ").capitalize(), count] for name, count in counts.items()]
    value: Props = {
        "report": {
            "host": target,
            "status": "failed" if failed else "changed" if changed else "unchanged",
            "noop": noop,
            "noop_pending": pending > 0,
            "resource_statuses": statuses,
            "logs": [log for each in handlers for log in each.logs],
            "metrics": {"resources": {"name": "resources", "label": "Resources", "values": metrics}},
        },
        "_output": (
            f"changed: {changed}, failed: {failed}, unchanged: {len(untouched)} "
            f"skipped: {skipped}, noop: {pending}"
        ),
    }
    if failed:
        causes = "".join(
            f"\n  {name}: {event['message']}"
            for name, each in statuses.items()
            for event in each["events"]
            if event["status"] == "failure"
        )
        value["_error"] = BoltFailure(
            "bolt/resource-failure", f"Resources failed to apply for {target}{causes}"
        ).data()
    return value


def _status(handler: Handler) -> Props:
    resource, outcomes = handler.wanted.resource, [each["status"] for each in handler.events]
    return {
        "resource": resource.reference,
        "resource_type": resource.type.capitalize(),
        "title": resource.title,
        "file": resource.location.path,
        "line": resource.location.line,
        "tags": [resource.type, *handler.wanted.items("tag")],
        "failed": "failure" in outcomes,
        "changed": "success" in outcomes,
        "out_of_sync": bool(outcomes),
        "skipped": handler.is_skipped,
        "restarted": handler.is_refreshed,
        "change_count": outcomes.count("success"),
        "out_of_sync_count": len(outcomes),
        "events": handler.events,
    }
