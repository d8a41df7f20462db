"""`helm.v3.Release`: a real release, which helm installs, upgrades and uninstalls."""

import asyncio
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace

from engine.model.drift import Drift, FieldDrift
from engine.model.errors import StackdeckError
from engine.model.parts import PARTS, PARTS_BEFORE, Part, parts_of
from engine.model.paths import PropertyPath, format_path, parse_path, value_at
from engine.model.plan import RESOLVED
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import ABSENT, UNKNOWN, Props, has_secret, has_unknown, reveal
from engine.planning.diff import Diff, changed_paths
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import (
    CreateResult,
    MissingDependency,
    ObjectCache,
    PreviewResult,
    Progress,
    Provider,
    ReadResult,
)
from engine.providers.helm.capabilities import adds_apis
from engine.providers.helm.charts import Chart, Charts
from engine.providers.helm.cli import Helm, HelmError
from engine.providers.helm.command_choice import choose_command
from engine.providers.helm.contents import Contents, Draft, is_certain
from engine.providers.helm.deployer import Deployer
from engine.providers.helm.drift import DriftReader, ReleaseDrift
from engine.providers.helm.installed import InstalledRelease
from engine.providers.helm.records import (
    address_of,
    expected_outputs,
    found_outputs,
    is_the_same,
    listed,
    look_up_for,
    mark_of,
    marked_values,
    parts_in,
)
from engine.providers.helm.rendering import Renderer, digest_of, warn_of_later_render
from engine.providers.helm.reverting import (
    RENDERED,
    REVISION,
    is_revert,
    only_reverts,
    rendered_parts,
    revert_release,
    without_drift,
)
from engine.providers.helm.spec import DEFAULT_TIMEOUT, Spec, normalised
from engine.providers.helm.values import merged_values
from engine.providers.kubernetes.manifest import field, suffix
from engine.providers.kubernetes.manifests.members import Identity, defined_kind
from engine.providers.kubernetes.release_objects import BASELINE, OBJECTS, release_objects

_MAX_NAMED = 3


