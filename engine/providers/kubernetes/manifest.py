"""A resource's inputs as a Kubernetes object: its address, its name, and Pulumi's annotations on it."""

import base64
import functools
import hashlib
import re
from dataclasses import dataclass, replace

from engine.model.errors import StackdeckError
from engine.model.paths import value_at, with_value
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import (
    ABSENT,
    REFERENCE_SIGNATURE,
    SIGNATURE,
    UNKNOWN,
    Marker,
    Props,
    Secret,
    Value,
    has_unknown,
    is_asset,
    may_hold,
    reveal,
    signature,
    unwrap,
)
from engine.providers.kubernetes.wait_for import expectations

NAME = ("metadata", "name")
NAMESPACE = ("metadata", "namespace")
UID = ("metadata", "uid")
SERVER_METADATA = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"),
    *("deletionTimestamp", "deletionGracePeriodSeconds"),
)
KINDS_WITH_DATA = ("PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition")
_CUSTOM_KIND_WITH_DATA = re.compile(
    r"(Database|DB|DBInstance|DBCluster|SQLInstance|Postgres(ql|QL)?|MySQL|MongoDB|Redis|Kafka|Elasticsearch"
    r"|Bucket|Table|Topic|Queue|Volume|Disk|Snapshot|SnapshotContent|Backup)$"
)
_STORAGE_FIELDS = frozenset(
    (
        "storage",
        "persistence",
        "storageClassName",
        "volumeClaimTemplate",
        "volumeClaimTemplates",
        "dataVolumeClaimSpec",
    )
)

AUTONAMED = ("metadata", "annotations", "pulumi.com/autonamed")
_BUILT_IN_GROUP = re.compile(
    r"[a-z]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events"
    r"|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io"
)
_BOOLEAN = ("true", "false")
_ANNOTATION_VALUES = {
    "skipAwait": _BOOLEAN,
    "patchForce": _BOOLEAN,
    "replaceUnready": _BOOLEAN,
    "deletionPropagationPolicy": ("foreground", "background", "orphan"),
}
CONTROLS = tuple(
    ("metadata", "annotations", f"pulumi.com/{name}")
    for name in (*_ANNOTATION_VALUES, "timeoutSeconds", "waitFor", "patchFieldManager")
)
"""The annotations that control the provider."""
_MANAGED_BY = ("metadata", "labels", "app.kubernetes.io/managed-by")
_MAX_PREFIX = 58


