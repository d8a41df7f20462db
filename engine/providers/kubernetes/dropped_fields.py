"""Removing fields that the applying manager doesn't own: Pulumi's, a person's, or defaults of the server.

An apply removes only what its own manager has set. Pulumi's provider creates objects without an apply, kubectl
writes under its own name, and a default has no owner. So the fields that an update drops are first handed to the
applying manager. Handing over all fields would also remove those of an imported object that no plan has shown.
"""

from engine.kube.client import Object
from engine.model.values import Value, merged
from engine.providers.kubernetes import ownership

PULUMI_MANAGERS = (
    *("pulumi-kubernetes", "pulumi-kubernetes.exe"),
    *("pulumi-resource-kubernetes", "pulumi-resource-kubernetes.exe"),
)


def with_dropped_fields(
    live: Object, manager: str, old: Object, new: Object, defaults: Object, *, from_people: bool
) -> list[Object] | None:
    """Return `managedFields` with `manager` owning `defaults`, and what is in `old` and not in `new`.

    None if it owns all of that already.
    """
    entries, moved = [], ownership.field_set_of(defaults)
    old = merged(old, defaults)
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
        elif (entry.get("manager") in (*PULUMI_MANAGERS, manager) and not entry.get("subresource")) or (
            from_people and ownership.is_edit_by_hand(entry)
        ):
            staying, going = ownership.split(entry.get("fieldsV1") or {}, old, new)
            if staying:
                entries.append(entry | {"fieldsV1": staying})
            moved = ownership.union(moved, going)
        else:
            entries.append(entry)
    fields = ownership.union(own.get("fieldsV1") or {}, moved)
    return [*entries, own | {"fieldsV1": fields}] if moved else None


def merge_patch(old: Value, new: Value) -> Value:
    """Build a merge patch for a dry run, which can't transfer fields. It differs only in others' list entries."""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    changed = {key: merge_patch(old.get(key), item) for key, item in new.items() if old.get(key) != item}
    # Others have their own keys among the labels and annotations, which stay.
    dropped = {
        key: dict.fromkeys(old[key] or ()) if key in ("labels", "annotations") else None
        for key in old.keys() - new.keys()
    }
    return dropped | changed
