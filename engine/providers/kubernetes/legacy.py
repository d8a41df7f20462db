"""Fields that Pulumi's provider wrote without an apply, as it does whenever it creates an object.

The server notes them under a manager of their own, so an apply that leaves one out doesn't remove it. Just the
fields that an update drops are therefore handed to the applying manager first. Handing over all of them would
also remove those of an imported object that the program never declared, and that no plan has shown.
"""

from engine.model.values import Value
from engine.providers.kubernetes import ownership
from engine.providers.kubernetes.api import Object

PULUMIS_MANAGERS = (
    *("pulumi-kubernetes", "pulumi-kubernetes.exe"),
    *("pulumi-resource-kubernetes", "pulumi-resource-kubernetes.exe"),
)


def with_dropped_fields(live: Object, manager: str, old: Object, new: Object) -> list[Object] | None:
    """The object's `managedFields` once `manager` has what is in `old` and not in `new`. None if it has already."""
    entries, moved = [], ownership.FieldSet()
    own: Object = {
        "manager": manager,
        "operation": "Apply",
        "apiVersion": live["apiVersion"],
        "fieldsType": "FieldsV1",
    }
    for entry in ownership.entries(live):
        if ownership.is_applied_by(entry, manager):
            own = entry
        # Pulumi updates a CRD under the resource's own manager, but not with an apply.
        elif entry.get("manager") in (*PULUMIS_MANAGERS, manager) and not entry.get("subresource"):
            staying, going = ownership.split(entry.get("fieldsV1") or {}, old, new)
            entries += [entry | {"fieldsV1": staying}] * bool(staying)
            moved = ownership.union(moved, going)
        else:
            entries.append(entry)
    fields = ownership.union(own.get("fieldsV1") or {}, moved)
    return [*entries, own | {"fieldsV1": fields}] if moved else None


def merge_patch(old: Value, new: Value) -> Value:
    """A dry run can't hand fields over. This has the same effect, but for others' entries in a changed list."""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    changed = {key: merge_patch(old.get(key), item) for key, item in new.items() if old.get(key) != item}
    return dict.fromkeys(old.keys() - new.keys()) | changed
