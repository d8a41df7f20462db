"""What the cluster deletes along with an object.

A Namespace takes its contents with it, a CRD its objects, and an owner whatever has no other owner left. A Service
takes its Endpoints, a ServiceAccount its token Secrets, and a claim its volume unless that is retained.
"""

import asyncio
from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

from engine.kube.client import (
    ONLY_METADATA,
    ApiError,
    ApiResource,
    KubeClient,
    Object,
    UnavailableError,
    group_path,
)
from engine.model.plan import Dependent
from engine.model.record import Record
from engine.providers.base.call_context import call_context
from engine.providers.kubernetes.manifest import UID, Address, annotation, field, is_kind_with_data
from engine.support.tasks import mark_error_retrieved

_ALL_KINDS = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"
_VOLUMES = ApiResource("v1", "persistentvolumes", namespaced=False)
_IN_EVERY_NAMESPACE = (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))
_TOKEN_OWNER = "kubernetes.io/service-account.uid"
# As a scope, only the kinds without namespaces. The empty scope is the whole cluster.
_CLUSTER_WIDE = "/"
_MAX_KINDS_NAMED = 5

# Only a guess at what to list while discovery is asked again.
_last_kinds: WeakKeyDictionary[KubeClient, list[tuple[str, ApiResource]]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class _Item:
    address: Address
    metadata: Object
    definition: str = ""
    """The name of the CRD that would define its kind."""

    @property
    def uid(self) -> str:
        return str(self.metadata["uid"])

    @property
    def owners(self) -> list[str]:
        found = [each["uid"] for each in self.metadata.get("ownerReferences") or ()]
        account = (self.metadata.get("annotations") or {}).get(_TOKEN_OWNER)
        return [account] if account and self.address.built_in_kind == "Secret" else found


class _Inventory:
    """The metadata of every object in one scope."""

    def __init__(self, items: list[_Item], unlisted: list[str]) -> None:
        self.unlisted = unlisted
        """The kinds that could not be listed."""
        self.by_address = {_key(each.address): each for each in items}
        self._by_owner: dict[str, list[_Item]] = defaultdict(list)
        for item in items:
            for uid in item.owners:
                self._by_owner[uid].append(item)

    def contained_in(self, item: _Item) -> list[_Item]:
        address, kind = item.address, item.address.built_in_kind
        if kind == "Namespace":
            return [each for each in self.by_address.values() if each.address.namespace == address.name]
        if kind == "CustomResourceDefinition":
            return [each for each in self.by_address.values() if each.definition == address.name]
        endpoints = self.by_address.get(("", "Endpoints", address.id)) if kind == "Service" else None
        return [endpoints] if endpoints else []

    def owned_by(self, item: _Item) -> list[_Item]:
        return self._by_owner.get(item.uid, [])

    def describe(self, item: _Item) -> Dependent:
        address, kind = item.address, item.address.built_in_kind
        is_generated = (
            any(each.get("controller") for each in item.metadata.get("ownerReferences") or ())
            or (kind, address.name) in _IN_EVERY_NAMESPACE
            or (kind == "Endpoints" and ("", "Service", address.id) in self.by_address)
            or kind == "Lease"
        )
        holds_data = is_kind_with_data(address.group, address.kind)
        return Dependent(
            address.group, address.kind, address.id, item.uid, holds_data, is_generated and not holds_data
        )


async def find_dependents(
    api: KubeClient, records: Sequence[Record], released: Container[Hashable]
) -> list[list[Dependent]]:
    """See `Provider.dependents`. Each scope is listed once per operation."""
    roots = await asyncio.gather(*(_root(api, each) for each in records))
    going = {root.uid for root in roots if root}
    found: list[list[Dependent]] = [[] for _ in records]
    # A pod is listed under its Deployment, if that is deleted too, and not under its Namespace.
    for at in sorted(range(len(records)), key=lambda at: not Address.of(records[at]).namespace):
        root, queue = roots[at], [item for item in [roots[at]] if item]
        orphans = annotation(records[at].inputs, "deletionPropagationPolicy") == "orphan"
        for item in queue:
            for inventory in await _inventories(api, item.address):
                owned = [] if orphans and item is root else inventory.owned_by(item)
                owned = [
                    each
                    for each in owned
                    if going.issuperset(each.owners) and _key(each.address) not in released
                ]
                for each in *inventory.contained_in(item), *owned:
                    if each.uid not in going:
                        going.add(each.uid)
                        queue.append(each)
                        if "deletionTimestamp" not in each.metadata:
                            found[at].append(inventory.describe(each))
        claims = {each.uid for each in queue if each.address.built_in_kind == "PersistentVolumeClaim"}
        found[at] += [each for each in await _volumes_of(api, claims) if each.uid not in going]
    return [sorted(each, key=lambda dependent: (dependent.kind, dependent.id)) for each in found]


def list_ahead(api: KubeClient, record: Record) -> None:
    """Start the lists that `find_dependents` will need for this record in the same operation."""
    listing = asyncio.ensure_future(_inventories(api, Address.of(record)))
    listing.add_done_callback(mark_error_retrieved)


async def _root(api: KubeClient, record: Record) -> _Item | None:
    """Find the record's object. None if another object has its name, since a delete leaves that one alone."""
    address, uid = Address.of(record), field(record.outputs, *UID) or ""
    inventories = await _inventories(api, address)
    unlisted = inventories[0].unlisted
    if unlisted and address.built_in_kind == "Namespace":
        kinds = ", ".join(unlisted[:_MAX_KINDS_NAMED]) + (
            " and more" if len(unlisted) > _MAX_KINDS_NAMED else ""
        )
        call_context().warn(
            f'the namespace "{address.name}" may hold more than the plan lists: can\'t list {kinds}'
        )
    item = inventories[-1].by_address.get(_key(address)) or _Item(address, {"uid": uid or address.id})
    return item if uid in ("", item.uid) else None


async def _inventories(api: KubeClient, address: Address) -> list[_Inventory]:
    """List the scopes in which an object's dependents can be. The last has the object itself."""
    scopes = [address.name, _CLUSTER_WIDE] if address.built_in_kind == "Namespace" else [address.namespace]
    return [
        await call_context().once((api, "inventory", each), partial(_take_inventory, api, each))
        for each in scopes
    ]


async def _volumes_of(api: KubeClient, claims: set[str]) -> list[Dependent]:
    if not claims:
        return []
    try:
        volumes = await call_context().once((api, "volumes"), lambda: api.items(_VOLUMES.everywhere))
    except ApiError as error:
        if error.code != 403:
            raise
        return []
    return [
        Dependent("", "PersistentVolume", each["metadata"]["name"], each["metadata"]["uid"], holds_data=True)
        for each in volumes
        if each["spec"].get("claimRef", {}).get("uid") in claims
        and each["spec"].get("persistentVolumeReclaimPolicy") == "Delete"
    ]


async def _take_inventory(api: KubeClient, scope: str) -> _Inventory:
    async def listed(kind: str, resource: ApiResource) -> list[_Item] | None:
        try:
            path = resource.path(scope) if scope else resource.everywhere
            found = [each["metadata"] for each in await api.items(path, accept=ONLY_METADATA)]
        except (ApiError, UnavailableError):
            return None
        definition = f"{resource.plural}.{resource.api_version.partition('/')[0]}"
        return [
            _Item(
                Address(resource.api_version, kind, each.get("namespace", ""), each["name"]),
                each,
                definition,
            )
            for each in found
        ]

    def in_scope(kinds: list[tuple[str, ApiResource]]) -> list[tuple[str, ApiResource]]:
        return [each for each in kinds if not scope or each[1].namespaced != (scope == _CLUSTER_WIDE)]

    early = {each: asyncio.create_task(listed(*each)) for each in in_scope(_last_kinds.get(api, []))}
    try:
        _last_kinds[api] = served = await call_context().once((api, "kinds"), lambda: _deletable_kinds(api))
        kinds = in_scope(served)
        lists = await asyncio.gather(*(early.get(each) or listed(*each) for each in kinds))
    finally:
        for task in early.values():
            task.cancel()
    unlisted = [kind for (kind, _), items in zip(kinds, lists, strict=True) if items is None]
    return _Inventory([item for each in lists for item in each or ()], sorted(unlisted))


async def _deletable_kinds(api: KubeClient) -> list[tuple[str, ApiResource]]:
    """List each deletable kind once, in its preferred version. Events are left out: they expire by themselves."""
    found: dict[tuple[str, str], tuple[str, ApiResource]] = {}
    for api_version, each in await _discovered(api):
        if {"list", "delete"} <= set(each["verbs"]) and "/" not in each["name"] and each["name"] != "events":
            resource = ApiResource(api_version, each["name"], each["namespaced"])
            found.setdefault((api_version.rpartition("/")[0], each["name"]), (each["kind"], resource))
    return list(found.values())


async def _discovered(api: KubeClient) -> list[tuple[str, Object]]:
    """List every API version with each of its resources, in the format of servers before 1.30."""
    found: list[tuple[str, Object]] = []
    for document in await asyncio.gather(*(api.get(path, accept=_ALL_KINDS) for path in ("/api", "/apis"))):
        document = document or {}
        for group in document.get("items", ()):
            for version in group["versions"]:
                api_version = f"{group.get('metadata', {}).get('name', '')}/{version['version']}".lstrip("/")
                found += [(api_version, _as_listed(each)) for each in version.get("resources", ())]
        names = [each["groupVersion"] for group in document.get("groups", ()) for each in group["versions"]]
        names += document.get("versions", ())
        pages = await asyncio.gather(*(api.get(group_path(each)) for each in names), return_exceptions=True)
        for name, page in zip(names, pages, strict=True):
            found += [(name, each) for each in page["resources"]] if isinstance(page, dict) else []
    return found


def _as_listed(resource: Object) -> Object:
    return {
        "name": resource["resource"],
        "kind": (resource.get("responseKind") or {}).get("kind", ""),
        "namespaced": resource["scope"] == "Namespaced",
        "verbs": resource.get("verbs") or (),
    }


def _key(address: Address) -> tuple[str, str, str]:
    return address.group, address.kind, address.id
