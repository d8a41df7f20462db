"""The provider for resources that are each one whole Kubernetes object."""

from collections.abc import Collection, Container, Hashable, Sequence
from dataclasses import replace
from functools import partial

from engine.kube.client import ApiError, KubeClient, Object
from engine.kube.kubeconfig import kubeconfig_files
from engine.kube.settings import KubeSettings
from engine.model.drift import Drift, FieldDrift
from engine.model.errors import StackdeckError, StackWideError
from engine.model.paths import PropertyPath, value_at, with_value
from engine.model.plan import Dependent, Step, Target
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import ABSENT, UNKNOWN, Props, has_secret
from engine.planning.config_uses import changed_keys
from engine.planning.diff import Diff
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import (
    CreateResult,
    ObjectCache,
    PreviewResult,
    Progress,
    Provider,
    ReadResult,
)
from engine.providers.kubernetes import (
    checks,
    compare,
    drift,
    dropped_fields,
    manifest,
    outputs,
    readiness,
    refusals,
    results,
    webhooks,
)
from engine.providers.kubernetes.connection import ClusterConnection
from engine.providers.kubernetes.declaration import python_declaration
from engine.providers.kubernetes.dependents import find_dependents, list_ahead
from engine.providers.kubernetes.dry_runs import DryRunResult
from engine.providers.kubernetes.manifest import NAME, NAMESPACE, UID, Address, annotation, field
from engine.providers.kubernetes.outputs import DEFAULT_MANAGER, manager_of
from engine.providers.kubernetes.writer import AlreadyExistsError, was_made_by
from engine.support.sources import file_stamp

# How long a create waits for a namespace or a kind that another step is making without a declared dependency.
DEPENDENCY_TIMEOUT_SECONDS = 30.0
_MAX_LOOK_UPS = 20
_NEW_VOLUMES = "under its new name its pods get new, empty volumes; a fixed metadata.name keeps them"


