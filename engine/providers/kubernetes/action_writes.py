"""The request of each action, for real or as a dry run. Each is for one UID, and is safe to repeat."""

import re
from datetime import UTC, datetime
from itertools import count

from engine.kube.client import ApiError, ApiResource, KubeClient, Object
from engine.model.action import changed_since_asked
from engine.model.errors import OutcomeUnknownError, StackdeckError
from engine.model.parts import is_part
from engine.model.paths import value_at, with_value
from engine.model.record import Record
from engine.model.values import reveal
from engine.providers.kubernetes.action_objects import label_of, path_of
from engine.providers.kubernetes.manifest import field
from engine.providers.kubernetes.ownership import RESTART_MANAGER, SCALE_MANAGER
from engine.providers.kubernetes.refusals import is_not_the_same_object

_MANAGER = "stackdeck-action"
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_OWN_RESTARTED_AT = "stackdeck.dev/restartedAt"
_JOBS = ApiResource("batch/v1", "jobs", namespaced=True)
_SCALE_ATTEMPTS = 8
_RBAC_DENIAL = re.compile(r'User "(?P<user>.*)" cannot (?P<verb>\w+) resource "(?P<resource>[^"]+)"')


def explained(error: ApiError, word: str, label: str) -> StackdeckError:
    """Say why the server refused. `word` and `label` are the action's verb and object."""
    if denial := _RBAC_DENIAL.search(error.text) if error.code == 403 else None:
        return StackdeckError(
            f"you may not {word} {label}",
            hint=f'Nothing was changed. {denial["user"]} needs a role that allows "{denial["verb"]}" '
            f"on {denial['resource']} in that namespace.",
        )
    if error.code == 404 or is_not_the_same_object(error):
        if error.follows_lost_answer:
            return OutcomeUnknownError(f"the answer was lost, and {label} has been deleted or replaced since")
        return changed_since_asked(label, "deleted or replaced")
    return (
        error if error.code == 401 else StackdeckError(f"the cluster refuses to {word} {label}: {error.text}")
    )


async def restart(api: KubeClient, live: Object, declared: Record, *, dry_run: bool) -> None:
    metadata, manager = _restart_mark(declared)
    patch = {"metadata": {"uid": live["metadata"]["uid"]}, "spec": {"template": {"metadata": metadata}}}
    await api.merge(path_of(live), patch, manager, dry_run=dry_run)


def _restart_mark(declared: Record) -> tuple[Object, str]:
    """Choose a change of the pod template's metadata that is no drift and that updates keep, and its manager.

    Only kubectl's annotation is no drift when it is set by hand. The time has fractions of a second, so that two
    restarts in a row are both changes.
    """
    now = datetime.now(UTC)
    taken = reveal(value_at(declared.inputs, ("spec", "template", "metadata", "annotations")))
    if taken is None and is_part(declared):
        # Where a chart renders `annotations: null`, each helm upgrade removes all annotations.
        return {"labels": {_OWN_RESTARTED_AT: f"{now:%Y%m%dT%H%M%S.%fZ}"}}, _MANAGER
    if not isinstance(taken, dict) or _RESTARTED_AT not in taken:
        return {"annotations": {_RESTARTED_AT: now.isoformat()}}, RESTART_MANAGER
    names = (f"{_OWN_RESTARTED_AT}-{number}" for number in count(1))
    return {"annotations": {next(each for each in names if each not in taken): now.isoformat()}}, _MANAGER


async def scale(api: KubeClient, live: Object, replicas: int, *, dry_run: bool) -> Object:
    """Set the count, if it is still that of `live`, and return the object.

    The write is for one version of the object. A rollout changes the status all the time, so it is tried again.
    """
    uid, before, may_be_done = live["metadata"]["uid"], live["spec"]["replicas"], False
    for _ in range(_SCALE_ATTEMPTS):
        try:
            return await _set_replicas(api, live, replicas, dry_run=dry_run)
        except ApiError as error:
            if error.code != 409:
                raise
            may_be_done |= error.follows_lost_answer
        now = await api.get(path_of(live))
        if now is None or now["metadata"]["uid"] != uid:
            raise changed_since_asked(label_of(live), "deleted or replaced")
        if may_be_done and now["spec"]["replicas"] == replicas:
            return now
        if now["spec"]["replicas"] != before:
            if may_be_done:
                raise OutcomeUnknownError(f"the answer was lost, and {label_of(live)} has been scaled since")
            raise changed_since_asked(label_of(live), f"scaled to {now['spec']['replicas']}")
        live = now
    raise StackdeckError(f"{label_of(live)} keeps changing", hint="Nothing was changed. Try again.")


async def _set_replicas(api: KubeClient, live: Object, replicas: int, *, dry_run: bool) -> Object:
    """Patch the object itself if that is allowed: through `/scale`, the author of an unowned count is not recorded."""
    metadata = {key: live["metadata"][key] for key in ("uid", "resourceVersion")}
    patch = {"metadata": metadata, "spec": {"replicas": replicas}}
    try:
        return await api.merge(path_of(live), patch, SCALE_MANAGER, dry_run=dry_run)
    except ApiError as error:
        if not (error.code == 403 and _RBAC_DENIAL.search(error.text)):
            raise
    await api.merge(f"{path_of(live)}/scale", patch, SCALE_MANAGER, dry_run=dry_run)
    return dict(with_value(live, ("spec", "replicas"), replicas))


async def delete_pod(api: KubeClient, pod: Object, *, dry_run: bool) -> None:
    options = {"preconditions": {"uid": pod["metadata"]["uid"]}, "dryRun": ["All"] if dry_run else []}
    try:
        await api.delete(path_of(pod), options)
    except ApiError as error:
        if not error.follows_lost_answer:
            raise


async def start_job(api: KubeClient, cron_job: Object, name: str, *, dry_run: bool) -> None:
    template, own = cron_job["spec"]["jobTemplate"], cron_job["metadata"]
    owner = {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "name": own["name"],
        "uid": own["uid"],
        "controller": True,
    }
    metadata = {
        "name": name,
        "labels": field(template, "metadata", "labels"),
        "annotations": {
            "cronjob.kubernetes.io/instantiate": "manual",
            **(field(template, "metadata", "annotations") or {}),
        },
        "ownerReferences": [owner],
    }
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": template["spec"]}
    try:
        await api.create(_JOBS.path(own["namespace"]), job, _MANAGER, dry_run=dry_run)
    except ApiError as error:
        # The name is random, so a Job that has it is from the attempt whose answer was lost.
        if not (error.code == 409 and error.follows_lost_answer):
            raise
