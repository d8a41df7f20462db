"""What counts as a change to a Kubernetes object, as far as that can be told without the server."""

from collections.abc import Sequence
from dataclasses import replace

from engine.kube.client import Object
from engine.model.paths import PropertyPath, format_path, named_path, overlaps, value_at
from engine.model.record import Record
from engine.model.values import ABSENT, Props, Value, has_unknown, reveal
from engine.planning.diff import Diff, changed_paths
from engine.providers.kubernetes.manifest import NAME, NAMESPACE, Address, field, has_generated_name
from engine.providers.kubernetes.ownership import owners
from engine.support.quantity import parse_quantity

_QUANTITY_MAPS = {
    "requests",
    "limits",
    "hard",
    "capacity",
    "overhead",
    "max",
    "min",
    "default",
    "defaultRequest",
}
_QUANTITY_FIELDS = {"sizeLimit", "averageValue", "divisor"}
_IDENTITY = (NAME, NAMESPACE, ("kind",))
_CONTENT = ("data", "binaryData")

# The server decides what is immutable. This table answers only for values that it can't be shown yet.
_IMMUTABLE: dict[str, tuple[PropertyPath, ...]] = {
    "Deployment": (("spec", "selector"),),
    "DaemonSet": (("spec", "selector"),),
    "ReplicaSet": (("spec", "selector"),),
    "StatefulSet": tuple(("spec", name) for name in ("selector", "serviceName", "volumeClaimTemplates")),
    "Service": (("spec", "clusterIP"),),
    "Job": (("spec",),),
    "Pod": (("spec",),),
    "PersistentVolumeClaim": (("spec",),),
    "Secret": (("type",),),
    "RoleBinding": (("roleRef",),),
    "ClusterRoleBinding": (("roleRef",),),
    "StorageClass": (("parameters",), ("provisioner",)),
}


def local_diff(old: Record, new: Record, mutable_kinds: frozenset[str]) -> Diff:
    kind = Address.of(new).built_in_kind
    changed = tuple(
        path
        for path in changed_paths(old.inputs, new.inputs)
        if not (kind and equivalent(path, value_at(old.inputs, path), value_at(new.inputs, path)))
    )
    if not changed:
        return Diff(delete_first=not has_generated_name(new.inputs))

    def unknown(path: PropertyPath) -> bool:
        return has_unknown(value_at(new.inputs, path))

    # A value that only became a secret, or stopped being one, is applied again and replaces nothing.
    real = [
        path for path in changed if reveal(value_at(old.inputs, path)) != reveal(value_at(new.inputs, path))
    ]
    moves = [path for path in real if any(overlaps(part, path) for part in _IDENTITY)]
    forcing = list(moves)
    rolls_its_users = has_generated_name(new.inputs) and kind not in mutable_kinds
    if kind in ("ConfigMap", "Secret") and (rolls_its_users or field(old.inputs, "immutable")):
        forcing += [path for path in real if path[0] in _CONTENT]
    forcing += [path for path in real if unknown(path) and _inside(path, _IMMUTABLE.get(kind, ()))]

    certain = [path for path in forcing if not unknown(path)]
    return Diff(
        changed,
        replaces=tuple(dict.fromkeys(map(format_path, certain or forcing))),
        uncertain=bool(forcing) and not certain,
        delete_first=not has_generated_name(new.inputs) and all(map(unknown, moves)),
    )


def _inside(path: PropertyPath, holders: Sequence[PropertyPath]) -> bool:
    return any(path[: len(holder)] == holder for holder in holders)


def equivalent(path: PropertyPath, old: Value, new: Value) -> bool:
    """Whether the server takes two different spellings for one value, in a built-in kind."""
    if old in (ABSENT, None, []) and new in (ABSENT, None, []):
        return path[-1] != "enum"
    if path[0] == "spec" and (path[-1] in _QUANTITY_FIELDS or (len(path) > 1 and path[-2] in _QUANTITY_MAPS)):
        try:
            return parse_quantity(str(old)) == parse_quantity(str(new))
        except ArithmeticError:
            return False
    return False


def only_zero_values(diff: Diff, old: Props, new: Props) -> bool:
    """Whether each change sets or drops a `false`, `0`, `""` or `{}`. Some of those matter; the server knows."""

    def zero(value: Value) -> bool:
        return value is ABSENT or not value or (isinstance(value, dict) and all(map(zero, value.values())))

    pairs = [(value_at(old, path), value_at(new, path)) for path in diff.changed]
    return all(ABSENT in pair and all(map(zero, pair)) for pair in pairs)


def retained_field_notes(
    diff: Diff, old: Props, new: Record, answer: Object, own: Sequence[str]
) -> list[str]:
    """Note the dropped fields that stay because another manager has set them too, as in an imported object."""
    dropped = (path for path in diff.changed if value_at(new.inputs, path) is ABSENT)
    shape = reveal(old)
    # An entry that is dropped from the middle of a list shows as a change at each later position.
    held = (
        (path, [name for name in owners(answer, shape, path) if name not in own])
        for path in dropped
        if isinstance(path[-1], str)
    )
    return [
        f"{format_path(named_path(path, old))} stays, because {names[0]} has set it too"
        for path, names in held
        if names
    ]


def would_lose_claims(old: Record, new: Record) -> bool:
    """Whether replacing a StatefulSet renames it. It finds its claims by name, so it would start without their data."""
    if Address.of(old).built_in_kind != "StatefulSet" or not field(
        old.inputs, "spec", "volumeClaimTemplates"
    ):
        return False
    moved = any(field(old.inputs, *path) != field(new.inputs, *path) for path in (NAME, NAMESPACE))
    return moved or has_generated_name(new.inputs)


def stays_headless(old: Props, new: Record, answer: Object | None) -> tuple[PropertyPath, ...]:
    """Return the path of `clusterIP` if an edit drops `None` from a Service and the server would keep it anyway."""
    path = ("spec", "clusterIP")
    is_dropped = field(old, *path) == "None" and not field(new.inputs, *path)
    is_kept = answer is not None and field(answer, *path) == "None"
    return (path,) if Address.of(new).built_in_kind == "Service" and is_dropped and is_kept else ()


def as_replacement(diff: Diff, immutable: Sequence[PropertyPath]) -> Diff:
    """Name the changed fields within those that the server called immutable."""
    named = [path for path in diff.changed if any(overlaps(part, path) for part in immutable)]
    return replace(diff, replaces=tuple(map(format_path, named or immutable)), uncertain=False, notes=())