class KubernetesProvider(Provider):
    def __init__(self, settings: KubeSettings) -> None:
        self.settings = settings
        self._stamp = self._kubeconfig_stamps()
        self.connection = ClusterConnection(settings)
        self._pinned_namespace = ""
        self._compared: dict[Urn, tuple[Record, Object, tuple[FieldDrift, ...]]] = {}

    async def api(self) -> KubeClient:
        return await self.connection.api()

    async def default_namespace(self) -> str:
        if self.settings.namespace:
            return self.settings.namespace
        namespace, pinned = (await self.api()).access.namespace, self._pinned_namespace
        if pinned not in ("", namespace):
            raise StackWideError(
                f'the stack is pinned to the default namespace "{pinned}", but the context\'s is "{namespace}"',
                hint=f"Switch the context back, or run `stackdeck config set kubernetes:namespace {pinned}`. "
                "To move the objects that name no namespace, run `stackdeck stack retarget`.",
            )
        return namespace

    def pin_namespace(self, namespace: str) -> None:
        self._pinned_namespace = namespace

    async def target(self) -> Target | None:
        if self.settings.wants_client_side_apply:
            call_context().warn(
                "enableServerSideApply is false, but Stackdeck always applies on the server",
                hint="Fields that others manage are conflicts. enablePatchForce overwrites them.",
            )
        return await self.connection.target()

    async def recognises(self, records: Sequence[Record]) -> bool:
        known = [record for record in records if field(record.outputs, *UID)]
        for record in known[:: len(known) // _MAX_LOOK_UPS + 1]:
            live = await self.connection.live(record)
            if live and live["metadata"]["uid"] == field(record.outputs, *UID):
                return True
        return not known

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        manifest.require_supported(urn, inputs)
        inputs = manifest.named(urn, manifest.normalised(urn, inputs), old_inputs, seed)
        inputs = manifest.with_pulumi_label(inputs, old_inputs)
        if field(inputs, *NAMESPACE):
            return inputs
        if not self.settings.known:
            return dict(with_value(inputs, NAMESPACE, UNKNOWN))
        if not await self.connection.is_namespaced(Record(urn)):
            return inputs
        return dict(with_value(inputs, NAMESPACE, await self.default_namespace()))

    async def diff(self, old: Record, new: Record) -> Diff:
        diff = replace(await self._diff(old, new), loses_data=compare.would_lose_claims(old, new))
        if diff.missing or diff.refusal:
            return diff
        if diff.replaces:
            if call_context().is_preview and self.settings.known and not old.retain_on_delete:
                list_ahead(await self.api(), old)
            return replace(diff, notes=(*diff.notes, _NEW_VOLUMES)) if diff.loses_data else diff
        if await self._is_unready_job(old, new):
            why = ("it has not completed, and has pulumi.com/replaceUnready",)
            return replace(diff, replaces=why, notes=())
        return replace(
            diff, notes=(*await self.reader_notes(replace(new, id=old.id), diff.changed), *diff.notes)
        )

    async def _is_unready_job(self, old: Record, new: Record) -> bool:
        if annotation(new.inputs, "replaceUnready") != "true" or not self.settings.known:
            return False
        if Address.of(new).built_in_kind != "Job":
            call_context().warn("pulumi.com/replaceUnready has no effect here: it is for Jobs")
            return False
        live = await self.connection.live(old)
        return live is not None and not checks.holds(live, "Complete") and not live["spec"].get("suspend")

    async def reader_notes(self, new: Record, changed: Sequence[PropertyPath]) -> tuple[str, ...]:
        """Note which workloads won't see an in-place change to a ConfigMap or Secret."""
        if not self._has_readers(new, changed):
            return ()
        readers = (await self.connection.clients()).readers
        return tuple(await readers.notes(Address.of(new), changed_keys(changed)))

    def _has_readers(self, new: Record, changed: Sequence[PropertyPath]) -> bool:
        is_read = Address.of(new).built_in_kind in ("ConfigMap", "Secret")
        return is_read and self.settings.known and changed_keys(changed) != set()

    async def comparable(self, old: Record, new: Record) -> Props:
        """Normalise the old inputs. In Pulumi's state they may have a Secret's stringData, or lack a namespace."""
        before, address = manifest.normalised(old.urn, old.inputs), Address.of(old)
        if self.settings.known and not await self.connection.is_namespaced(new):
            before = with_value(before, NAMESPACE, value_at(new.inputs, NAMESPACE))
        elif address.namespace and not field(before, *NAMESPACE):
            before = with_value(before, NAMESPACE, address.namespace)
        # Switching between a prefix and the name that was generated from it is not a rename.
        if manifest.name_prefix(before) and field(new.inputs, *NAME):
            before = with_value(before, NAME, address.name)
        elif (prefix := manifest.name_prefix(new.inputs)) and prefix == field(
            before, "metadata", "generateName"
        ):
            before = with_value(before, NAME, ABSENT)
        return before

    async def _diff(self, old: Record, new: Record) -> Diff:
        # Inputs that equal checked ones need no normalising. With a lost cluster, the attempt reports that.
        is_as_checked = old.inputs == new.inputs and not self.connection.lost
        before = old.inputs if is_as_checked else await self.comparable(old, new)
        diff = compare.local_diff(replace(old, inputs=before), new, self.settings.mutable_kinds)
        if (
            not (diff.changed or old.init_errors)
            or (diff.replaces and not diff.uncertain)
            or not self.settings.known
        ):
            return diff
        clients = await self.connection.clients()
        if not diff.replaces and self._has_readers(new, diff.changed):
            clients.readers.read_ahead(Address.of(old).namespace)
        dry_run = await clients.dry_runs.run(replace(new, id=old.id), old)
        if dry_run.missing:
            return replace(diff, missing=True)
        if dry_run.immutable and not Address.of(new).built_in_kind:
            # Only its operator knows what deleting a custom resource destroys.
            return replace(diff, refusal=dry_run.refusal)
        if immutable := dry_run.immutable or compare.stays_headless(before, new, dry_run.answer):
            return compare.as_replacement(diff, immutable)
        if dry_run.answer and diff.changed and compare.only_zero_values(diff, before, new.inputs):
            answer = outputs.outputs_of(dry_run.answer, new, "")
            if outputs.agree_at(diff.changed, old.outputs, answer):
                return Diff(delete_first=diff.delete_first)
        if dry_run.answer:
            own = (manager_of(old), *dropped_fields.PULUMI_MANAGERS)
            diff = replace(
                diff, notes=tuple(compare.retained_field_notes(diff, before, new, dry_run.answer, own))
            )
        return diff

    async def prepare_create(self, new: Record, seed: str) -> Record:
        name = manifest.name_of(new.inputs, seed)
        namespace = (
            field(new.inputs, *NAMESPACE)
            if not self.settings.known or await self.connection.is_namespaced(new)
            else ""
        )
        known = self.settings.known and UNKNOWN not in (name, namespace)
        id_ = Address("", "", namespace or "", name).id if known else ""
        return replace(
            new, id=id_, outputs={outputs.MANAGER: f"{DEFAULT_MANAGER}-{manifest.suffix(seed, 'manager')}"}
        )

    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        dry_run = DryRunResult(unchecked="its provider's settings are not known yet")
        if self.settings.known:
            dry_run = await (await self.connection.clients()).dry_runs.run(new, old, vacated=vacated)
        notes = dry_run.all_notes
        if dry_run.answer and (altered := results.altered_fields(new, dry_run.answer, {})):
            notes += (f"the server stores another value than is declared, in {', '.join(altered)}",)
        if manifest.name_prefix(new.inputs):
            new = replace(new, inputs=with_value(new.inputs, NAME, Address.of(new).name or UNKNOWN))
        if old is None and any(has_secret(value_at(new.inputs, path)) for path in (NAME, NAMESPACE)):
            notes += ("its name or namespace is a secret, but is stored and shown in the clear as its id",)
        return PreviewResult(
            outputs.expected_outputs(new, old, dry_run.answer), notes, dry_run.lacks, bool(dry_run.unchecked)
        )

    async def create(self, new: Record, progress: Progress) -> CreateResult:
        clients, address = await self.connection.clients(), Address.of(new)
        lacking = ""
        custom = readiness.timeout_of(new, new.timeouts.create, default=0)
        time_limit = max(DEPENDENCY_TIMEOUT_SECONDS, custom)
        async for _ in readiness.poll(time_limit):
            if lacking:
                progress.waiting(f"waiting for {lacking}")
            resource = await clients.api.resource(address.api_version, address.kind)
            if resource is None:
                lacking = f"the kind {address.kind} in {address.api_version}"
                continue
            # Until its CRD existed, the kind was assumed to be namespaced.
            address = address if resource.namespaced else replace(address, namespace="")
            new, path = replace(new, id=address.id), resource.path(address.namespace, address.name)
            try:
                applied = await webhooks.when_answered(
                    partial(clients.writer.create, path, new), custom, progress.waiting
                )
            except AlreadyExistsError as error:
                if not error.terminating:
                    raise
                lacking = "its name, held by an object that is being deleted"
            except ApiError as error:
                if namespace := refusals.missing_namespace(error, address):
                    lacking = namespace.description
                elif "error looking up service account" in error.text:
                    lacking = "its service account"
                else:
                    raise await refusals.explain(error, address, clients.api) from error
            else:
                return CreateResult(
                    new.id, await self.connection.settle(path, applied, new, new.timeouts.create, progress)
                )
        raise StackdeckError(
            f"timed out after {time_limit:g} s waiting for {lacking}",
            hint="Check the spelling. If another resource creates it, add that one to depends_on.",
        )

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        clients, path = await self.connection.clients(), await self.connection.path(new)
        if path is None:
            raise StackdeckError(
                f"the cluster no longer serves {new.urn.kind} in {Address.of(new).api_version}"
            )
        custom = readiness.timeout_of(new, new.timeouts.update, default=0)
        try:
            applied = await webhooks.when_answered(
                partial(clients.writer.update, path, old, new), custom, progress.waiting
            )
        except ApiError as error:
            raise await refusals.explain(error, Address.of(new), clients.api) from error
        applied.warn_of_resets()
        return await self.connection.settle(
            path, applied, replace(new, outputs=old.outputs), new.timeouts.update, progress
        )

    async def delete(self, old: Record, progress: Progress) -> None:
        api, path = await self.api(), await self.connection.path(old)
        if path is None:
            return
        uid = field(old.outputs, *UID)
        policy = annotation(old.inputs, "deletionPropagationPolicy") or "foreground"
        options = {"propagationPolicy": policy.title(), "preconditions": {"uid": uid} if uid else {}}
        custom = readiness.timeout_of(old, old.timeouts.delete, default=0)
        try:
            # A delete that reports waiting counts as accepted, which this one isn't yet.
            await webhooks.when_answered(partial(api.delete, path, options), custom)
        except ApiError as error:
            if error.code != 404 and not refusals.is_not_the_same_object(error):
                raise
            # An attempt whose answer was lost may have begun the deletion.
            if not error.follows_lost_answer:
                return
        if readiness.awaits_deletion(old):
            await readiness.until_gone(
                api, path, uid, readiness.timeout_of(old, old.timeouts.delete), progress
            )

    async def read(self, record: Record, *, is_patch: bool = False) -> ReadResult | None:
        if "/" not in record.id and await self.connection.is_namespaced(record):
            record = replace(record, id=f"{await self.default_namespace()}/{record.id}")
        live = await self.connection.live(record)
        if live is None or "deletionTimestamp" in live["metadata"]:
            return (
                ReadResult(record.id, record.inputs, record.outputs) if drift.is_expired_job(record) else None
            )
        if drift.is_as_recorded(record, live):
            return ReadResult(record.id, record.inputs, record.outputs, ours=was_made_by(live, record))
        if record.inputs:
            normal = replace(record, inputs=manifest.normalised(record.urn, record.inputs))
            inputs = drift.drifted_inputs(normal, live, with_additions=not is_patch)
            inputs = record.inputs if inputs == normal.inputs else inputs
        else:
            inputs = outputs.imported_inputs(record, live)
        manager = manager_of(record)
        found = outputs.outputs_of(live, replace(record, inputs=inputs), manager)
        return ReadResult(record.id, inputs, found, ours=was_made_by(live, record))

    async def find_drift(
        self, records: Sequence[Record], cache: ObjectCache | None
    ) -> Sequence[Drift] | None:
        """`records` are whole objects or patches."""
        found = []
        objects = await self.connection.current([manifest.patched(each) for each in records], cache)
        for record, live in zip(records, objects, strict=True):
            if live is None:
                if not drift.is_expired_job(record):
                    found.append(Drift(record.urn, missing=True))
            elif fields := self._drifted_fields(record, live, remember=cache is not None):
                found.append(Drift(record.urn, fields))
        return found

    def _drifted_fields(self, record: Record, live: Object, *, remember: bool) -> tuple[FieldDrift, ...]:
        """Return the drifted fields. A watch returns the same instance until it changes, so this is cached."""
        known = self._compared.get(record.urn)
        if known and known[0] is record and known[1] is live:
            return known[2]
        fields = drift.drifted_fields(record, live)
        if remember:
            self._compared[record.urn] = record, live, fields
        return fields

    async def dependents(
        self, records: Sequence[Record], released: Container[Hashable]
    ) -> Sequence[Sequence[Dependent]]:
        return await find_dependents(await self.api(), records, released)

    def check_result(self, planned: Step, result: Record) -> None:
        results.check_result(planned, result)

    def is_steady(self, record: Record) -> bool:
        return annotation(record.inputs, "replaceUnready") != "true"

    def identity(self, record: Record) -> Hashable | None:
        address = Address.of(record)
        return (address.group, address.kind, record.id) if record.id else None

    def supplies(self, record: Record) -> Collection[Hashable]:
        if record.urn.kind == "CustomResourceDefinition":
            spec = field(record.inputs, "spec") or {}
            return [self.identity(record), (field(spec, "group"), field(spec, "names", "kind"))]
        return [self.identity(record)]

    def requires(self, record: Record) -> Collection[Hashable]:
        address = Address.of(record)
        return [("", "Namespace", address.namespace), (address.group, address.kind)]

    def holds_data(self, record: Record) -> bool:
        return manifest.holds_data(record)

    def declaration(self, record: Record) -> str:
        return python_declaration(record)

    def outdated(self) -> bool:
        return self._stamp != self._kubeconfig_stamps()

    def forget(self) -> None:
        self._compared.clear()
        self.connection.forget()

    def close(self) -> None:
        self.connection.close()

    def _kubeconfig_stamps(self) -> object:
        return {path: file_stamp(path) for path in kubeconfig_files(self.settings)}
