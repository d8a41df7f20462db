"""How an object differs from its record, and who changed it.

Any change to a declared field is drift. Controllers set undeclared fields all the time, so there only a change by
hand counts. The comparison is with the server's own earlier answer, so its defaults and spellings are no drift.
"""

from dataclasses import dataclass, replace

from engine.kube.client import Object
from engine.model.drift import FieldDrift
from engine.model.paths import PropertyPath, format_path, is_ignored, list_key, value_at
from engine.model.record import Record
from engine.model.values import ABSENT, Props, Value, carry_secrets, conceal, reveal
from engine.planning.diff import differences, three_way_merge
from engine.providers.kubernetes import ownership
from engine.providers.kubernetes.compare import equivalent
from engine.providers.kubernetes.manifest import (
    UID,
    Address,
    field,
    is_patch,
    is_placeholder,
    normalised,
    patched,
    respell_extensions,
    without_controls,
)
from engine.providers.kubernetes.outputs import DRIFTED, manager_of
from engine.providers.kubernetes.ownership import FieldSet

# kubectl sets these for its own purposes: `apply` the first, and `rollout restart` the second.
_KUBECTL_ANNOTATIONS = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubectl.kubernetes.io/restartedAt",
)


def is_as_recorded(record: Record, live: Object) -> bool:
    """Whether the object can't have drifted. A recorded replica count may itself be drift, as `_compared` explains."""
    return (
        all(
            field(record.outputs, "metadata", name) == live["metadata"].get(name, ABSENT)
            for name in ("resourceVersion", "uid")
        )
        and DRIFTED not in record.outputs
        and field(record.inputs, "spec", "replicas") in (None, field(live, "spec", "replicas"))
        and record.outputs.get("__inputs") == record.inputs
    )


def is_expired_job(record: Record) -> bool:
    """Whether a missing object is a completed Job, which the cluster removes after its TTL."""
    return (
        Address.of(record).built_in_kind == "Job"
        and field(record.inputs, "spec", "ttlSecondsAfterFinished") is not None
        and bool(field(record.outputs, *UID))
        and not record.init_errors
    )


def drifted_fields(record: Record, live: Object) -> tuple[FieldDrift, ...]:
    """Return every field that has drifted, apart from those under `ignore_changes`."""
    if record.external or is_as_recorded(record, live):
        return ()
    is_partial, record = is_patch(record), patched(record)
    inputs = normalised(record.urn, record.inputs)
    record = replace(record, inputs=without_controls(inputs) if is_partial else inputs)
    now = drifted_inputs(record, live, with_additions=not is_partial)
    found = [
        FieldDrift.at(path, before, after, "" if after is ABSENT else _manager(live, record, now, path), now)
        for path, before, after in differences(record.inputs, now)
        if not is_ignored(path, record.ignore_changes)
    ]
    uid = field(record.outputs, *UID)
    if uid and uid != live["metadata"]["uid"] and not is_partial:
        found.append(FieldDrift(format_path(UID), uid, live["metadata"]["uid"], ""))
    return tuple(found)


def drifted_inputs(record: Record, live: Object, *, with_additions: bool = False) -> Props:
    """Return the record's inputs, with the live value of each declared field that has changed since it was written.

    `with_additions` also brings in the undeclared fields that have been set by hand.
    """
    answered = _as_the_server_spells(record, reveal(record.outputs))
    is_same_object = field(answered, *UID) == live["metadata"].get("uid")
    owners = _Owners(
        ownership.field_sets(live),
        ownership.field_sets(live, by_hand=True),
        with_additions and is_same_object,
    )
    drifted = dict(carry_secrets(_compared(reveal(record.inputs), answered, live, (), owners), record.inputs))
    if Address.of(record).built_in_kind == "Secret" and "data" in drifted and "data" not in record.inputs:
        drifted["data"] = conceal(drifted["data"])
    return drifted


@dataclass(frozen=True, slots=True)
class KeptDrift:
    """Drift that an update leaves in the object."""

    recorded: Props
    drifted: Props

    def hidden_in(self, live: Object) -> Object:
        """Return `live` with the recorded values instead of the drifted ones, so that the drift still shows later."""
        return dict(three_way_merge(self.drifted, live, self.recorded, by_key=True)) | {DRIFTED: True}


def _as_the_server_spells(record: Record, outputs: Props) -> Props:
    is_definition = record.urn.kind == "CustomResourceDefinition"
    return dict(respell_extensions(outputs, "_", "-")) if is_definition else outputs


