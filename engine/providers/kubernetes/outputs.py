"""Converts an object from the server to a record's outputs and inputs."""

from collections.abc import Iterable
from itertools import takewhile

from engine.kube.client import Object
from engine.model.paths import PropertyPath, value_at, with_value
from engine.model.record import Record
from engine.model.values import ABSENT, UNKNOWN, Props, Secret, Value, carry_secrets, conceal, reveal
from engine.providers.kubernetes import ownership
from engine.providers.kubernetes.manifest import (
    AUTONAMED,
    SERVER_METADATA,
    UID,
    Address,
    annotation_text,
    respell_extensions,
)

MANAGER = "__fieldManager"
DRIFTED = "__drifted"
"""Marks outputs that hold recorded values in the place of drifted ones, and so differ from their resourceVersion."""
# The field manager that Pulumi's provider uses when a record names none.
DEFAULT_MANAGER = "pulumi-kubernetes"

# kubectl copies a whole object into this annotation, a Secret's values included.
_LAST_APPLIED = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
_CHANGES_WITH_EVERY_WRITE: tuple[PropertyPath, ...] = (
    ("status",),
    ("metadata", "resourceVersion"),
    ("metadata", "generation"),
)
# Set by the server or a controller unless the program declares them. These lists stand in for a dry run.
_ALWAYS_GIVEN_LATER: tuple[PropertyPath, ...] = (UID, ("metadata", "creationTimestamp"))
_GIVEN_LATER: dict[str, tuple[PropertyPath, ...]] = {
    "Service": tuple(("spec", name) for name in ("clusterIP", "clusterIPs", "type")),
    "PersistentVolumeClaim": (("spec", "volumeName"), ("spec", "storageClassName")),
    "Deployment": (("spec", "replicas"),),
    "Pod": (("spec", "nodeName"),),
    "Secret": (("data",), ("type",)),
}
_GIVEN_TO_PORTS = ("nodePort", "targetPort", "protocol")


def manager_of(record: Record) -> str:
    chosen = annotation_text(record.inputs, "patchFieldManager")
    return chosen or str(record.outputs.get(MANAGER) or DEFAULT_MANAGER)


def outputs_of(live: Object, record: Record, manager: str) -> Props:
    """Return the outputs, with the three extra fields that Pulumi's provider needs to manage the resource again."""
    outputs = carry_secrets(_scrubbed(live), record.inputs)
    if _is_secret_kind(record) and "data" in outputs:
        outputs["data"] = conceal(outputs["data"])
    if record.urn.kind == "CustomResourceDefinition":
        outputs = respell_extensions(outputs, "-", "_")
    first_version = record.outputs.get("__initialApiVersion") or Address.of(record).api_version
    return dict(outputs) | {"__inputs": record.inputs, "__initialApiVersion": first_version, MANAGER: manager}


def _scrubbed(live: Object) -> Object:
    return dict(with_value(with_value(live, ("metadata", "managedFields"), ABSENT), _LAST_APPLIED, ABSENT))


def _is_secret_kind(record: Record) -> bool:
    return Address.of(record).built_in_kind == "Secret"


def content(outputs: Props) -> Props:
    """Return the fields that an apply determines, for comparing two responses of the server."""
    kept = {key: value for key, value in _scrubbed(reveal(outputs)).items() if not key.startswith("__")}
    for path in _CHANGES_WITH_EVERY_WRITE:
        kept = with_value(kept, path, ABSENT)
    return kept


def agree_at(paths: Iterable[PropertyPath], recorded: Props, answer: Props) -> bool:
    """Whether one object is the same at `paths` of its inputs. Others may have written the rest meanwhile.

    A list counts as a whole, since the server's positions in it may not be the program's.
    """
    holders = [tuple(takewhile(lambda part: isinstance(part, str), path)) for path in paths]
    before, after = content(recorded), content(answer)
    return all(value_at(before, path) == value_at(after, path) for path in (UID, *holders))


def expected_outputs(new: Record, old: Record | None, dry_run: Object | None) -> Props:
    """Predict the outputs. Declared values and those that the object already has are known, and the rest UNKNOWN."""
    had = reveal(old.outputs) if old else {}
    declared = reveal(new.inputs)
    if dry_run is not None:
        expected = _known(with_value(_scrubbed(dry_run), (DRIFTED,), ABSENT), declared, had)
    else:
        expected = _overlaid({key: value for key, value in had.items() if not key.startswith("__")}, declared)
    for path in _CHANGES_WITH_EVERY_WRITE:
        expected = with_value(expected, path, UNKNOWN)
    kind = Address.of(new).built_in_kind
    later = [*_ALWAYS_GIVEN_LATER, *_GIVEN_LATER.get(kind, ())]
    if (
        dry_run is None
        and kind == "Service"
        and isinstance(ports := value_at(expected, ("spec", "ports")), list)
    ):
        later += [("spec", "ports", index, name) for index in range(len(ports)) for name in _GIVEN_TO_PORTS]
    for path in later:
        if value_at(expected, path) is ABSENT:
            expected = with_value(expected, path, UNKNOWN)
    if _is_secret_kind(new):
        expected["data"] = Secret(expected["data"])
    return dict(carry_secrets(expected, new.inputs))


def _known(answer: Value, declared: Value, had: Value) -> Value:
    if isinstance(answer, dict):
        return {
            key: _known(item, value_at(declared, (key,)), value_at(had, (key,)))
            for key, item in answer.items()
        }
    if isinstance(answer, list) and all(isinstance(item, dict) for item in answer):
        return [
            _known(item, value_at(declared, (at,)), value_at(had, (at,))) for at, item in enumerate(answer)
        ]
    return answer if declared is not ABSENT or answer == had else UNKNOWN


def _overlaid(had: Value, declared: Value) -> Value:
    """Overlay the declared values. Without a dry run, it is unknown whether an undeclared field stays."""
    if isinstance(had, dict) and isinstance(declared, dict):
        return dict.fromkeys(had, UNKNOWN) | {
            key: _overlaid(had.get(key), item) for key, item in declared.items()
        }
    return declared


def imported_inputs(record: Record, live: Object) -> Props:
    """Return the fields that someone wrote, as inputs. The name counts as declared, even if it was generated."""
    body = _scrubbed(live)
    for path in ("status",), AUTONAMED, *(("metadata", name) for name in SERVER_METADATA):
        body = with_value(body, path, ABSENT)
    body = ownership.written_by_people(body, live)
    address = {key: live["metadata"][key] for key in ("name", "namespace") if key in live["metadata"]}
    metadata = address | {key: item for key, item in body.pop("metadata", {}).items() if item}
    inputs: Props = {"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata} | body
    return (
        inputs | {"data": conceal(inputs["data"])} if _is_secret_kind(record) and "data" in inputs else inputs
    )
