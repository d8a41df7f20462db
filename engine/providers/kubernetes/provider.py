"""The provider interface, over one cluster."""

import asyncio
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace

from engine.model.errors import StackdeckError
from engine.model.paths import value_at, with_value
from engine.model.plan import Target
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import UNKNOWN, Props, has_secret
from engine.planning.diff import Diff
from engine.providers.base import Forecast, Found, Made, Progress, Provider
from engine.providers.kubernetes import compare, manifest, outputs, readiness, refusals
from engine.providers.kubernetes.api import Api, ApiError, Object
from engine.providers.kubernetes.declaration import python_declaration
from engine.providers.kubernetes.dry_runs import DryRuns
from engine.providers.kubernetes.kubeconfig import kubeconfig_files, load_access
from engine.providers.kubernetes.manifest import NAME, NAMESPACE, Address, annotation, field
from engine.providers.kubernetes.settings import Settings
from engine.providers.kubernetes.writer import (
    DEFAULT_MANAGER,
    AlreadyExistsError,
    Writer,
    manager_of,
    was_made_by,
)

_HOLD_DATA = {"PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"}
# How long a create waits for a namespace or a kind that another step is making without a declared dependency.
_PATIENCE = 30.0
_MOST_LOOK_UPS = 20


@dataclass(frozen=True, slots=True)
class _Connection:
    api: Api
    writer: Writer
    dry_runs: DryRuns


