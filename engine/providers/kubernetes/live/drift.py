"""Which fields of an object have changed behind the state's back, and who changed them."""

from dataclasses import replace

from engine.model.live import Drift
from engine.model.paths import PropertyPath, format_path, overlaps, value_at
from engine.model.record import Record
from engine.model.values import Props, Value, reveal
from engine.planning.diff import changed_paths
from engine.providers.kubernetes.api import Object
from engine.providers.kubernetes.manifest import UID, field, is_patch, normalised, patched, without_controls
from engine.providers.kubernetes.outputs import content, drifted_inputs, outputs_of
from engine.providers.kubernetes.ownership import entries, entry_name
from engine.providers.kubernetes.writer import manager_of


def find_drift(record: Record, live: Object) -> tuple[Drift, ...]:
    """Any change to a declared field counts. Controllers set other fields all day, so there only kubectl does."""
    uid = field(record.outputs, *UID)
    version = field(record.outputs, "metadata", "resourceVersion")
    if record.external or version == live["metadata"]["resourceVersion"]:
        return ()
    is_partial, record = is_patch(record), patched(record)
    inputs = normalised(record.urn, record.inputs)
    record = replace(record, inputs=without_controls(inputs) if is_partial else inputs)
    inputs = drifted_inputs(record, live)
    declared = changed_paths(record.inputs, inputs)
    found = [_drift(path, record.inputs, inputs, _manager(live, record, inputs, path)) for path in declared]
    if is_partial:
        return tuple(found)
    if uid and uid != live["metadata"]["uid"]:
        return (*found, Drift("metadata.uid", uid, live["metadata"]["uid"], "", declared=False))

    outputs = outputs_of(live, record, "")
    for path in changed_paths(content(record.outputs), content(outputs)):
        manager = _manager(live, record, live, path)
        if manager.startswith("kubectl") and not any(overlaps(path, each) for each in declared):
            found.append(replace(_drift(path, record.outputs, outputs, manager), declared=False))
    return tuple(found)


def _drift(path: PropertyPath, recorded: Props, now: Props, manager: str) -> Drift:
    return Drift(format_path(path), value_at(recorded, path), value_at(now, path), manager)


def _manager(live: Object, record: Record, shape: Props, path: PropertyPath) -> str:
    """The latest other writer of `path`, whose list positions are those of `shape`."""
    shape = reveal(shape)
    owners = [
        entry
        for entry in entries(live)
        if entry.get("manager") != manager_of(record) and _owns(entry.get("fieldsV1") or {}, shape, path)
    ]
    return str(max(owners, key=lambda entry: entry.get("time", "")).get("manager", "")) if owners else ""


def _owns(fields: Object, value: Value, path: PropertyPath) -> bool:
    for depth, part in enumerate(path):
        if depth and not fields:
            return True  # What holds it is owned as a whole.
        value = value_at(value, (part,))
        name = f"f:{part}" if isinstance(part, str) else entry_name(fields, value)
        if name not in fields:
            return False
        fields = fields[name]
    return True
