"""What the user should know before an action, as far as the live object tells."""

from collections.abc import Iterator

from engine.kube.client import Object
from engine.providers.kubernetes.manifest import field


def controller_of(live: Object) -> Object | None:
    return next(
        (each for each in live["metadata"].get("ownerReferences") or () if each.get("controller")), None
    )


def restart_warnings(live: Object) -> Iterator[str]:
    spec = live["spec"]
    strategy = spec.get("strategy") or spec.get("updateStrategy") or {}
    if spec.get("replicas") == 0:
        yield "It has 0 replicas, so there is no pod to restart."
    elif spec.get("paused"):
        yield "It is paused, so no pod is replaced until it is resumed."
    elif strategy.get("type") == "OnDelete":
        yield "Its strategy is OnDelete, so no pod is replaced until you delete it."
    elif strategy.get("type") == "Recreate":
        yield "Its strategy is Recreate: all its pods stop before the new ones start, so it is down meanwhile."
    elif partition := field(strategy, "rollingUpdate", "partition"):
        yield f"Its partition is {partition}, so the pods with a lower ordinal are not replaced."
    elif live["kind"] == "StatefulSet" and spec.get("replicas") == 1:
        yield "Its only pod stops before the new one starts, so it is down meanwhile."
    yield from _controller_warnings(live)


def scale_warnings(live: Object, replicas: int, autoscaler: str) -> Iterator[str]:
    if deletes_claims(live, replicas):
        yield "Its whenScaled policy is Delete: the claims of the removed pods are deleted, with their data."
    if replicas == 0:
        yield "With 0 replicas all its pods stop, and it is down until it is scaled up again."
    if autoscaler and replicas == 0:
        yield f"At 0, {autoscaler} may stop scaling it until it is scaled up by hand."
    elif autoscaler:
        yield f"It is scaled by {autoscaler}, which will override this count."
    yield from _controller_warnings(live)


def deletes_claims(live: Object, replicas: int) -> bool:
    spec = live["spec"]
    policy = field(spec, "persistentVolumeClaimRetentionPolicy", "whenScaled")
    return policy == "Delete" and bool(spec.get("volumeClaimTemplates")) and replicas < spec["replicas"]


def _controller_warnings(live: Object) -> Iterator[str]:
    if controller := controller_of(live):
        yield f"It is controlled by {controller['kind']} {controller['name']}, which may undo this."


def deletion_effect(pod: Object) -> str:
    controller = controller_of(pod)
    if controller is None or controller["kind"] == "Job":
        return ""
    return f"{controller['kind']} {controller['name']} starts another in its place."


def deletion_warnings(pod: Object, *, is_resource: bool) -> Iterator[str]:
    controller = controller_of(pod)
    if controller is None:
        yield "It has no controller, so it won't come back."
    elif controller["kind"] == "Job" and field(pod, "status", "phase") in ("Succeeded", "Failed"):
        yield "It has ended, so it won't come back, and its log is deleted with it."
    elif controller["kind"] == "Job":
        yield f"Job {controller['name']} may count this as a failure, and retries only within its backoffLimit."
    if is_resource:
        yield "The stack declares this pod, so it will show as missing."


def run_warnings(cron_job: Object) -> Iterator[str]:
    spec = cron_job["spec"]
    if spec.get("suspend"):
        yield "The CronJob is suspended. This Job runs all the same, and the schedule stays suspended."
    if (policy := spec.get("concurrencyPolicy", "Allow")) != "Allow":
        yield f"Its concurrencyPolicy, {policy}, doesn't apply to this Job, which may overlap with another."
