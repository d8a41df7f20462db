"""Undoes the drift that a refresh has recorded. Helm alone would leave added fields, and any in a custom resource."""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus
from typing import Final

from engine.kube.client import ApiError
from engine.model.errors import StackdeckError
from engine.model.parts import PARTS, Part, parts_of
from engine.model.paths import with_value
from engine.model.record import Record
from engine.model.values import ABSENT, Props, Value, reveal
from engine.planning.diff import three_way_merge
from engine.providers.base.provider import Progress
from engine.providers.helm.cli import Helm, HelmError
from engine.providers.helm.drift import DriftReader
from engine.providers.helm.records import found_outputs, look_up_for, marked_values
from engine.providers.helm.spec import Spec, normalised
from engine.providers.kubernetes.connection import ClusterConnection
from engine.providers.kubernetes.manifest import field
from engine.providers.kubernetes.release_objects import HELM_MANAGER, OBJECTS, ReleaseObject, release_objects
from engine.support.tasks import uninterrupted

REVISION: Final = "revision"
"""The input in which a refresh notes a revision that someone else has made."""
RENDERED: Final = "__rendered"
"""The output that keeps the parts as helm rendered them, while the recorded parts hold drift."""

_ATTEMPTS = 5


def without_drift(inputs: Props) -> Props:
    return {key: each for key, each in inputs.items() if key not in (OBJECTS, REVISION)}


def rendered_parts(record: Record) -> list[Part]:
    return parts_of(record, RENDERED if RENDERED in record.outputs else PARTS)


def only_reverts(old_inputs: Props, inputs: Props) -> bool:
    """Whether the two differ in nothing but the drift of objects. Undoing that needs no chart."""
    rest = {key: each for key, each in old_inputs.items() if key != OBJECTS}
    return OBJECTS in old_inputs and normalised(rest) == normalised(inputs)


def is_revert(old: Record, new: Record) -> bool:
    return only_reverts(old.inputs, new.inputs) and RENDERED in old.outputs and not old.init_errors


async def revert_release(
    helm: Helm, reader: DriftReader, old: Record, new: Record, progress: Progress
) -> Props:
    """Undo drift with a rollback to the current revision, which writes the same manifest and needs no chart."""
    spec, parts = Spec(new.inputs), rendered_parts(old)
    [drift] = await reader.read([old], None)
    if drift.revision != ():
        raise StackdeckError(f"{spec.id} has been changed with helm", hint="Add --refresh.")
    await revert_objects(helm.cluster.connection, old, parts, changed=False)
    progress.waiting("helm rollback")
    revision = str(int(field(old.outputs, "status", "revision")))
    flags = "--no-hooks", f"--history-max={spec['maxHistory'] or 0}"
    arguments = "rollback", spec.name, revision, *flags, *spec.waiting_flags(new.timeouts.update)

    async def outcome() -> Props:
        if (live := await look_up_for(helm, spec, old)) is None:
            raise StackdeckError(f"{spec.id} was uninstalled during the update", hint="Add --refresh.")
        outputs = found_outputs(spec, live, marked_values(live, new), parts, old)
        return outputs | await reader.baseline(new, parts, drift)

    try:
        await helm.run(*arguments, namespace=spec.namespace)
    except (HelmError, asyncio.CancelledError):
        await progress.written(new.id, await uninterrupted(outcome()))
        raise
    return await outcome()


async def revert_objects(
    connection: ClusterConnection, old: Record, parts: Sequence[Part], *, changed: bool
) -> None:
    """Bring the objects that have drift in `old` to `parts`.

    Call it before helm runs for those whose manifest stays, so that helm waits for them. Call it afterwards for those
    whose manifest has `changed`, so that they never go back to the old one.
    """
    drifted = old.inputs.get(OBJECTS) or {}
    if not drifted:
        return
    found, had, wanted = (
        {each.label: each for each in release_objects(old, its)}
        for its in (parts_of(old), rendered_parts(old), parts)
    )
    for label in sorted(drifted.keys() & found.keys() & had.keys() & wanted.keys()):
        if (reveal(had[label].declared) != reveal(wanted[label].declared)) == changed:
            await _revert(connection, found[label], wanted[label])


async def _revert(connection: ClusterConnection, drifted: ReleaseObject, wanted: ReleaseObject) -> None:
    api, path = await connection.api(), await connection.path(wanted.record)
    for attempt in range(1, _ATTEMPTS + 1):
        if path is None or (live := await api.get(path)) is None:
            return
        target = three_way_merge(reveal(drifted.declared), live, reveal(wanted.declared), by_key=True)
        if not (patch := _merge_patch(live, target)):
            return
        patch = with_value(patch, ("metadata", "resourceVersion"), live["metadata"]["resourceVersion"])
        try:
            await api.merge(path, patch, HELM_MANAGER, dry_run=False)
            return
        except ApiError as error:
            if error.code != HTTPStatus.CONFLICT or attempt == _ATTEMPTS:
                raise StackdeckError(f"can't undo the drift of {wanted.label}: {error.text}") from error


def _merge_patch(live: Value, target: Value) -> Value:
    if not (isinstance(live, dict) and isinstance(target, dict)):
        return target
    return {
        key: _merge_patch(live.get(key), target.get(key))
        for key in live | target
        if live.get(key, ABSENT) != target.get(key, ABSENT)
    }
