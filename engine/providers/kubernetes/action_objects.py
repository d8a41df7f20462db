"""Finds the live object that an action names, and refuses one that the resource doesn't own."""

from engine.kube.client import PODS, ApiResource, KubeClient, Object, typed_items
from engine.model.action import ActionRequest, OwnedObject, Verb
from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.providers.kubernetes.manifest import Address

KINDS = {
    "Deployment": ApiResource("apps/v1", "deployments", namespaced=True),
    "StatefulSet": ApiResource("apps/v1", "statefulsets", namespaced=True),
    "DaemonSet": ApiResource("apps/v1", "daemonsets", namespaced=True),
    "CronJob": ApiResource("batch/v1", "cronjobs", namespaced=True),
    "Pod": PODS,
}

# Anyone who may write an object may give it any owners, in a cycle too.
_MAX_OWNERS = 16


def path_of(live: Object) -> str:
    return KINDS[live["kind"]].path(live["metadata"]["namespace"], live["metadata"]["name"])


def label_of(live: Object) -> str:
    return f"{live['kind']} {live['metadata']['namespace']}/{live['metadata']['name']}"


async def find_object(api: KubeClient, record: Record, request: ActionRequest) -> Object:
    address, owned = Address.of(record), request.owned
    _require_kind(
        request.verb, owned.kind if owned else address.built_in_kind, owned.kind if owned else address.kind
    )
    live = await _get(api, address)
    if live is None:
        raise StackdeckError(f"{address.kind} {address.id} is not in the cluster")
    if owned:
        root, live = live, await _get_owned(api, owned, live["metadata"].get("namespace", ""))
        if not await _is_owned_by(api, live, root):
            raise StackdeckError(f"{label_of(live)} doesn't belong to {address.kind} {address.id}")
    if "deletionTimestamp" in live["metadata"]:
        raise StackdeckError(f"{label_of(live)} is already being deleted")
    return live


def _require_kind(verb: Verb, built_in_kind: str, kind: str) -> None:
    if built_in_kind not in verb.kinds:
        raise StackdeckError(f"can't {verb.word} this {kind}: that is for a {' or a '.join(verb.kinds)}")


async def _get(api: KubeClient, address: Address) -> Object | None:
    resource = await api.resource(address.api_version, address.kind)
    return (
        await api.get(resource.path(address.namespace, address.name)) if resource and address.name else None
    )


async def _get_owned(api: KubeClient, owned: OwnedObject, namespace: str) -> Object:
    """Read an object in its owner's namespace. It is searched for if its name is masked, or that owner has none."""
    resource = KINDS[owned.kind]
    live = await api.get(resource.path(namespace, owned.name)) if namespace and owned.name else None
    if live and live["metadata"]["uid"] == owned.uid:
        return live
    async for page, _ in api.pages(resource.path(namespace) if namespace else resource.everywhere):
        for each in typed_items(page):
            if each["metadata"]["uid"] == owned.uid:
                return each
    raise StackdeckError(f"{owned.kind} {owned.name} has been deleted or replaced")


async def _is_owned_by(api: KubeClient, live: Object, root: Object) -> bool:
    namespace, references = live["metadata"]["namespace"], list(live["metadata"].get("ownerReferences") or ())
    for _ in range(_MAX_OWNERS):
        if any(each["uid"] == root["metadata"]["uid"] for each in references):
            return True
        if not references:
            break
        reference = references.pop(0)
        owner = await _get(
            api, Address(reference["apiVersion"], reference["kind"], namespace, reference["name"])
        )
        if owner and owner["metadata"]["uid"] == reference["uid"]:
            references += owner["metadata"].get("ownerReferences") or ()
    return False
