"""How the objects of a Helm release differ from what helm wrote. Previews and the live tree both use this.

Helm doesn't store the server's responses. But a field that helm still manages has the value that resulted from helm's
write, so the server's defaults and spellings are no drift. The rest is in a baseline, taken after each helm run.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Final

from engine.kube.client import Object
from engine.model.drift import FieldDrift
from engine.model.parts import Part, parts_of
from engine.model.paths import (
    PropertyPath,
    format_path,
    is_ignored,
    list_key,
    parse_path,
    value_at,
    with_value,
)
from engine.model.plan import RESOLVED
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import ABSENT, Props, Value, carry_secrets, reveal
from engine.providers.kubernetes import ownership
from engine.providers.kubernetes.drift import drifted_fields, drifted_inputs
from engine.providers.kubernetes.manifest import UID, Address, field, is_placeholder, normalised
from engine.providers.kubernetes.outputs import MANAGER
from engine.providers.kubernetes.ownership import FieldSet

RELEASE: Final = "kubernetes:helm.sh/v3:Release"
MARK: Final = "stackdeck.dev/create"
"""A label that each create sets to a value of its own. It stands in for the UID that a release lacks."""
UPGRADED_FROM: Final = "stackdeck.dev/upgraded-from"
"""The label of an atomic upgrade, with the recorded revision. The state keeps that one if the upgrade fails."""
OBJECTS: Final = "objects"
"""The start of the path of a drifted field. After a refresh, also the input that holds the drift."""
BASELINE: Final = "__baseline"
"""The output with helm's storage kind, and for each object its UID, its version and the fields that are exempt."""
HELM_MANAGER: Final = "helm"

_HELM_MANAGERS = ("helm", "pulumi-resource-kubernetes")
_CREATING_MANAGERS = ("kubectl-create", "kubectl-client-side-apply")
_NEVER_DROPPED = {"labels", "annotations", "data", "env"}


@dataclass(frozen=True, slots=True)
class ReleaseObject:
    """An object that helm manages: not a hook, not from the crds folder, and without the keep policy."""

    part: Part
    record: Record
    baseline: Props
    """Empty if none was taken, as for a release that another tool installed."""
    ignore_changes: Sequence[str]

    @property
    def label(self) -> str:
        return f"{self.record.urn.kind}/{self.record.id}"

    @property
    def path(self) -> PropertyPath:
        return OBJECTS, self.label

    @property
    def expires(self) -> bool:
        is_job = Address.of(self.record).built_in_kind == "Job"
        return is_job and field(self.record.inputs, "spec", "ttlSecondsAfterFinished") is not None

    @property
    def may_be_missing(self) -> bool:
        return self.expires or is_ignored(self.path, self.ignore_changes)

    @property
    def declared(self) -> Props:
        """Its manifest, without what the server never stores."""
        body = with_value(self.part.body, ("status",), ABSENT)
        for key, text in (field(body, "stringData") or {}).items():
            if not isinstance(text, str):
                body = with_value(body, ("stringData", key), ABSENT)
        return normalised(self.record.urn, body)

    def differences(self, live: Object) -> tuple[FieldDrift, ...]:
        return drifted_fields(self._answered(live), live)

    def drift(self, live: Object) -> tuple[FieldDrift, ...]:
        return tuple(each for each in self.differences(live) if not self._is_exempt(each, live))

    def drifted(self, live: Object, *, with_additions: bool = True) -> Props:
        """Return `declared`, with the live value wherever that is drift."""
        body = drifted_inputs(self._answered(live), live, with_additions=with_additions)
        for each in reversed(self.differences(live)) if with_additions else ():
            path = parse_path(each.field)
            is_lost_entry = each.live is ABSENT and isinstance(path[-1], int)
            if self._is_exempt(each, live) and not is_lost_entry:
                body = with_value(body, path, each.recorded)
        return dict(carry_secrets(body, self.declared))

    def new_baseline(self, live: Object, earlier: Props, drift_before: Iterable[FieldDrift]) -> Props:
        """Take a baseline after a helm run, exempting what the server dropped and what an adopted object had."""
        is_new, drifted = earlier.get("uid") != live["metadata"]["uid"], {each.field for each in drift_before}

        def is_exempt(each: FieldDrift) -> bool:
            if each.live is ABSENT:
                return each.field not in drifted
            is_undeclared = each.recorded is ABSENT or is_placeholder(each.recorded)
            is_adopted = is_new and (each.field not in drifted or bool(earlier))
            return is_undeclared and (is_adopted or each.field in earlier.get("exempt", ()))

        exempt = [each.field for each in replace(self, baseline={}).differences(live) if is_exempt(each)]
        found = {"uid": live["metadata"]["uid"], "version": live["metadata"]["resourceVersion"]}
        return found | ({"exempt": exempt} if exempt else {})

    def _answered(self, live: Object) -> Record:
        """Return a record whose outputs are what the server would have answered to helm."""
        declared = self.declared
        helm_sets = [
            entry.get("fieldsV1") or {}
            for entry in ownership.entries(live)
            if entry.get("manager", "").startswith(_HELM_MANAGERS)
        ]
        body = with_value(live, ("metadata", "managedFields"), ABSENT)
        answer = _answer(reveal(declared), body, helm_sets, ownership.field_sets(live))
        answer = with_value(answer, UID, self.baseline.get("uid") or live["metadata"]["uid"])
        return replace(self.record, inputs=declared, outputs=answer | {MANAGER: HELM_MANAGER})

    def _is_exempt(self, drift: FieldDrift, live: Object) -> bool:
        path = parse_path(drift.field)
        if is_ignored((*self.path, *path), self.ignore_changes):
            return True
        if path == ("spec", "replicas") and _is_autoscaler(drift.manager, live):
            return True
        if self.baseline:
            return drift.field in self.baseline.get("exempt", ())
        if drift.live is ABSENT:
            return not isinstance(path[-1], int) and _NEVER_DROPPED.isdisjoint(path[-2:])
        return drift.recorded is ABSENT and drift.manager in _CREATING_MANAGERS


