"""`*Patch` resources: some fields of an object that is someone else's, under a field manager of their own.

A patch never creates, replaces or deletes its object.
"""

import re
from collections.abc import Collection, Hashable
from dataclasses import replace

from engine.kube.client import ApiError, Object
from engine.model.errors import StackdeckError
from engine.model.paths import format_path, overlaps, value_at, with_value
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props, Secret, carry_secrets, has_unknown, map_leaves
from engine.planning.diff import Diff
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import (
    CreateResult,
    MissingDependency,
    PreviewResult,
    Progress,
    Provider,
    ReadResult,
)
from engine.providers.kubernetes import compare, manifest, outputs, readiness, refusals, webhooks
from engine.providers.kubernetes.conflicts import ConflictError
from engine.providers.kubernetes.dry_runs import DryRunResult
from engine.providers.kubernetes.manifest import NAME, NAMESPACE, Address, field, patched
from engine.providers.kubernetes.outputs import manager_of
from engine.providers.kubernetes.patch_removal import release_fields
from engine.providers.kubernetes.provider import DEPENDENCY_TIMEOUT_SECONDS, KubernetesProvider
from engine.providers.kubernetes.writer import Writer


class Patches(Provider):
    def __init__(self, objects: KubernetesProvider) -> None:
        self._objects = objects
        self._connection = objects.connection

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        if not field(inputs, *NAME):
            raise StackdeckError("a patch needs the metadata.name of the object that it patches")
        return await self._objects.check(patched(Record(urn, inputs=inputs)).urn, inputs, None, seed)

    async def diff(self, old: Record, new: Record) -> Diff:
        old, new = patched(old), patched(new)
        before = await self._objects.comparable(old, new)
        changed = compare.local_diff(replace(old, inputs=before), new, frozenset()).changed
        if moves := [path for path in changed if overlaps(NAME, path) or overlaps(NAMESPACE, path)]:
            is_open = all(has_unknown(value_at(new.inputs, path)) for path in moves)
            return Diff(changed, tuple(map(format_path, moves)), is_open, delete_first=is_open)
        # A second manager could not set other values while the first holds the fields.
        return Diff(changed, delete_first=True, notes=await self._objects.reader_notes(new, changed))

    async def prepare_create(self, new: Record, seed: str) -> Record:
        # A conflict names the manager, so it says which patch it is.
        name = re.sub(r"[^\w.-]", "-", new.urn.name, flags=re.ASCII)[:60]
        manager = f"stackdeck-patch-{name}-{manifest.suffix(seed, 'manager')}"
        id_ = (await self._objects.prepare_create(patched(new), seed)).id
        return replace(new, id=id_, outputs={outputs.MANAGER: manager})

    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        new, old = patched(replace(new, outputs=(old or new).outputs)), old and patched(old)
        dry_run = await self._try(new, old, vacated=vacated)
        expected = outputs.expected_outputs(new, old, dry_run.answer) | {outputs.MANAGER: manager_of(new)}
        return PreviewResult(_concealed(expected, old), dry_run.all_notes, dry_run.lacks)

    async def _try(self, new: Record, old: Record | None, *, vacated: bool) -> DryRunResult:
        if not self._connection.settings.known:
            return DryRunResult(unchecked="its provider's settings are not known yet")
        if not new.id or has_unknown(new.inputs):
            return DryRunResult(unchecked="some of its values are not known yet")
        api, path, address = await self._connection.api(), await self._connection.path(new), Address.of(new)
        try:
            if path is None or (live := await api.get(path)) is None:
                lack = MissingDependency(self._objects.identity(new), f"the {address.kind} {address.id}")
                return DryRunResult(unchecked=f"{lack.description} doesn't exist yet", lacks=lack)
            applied = await Writer(api, self._connection.settings, dry_run=True).patch(path, live, old, new)
        except ConflictError:
            if vacated:
                return DryRunResult(unchecked="the patch that it replaces still holds its fields")
            raise
        except ApiError as error:
            if refusals.is_inconclusive(error):
                return DryRunResult(unchecked=error.text)
            raise await refusals.explain(error, address, api) from error
        return DryRunResult(applied.as_recorded(applied.live), notes=applied.notes)

    async def create(self, new: Record, progress: Progress) -> CreateResult:
        new = patched(new)
        path, live = await self._await_object(new, new.timeouts.create, progress)
        # Until its CRD existed, the kind was assumed to be namespaced.
        new = replace(new, id=replace(Address.of(new), namespace=live["metadata"].get("namespace", "")).id)
        return CreateResult(new.id, await self._write(path, live, None, new, progress))

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        old, new = patched(old), patched(replace(new, outputs=old.outputs))
        path, live = await self._await_object(new, new.timeouts.update, progress)
        return await self._write(path, live, old, new, progress)

    async def _await_object(self, new: Record, timeout: float, progress: Progress) -> tuple[str, Object]:
        """Wait for the object to exist, since another step or an operator may be creating it."""
        what = f"the {new.urn.kind} {new.id}"
        limit = readiness.timeout_of(new, timeout, default=DEPENDENCY_TIMEOUT_SECONDS)
        async for _ in readiness.poll(limit):
            path = await self._connection.path(new)
            live = await (await self._connection.api()).get(path) if path else None
            if path and live and "deletionTimestamp" not in live["metadata"]:
                return path, live
            progress.waiting(f"waiting for {what}")
        raise StackdeckError(
            f"timed out after {limit:g} s waiting for {what}: a patch needs an existing object",
            hint="Check the spelling. If another resource creates it, add that one to depends_on.",
        )

    async def _write(
        self, path: str, live: Object, old: Record | None, new: Record, progress: Progress
    ) -> Props:
        clients = await self._connection.clients()
        timeout = new.timeouts.update if old else new.timeouts.create
        try:
            applied = await webhooks.when_answered(
                lambda: clients.writer.patch(path, live, old, new),
                readiness.timeout_of(new, timeout, default=0),
                progress.waiting,
            )
        except ApiError as error:
            raise await refusals.explain(error, Address.of(new), clients.api) from error
        applied.warn_of_resets()
        settled = await self._connection.settle(
            path, applied, new, timeout, _ConcealingProgress(progress, old)
        )
        return _concealed(settled, old)

    async def delete(self, old: Record, progress: Progress) -> None:
        path, api = await self._connection.path(patched(old)), await self._connection.api()
        if path is None:
            return
        timeout = readiness.timeout_of(old, old.timeouts.delete, default=0)
        if needed := await webhooks.when_answered(
            lambda: release_fields(api, path, manager_of(old)), timeout
        ):
            call_context().warn(f"{old.id} requires {', '.join(needed)}, which keeps the patched value")

    async def read(self, record: Record) -> ReadResult | None:
        # The annotations that control a patch are never written, so their absence is not drift.
        written = replace(patched(record), inputs=manifest.without_controls(record.inputs))
        if (found := await self._objects.read(written, is_patch=True)) is None:
            return None
        inputs = found.inputs
        for path in manifest.CONTROLS if record.inputs else ():
            inputs = with_value(inputs, path, value_at(record.inputs, path))
        extras = {"__inputs": inputs, outputs.MANAGER: manager_of(record)}
        return replace(found, inputs=inputs, outputs=_concealed(found.outputs | extras, record))

    def identity(self, record: Record) -> Hashable | None:
        """Identify a patch by its object and its manager, since two under one manager would undo each other."""
        target = self._objects.identity(patched(record))
        return target and (target, manager_of(record))

    def supplies(self, record: Record) -> Collection[Hashable]:
        return ()


def _concealed(found: Props, before: Record | None) -> Props:
    """Mark the known secrets in the outputs, which are the whole object and may hold another resource's secrets."""
    holds_secret = call_context().holds_secret
    marked = {
        key: item
        if key.startswith("__")
        else map_leaves(
            item, lambda leaf: Secret(leaf) if isinstance(leaf, str) and holds_secret(leaf) else leaf
        )
        for key, item in found.items()
    }
    earlier = (
        {key: item for key, item in before.outputs.items() if not key.startswith("__")} if before else {}
    )
    return dict(carry_secrets(marked, earlier))


class _ConcealingProgress(Progress):
    """Marks the secrets in the outputs that are recorded during the wait."""

    def __init__(self, progress: Progress, old: Record | None) -> None:
        self._progress = progress
        self._old = old

    def waiting(self, status: str) -> None:
        self._progress.waiting(status)

    async def written(self, id_: str, outputs: Props) -> None:
        await self._progress.written(id_, _concealed(outputs, self._old))