class KubernetesProvider(Provider):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._stamp = self._file_stamp()
        self._connecting = asyncio.Lock()
        self._connection: _Connection | None = None
        self._target: Target | None = None

    async def _connect(self) -> _Connection:
        async with self._connecting:
            if self._connection is None:
                api = Api(await asyncio.to_thread(load_access, self.settings))
                force = self.settings.patch_force
                self._connection = _Connection(
                    api, Writer(api, force=force, dry_run=False), DryRuns(api, force=force)
                )
        return self._connection

    async def api(self) -> Api:
        return (await self._connect()).api

    async def default_namespace(self) -> str:
        return self.settings.namespace or (await self.api()).access.namespace

    async def target(self) -> Target | None:
        if self._target is None and self.settings.known:
            api = (await self._connect()).api
            try:
                uid = (
                    (await api.get("/api/v1/namespaces/kube-system") or {}).get("metadata", {}).get("uid", "")
                )
            except ApiError as error:
                if error.code != 403:
                    raise
                uid = ""
            label = f"{api.access.context} ({api.access.server})"
            self._target = Target(
                uid, api.access.address, "sandbox (pods simulated)" if self.settings.sandbox else label
            )
        return self._target

    async def recognises(self, records: Sequence[Record]) -> bool:
        known = [record for record in records if field(record.outputs, "metadata", "uid")]
        for record in known[:: len(known) // _MOST_LOOK_UPS + 1]:
            live = await self._live(record)
            if live and live["metadata"]["uid"] == field(record.outputs, "metadata", "uid"):
                return True
        return not known

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        manifest.require_supported(urn, inputs)
        inputs = manifest.named(urn, manifest.normalised(urn, inputs), old_inputs, seed)
        if field(inputs, *NAMESPACE):
            return inputs
        if not self.settings.known:
            return dict(with_value(inputs, NAMESPACE, UNKNOWN))
        namespace = await self.default_namespace()
        return (
            dict(with_value(inputs, NAMESPACE, namespace)) if await self._namespaced(Record(urn)) else inputs
        )

    async def diff(self, old: Record, new: Record) -> Diff:
        diff = await self._diff(old, new)
        return replace(diff, notes=(*diff.notes, *compare.lost_claims(diff, old, new)))

    async def _diff(self, old: Record, new: Record) -> Diff:
        # Pulumi's state may hold a Secret's stringData, or an object without its namespace.
        before = manifest.normalised(old.urn, old.inputs)
        if self.settings.known and not await self._namespaced(new):
            before = with_value(before, NAMESPACE, value_at(new.inputs, NAMESPACE))
        elif (namespace := Address.of(old).namespace) and not field(before, *NAMESPACE):
            before = with_value(before, NAMESPACE, namespace)
        diff = compare.local_diff(replace(old, inputs=before), new, self.settings.mutable_kinds)
        if not diff.changed or (diff.replaces and not diff.uncertain) or not self.settings.known:
            return diff
        trial = await (await self._connect()).dry_runs.run(replace(new, id=old.id), old)
        if trial.immutable:
            return compare.as_replacement(diff, trial.immutable)
        if trial.answer and compare.only_zero_values(diff, before, new.inputs):
            answer = outputs.outputs_of(trial.answer, new, "")
            if outputs.content(answer) == outputs.content(old.outputs):
                return Diff(delete_first=diff.delete_first)
        if trial.answer:
            diff = replace(diff, notes=(*diff.notes, *compare.survivors(diff, before, new, trial.answer)))
        return diff

    async def intend(self, new: Record, seed: str) -> Record:
        name = field(new.inputs, *NAME)
        namespace = (
            field(new.inputs, *NAMESPACE) if not self.settings.known or await self._namespaced(new) else ""
        )
        known = self.settings.known and UNKNOWN not in (name, namespace)
        id_ = Address("", "", namespace or "", name).id if known else ""
        return replace(
            new, id=id_, outputs={outputs.MANAGER: f"{DEFAULT_MANAGER}-{manifest.suffix(seed, 'manager')}"}
        )

    async def forecast(self, new: Record, old: Record | None, *, vacated: bool = False) -> Forecast:
        if not self.settings.known:
            note = "not checked by the server: its provider's settings are not known yet"
            return Forecast(outputs.expected_outputs(new, old, None), (note,))
        trial = await (await self._connect()).dry_runs.run(new, old, vacated=vacated)
        notes: tuple[str, ...] = (f"not checked by the server: {trial.unchecked}",) if trial.unchecked else ()
        if old is None and any(has_secret(value_at(new.inputs, path)) for path in (NAME, NAMESPACE)):
            notes += ("its name or namespace is a secret, but is stored and shown in the clear as its id",)
        return Forecast(outputs.expected_outputs(new, old, trial.answer), notes, trial.lacks)

    async def create(self, new: Record, progress: Progress) -> Made:
        connection, address = await self._connect(), Address.of(new)
        lacking = ""
        async for _ in readiness.turns(_PATIENCE):
            if lacking:
                progress.waiting(f"waiting for {lacking}")
            resource = await connection.api.resource(address.api_version, address.kind)
            if resource is None:
                lacking = f"the kind {address.kind} in {address.api_version}"
                continue
            # Until its CRD came, the kind was taken to be namespaced.
            address = address if resource.namespaced else replace(address, namespace="")
            new, path = replace(new, id=address.id), resource.path(address.namespace, address.name)
            try:
                live = await connection.writer.create(path, new)
            except AlreadyExistsError as error:
                if not error.terminating:
                    raise
                lacking = "the name, which an object that is being deleted still has"
            except ApiError as error:
                if namespace := refusals.missing_namespace(error, address):
                    lacking = namespace.description
                elif "error looking up service account" in error.text:
                    lacking = "its service account"
                else:
                    raise await refusals.explain(error, address, connection.api) from error
            else:
                return Made(new.id, await self._settle(path, live, new, new.timeouts.create, progress))
        raise StackdeckError(
            f"waited {_PATIENCE:g} s in vain for {lacking}",
            hint="Check the spelling. If another resource makes it, name that one in depends_on.",
        )

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        connection, path = await self._connect(), await self._path(new)
        if path is None:
            raise StackdeckError(
                f"the cluster no longer serves {new.urn.kind} in {Address.of(new).api_version}"
            )
        try:
            live = await connection.writer.update(path, old, new)
        except ApiError as error:
            raise await refusals.explain(error, Address.of(new), connection.api) from error
        return await self._settle(
            path, live, replace(new, outputs=old.outputs), new.timeouts.update, progress
        )

    async def _settle(
        self, path: str, live: Object, new: Record, timeout: float, progress: Progress
    ) -> Props:
        if readiness.is_awaited(live) and annotation(new.inputs, "skipAwait") != "true":
            await progress.written(new.id, outputs.outputs_of(live, new, manager_of(new)))
            api = (await self._connect()).api
            live = await readiness.until_ready(api, path, live, _timeout(new, timeout), progress)
        return outputs.outputs_of(live, new, manager_of(new))

    async def delete(self, old: Record, progress: Progress) -> None:
        api, path = (await self._connect()).api, await self._path(old)
        if path is None:
            return
        uid = field(old.outputs, "metadata", "uid")
        policy = annotation(old.inputs, "deletionPropagationPolicy") or "foreground"
        try:
            await api.delete(
                path, {"propagationPolicy": policy.title(), "preconditions": {"uid": uid} if uid else {}}
            )
        except ApiError as error:
            if error.code == 404 or refusals.is_not_the_same_object(error):
                return
            raise
        if annotation(old.inputs, "skipAwait") != "true":
            await readiness.until_gone(api, path, uid, _timeout(old, old.timeouts.delete), progress)

    async def read(self, record: Record) -> Found | None:
        if "/" not in record.id and await self._namespaced(record):
            record = replace(record, id=f"{await self.default_namespace()}/{record.id}")
        live = await self._live(record)
        if live is None or "deletionTimestamp" in live["metadata"]:
            return None
        if record.inputs:
            normal = replace(record, inputs=manifest.normalised(record.urn, record.inputs))
            inputs = outputs.drifted_inputs(normal, live)
            inputs = record.inputs if inputs == normal.inputs else inputs
        else:
            inputs = outputs.imported_inputs(record, live)
        manager = manager_of(record)
        found = outputs.outputs_of(live, replace(record, inputs=inputs), manager)
        return Found(record.id, inputs, found, ours=was_made_by(live, manager))

    def identity(self, record: Record) -> Hashable | None:
        address = Address.of(record)
        return (address.group, address.kind, record.id) if record.id else None

    def supplies(self, record: Record) -> Collection[Hashable]:
        if record.urn.kind == "CustomResourceDefinition":
            return [(field(record.inputs, "spec", "group"), field(record.inputs, "spec", "names", "kind"))]
        return [self.identity(record)]

    def holds_data(self, record: Record) -> bool:
        policy = field(record.inputs, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        return Address.of(record).built_in_kind in _HOLD_DATA or policy == "Delete"

    def declaration(self, record: Record) -> str:
        return python_declaration(record)

    def outdated(self) -> bool:
        return self._stamp != self._file_stamp()

    def forget(self) -> None:
        self._target = None
        if self._connection:
            self._connection.api.forget()
            self._connection.dry_runs.forget()

    def close(self) -> None:
        if self._connection:
            self._connection.api.close()

    def _file_stamp(self) -> list[tuple[str, int]]:
        return [
            (str(path), path.stat().st_mtime_ns) for path in kubeconfig_files(self.settings) if path.is_file()
        ]

    async def _namespaced(self, record: Record) -> bool:
        address = Address.of(record)
        resource = await (await self._connect()).api.resource(address.api_version, address.kind)
        return resource is None or resource.namespaced

    async def _path(self, record: Record) -> str | None:
        """None if the cluster has the kind in no version, in which case the object is gone too."""
        api, address = (await self._connect()).api, Address.of(record)
        resource = await api.resource(address.api_version, address.kind)
        if resource is None and address.group:
            for version in (await api.get(f"/apis/{address.group}") or {}).get("versions", ()):
                resource = resource or await api.resource(version["groupVersion"], address.kind)
        return resource.path(address.namespace, address.name) if resource and address.name else None

    async def _live(self, record: Record) -> Object | None:
        path = await self._path(record)
        return await (await self._connect()).api.get(path) if path else None


def _timeout(record: Record, custom: float) -> float:
    return custom or float(annotation(record.inputs, "timeoutSeconds") or readiness.DEFAULT_TIMEOUT)
