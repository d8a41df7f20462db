"""Decides what to do next about one Stack. No I/O."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeAlias

from engine.gitops.messages import Artifact
from engine.gitops.resource import FINALIZER, REQUESTED_AT, StackObject
from engine.model.values import fingerprint

INVALID = "InvalidSpec"
_FIRST_RETRY_SECONDS = 5
_MAX_RETRY_SECONDS = 600


@dataclass(frozen=True, slots=True)
class ReconcileInputs:
    neighbours: Mapping[str, StackObject] = field(default_factory=dict)
    """The Stacks of its namespace, by name."""
    artifact: Artifact | None = None
    source_problem: str = ""
    refusal: str = ""
    """Why the launcher can't run it, if it can't."""


@dataclass(frozen=True, slots=True)
class StartRun:
    trigger: str


@dataclass(frozen=True, slots=True)
class ResumeRun:
    """The status records a run. Another replica may be following it, or may have died."""


@dataclass(frozen=True, slots=True)
class BlockRun:
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Wait:
    seconds: float


@dataclass(frozen=True, slots=True)
class RemoveFinalizer:
    """Let the deletion go through."""


Decision: TypeAlias = StartRun | ResumeRun | BlockRun | Wait | RemoveFinalizer


def decide(stack: StackObject, inputs: ReconcileInputs, now: datetime) -> Decision:
    if stack.is_deleted and FINALIZER not in stack.finalizers:
        return Wait(_MAX_RETRY_SECONDS)
    if stack.run:
        return ResumeRun()
    if stack.is_deleted and not has_something_to_destroy(stack):
        return RemoveFinalizer()
    if block := next(_blocks(stack, inputs), None):
        return block
    trigger, ended = _trigger(stack, inputs), stack.last_ended
    if ended is None or trigger != stack.status["lastRun"].get("trigger"):
        return StartRun(trigger)
    left = pause_after(stack.failures, stack.interval) - (now - ended).total_seconds()
    return Wait(left) if left > 0 else StartRun(trigger)


def pause_after(failures: int, interval: int) -> int:
    return min(_FIRST_RETRY_SECONDS << min(failures - 1, 16), _MAX_RETRY_SECONDS) if failures else interval


def needs_finalizer(stack: StackObject) -> bool:
    """Whether deletion must wait for the controller, which can lose its rights when the namespace is deleted."""
    return bool(stack.run or stack.spec["destroyResourcesOnDeletion"])


def has_something_to_destroy(stack: StackObject) -> bool:
    """Whether a deletion must destroy resources. A run sets `status.state` before its first write."""
    is_done = stack.ready.get("reason") == "Destroyed"
    return stack.spec["destroyResourcesOnDeletion"] and "state" in stack.status and not is_done


def foreign_references(stack: StackObject) -> Iterator[str]:
    spec = stack.spec
    references = [
        ("sourceRef", spec.get("sourceRef")),
        ("source.git.secretRef", spec.get("source", {}).get("git", {}).get("secretRef")),
        ("writeOutputsToSecret", spec.get("writeOutputsToSecret")),
        *(("dependsOn", each) for each in spec.get("dependsOn", ())),
        *(("envFrom", each.get("secretRef") or each["configMapRef"]) for each in spec.get("envFrom", ())),
    ]
    for place, reference in references:
        if reference and reference.get("namespace", "") not in ("", stack.namespace):
            yield f'{place} names the namespace "{reference["namespace"]}"; a Stack can refer only to its own'


def _blocks(stack: StackObject, inputs: ReconcileInputs) -> Iterator[BlockRun]:
    if stack.spec["suspend"]:
        yield BlockRun("Suspended", "No run starts while spec.suspend is set.")
    for problem in filter(None, [*foreign_references(stack), inputs.refusal]):
        yield BlockRun(INVALID, problem)
    below = _all_dependencies(stack, inputs.neighbours)
    if stack.is_deleted:
        if "foregroundDeletion" in stack.finalizers:
            # Until then, the garbage collector would delete a new Job along with the old ones.
            yield BlockRun("Deleting", "Waiting for the objects that it owns to be deleted.")
        for other in inputs.neighbours.values():
            if stack.name in other.dependencies and other.name not in below:
                yield BlockRun("DependantExists", f'The Stack "{other.name}" still depends on this one.')
        return
    if stack.name in below:
        yield BlockRun(INVALID, "dependsOn has a cycle")
    if inputs.source_problem:
        yield BlockRun("SourceNotReady", inputs.source_problem)
    for name in stack.dependencies:
        if why := _why_not_ready(inputs.neighbours.get(name), stack, inputs.artifact):
            yield BlockRun("DependencyNotReady", f'The Stack "{name}" {why}.')


def _why_not_ready(other: StackObject | None, stack: StackObject, artifact: Artifact | None) -> str:
    if other is None:
        return "doesn't exist"
    if other.is_deleted or not other.is_ready:
        return "is not ready"
    if artifact and _source(other) == _source(stack):
        return (
            "" if other.status.get("lastAppliedRevision") == artifact.revision else "is at another revision"
        )
    return ""


def _source(stack: StackObject) -> tuple[str | None, ...]:
    return tuple(stack.spec.get("sourceRef", {}).get(key) for key in ("kind", "name"))


def _all_dependencies(stack: StackObject, neighbours: Mapping[str, StackObject]) -> set[str]:
    found: set[str] = set()
    todo = stack.dependencies
    while todo:
        if (name := todo.pop()) not in found:
            found.add(name)
            todo += neighbours[name].dependencies if name in neighbours else ()
    return found


def _trigger(stack: StackObject, inputs: ReconcileInputs) -> str:
    """Hash everything whose change starts a run. A dependency's update may change outputs that this Stack reads."""
    others = (inputs.neighbours.get(name) for name in stack.dependencies)
    causes = [
        stack.generation,
        stack.is_deleted,
        stack.metadata.get("annotations", {}).get(REQUESTED_AT),
        inputs.artifact and [inputs.artifact.digest, inputs.artifact.revision],
        [other and other.status.get("plan", {}).get("lastApplied") for other in others],
    ]
    return hashlib.sha256(fingerprint(causes)).hexdigest()[:16]