@dataclass(frozen=True, slots=True)
class Address:
    api_version: str
    kind: str
    namespace: str
    name: str

    @staticmethod
    def of(record: Record) -> "Address":
        """Return the record's address. Its name is empty until a create has chosen the id."""
        return _address(record.urn, record.id)

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def built_in_kind(self) -> str:
        """Empty for a custom resource, whose kind may be named like a built-in one and share none of its rules."""
        return self.kind if _BUILT_IN_GROUP.fullmatch(self.group) else ""

    @property
    def id(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


@functools.lru_cache(maxsize=1 << 12)
def _address(urn: Urn, id_: str) -> Address:
    namespace, _, name = id_.rpartition("/")
    return Address(urn.type.split(":")[1].removeprefix("core/"), urn.kind, namespace, name)


def field(inputs: Props, *path: str) -> Value:
    """Return the value at `path`, with secrets revealed: None if absent, UNKNOWN if it or a parent is unknown."""
    value: Value = inputs
    for key in path:
        value = unwrap(value)
        if not isinstance(value, dict):
            return UNKNOWN if value is UNKNOWN else None
        value = value.get(key)
    return reveal(value)


def annotation_text(inputs: Props, name: str) -> str:
    value = field(inputs, "metadata", "annotations", f"pulumi.com/{name}")
    return value if isinstance(value, str) else ""


def annotation(inputs: Props, name: str) -> str:
    return annotation_text(inputs, name).lower()


def without_controls(inputs: Props) -> Props:
    for path in CONTROLS:
        inputs = with_value(inputs, path, ABSENT)
    is_empty = field(inputs, "metadata", "annotations") == {}
    return dict(with_value(inputs, ("metadata", "annotations"), ABSENT)) if is_empty else inputs


def is_placeholder(value: Value) -> bool:
    """Whether a declared value is empty, and so is left for a controller to fill in."""
    return value is None or (isinstance(value, str | list | dict) and not value)


def holds_data(record: Record) -> bool:
    """Whether deleting the object loses stored data. For a custom resource, its kind and its spec are the evidence."""
    address, spec = Address.of(record), field(record.inputs, "spec")
    if not address.built_in_kind:
        return is_kind_with_data(address.group, address.kind) or _asks_for_storage(spec)
    policy = field(record.inputs, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
    return address.kind in KINDS_WITH_DATA or policy == "Delete"


def is_kind_with_data(group: str, kind: str) -> bool:
    if _BUILT_IN_GROUP.fullmatch(group):
        return kind in KINDS_WITH_DATA
    return _CUSTOM_KIND_WITH_DATA.search(kind) is not None


def _asks_for_storage(spec: Value) -> bool:
    if isinstance(spec, dict):
        return any((key in _STORAGE_FIELDS and item) or _asks_for_storage(item) for key, item in spec.items())
    return isinstance(spec, list) and any(map(_asks_for_storage, spec))


def is_patch(record: Record) -> bool:
    """Whether the record is a patch. A custom resource's kind may end in "Patch" too."""
    if not record.urn.kind.endswith("Patch") or record.urn.type.count(":") != 2:
        return False
    kind = field(record.inputs or record.outputs, "kind")
    return record.urn.kind == f"{kind}Patch" or bool(Address.of(record).built_in_kind)


def patched(record: Record) -> Record:
    """Return a patch's record under the type of the object that it patches."""
    urn = record.urn
    head = urn.removesuffix(f"Patch::{urn.name}")
    return replace(record, urn=Urn(f"{head}::{urn.name}")) if is_patch(record) else record


def name_prefix(inputs: Props) -> Value:
    """Return `metadata.generateName`, unless `metadata.name` overrides it."""
    return None if field(inputs, *NAME) else field(inputs, "metadata", "generateName")


def name_of(inputs: Props, seed: str) -> Value:
    """Return the object's name. A prefix gets its suffix here, not on the server, so plans and recoveries know it."""
    prefix = name_prefix(inputs)
    if isinstance(prefix, str) and prefix:
        return prefix[:_MAX_PREFIX] + suffix(seed, "name")[:5]
    return prefix or field(inputs, *NAME)


def has_generated_name(inputs: Props) -> bool:
    return is_autonamed(inputs) or bool(name_prefix(inputs))


def is_autonamed(inputs: Props) -> bool:
    return annotation(inputs, "autonamed") == "true"


def require_supported(urn: Urn, inputs: Props) -> None:
    parts = urn.type.split(":")
    if len(parts) != 3 or not re.fullmatch(r"v1|[\w.-]+/[\w.-]+", parts[1]):
        raise StackdeckError(
            f"{urn.type} is not a Kubernetes type", hint="They look like kubernetes:apps/v1:Deployment."
        )
    if parts[1].startswith("helm.sh/"):
        raise StackdeckError(f"the resource type {urn.type} is not supported")
    if not isinstance(field(inputs, "metadata") or {}, dict | Marker):
        raise StackdeckError("metadata must be a map")
    if not field(inputs, *NAME) and not name_prefix(inputs) and "/" in urn.name:
        raise StackdeckError("a name with a slash can't become the object's name", hint="Set metadata.name.")
    if field(inputs, "metadata", "annotations"):
        _require_known_controls(inputs)
    for path in NAME, NAMESPACE, ("metadata", "generateName"):
        value = field(inputs, *path)
        if value not in (None, UNKNOWN) and (
            not isinstance(value, str) or "/" in value or value in (".", "..")
        ):
            raise StackdeckError(f"{'.'.join(path)} must be a name, without slashes")


def _require_known_controls(inputs: Props) -> None:
    for *holders, key in CONTROLS:
        if not isinstance(field(inputs, *holders, key), str | Marker | None):
            raise StackdeckError(f'the annotation {key} must be a string, such as "true" or "60"')
    if text := annotation_text(inputs, "waitFor"):
        expectations(text)
    for name, allowed in _ANNOTATION_VALUES.items():
        if annotation(inputs, name) not in ("", *allowed):
            raise StackdeckError(f"the annotation pulumi.com/{name} must be one of: {', '.join(allowed)}")
    if annotation(inputs, "timeoutSeconds") and not annotation(inputs, "timeoutSeconds").isdecimal():
        raise StackdeckError("the annotation pulumi.com/timeoutSeconds must be a whole number of seconds")


def normalised(urn: Urn, inputs: Props) -> Props:
    """Return the inputs in the form that is stored and compared. Pulumi's provider stores the same form."""
    address = Address.of(Record(urn))
    inputs = {"apiVersion": address.api_version, "kind": address.kind} | _plain(inputs)
    metadata = unwrap(inputs.get("metadata"))
    for name in metadata.keys() & SERVER_METADATA if isinstance(metadata, dict) else ():
        inputs = with_value(inputs, ("metadata", name), ABSENT)
    if address.built_in_kind == "Secret":
        return _fold_string_data(inputs)
    return (
        dict(respell_extensions(inputs, "_", "-")) if address.kind == "CustomResourceDefinition" else inputs
    )


def _plain(value: Value) -> Value:
    if not may_hold(value, SIGNATURE):
        return value
    if isinstance(value, Secret):
        return Secret(_plain(value.value))
    if signature(value) == REFERENCE_SIGNATURE:
        return value.get("id", value["urn"])
    if is_asset(value):
        raise StackdeckError(
            "a Kubernetes object can't hold an asset or an archive", hint="Read the file instead."
        )
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _fold_string_data(inputs: Props) -> Props:
    """Move `stringData` into `data`. The server never returns it, and an apply couldn't remove its keys."""
    text, data = reveal(inputs.get("stringData") or {}), reveal(inputs.get("data") or {})
    rest = {key: value for key, value in inputs.items() if key != "stringData"}
    if text is UNKNOWN or data is UNKNOWN:
        return rest | {"data": Secret(UNKNOWN)}
    if not isinstance(text, dict) or not isinstance(data, dict):
        raise StackdeckError("a Secret's data and stringData must be maps")
    for key, value in text.items():
        if not isinstance(value, str) and not has_unknown(value):
            raise StackdeckError(f"stringData.{key} must be a string")
        data[key] = base64.b64encode(value.encode()).decode() if isinstance(value, str) else UNKNOWN
    return rest | {"data": Secret(data)} if data else rest


def respell_extensions(value: Value, old: str, new: str) -> Value:
    """Change the separator in a schema's `x-kubernetes-...` keys, which the SDKs spell with underscores."""
    if isinstance(value, dict):
        prefix = f"x{old}kubernetes{old}"
        return {
            key.replace(old, new) if key.startswith(prefix) else key: respell_extensions(item, old, new)
            for key, item in value.items()
        }
    return [respell_extensions(item, old, new) for item in value] if isinstance(value, list) else value


def named(urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
    """Give an object that declares no name its earlier generated name, or else a new one."""
    if field(inputs, *NAME):
        return inputs
    kept = value_at(old_inputs, NAME) if old_inputs and is_autonamed(old_inputs) else None
    if name_prefix(inputs) and not kept:
        return inputs
    inputs = with_value(inputs, NAME, kept or f"{urn.name}-{suffix(seed, 'name')}")
    return dict(with_value(inputs, AUTONAMED, "true"))


def with_pulumi_label(inputs: Props, old_inputs: Props | None) -> Props:
    """Keep the managed-by label, as Pulumi does. Pulumi adds it to the inputs when it applies on the client."""
    if old_inputs and field(old_inputs, *_MANAGED_BY) == "pulumi" and field(inputs, *_MANAGED_BY) is None:
        return dict(with_value(inputs, _MANAGED_BY, "pulumi"))
    return inputs


def suffix(seed: str, purpose: str) -> str:
    return hashlib.sha256(f"{purpose} {seed}".encode()).hexdigest()[:8]


def without_unknowns(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: without_unknowns(item) for key, item in value.items() if item is not UNKNOWN}
    if isinstance(value, list):
        return [without_unknowns(item) for item in value if item is not UNKNOWN]
    return value
