"""The `kubernetes` package: plain objects, patches, lists, Helm releases, and the components and functions."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Container, Hashable, Sequence
from functools import partial
from pathlib import Path

from engine.kube.settings import read_settings
from engine.model.action import ActionRequest, PreparedAction
from engine.model.drift import Drift
from engine.model.errors import StackdeckError
from engine.model.goal import Member
from engine.model.plan import Dependent, Target
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props, has_unknown, reveal
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import ObjectCache, Progress, Provider, ReadResult
from engine.providers.base.routing import RoutingProvider
from engine.providers.helm.charts import Charts
from engine.providers.helm.cli import Helm
from engine.providers.helm.components import ChartComponents
from engine.providers.helm.release import Releases
from engine.providers.helm.rendering import Renderer
from engine.providers.kubernetes import actions
from engine.providers.kubernetes.drift import drifted_fields
from engine.providers.kubernetes.lists import Lists, is_list, written_items
from engine.providers.kubernetes.manifest import is_patch, patched
from engine.providers.kubernetes.manifests.components import Manifests
from engine.providers.kubernetes.patches import Patches
from engine.providers.kubernetes.provider import KubernetesProvider
from engine.providers.kubernetes.release_objects import RELEASE, release_objects

_NEED_NO_CLUSTER = ("kubernetes:yaml:decode", "kubernetes:kustomize:directory")


class KubernetesPackage(RoutingProvider):
    naming_settings = ("clusterIdentifier",)
    reads_drift = True
    runs_actions = True

    def __init__(self, config: Props, root: Path, folder: Path, sandbox: Path | None) -> None:
        """`root` is the project's folder, and `folder` the program's."""
        self._objects = KubernetesProvider(read_settings(config, root, sandbox))
        self._patches, self._lists = Patches(self._objects), Lists(self._objects)
        known = {name: reveal(each) for name, each in config.items() if not has_unknown(each)}
        self._helm = Helm(self._objects, folder, known.get("helmReleaseSettings") or {})
        charts, self._renderer = Charts(self._helm), Renderer(self._helm)
        self._releases = Releases(self._helm, charts, self._renderer)
        is_quiet = str(known.get("suppressHelmHookWarnings")).lower() == "true"
        components = ChartComponents(self._helm, charts, self._renderer, warns_of_hooks=not is_quiet)
        self._manifests = manifests = Manifests(self._objects, folder)
        self._functions: dict[str, Callable[[Props], Awaitable[Props]]] = {
            "kubernetes:yaml:decode": manifests.decode,
            "kubernetes:kustomize:directory": manifests.kustomize,
            "kubernetes:helm:template": components.template,
        }
        self._builders: dict[str, Callable[[str, Props], Awaitable[list[Member] | None]]] = {
            "kubernetes:yaml/v2:ConfigFile": manifests.config_file,
            "kubernetes:yaml/v2:ConfigGroup": manifests.config_group,
            "kubernetes:kustomize/v2:Directory": manifests.directory,
            "kubernetes:helm.sh/v4:Chart": components.chart,
        }

    def provider_for(self, record: Record) -> Provider:
        if record.urn.type == RELEASE:
            return self._releases
        if is_patch(record):
            return self._patches
        return self._lists if is_list(record.urn, record.inputs) else self._objects

    def _is_lost(self) -> bool:
        if lost := self._objects.connection.lost:
            call_context().warn(f"deleteUnreachable drops it from the state: {lost.diagnostic.message}")
        return lost is not None

    async def target(self) -> Target | None:
        return await self._objects.target()

    def pin_namespace(self, namespace: str) -> None:
        self._objects.pin_namespace(namespace)

    async def recognises(self, records: Sequence[Record]) -> bool:
        """Check the objects if there are any, since their UIDs are better evidence than a release's name."""
        releases, objects = [], []
        for record in records:
            provider = self.provider_for(record)
            if provider is self._releases:
                releases.append(record)
            elif provider is self._lists:
                objects += written_items(record)
            else:
                objects.append(patched(record))
        if objects or not releases:
            return await self._objects.recognises(objects)
        return await self._releases.recognises(releases)

    async def delete(self, old: Record, progress: Progress) -> None:
        if not self._is_lost():
            await super().delete(old, progress)

    async def read(self, record: Record) -> ReadResult | None:
        return None if self._is_lost() else await super().read(record)

    async def find_drift(
        self, records: Sequence[Record], cache: ObjectCache | None
    ) -> Sequence[Drift] | None:
        if self._objects.connection.lost:
            return None
        groups: dict[Provider, list[Record]] = defaultdict(list)
        for record in records:
            part = self.provider_for(record)
            groups[self._objects if part is self._patches else part].append(record)
        found = await asyncio.gather(*(part.find_drift(each, cache) for part, each in groups.items()))
        return [drift for each in found for drift in each or ()]

    async def dependents(
        self, records: Sequence[Record], released: Container[Hashable]
    ) -> Sequence[Sequence[Dependent]]:
        """Find the dependents of plain objects. Releases and lists come as their parts; a patch deletes nothing."""
        objects = [each for each in records if self.provider_for(each) is self._objects]
        if self._objects.connection.lost or not objects:
            return await super().dependents(records, released)
        found = iter(await self._objects.dependents(objects, released))
        return [next(found) if self.provider_for(each) is self._objects else () for each in records]

    async def prepare_action(self, record: Record, request: ActionRequest, target: Target) -> PreparedAction:
        return await actions.prepare(
            await self._objects.api(), self._declared(record, request.urn), request, target
        )

    async def run_action(self, record: Record, action: PreparedAction) -> None:
        await actions.run(await self._objects.api(), self._declared(record, action.request.urn), action)

    def _declared(self, record: Record, urn: Urn) -> actions.Declared:
        """Return the object of `record`, or the one of its parts that `urn` names."""
        provider = self.provider_for(record)
        if provider is self._releases:
            parts = [actions.Declared(each.record, each.drift) for each in release_objects(record)]
        elif provider is self._lists:
            parts = [actions.Declared(each, partial(drifted_fields, each)) for each in written_items(record)]
        else:
            return actions.Declared(patched(record), partial(drifted_fields, record))
        if found := next((each for each in parts if each.record.urn == urn), None):
            return found
        raise StackdeckError(f"{urn.label} is not one Kubernetes object", hint="Choose one of its objects.")

    async def invoke(self, token: str, args: Props) -> Props:
        function = self._functions.get(token)
        return await (function(args) if function else super().invoke(token, args))

    def needs_settings(self, token: str) -> bool:
        return token not in _NEED_NO_CLUSTER

    async def construct(self, urn: Urn, inputs: Props) -> Sequence[Member] | None:
        builder = self._builders.get(urn.type)
        return await (builder(urn.name, inputs) if builder else super().construct(urn, inputs))

    def outdated(self) -> bool:
        return self._objects.outdated()

    def forget(self) -> None:
        self._objects.forget()
        self._releases.forget()
        self._renderer.forget()
        self._manifests.forget()

    def close(self) -> None:
        self._objects.close()
        self._helm.close()
