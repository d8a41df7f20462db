"""Restarts and scales workloads, deletes pods, and starts Jobs from CronJobs."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from engine.kube.client import ApiError, KubeClient, Object
from engine.model.action import ActionRequest, PreparedAction, Verb
from engine.model.drift import FieldDrift
from engine.model.paths import with_value
from engine.model.plan import Target
from engine.model.record import Record
from engine.providers.kubernetes import action_effects as effects
from engine.providers.kubernetes import action_writes as writes
from engine.providers.kubernetes.action_objects import find_object, label_of
from engine.providers.kubernetes.manifest import Address
from engine.providers.kubernetes.related_objects import autoscaler_of

# A Job's name becomes a label's value, which has at most 63 characters.
_MAX_JOB_PREFIX = 49


@dataclass(frozen=True, slots=True)
class Declared:
    """An object that the stack declares: a resource, or a part of one."""

    record: Record
    drift_of: Callable[[Object], Iterable[FieldDrift]]


async def prepare(
    api: KubeClient, declared: Declared, request: ActionRequest, target: Target
) -> PreparedAction:
    """Read the object, and have the server check the write in a dry run."""
    with _explaining(declared, request):
        live = await find_object(api, declared.record, request)
        action = PreparedAction(request, target, label_of(live), live["metadata"]["uid"])
    with _explaining(declared, request, action.label):
        match request.verb:
            case Verb.RESTART:
                await writes.restart(api, live, declared.record, dry_run=True)
                warnings = tuple(effects.restart_warnings(live))
                effect = (
                    "This is no drift." if warnings else "The pods are replaced in turn. This is no drift."
                )
                return replace(action, effect=effect, warnings=warnings)
            case Verb.SCALE:
                return await _prepare_scale(api, declared, live, action)
            case Verb.DELETE_POD:
                await writes.delete_pod(api, live, dry_run=True)
                warnings = tuple(effects.deletion_warnings(live, is_resource=request.owned is None))
                return replace(action, effect=effects.deletion_effect(live), warnings=warnings)
            case Verb.RUN_NOW:
                job = _job_name(live, suffix := secrets.token_hex(3))
                await writes.start_job(api, live, job, dry_run=True)
                return replace(
                    action,
                    effect=f"The Job {job} starts at once, from the CronJob's template.",
                    warnings=tuple(effects.run_warnings(live)),
                    generation=live["metadata"].get("generation"),
                    job=job,
                    job_suffix=suffix,
                )


async def _prepare_scale(
    api: KubeClient, declared: Declared, live: Object, action: PreparedAction
) -> PreparedAction:
    before, wanted = live["spec"]["replicas"], action.request.replicas
    scaled = await writes.scale(api, live, before if wanted is None else wanted, dry_run=True)
    if wanted is None:
        return replace(action, replicas=before)
    # A dry run leaves the version as it is, and an object with the recorded version is not compared.
    scaled = with_value(scaled, ("metadata", "resourceVersion"), "")
    if not action.request.owned and any(each.field == "spec.replicas" for each in declared.drift_of(scaled)):
        effect = "The count then shows as drift, until it is reverted or accepted."
    else:
        effect = "This count won't show as drift: the state has the same, or doesn't track it."
    return replace(
        action,
        effect=effect,
        warnings=tuple(effects.scale_warnings(live, wanted, await autoscaler_of(api, live))),
        loses_data=effects.deletes_claims(live, wanted),
        replicas=before,
    )


async def run(api: KubeClient, declared: Declared, action: PreparedAction) -> None:
    request = action.request
    with _explaining(declared, request, action.label):
        live = await find_object(api, declared.record, request)
        metadata = live["metadata"]
        action.require_same_object(metadata["uid"], live["spec"].get("replicas"), metadata.get("generation"))
        match request.verb:
            case Verb.RESTART:
                await writes.restart(api, live, declared.record, dry_run=False)
            case Verb.SCALE:
                assert request.replicas is not None
                await writes.scale(api, live, request.replicas, dry_run=False)
            case Verb.DELETE_POD:
                await writes.delete_pod(api, live, dry_run=False)
            case Verb.RUN_NOW:
                await writes.start_job(api, live, _job_name(live, action.job_suffix), dry_run=False)


def _job_name(cron_job: Object, suffix: str) -> str:
    return f"{cron_job['metadata']['name'][:_MAX_JOB_PREFIX].rstrip('.-')}-manual-{suffix}"


@contextmanager
def _explaining(declared: Declared, request: ActionRequest, label: str = "") -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        address, owned = Address.of(declared.record), request.owned
        label = label or (f"{owned.kind} {owned.name}" if owned else f"{address.kind} {address.id}")
        explained = writes.explained(error, request.verb.word, label)
        if explained is error:
            raise
        raise explained from error
