"""Which collections must be watched to see a stack's objects and what they own."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from engine.kube.watch import Key
from engine.providers.kubernetes.manifest import Address

# An API version and a kind.
Kind: TypeAlias = tuple[str, str]

_POD, _CLAIM = ("v1", "Pod"), ("v1", "PersistentVolumeClaim")
_REPLICA_SET, _JOB = ("apps/v1", "ReplicaSet"), ("batch/v1", "Job")
_OWNS: dict[tuple[str, str], tuple[Kind, ...]] = {
    ("apps", "Deployment"): (_REPLICA_SET, _POD),
    ("apps", "ReplicaSet"): (_POD,),
    ("apps", "StatefulSet"): (_POD, _CLAIM),
    ("apps", "DaemonSet"): (_POD,),
    ("batch", "CronJob"): (_JOB, _POD),
    ("batch", "Job"): (_POD,),
    ("", "ReplicationController"): (_POD,),
}
# An operator can make anything. Watching every kind would cost a connection for each.
_OPERATOR_KINDS: tuple[Kind, ...] = (
    *(("apps/v1", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")),
    *(("batch/v1", "CronJob"), _JOB, _REPLICA_SET, _POD, _CLAIM, ("v1", "Service"), ("v1", "ConfigMap")),
)


class Names:
    """The objects of a stack, and the revisions of its releases."""

    def __init__(self, objects: Iterable[Address] = (), revisions: Iterable[Address] = ()) -> None:
        # A chart may give a namespace to a cluster-wide object.
        self._objects = {
            ((each.api_version, each.kind), (namespace, each.name))
            for each in objects
            for namespace in (each.namespace, "")
        }
        self._releases = {
            ((each.api_version, each.kind), each.namespace, release_prefix(each.name)) for each in revisions
        }

    def has(self, kind: Kind, key: Key) -> bool:
        return (kind, key) in self._objects or (kind, key[0], release_prefix(key[1])) in self._releases


def release_prefix(name: str) -> str:
    """Return what the names of all of a release's revisions start with."""
    return name.rpartition(".v")[0]


def namespaces_by_kind(addresses: Iterable[Address]) -> dict[Kind, set[str]]:
    """Return the namespaces to watch for each kind. That of a cluster-wide object is empty."""
    wanted: dict[Kind, set[str]] = defaultdict(set)
    for address in addresses:
        wanted[address.api_version, address.kind].add(address.namespace)
        is_custom = "." in address.group and not address.group.endswith(".k8s.io")
        owned = _OPERATOR_KINDS if is_custom else _OWNS.get((address.group, address.kind), ())
        for kind in owned if address.namespace else ():
            wanted[kind].add(address.namespace)
    return dict(wanted)
