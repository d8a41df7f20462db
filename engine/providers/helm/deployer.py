"""Runs helm to install, upgrade or uninstall a release, and reads back the result."""

import asyncio
from dataclasses import replace

from engine.model.errors import OutcomeUnknownError, StackdeckError
from engine.model.parts import PARTS
from engine.model.record import Record
from engine.model.values import Props
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import Progress
from engine.providers.helm.charts import Chart
from engine.providers.helm.cli import Helm, HelmError
from engine.providers.helm.command_choice import choose_command
from engine.providers.helm.contents import Contents
from engine.providers.helm.drift import DriftReader
from engine.providers.helm.pod_watcher import PodWatcher
from engine.providers.helm.records import (
    address_of,
    found_outputs,
    is_the_same,
    look_up_for,
    marked_values,
    parts_in,
)
from engine.providers.helm.reverting import revert_objects
from engine.providers.helm.spec import Spec
from engine.providers.kubernetes.concurrency import gather_all
from engine.providers.kubernetes.manifest import Address
from engine.providers.kubernetes.readiness import until_ready
from engine.providers.kubernetes.release_objects import OBJECTS, release_objects
from engine.providers.kubernetes.staying_up import StayingUp
from engine.support.tasks import uninterrupted

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Pod")


class Deployer:
    def __init__(self, helm: Helm, contents: Contents, drift: DriftReader) -> None:
        self._helm = helm
        self._cluster = helm.cluster
        self._contents = contents
        self._drift = drift

    async def deploy(
        self, new: Record, old: Record | None, chart: Chart, timeout: float, progress: Progress
    ) -> Props:
        spec = Spec(new.inputs)
        command = choose_command(new, old, chart, await look_up_for(self._helm, spec, old or new))
        if command.cleanup_arguments:
            progress.waiting(command.note)
            await self._helm.run(*command.cleanup_arguments, namespace=spec.namespace)
            command = replace(command, live=await look_up_for(self._helm, spec, old or new))
        draft = await self._contents.draft(spec, chart, command.arguments)
        altered = await self._contents.altered(spec, chart, None if draft.unchecked else command.arguments)
        definitions = await self._contents.recorded_definitions(spec, chart, old, draft)
        planned = await self._contents.parts(spec, draft.rendering.objects)
        await call_context().approve_parts([*definitions, *planned])
        before = await self._drift.read_objects(release_objects(old) if old else [])
        if old:
            await revert_objects(self._cluster.connection, old, planned, changed=False)

        async def outcome(*, failed: bool) -> Props | None:
            """Read the release's outputs. None if it is as it was: helm changed nothing, or has rolled back."""
            try:
                live = await look_up_for(self._helm, spec, old or new)
            except StackdeckError as error:
                hint = "The change may have been made. Run `stackdeck recover`."
                raise OutcomeUnknownError(
                    f"helm ran, but its result can't be read: {error}", hint=hint
                ) from error
            is_untouched = live is None or (command.live and live.revision == command.live.revision)
            if (
                live is None
                or not is_the_same(old or new, live)
                or (failed and (is_untouched or live.state == "deployed"))
            ):
                return None
            values = marked_values(live, new, *[old] if old else [])
            parts = await self._contents.marked(spec, live.objects, altered, values)
            outputs = found_outputs(spec, live, values, [*definitions, *parts], old)
            return outputs | await self._drift.baseline(new, parts, before)

        async def record_what_is_left() -> None:
            if outputs := await outcome(failed=True):
                await progress.written(new.id, outputs)

        progress.waiting(f"helm {command.arguments[0]}")
        watcher = PodWatcher(
            await self._cluster.api(), spec.namespace, spec.name, draft.rendering.objects, progress
        )
        async with watcher.watching():
            try:
                arguments = *command.arguments, *spec.waiting_flags(timeout)
                await self._helm.run(*arguments, values=spec.values, namespace=spec.namespace)
            except HelmError as error:
                await record_what_is_left()
                raise StackdeckError("\n".join([str(error), *await watcher.failure_details()])) from None
            except asyncio.CancelledError:
                await uninterrupted(record_what_is_left())
                raise
        outputs = await outcome(failed=False)
        if outputs is None or outputs["status"]["status"] != "deployed":
            raise OutcomeUnknownError(
                f"helm succeeded, but {spec.id} is not deployed", hint="Run `stackdeck recover`."
            )
        if old and OBJECTS in old.inputs:
            await progress.written(new.id, outputs)
            await revert_objects(self._cluster.connection, old, parts_in(new, outputs, PARTS), changed=True)
        if spec.waits:
            await self._until_staying_up(replace(new, outputs=outputs), spec.timeout(timeout), progress)
        return outputs

    async def _until_staying_up(self, release: Record, timeout: float, progress: Progress) -> None:
        """Helm's wait ends as soon as a container without a probe has started, even if it then crashes."""
        api, records = await self._cluster.api(), (each.record for each in release_objects(release))
        workloads = [each for each in records if Address.of(each).built_in_kind in _WORKLOADS]

        async def wait(workload: Record) -> None:
            if (path := await self._cluster.connection.path(workload)) and (live := await api.get(path)):
                await until_ready(api, path, live, StayingUp(), timeout, progress)

        if workloads:
            await progress.written(release.id, release.outputs)
            await gather_all(map(wait, workloads))

    async def uninstall(self, old: Record) -> None:
        spec = Spec(old.inputs | address_of(old))
        live = await look_up_for(self._helm, spec, old)
        if live is None or not is_the_same(old, live):
            return
        flags = spec.waiting_flags(old.timeouts.delete, for_jobs=False)
        if spec["disableWebhooks"]:
            flags.append("--no-hooks")
        watcher = PodWatcher(
            await self._cluster.api(), spec.namespace, spec.name, live.objects, _NoProgress()
        )
        async with watcher.watching():
            try:
                await self._helm.run("uninstall", spec.name, *flags, namespace=spec.namespace)
            except HelmError as error:
                raise StackdeckError("\n".join([str(error), *await watcher.failure_details()])) from None


class _NoProgress(Progress):
    """Discards progress. A delete that reports waiting counts as accepted, but a failed hook may still refuse it."""

    def waiting(self, status: str) -> None: ...

    async def written(self, id_: str, outputs: Props) -> None: ...