def release_objects(release: Record, parts: Iterable[Part] | None = None) -> list[ReleaseObject]:
    baselines, found = field(release.outputs, BASELINE, OBJECTS) or {}, []
    for part in parts_of(release) if parts is None else parts:
        record = part.as_record(release)
        if not part.unmanaged and Address.of(record).name:
            baseline = baselines.get(f"{record.urn.kind}/{record.id}", {})
            # A watch that has not yet seen this version can't answer for the object.
            record = replace(record, outputs={"metadata": {"resourceVersion": baseline.get("version", "0")}})
            found.append(ReleaseObject(part, record, baseline, release.ignore_changes))
    return found


def revision_records(release: Record, kind: str) -> list[Record]:
    """Return the Secrets or ConfigMaps in which helm stores the recorded revision, and would store the next."""
    namespace, _, name = release.id.rpartition("/")
    revision = int(field(release.outputs, "status", "revision") or 0)
    ids = (f"{namespace}/sh.helm.release.v1.{name}.v{each}" for each in (revision, revision + 1))
    urn = release.urn
    return [
        Record(Urn.of(urn.stack, urn.project, f"kubernetes:core/v1:{kind}", each, urn), True, each)
        for each in ids
    ]


def revision_drift(release: Record, stored: Iterable[Object]) -> tuple[FieldDrift, ...] | None:
    """Return what was done to the release with helm, from its `stored` revisions. None if it was uninstalled."""
    labels = [each["metadata"].get("labels") or {} for each in stored]
    latest = max(labels, key=lambda each: int(each.get("version", 0)), default=None)
    if latest is None or latest.get("status") == "uninstalled":
        return None
    if field(release.outputs, RESOLVED, "mark") not in (None, "", latest.get(MARK)):
        return (FieldDrift("status.installedBy", "this stack", "someone else", HELM_MANAGER),)
    recorded = field(release.outputs, "status") or {}
    now: Props = {"revision": int(latest.get("version", 0)), "status": latest.get("status")}
    if _is_own_rollback(labels, int(recorded.get("revision", 0)), now["revision"]):
        del now["revision"]
    return tuple(
        FieldDrift(format_path(("status", name)), recorded[name], value, HELM_MANAGER)
        for name, value in now.items()
        if recorded.get(name, value) != value
    )


def _is_own_rollback(labels: Sequence[Props], recorded: int, latest: int) -> bool:
    """Whether the revisions since the recorded one are only our failed atomic upgrades, each with its rollback."""
    failed = {
        int(each["version"])
        for each in labels
        if (each.get(UPGRADED_FROM), each.get("status")) == (str(recorded), "failed")
    }
    return latest - 1 in failed and failed.issuperset(range(recorded + 1, latest + 1, 2))


def _is_autoscaler(manager: str, live: Object) -> bool:
    return not ownership.is_by_hand(manager) and any(
        (entry.get("manager"), entry.get("subresource")) == (manager, "scale")
        for entry in ownership.entries(live)
    )


def _answer(declared: Value, live: Value, helm_sets: list[FieldSet], all_sets: list[FieldSet]) -> Value:
    """Return `live` where helm manages it. Elsewhere return `declared`, or ABSENT for a scalar."""

    def below(part: str | int, its_declared: Value, item: Value) -> Value:
        sets = (ownership.below(each, part, item) for each in (helm_sets, all_sets))
        return _answer(its_declared, item, *sets)

    if live is ABSENT:
        return declared
    if not isinstance(live, dict | list):
        return live if helm_sets else ABSENT
    if not all_sets or ownership.is_atomic(all_sets):
        return live if helm_sets else declared
    if isinstance(live, dict):
        keys = live | (declared if isinstance(declared, dict) else {})
        found = {key: below(key, value_at(declared, (key,)), live.get(key, ABSENT)) for key in keys}
        return {key: item for key, item in found.items() if item is not ABSENT}
    entries = declared if isinstance(declared, list) else []
    if key := list_key(entries, live):
        by_key = {entry[key]: entry for entry in entries}
        entries = [by_key.get(item[key], ABSENT) for item in live]
    elif len(entries) > len(live):
        return declared
    elif len(entries) < len(live):
        return [item for item in live if ownership.below(helm_sets, 0, item)]
    return [
        below(0, entry, item)
        for entry, item in zip(entries, live, strict=True)
        if entry is not ABSENT or ownership.below(helm_sets, 0, item)
    ]
