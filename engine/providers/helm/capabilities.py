"""What a chart finds in `.Capabilities`: the cluster's APIs after its dependencies have been applied."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from engine.model.errors import StackdeckError
from engine.model.parts import parts_of
from engine.model.record import Record
from engine.model.values import Props, reveal
from engine.providers.base.call_context import call_context
from engine.providers.helm.charts import Chart
from engine.providers.helm.cli import Helm
from engine.providers.kubernetes.manifest import field
from engine.providers.kubernetes.manifests.decode import read_objects, text_of

_WORKLOADS = {"Deployment", "StatefulSet", "DaemonSet", "Job", "Pod"}
_DISCOVERY_TRIES = 40
_SECONDS_BETWEEN_TRIES = 0.25


@dataclass(frozen=True, slots=True)
class Capabilities:
    version: str
    served: frozenset[str]
    """What the cluster has now, each as GROUP/VERSION or GROUP/VERSION/KIND."""
    expected: frozenset[str]
    """What it will have when the chart is applied."""
    changed_kinds: frozenset[str]
    """The kinds of the objects that this operation changes ahead of the chart."""

    @property
    def flags(self) -> list[str]:
        """`helm template` doesn't ask the cluster for these."""
        return [f"--kube-version={self.version}", f"--api-versions={','.join(sorted(self.expected))}"]

    @property
    def is_pending(self) -> bool:
        return self.expected != self.served

    @property
    def may_gain_apis(self) -> bool:
        """Whether a dependency starts pods, which may install CRDs that no plan shows."""
        return not self.changed_kinds.isdisjoint(_WORKLOADS)

    def with_apis(self, apis: Iterable[str]) -> "Capabilities":
        return replace(self, expected=self.expected.union(apis))

    def as_served(self) -> "Capabilities":
        return replace(self, expected=self.served)


class Discovery:
    """Caches the cluster's APIs. An update reads them again for a chart whose dependencies have changed."""

    def __init__(self, helm: Helm) -> None:
        self._helm = helm
        self._known: tuple[str, frozenset[str]] | None = None

    def forget(self) -> None:
        self._known = None

    async def changed_dependencies(self, component: tuple[str, str] | None = None) -> Sequence[Record]:
        return await call_context().changed_dependencies(await self._helm.cluster.target(), component)

    async def capabilities(self, chart: Chart, component: tuple[str, str] | None = None) -> Capabilities:
        """Return what the chart sees. For an invoke, `component` is the type and name of the component that made it."""
        reads_cluster = chart.tests_apis or (chart.looks_up and component is None)
        changed = await self.changed_dependencies(component) if reads_cluster else ()
        objects = [each for record in changed for each in _objects_in(record)]
        is_settled = call_context().is_preview or not changed
        for _ in range(_DISCOVERY_TRIES):
            if self._known is None or not is_settled:
                self._known = await self._ask()
            version, served = self._known
            expected = _after(served, objects)
            if is_settled or expected == served:
                break
            # The server lists a new kind a moment after it has accepted the CRD.
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
        kinds = frozenset(str(body.get("kind")) for body, _ in objects)
        return Capabilities(version, served, expected if is_settled else served, kinds)

    async def _ask(self) -> tuple[str, frozenset[str]]:
        api = await self._helm.cluster.api()

        async def served(group_version: str) -> list[str]:
            # An aggregated API may be down.
            with suppress(StackdeckError):
                return [
                    group_version,
                    *(f"{group_version}/{kind}" for kind in await api.kinds(group_version)),
                ]
            return [group_version]

        groups = (await api.get("/apis") or {}).get("groups", ())
        versions = ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]
        found = await asyncio.gather(*map(served, versions))
        return await api.version(), frozenset(name for names in found for name in names)


def adds_apis(records: Iterable[Record]) -> bool:
    return bool(apis_of(body for record in records for body, _ in _objects_in(record)))


def apis_of(objects: Iterable[Props]) -> set[str]:
    """Return the APIs that the CRDs and APIServices among `objects` add."""
    found = set()
    for body in objects:
        kind = body.get("kind")
        spec = reveal(body.get("spec")) if kind in ("CustomResourceDefinition", "APIService") else None
        if not isinstance(spec, dict):
            continue
        if kind == "APIService":
            found.add(f"{spec.get('group')}/{spec.get('version')}")
        for version in spec["versions"] if isinstance(spec.get("versions"), list) else ():
            if field(version, "served") is True:
                group_version = f"{spec.get('group')}/{version.get('name')}"
                found |= {group_version, f"{group_version}/{field(spec, 'names', 'kind')}"}
    return found


async def apis_in_crds_folders(chart: Chart) -> frozenset[str]:
    """Return the APIs that the chart's crds folders add, including those of subcharts that the values disable."""
    return await asyncio.to_thread(_apis_in_files, chart.crd_files)


@lru_cache(maxsize=8)
def _apis_in_files(files: tuple[bytes, ...]) -> frozenset[str]:
    label = "a file in the chart's crds folder"
    return frozenset(apis_of(body for data in files for body in read_objects(text_of(data, label), label)))


def _objects_in(record: Record) -> Iterator[tuple[Props, bool]]:
    """Yield a record's objects, each with whether it overwrites an existing one. Those of a crds folder don't."""
    yield from ((part.body, not part.unmanaged) for part in parts_of(record))
    if record.urn.type.endswith("List"):
        items = reveal(record.inputs.get("items"))
        kind = {"kind": record.urn.kind.removesuffix("List")}
        yield from ((kind | each, True) for each in (items if isinstance(items, list) else ()))
    else:
        is_patch = record.urn.kind.endswith("Patch")
        yield record.inputs | {"kind": record.urn.kind.removesuffix("Patch")}, not is_patch


def _after(served: Set[str], objects: Sequence[tuple[Props, bool]]) -> frozenset[str]:
    found = set(served)
    for body, overwrites in objects:
        if not (apis := apis_of([body])):
            continue
        kinds = {tuple(each.split("/")[::2]) for each in apis if each.count("/") == 2}
        present = {each for each in found if tuple(each.split("/")[::2]) in kinds}
        if overwrites or not present:
            found = (found - present) | apis
            for group_version in {each.rpartition("/")[0] for each in present}:
                if not any(each.startswith(f"{group_version}/") for each in found):
                    found.discard(group_version)
    return frozenset(found)