@dataclass(frozen=True, slots=True)
class _Owners:
    """The field sets of an object's managers, at one place in it."""

    sets: list[FieldSet] | None
    """None inside a value that an apply replaces as a whole."""
    by_hand: list[FieldSet]
    with_additions: bool

    @property
    def is_atomic(self) -> bool:
        return self.sets is None or ownership.is_atomic(self.sets)

    @property
    def is_edited_by_hand(self) -> bool:
        """Whether a person has set anything here, other than kubectl's own annotations."""
        own = {".", *(f"f:{name}" for name in _KUBECTL_ANNOTATIONS)}
        return any(each.keys() <= {"."} or not each.keys() <= own for each in self.by_hand)

    def below(self, part: str | int, value: Value) -> "_Owners":
        if self.sets is None or self.is_atomic:
            return replace(self, sets=None)
        return _Owners(
            ownership.below(self.sets, part, value),
            ownership.below(self.by_hand, part, value),
            self.with_additions,
        )


def _compared(declared: Value, answered: Value, live: Value, path: PropertyPath, owners: _Owners) -> Value:
    """Return `declared`, with the live value wherever that has drifted."""
    if is_placeholder(declared) and not owners.is_edited_by_hand:
        return declared
    if isinstance(declared, dict) and isinstance(live, dict):
        return _compared_map(declared, answered, live, path, owners)
    if isinstance(declared, list) and isinstance(live, list):
        if key := list_key(declared, live):
            return _compared_entries(key, declared, answered, live, path, owners)
        if len(declared) == len(live):
            return [
                _compared(item, value_at(answered, (at,)), live[at], (*path, at), owners.below(at, live[at]))
                for at, item in enumerate(declared)
            ]
        expected = answered if isinstance(answered, list) else declared
        if not owners.is_atomic and all(item in live for item in expected):
            return declared + [item for item in live if item not in expected and _is_added(item, owners)]
    # The server never normalises a count, but someone may have scaled it before the wait for readiness ended.
    scaled = path[-1] == "replicas"
    unchanged = live == declared or (live == answered and not scaled) or (live is ABSENT and not declared)
    return declared if unchanged or (answered is ABSENT and equivalent(path, declared, live)) else live


def _compared_map(
    declared: Props, answered: Value, live: Props, path: PropertyPath, owners: _Owners
) -> Props:
    found = {}
    for key, item in declared.items():
        now = live.get(key, ABSENT)
        found[key] = _compared(item, value_at(answered, (key,)), now, (*path, key), owners.below(key, now))
    if isinstance(answered, dict):
        for key in (each for each in live if each not in declared):
            before = answered.get(key, ABSENT)
            if owners.is_atomic:
                found[key] = live[key] if before is ABSENT else ABSENT
            elif owners.with_additions and key not in _KUBECTL_ANNOTATIONS:
                found[key] = _addition(before, live[key], (*path, key), owners.below(key, live[key]))
    return {key: item for key, item in found.items() if item is not ABSENT}


def _compared_entries(
    key: str, declared: list[Value], answered: Value, live: list[Value], path: PropertyPath, owners: _Owners
) -> list[Value]:
    before, now = _by(key, answered), _by(key, live)
    known = before.keys() | _by(key, declared).keys()
    kept = [
        _compared(item, before.get(name, ABSENT), now[name], (*path, 0), owners.below(0, now[name]))
        for item in declared
        if (name := item[key]) in now
    ]
    return kept + [
        item for item in live if item[key] not in known and (owners.is_atomic or _is_added(item, owners))
    ]


def _is_added(entry: Value, owners: _Owners) -> bool:
    return owners.with_additions and bool(owners.below(0, entry).by_hand)


def _addition(answered: Value, live: Value, path: PropertyPath, owners: _Owners) -> Value:
    """Return the part of an undeclared value that was set by hand since the record was written, or ABSENT."""
    if not owners.by_hand or live == answered:
        return ABSENT
    if isinstance(live, dict) and not owners.is_atomic:
        return _compared_map({}, answered if isinstance(answered, dict) else {}, live, path, owners) or ABSENT
    if isinstance(live, list) and not owners.is_atomic:
        earlier = answered if isinstance(answered, list) else []
        return [item for item in live if item not in earlier and _is_added(item, owners)] or ABSENT
    return live


def _by(key: str, entries: Value) -> dict[Value, Value]:
    listed = entries if isinstance(entries, list) else ()
    return {entry.get(key): entry for entry in listed if isinstance(entry, dict)}


def _manager(live: Object, record: Record, shape: Props, path: PropertyPath) -> str:
    """Return the latest other manager of `path`, whose list positions are those of `shape`."""
    shape = reveal(shape)
    owners = [
        entry
        for entry in ownership.entries(live)
        if entry.get("manager") != manager_of(record) and _owns(entry.get("fieldsV1") or {}, shape, path)
    ]
    return str(max(owners, key=lambda entry: entry.get("time", "")).get("manager", "")) if owners else ""


def _owns(fields: FieldSet, value: Value, path: PropertyPath) -> bool:
    for depth, part in enumerate(path):
        if depth and not fields:
            return True  # What holds it is owned as a whole.
        value = value_at(value, (part,))
        name = f"f:{part}" if isinstance(part, str) else ownership.entry_name(fields, value)
        if name not in fields:
            return False
        fields = fields[name]
    return True