class Releases(Provider):
    def __init__(self, helm: Helm, charts: Charts, renderer: Renderer) -> None:
        self._helm = helm
        self._cluster = helm.cluster
        self._charts = charts
        self._contents = Contents(helm, renderer)
        self._discovery = renderer.discovery
        self._seen: dict[str, InstalledRelease | None] = {}
        self._seen_with: dict[str, Sequence[FieldDrift] | None] = {}
        """The drift of each release's revision when helm was last asked about it."""
        self._drift = DriftReader(helm)
        self._deployer = Deployer(helm, self._contents, self._drift)
        self._cache: ObjectCache | None = None

    def forget(self) -> None:
        self._helm.forget()
        self._seen.clear()
        self._seen_with.clear()
        self._drift.forget()
        self._cache = None
        self._charts.forget()
        self._contents.forget()

    # Planning

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        inputs = without_drift(inputs)
        if old_inputs and RESOLVED in inputs and only_reverts(old_inputs, inputs):
            return inputs
        checked = normalised(
            inputs | {"values": await merged_values(inputs, self._helm.folder), "valueYamlFiles": None}
        )
        if "chart" not in checked:
            raise StackdeckError("it has no chart input")
        checked.setdefault("name", (old_inputs or {}).get("name") or f"{urn.name}-{suffix(seed, 'name')}")
        if "namespace" not in checked:
            checked["namespace"] = (
                await self._cluster.default_namespace() if self._cluster.settings.known else UNKNOWN
            )
        if not Spec(checked)["skipAwait"]:
            checked.setdefault("timeout", DEFAULT_TIMEOUT)
        spec = Spec(checked)
        if spec["name"] is not UNKNOWN and not spec.name[0].isalnum():
            raise StackdeckError("a release's name must begin with a letter or a digit")
        if not spec.knows_its_chart:
            return checked | {"version": checked.get("version", UNKNOWN)}
        reference = await asyncio.to_thread(spec.reference, self._helm.folder)
        chart = await self._charts.find(reference)
        # Only a rollback passes a digest in the inputs.
        if spec.chart_digest not in ("", chart.digest):
            raise StackdeckError(f"it can't be rolled back: the chart {spec['chart']} has changed since")
        self._charts.remember(replace(reference, version=chart.version), chart)
        return checked | {"version": chart.version, RESOLVED: {"chart": chart.digest}}

    async def diff(self, old: Record, new: Record) -> Diff:
        diff = await self._diff(old, new)
        if not (diff.changed or old.init_errors) or not self._cluster.settings.known:
            return diff
        [drift] = await self._drift.read([old], self._cache if call_context().is_preview else None)
        if drift.revision != self._seen_with.get(old.id, ()):
            self._seen_with[old.id] = drift.revision
            self._seen.pop(old.id, None)
        if drift.revision is None:
            return replace(diff, missing=True)
        if diff.replaces or not (undone := await self._undone(old, new, drift)):
            return diff
        named = {parse_path(each.field): each.path for each in drift.fields}
        names = ", ".join(format_path(named.get(path, path)) for path in undone[:_MAX_NAMED])
        names += ", …" if undone[_MAX_NAMED:] else ""
        notes = (*diff.notes, f"helm also undoes the drift in {names}")
        return replace(diff, changed=(*diff.changed, *undone), notes=notes)

    async def _undone(self, old: Record, new: Record, drift: ReleaseDrift) -> list[PropertyPath]:
        """Return the drifted paths that helm resets when it upgrades the release."""
        undone = [parse_path(each.field) for each in drift.revision or ()]
        if not drift.as_inputs():
            return undone
        outputs = (await self.preview(new, old)).outputs
        after = {each.label: each.declared for each in release_objects(new, parts_in(new, outputs, PARTS))}
        lacking = UNKNOWN if outputs[PARTS] is UNKNOWN else ABSENT
        for each in drift.objects:
            undone += each.undone_by(after.get(each.object.label, lacking), Spec(new.inputs))
        return undone

    async def _diff(self, old: Record, new: Record) -> Diff:
        before, after = (normalised(each.inputs | {RESOLVED: None}) for each in (old, new))
        changed = changed_paths(before, after)
        moves = [name for name in ("name", "namespace") if reveal(before.get(name)) != reveal(after[name])]
        certain = [name for name in moves if not has_unknown(after[name])]
        if changed:
            return Diff(changed, tuple(certain or moves), uncertain=bool(moves) and not certain)
        if (state := field(old.outputs, "status", "status")) not in ("deployed", None):
            return Diff((("status",),), notes=(f"its status is {state}",))
        is_edited = Spec(old.inputs).chart_digest != Spec(new.inputs).chart_digest
        if (is_edited or await self._gains_apis(new)) and await self._renders_differently(old, new):
            return Diff((("chart",),), notes=("its chart renders different objects",))
        return Diff()

    async def _gains_apis(self, new: Record) -> bool:
        """Whether its chart tests for APIs, and a dependency that this operation changes defines some."""
        if not self._cluster.settings.known or not adds_apis(await self._discovery.changed_dependencies()):
            return False
        return (await self._chart(Spec(new.inputs))).tests_apis

    async def _renders_differently(self, old: Record, new: Record) -> bool:
        if not self._cluster.settings.known and PARTS not in old.outputs:
            return False
        outputs = (await self._predict(new, old, vacated=False))[0]
        if outputs[PARTS] is UNKNOWN:
            return True
        had, will_have = (
            {(part.type, part.id): reveal(part.body) for part in parts}
            for parts in (
                parts_of(old) or parts_in(new, outputs, PARTS_BEFORE),
                parts_in(new, outputs, PARTS),
            )
        )
        if PARTS not in old.outputs:
            will_have = {key: body for key, body in will_have.items() if key in had or not defined_kind(body)}
        return had.keys() != will_have.keys() or any(
            value_at(body, path) is not UNKNOWN
            for key, body in will_have.items()
            for path in changed_paths(had[key], body)
        )

    async def prepare_create(self, new: Record, seed: str) -> Record:
        id_ = Spec(new.inputs).id if self._cluster.settings.known else ""
        return replace(new, id=id_, outputs={RESOLVED: {"mark": suffix(seed, "mark")}})

    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        if old and is_revert(old, new):
            kept = {key: each for key, each in old.outputs.items() if key not in (RENDERED, BASELINE)}
            status = old.outputs["status"] | {"revision": UNKNOWN}
            return PreviewResult(kept | {"status": status, PARTS: listed(rendered_parts(old))})
        spec = Spec(new.inputs)
        outputs, draft, note = await self._predict(new, old, vacated=vacated)
        if draft is None:
            return PreviewResult(outputs, (f"what is in it is undetermined: {note}",))
        for warning in draft.rendering.warnings:
            call_context().warn(*warning)
        if spec["lint"]:
            chart = await self._chart(spec)
            key = "lint", chart.path, chart.digest, digest_of(spec.values)
            await self._helm.check_once(key, lambda: self._helm.run("lint", chart.path, values=spec.values))
        if not self._cluster.settings.known:
            return PreviewResult(outputs, (f"not checked by the server: {draft.unchecked}",))
        had = parts_of(old) or parts_in(new, outputs, PARTS_BEFORE)
        fresh = [part for part in parts_in(new, outputs, PARTS) if part not in had]
        for rejection in [] if vacated else await self._contents.server_rejections(fresh):
            call_context().warn(rejection)
        notes = note, draft.unchecked and f"not checked by the server: {draft.unchecked}"
        return PreviewResult(
            outputs, tuple(filter(None, notes)), None if old else await self._missing_namespace(spec)
        )

    async def _predict(
        self, new: Record, old: Record | None, *, vacated: bool
    ) -> tuple[Props, Draft | None, str]:
        spec = Spec(new.inputs)
        outputs = expected_outputs(spec, mark_of(old or new), old)
        status = {"name": spec["name"], "namespace": spec["namespace"], "version": spec["version"]}
        outputs["status"] = dict.fromkeys(("status", "revision", "chart", "appVersion"), UNKNOWN) | status
        outputs |= {"resourceNames": UNKNOWN, PARTS: UNKNOWN}
        if has_unknown(new.inputs | ({} if self._cluster.settings.known else {"namespace": ""})):
            return outputs, None, "some of its inputs are not known yet"
        if not self._cluster.settings.known and not spec.id:
            # This namespace is used only to render the objects for display.
            spec = Spec(new.inputs | {"namespace": address_of(old)["namespace"] if old else "default"})
        chart, command = await self._chart(spec), None
        if self._cluster.settings.known and not vacated:
            if spec.id not in self._seen:
                self._seen[spec.id] = await look_up_for(self._helm, spec, old)
            command = choose_command(new, old, chart, self._seen[spec.id])
            if old and command.live and PARTS not in old.outputs:
                outputs[PARTS_BEFORE] = listed(await self._parts_found(old, command.live))
        try:
            draft = await self._contents.draft(
                spec, chart, command.arguments if command and not command.cleanup_arguments else None
            )
        except HelmError as error:
            if is_certain(error) or not await self._contents.may_render_later(spec, chart):
                raise
            warn_of_later_render(str(error))
            return outputs, None, "its dependencies must be applied first"
        if command and command.cleanup_arguments:
            draft = replace(draft, unchecked="helm can't do a dry run of a pending release")
        parts = await self._contents.parts(spec, draft.rendering.expected)
        outputs[PARTS] = listed([*await self._contents.recorded_definitions(spec, chart, old, draft), *parts])
        return outputs, draft, command.note if command else ""

    async def _missing_namespace(self, spec: Spec) -> MissingDependency | None:
        with suppress(StackdeckError):
            api = await self._cluster.api()
            if (
                spec.id
                and not spec["createNamespace"]
                and not await api.get(f"/api/v1/namespaces/{spec.namespace}")
            ):
                return MissingDependency(
                    ("", "Namespace", spec.namespace), f'the namespace "{spec.namespace}"'
                )
        return None

    async def _chart(self, spec: Spec) -> Chart:
        return await self._charts.find(await asyncio.to_thread(spec.reference, self._helm.folder))

    # Changing

    async def create(self, new: Record, progress: Progress) -> CreateResult:
        id_ = Spec(new.inputs).id
        return CreateResult(
            id_, await self._deploy(replace(new, id=id_), None, new.timeouts.create, progress)
        )

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        if is_revert(old, new):
            return await revert_release(self._helm, self._drift, old, new, progress)
        return await self._deploy(new, old, new.timeouts.update, progress)

    async def _deploy(self, new: Record, old: Record | None, timeout: float, progress: Progress) -> Props:
        chart = await self._chart(Spec(new.inputs))
        return await self._deployer.deploy(new, old, chart, timeout, progress)

    async def delete(self, old: Record, progress: Progress) -> None:
        await self._deployer.uninstall(old)

    # Reading

    async def find_drift(
        self, records: Sequence[Record], cache: ObjectCache | None
    ) -> Sequence[Drift] | None:
        self._cache = cache
        return [
            Drift(record.urn, missing=True) if drift.revision is None else Drift(record.urn, drift.fields)
            for record, drift in zip(records, await self._drift.read(records, cache), strict=True)
            if drift.revision is None or drift.fields
        ]

    async def read(self, record: Record) -> ReadResult | None:
        address = address_of(record)
        address["namespace"] = address["namespace"] or await self._cluster.default_namespace()
        live = await look_up_for(self._helm, Spec(address), record)
        if live is None:
            return None
        self._seen.pop(Spec(address).id, None)
        values, revision = marked_values(live, record), field(record.outputs, "status", "revision")
        inputs = record.inputs or address | {"chart": live.status["chart"], "timeout": DEFAULT_TIMEOUT}
        inputs = {key: each for key, each in inputs.items() if key != OBJECTS}
        is_current = revision == live.revision and is_the_same(record, live)
        if not is_current and (revision or not record.inputs):
            inputs = normalised(
                inputs | {"values": values, "version": live.status["version"], RESOLVED: None}
            )
            if revision and live.state == "deployed" and (await self._drift.read([record], None))[0].revision:
                inputs |= {REVISION: live.revision}
        is_known = is_current and PARTS in record.outputs
        parts = (
            rendered_parts(record)
            if is_known
            else await self._parts_found(replace(record, inputs=inputs), live)
        )
        outputs = found_outputs(Spec(without_drift(inputs)), live, values, parts, record)
        if BASELINE in record.outputs and is_the_same(record, live):
            outputs[BASELINE] = record.outputs[BASELINE]
        if revision and record.inputs and live.state == "deployed":
            drift = await self._drift.read_objects(release_objects(replace(record, outputs=outputs)))
            if found := drift.as_inputs():
                inputs |= found
                outputs |= {PARTS: listed(drift.as_found(parts)), RENDERED: listed(parts)}
        return ReadResult(Spec(address).id, inputs, outputs, ours=bool(live.mark))

    async def _parts_found(self, record: Record, live: InstalledRelease) -> list[Part]:
        """Return an installed release's parts. With secret values and no chart available, all of them are masked."""
        values = marked_values(live, record)
        spec, chart = Spec(record.inputs | address_of(record) | {"values": values}), None
        with suppress(StackdeckError):
            chart = await self._chart(spec) if has_secret(values) else None
        return await self._contents.marked(
            spec, live.objects, await self._contents.altered(spec, chart, None), values
        )

    async def recognises(self, records: Sequence[Record]) -> bool:
        for record in records:
            if await look_up_for(self._helm, Spec(address_of(record)), None):
                return True
        return False

    def supplies(self, record: Record) -> Collection[Hashable]:
        spec, bodies = Spec(record.inputs), [part.body for part in parts_of(record)]
        objects = [(each.group, each.kind, each.id) for each in map(Identity.of, bodies)]
        namespaces = [("", "Namespace", spec.namespace)] if spec["createNamespace"] else []
        return [*objects, *namespaces, *filter(None, map(defined_kind, bodies))]

    def holds_data(self, record: Record) -> bool:
        named = any(
            kind.startswith("PersistentVolume") for kind in field(record.outputs, "resourceNames") or ()
        )
        return (
            any(part.holds_data and not part.unmanaged for part in parts_of(record))
            if PARTS in record.outputs
            else named
        )
