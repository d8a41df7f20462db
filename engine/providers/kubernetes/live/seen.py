"""The objects of the last snapshot, as the server sent them."""

from dataclasses import dataclass

from engine.kube.client import Object
from engine.model.live import LiveObject
from engine.model.record import Record
from engine.model.redaction import Redactor

_WORKLOADS = (
    "ReplicaSet",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "CronJob",
    "ReplicationController",
)


@dataclass(frozen=True, slots=True)
class Seen:
    live: Object
    record: Record | None
    described: LiveObject


class SeenObjects:
    def __init__(self) -> None:
        self.by_key: dict[str, Seen] = {}
        """Each object comes after its owner."""
        self.redactor = Redactor()

    def find(self, key: str) -> Object | None:
        return self.by_key[key].live if key in self.by_key else None

    def pods(self, key: str) -> list[Object]:
        """Return the pods at or below a key."""
        family, pods = {key}, []
        for its_key, seen in self.by_key.items():
            if its_key == key or seen.described.owner in family:
                family.add(its_key)
                if seen.described.containers:
                    pods.append(seen.live)
        return pods

    def workload_of(self, key: str) -> str:
        """Return the key of what would replace a pod: its outermost workload, or else its owner, or else `key`."""
        if not self.by_key[key].described.containers:
            return key
        key = self.by_key[key].described.owner or key
        while (owner := self.by_key[key].described.owner) and self.by_key[owner].live["kind"] in _WORKLOADS:
            key = owner
        return key

    def mask(self, text: str) -> str:
        return self.redactor.mask(text)
