"""Converts the server's objects to the records that front ends show."""

import base64
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from engine.kube.client import Object
from engine.model.drift import FieldDrift
from engine.model.live import LiveEvent, LiveObject
from engine.model.record import Record
from engine.model.redaction import Redactor
from engine.model.values import Secret, Value, map_leaves
from engine.providers.kubernetes.drift import drifted_fields
from engine.providers.kubernetes.live.health import assess_health
from engine.providers.kubernetes.manifest import field, patched
from engine.providers.kubernetes.pod_state import container_statuses
from engine.providers.kubernetes.release_objects import ReleaseObject

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


def describe(
    live: Object,
    record: Record | None,
    owner: str | None,
    redactor: Redactor,
    in_release: ReleaseObject | None = None,
) -> LiveObject:
    """Describe an object. `record` is None if it is not a resource of the stack, but is owned by one."""
    metadata, assessment = live["metadata"], assess_health(live)
    is_pod = (live["apiVersion"], live["kind"]) == ("v1", "Pod")
    drift: tuple[FieldDrift, ...] = ()
    if in_release:
        drift = in_release.drift(live)
    elif record:
        drift = drifted_fields(record, live)
    return LiveObject(
        key=record.urn if record else metadata["uid"],
        owner=owner,
        kind=record.urn.kind if record else live["kind"],
        name=redactor.mask(metadata["name"]),
        health=assessment.health,
        status=redactor.mask(assessment.status),
        explanation=redactor.mask(assessment.explanation),
        version=metadata["resourceVersion"],
        created=_time(metadata.get("creationTimestamp")),
        drift=tuple(
            replace(each, recorded=_masked(each.recorded, redactor), live=_masked(each.live, redactor))
            for each in drift
        ),
        containers=_containers(live) if is_pod else (),
        restarts=sum(each.get("restartCount", 0) for each in container_statuses(live)) if is_pod else 0,
        finished=assessment.finished,
    )


def learn_decoded(record: Record, redactor: Redactor) -> None:
    """Learn a Secret's decoded values. The state has them in base64, but a container prints them decoded."""
    data = (
        field(record.outputs or record.inputs, "data")
        if patched(record).urn.type == "kubernetes:core/v1:Secret"
        else None
    )
    for value in data.values() if isinstance(data, dict) else ():
        with suppress(ValueError, TypeError):
            redactor.learn(Secret(base64.b64decode(value).decode()))


def describe_event(event: Object, redactor: Redactor) -> LiveEvent:
    subject, series = event["involvedObject"], event.get("series") or {}
    time = series.get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return LiveEvent(
        subject=redactor.mask(f"{subject.get('kind')} {subject.get('name')}"),
        reason=event.get("reason", ""),
        message=redactor.mask(event.get("message", "")),
        warning=event.get("type") == "Warning",
        time=_time(time or event["metadata"].get("creationTimestamp")),
        count=series.get("count") or event.get("count") or 1,
    )


def _containers(pod: Object) -> tuple[str, ...]:
    names = [each["name"] for each in (*pod["spec"]["containers"], *pod["spec"].get("initContainers", ()))]
    usual = pod["metadata"].get("annotations", {}).get(_DEFAULT_CONTAINER)
    troubled = [each["name"] for each in container_statuses(pod) if not each.get("ready")][:1]
    return tuple(sorted(names, key=lambda name: (name not in troubled, name != usual)))


def _masked(value: Value, redactor: Redactor) -> Value:
    return map_leaves(value, lambda leaf: redactor.mask(leaf) if isinstance(leaf, str) else leaf)


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
