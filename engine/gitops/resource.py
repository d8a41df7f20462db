"""A `Stack` object as the API server gives it. The schema in `crd.yaml` has checked its shape and set its defaults."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeAlias

from engine.model.duration import seconds_in

Object: TypeAlias = dict[str, Any]

GROUP, VERSION, KIND, PLURAL = "stackdeck.dev", "v1alpha1", "Stack", "stacks"
API_VERSION = f"{GROUP}/{VERSION}"
FINALIZER = f"{GROUP}/finalizer"
REQUESTED_AT = f"{GROUP}/requested-at"
"""Any change to this annotation starts a run."""
LABEL = f"{GROUP}/stack"
"""The label, with the Stack's name, on every object that is created for it."""
AUTO = "auto"


@dataclass(frozen=True, slots=True)
class StackObject:
    body: Object

    @property
    def metadata(self) -> Object:
        return dict(self.body["metadata"])

    @property
    def spec(self) -> Object:
        return dict(self.body["spec"])

    @property
    def status(self) -> Object:
        return dict(self.body.get("status") or {})

    @property
    def name(self) -> str:
        return str(self.metadata["name"])

    @property
    def namespace(self) -> str:
        return str(self.metadata["namespace"])

    @property
    def label(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def uid(self) -> str:
        return str(self.metadata["uid"])

    @property
    def generation(self) -> int:
        return int(self.metadata["generation"])

    @property
    def finalizers(self) -> list[str]:
        return list(self.metadata.get("finalizers", ()))

    @property
    def is_deleted(self) -> bool:
        return "deletionTimestamp" in self.metadata

    @property
    def interval(self) -> int:
        return int(seconds_in(self.spec["interval"]))

    @property
    def dependencies(self) -> list[str]:
        return [each["name"] for each in self.spec.get("dependsOn", ())]

    @property
    def state_volume(self) -> tuple[str, str]:
        """The state's claim, if any, and its backend. For a deletion, they are those of the last update."""
        if self.is_deleted and (state := self.status.get("state")):
            return state.get("claim", ""), state.get("backend", "")
        return self.spec.get("stateClaimName", ""), self.spec.get("backend", "")

    @property
    def ready(self) -> Object:
        """The `Ready` condition. Empty until a controller has seen the Stack."""
        return next((each for each in self.status.get("conditions", ()) if each["type"] == "Ready"), {})

    @property
    def is_ready(self) -> bool:
        ready = self.ready
        return (ready.get("status"), ready.get("observedGeneration")) == ("True", self.generation)

    @property
    def pending(self) -> str:
        """The id of the plan that awaits approval, if there is one."""
        return str(self.status.get("plan", {}).get("pending", ""))

    @property
    def is_approved(self) -> bool:
        """Whether the pending plan has all the approval that it needs."""
        loses_data = self.status.get("plan", {}).get("dataLoss")
        has_consent = not loses_data or self.spec.get("approveDataLoss") == self.pending
        return bool(self.pending) and self.spec.get("approvePlan") in (self.pending, AUTO) and has_consent

    @property
    def run(self) -> Object:
        """The run in progress, or an empty map."""
        return dict(self.status.get("run", {}))

    @property
    def failures(self) -> int:
        return int(self.status.get("lastRun", {}).get("failures", 0))

    @property
    def last_ended(self) -> datetime | None:
        ended = self.status.get("lastRun", {}).get("ended")
        return datetime.fromisoformat(ended) if ended else None

    @property
    def own_name(self) -> str:
        """The name of its ConfigMap and its Lease."""
        return f"stackdeck-{self.name}"

    def owned(self, name: str) -> Object:
        """Return the metadata for an object that is deleted with the Stack."""
        owner = {"apiVersion": API_VERSION, "kind": KIND, "name": self.name, "uid": self.uid}
        return {
            "name": name,
            "namespace": self.namespace,
            "labels": {LABEL: self.name},
            "ownerReferences": [{**owner, "controller": True}],
        }
