"""Server-side apply of one object, for real or as a dry run, with the guards that both share."""

from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

from engine.kube.client import ApiError, KubeClient, Object
from engine.kube.settings import KubeSettings
from engine.model.errors import StackdeckError
from engine.model.paths import is_ignored, overlaps, value_at, with_value
from engine.model.record import Record
from engine.model.values import ABSENT, merged, reveal
from engine.planning.diff import differences, ignore_changes, three_way_merge
from engine.providers.base.call_context import call_context
from engine.providers.kubernetes import defaults, dropped_fields, lost_answers, ownership, related_objects
from engine.providers.kubernetes.conflicts import Conflict, ConflictError, conflicts_in
from engine.providers.kubernetes.drift import KeptDrift, drifted_inputs
from engine.providers.kubernetes.early_dry_run import EarlyDryRun
from engine.providers.kubernetes.manifest import (
    NAME,
    UID,
    Address,
    annotation,
    field,
    is_placeholder,
    normalised,
    without_controls,
    without_unknowns,
)
from engine.providers.kubernetes.outputs import DEFAULT_MANAGER, MANAGER, manager_of

# No object has this version, and the server checks it only against an object that exists. So an apply that
# carries it creates or fails, in one atomic request.
_NO_SUCH_VERSION = "1"
_ATTEMPTS = 3
# Owns a replica count that the program no longer declares, until the autoscaler first changes it.
_PLACEHOLDER_MANAGER = "stackdeck-until-autoscaled"
_REPLICAS = ("spec", "replicas")


class AlreadyExistsError(StackdeckError):
    def __init__(self, address: Address, live: Object) -> None:
        self.terminating = "deletionTimestamp" in live["metadata"]
        super().__init__(
            f"{address.id} already exists in the cluster"
            + (", and is being deleted" if self.terminating else ""),
            hint=f'Choose another name, or adopt it with the option import_="{address.id}".',
        )


class MissingError(StackdeckError):
    def __init__(self, address: Address) -> None:
        super().__init__(
            f"{address.id} was deleted from the cluster", hint="Preview again: the plan will create it."
        )


@dataclass(frozen=True, slots=True)
class Applied:
    live: Object
    notes: tuple[str, ...] = ()
    """Effects of the apply that the inputs don't show."""
    kept: KeptDrift | None = None

    def as_recorded(self, live: Object) -> Object:
        """Return what the state keeps of `live`, which is the server's response or a later version of it."""
        return self.kept.hidden_in(live) if self.kept else live

    def warn_of_resets(self) -> None:
        """Warn if the replica count was reset, since a preview without a dry run couldn't say so."""
        for note in self.notes:
            if note.startswith(("takes spec.replicas ", "spec.replicas goes ")):
                call_context().warn(note)


def was_made_by(live: Object, record: Record) -> bool:
    """Whether this record's create made the object. Each has a unique manager, unless the program chooses one."""
    manager = manager_of(record)
    is_unique = manager != DEFAULT_MANAGER and not annotation(record.inputs, "patchFieldManager")
    return is_unique and any(entry.get("manager") == manager for entry in ownership.entries(live))


class Writer:
    def __init__(
        self, api: KubeClient, settings: KubeSettings, *, dry_run: bool, early: EarlyDryRun | None = None
    ) -> None:
        self._api = api
        self._settings = settings
        self._dry_run = dry_run
        self._early = early

    async def create(self, path: str, new: Record) -> Applied:
        body = with_value(_body(new), ("metadata", "resourceVersion"), _NO_SUCH_VERSION)
        live, attempts, is_ours = None, 0, partial(was_made_by, record=new)
        while live is None:
            try:
                creating = self._apply(path, body, manager_of(new), force=False)
                return Applied(
                    await lost_answers.created(self._api, path, creating, manager_of(new), is_ours)
                )
            except ApiError as error:
                # An object in the way can also show as a conflict over fields, or as a change to an immutable one.
                live = await self._api.get(path) if error.code in (409, 422) else None
                attempts += 1
                # After a conflict, what was in the way may just have gone.
                if live is None and (error.code != 409 or attempts == _ATTEMPTS):
                    raise
        if was_made_by(live, new) and not self._dry_run:
            return Applied(live)  # The answer to an earlier attempt was lost.
        refusal = AlreadyExistsError(Address.of(new), live)
        if refusal.terminating or not self._settings.upsert:
            raise refusal
        applied = await self._apply_resolving_conflicts(path, _body(new), live, None, new)
        note = "it exists already, and upsertExistingObjects takes it over: a later delete removes it"
        return replace(applied, notes=(note, *applied.notes))

    async def update(self, path: str, old: Record, new: Record) -> Applied:
        """Apply the edit from `old` to `new`. Drift in other fields stays in the object."""
        old, new = replace(old, inputs=normalised(old.urn, old.inputs)), replace(new, outputs=old.outputs)
        uid = field(old.outputs, *UID)
        body = with_value(_body(new), UID, uid) if uid else _body(new)
        if not self._dry_run:
            return await self._read_and_update(path, body, old, new)
        with closing(EarlyDryRun(self._api, path, body, manager_of(new))) as early:
            writer = Writer(self._api, self._settings, dry_run=True, early=early)
            return await writer._read_and_update(path, body, old, new)

    async def _read_and_update(self, path: str, body: Object, old: Record, new: Record) -> Applied:
        live, uid = await self._api.get(path), field(old.outputs, *UID)
        if live is None or "deletionTimestamp" in live["metadata"]:
            raise MissingError(Address.of(new))
        if uid and live["metadata"]["uid"] != uid:
            # The object was recreated. Apply anyway, so that the server's error reports it.
            return Applied(await self._apply(path, body, manager_of(new), force=False))
        body, kept = self._keeping_drift(body, live, old, new, is_patch=False)
        return replace(await self._update(path, body, live, old, new), kept=kept)

    def _keeping_drift(
        self, body: Object, live: Object, old: Record, new: Record, *, is_patch: bool
    ) -> tuple[Object, KeptDrift | None]:
        """Return `body` with the drifted value of each field that the edit leaves alone, and that drift."""
        recorded, declared = reveal(old.inputs), reveal(drifted_inputs(old, live))
        drifted = declared if is_patch else reveal(drifted_inputs(old, live, with_additions=True))
        if all(is_ignored(path, new.ignore_changes) for path, *_ in differences(recorded, drifted)):
            return body, None
        # Where the edit and the drift meet, what the object ends up with is no longer drift.
        wanted = reveal(without_unknowns(new.inputs))
        if self._is_forced(new):
            return body, KeptDrift(declared, drifted)
        unedited = three_way_merge(recorded, wanted, drifted)
        # The state keeps the live value of an ignored field.
        with suppress(StackdeckError):
            wanted = ignore_changes(wanted, unedited, new.ignore_changes)
        return three_way_merge(recorded, body, declared), KeptDrift(wanted, unedited)

    async def _update(self, path: str, guarded: Object, live: Object, old: Record, new: Record) -> Applied:
        before = _body(old)
        lets_go = field(before, *_REPLICAS) is not None and field(new.inputs, *_REPLICAS) is None
        count = field(live, *_REPLICAS) if lets_go and Address.of(new).built_in_kind else None
        if count is not None and (scaler := await related_objects.autoscaler_of(self._api, live)):
            applied = await self._leave_count(path, guarded, live, old, new, before)
            return replace(applied, notes=(*applied.notes, f"spec.replicas stays at {count}, for {scaler}"))
        applied = await self._change(path, guarded, live, old, new, before)
        if count is not None and (default := field(applied.live, *_REPLICAS)) != count:
            note = (
                f"spec.replicas goes from {count} to its default of {default}. To keep the count, "
                'leave it in the program and add the option ignore_changes=["spec.replicas"]'
            )
            return replace(applied, notes=(*applied.notes, note))
        return applied

    async def patch(self, path: str, live: Object, old: Record | None, new: Record) -> Applied:
        """Apply a patch. The UID keeps the apply from creating an object that was deleted after it was read."""
        body = with_value(without_controls(_body(new)), UID, live["metadata"]["uid"])
        old = old and replace(
            old, inputs=without_controls(old.inputs), outputs=old.outputs | {MANAGER: manager_of(old)}
        )
        kept = None
        if old and field(old.outputs, *UID) == live["metadata"]["uid"]:
            body, kept = self._keeping_drift(body, live, old, new, is_patch=True)
        return replace(
            await self._apply_resolving_conflicts(path, body, live, old, new, is_patch=True), kept=kept
        )

    async def _leave_count(
        self, path: str, body: Object, live: Object, old: Record, new: Record, before: Object
    ) -> Applied:
        """Hand `spec.replicas` to a placeholder manager, and update. Without any manager it would fall to 1."""
        count = field(live, *_REPLICAS)
        if self._dry_run:
            body = with_value(body, _REPLICAS, count)
        else:
            try:
                await self._apply(
                    path,
                    with_value(ownership.empty_apply(live), _REPLICAS, count),
                    _PLACEHOLDER_MANAGER,
                    force=False,
                )
            except ApiError as error:
                # The autoscaler has just changed it, and so holds it.
                if error.code != 409:
                    raise
        return await self._change(path, body, live, old, new, before)

    async def _change(
        self, path: str, body: Object, live: Object, old: Record, new: Record, before: Object
    ) -> Applied:
        stale = defaults.stale_aliases(live, before, body) if Address.of(new).built_in_kind else {}
        try:
            return await self._change_dropping(path, body, live, old, new, before, stale)
        except ApiError as error:
            if not (refused := defaults.refused_defaults(error, live, body)):
                raise
        return await self._change_dropping(path, body, live, old, new, before, merged(stale, refused))

    async def _change_dropping(
        self, path: str, body: Object, live: Object, old: Record, new: Record, before: Object, stale: Object
    ) -> Applied:
        """Apply, and remove the defaults in `stale` and the fields that the edit drops, whoever set them."""
        manager, is_shown = manager_of(new), _edits_only_what_was_shown(live, old, new)
        # Not `body`, which lacks the fields that were removed by hand.
        after = _body(new)

        def handed_over(now: Object) -> list[Object] | None:
            return dropped_fields.with_dropped_fields(
                now, manager, before, after, stale, from_people=is_shown
            )

        if handed_over(live) is None:
            return await self._apply_resolving_conflicts(path, body, live, old, new)
        if not self._dry_run:
            await ownership.rewrite(self._api, path, manager, handed_over)
            return await self._apply_resolving_conflicts(path, body, live, old, new)
        notes: tuple[str, ...] = ()
        try:
            notes = (await self._apply_resolving_conflicts(path, body, live, old, new)).notes
        except ApiError as error:
            # It may be invalid only because what the update drops is still there.
            if error.code != 422:
                raise
        patch = dropped_fields.merge_patch(merged(before, stale), body)
        return Applied(await self._api.merge(path, patch, manager, dry_run=True), notes)

    async def _apply_resolving_conflicts(
        self,
        path: str,
        body: Object,
        live: Object,
        old: Record | None,
        new: Record,
        *,
        is_patch: bool = False,
    ) -> Applied:
        """Apply, and resolve each conflict by yielding the field, taking it over, or raising."""
        manager, former = manager_of(new), manager_of(old or new)
        # For a patch, the object's creator is another manager like any other.
        own = {
            manager,
            former,
            *((_PLACEHOLDER_MANAGER, *dropped_fields.PULUMI_MANAGERS) if old and not is_patch else ()),
        }
        applied = None
        while applied is None:
            try:
                applied = Applied(await self._apply(path, body, manager, force=False))
            except ApiError as error:
                if not (conflicts := conflicts_in(error, body)):
                    raise
                if yielded := {each.path for each in conflicts if self._yields(each, body, own, old, new)}:
                    for field_path in sorted(yielded, reverse=True):
                        body = with_value(body, field_path, ABSENT)
                    continue
                others = [each for each in conflicts if each.manager not in own]
                is_free = not others or self._is_forced(new)
                if not is_free and not await self._may_take_back(path, old, new, others, is_patch=is_patch):
                    raise ConflictError(others) from error
                notes = dict.fromkeys(each.describe_taking(live) for each in others)
                applied = Applied(await self._apply(path, body, manager, force=True), tuple(notes))
        if former != manager and not self._dry_run:
            return replace(
                applied,
                live=await self._apply(path, ownership.empty_apply(applied.live), former, force=False),
            )
        return applied

    def _yields(
        self, conflict: Conflict, body: Object, own: set[str], old: Record | None, new: Record
    ) -> bool:
        """Whether to yield a field: an ignored one to anyone, an empty placeholder to the controller that filled it."""
        if is_ignored(conflict.path, new.ignore_changes):
            return True
        is_controllers = conflict.manager not in own and not ownership.is_by_hand(conflict.manager)
        was_placeholder = old is not None and is_placeholder(value_at(reveal(old.inputs), conflict.path))
        return (
            is_controllers
            and is_placeholder(value_at(body, conflict.path))
            and (was_placeholder or not self._is_forced(new))
        )

    def _is_forced(self, new: Record) -> bool:
        forced = annotation(new.inputs, "patchForce")
        return forced == "true" if forced else self._settings.patch_force

    async def _may_take_back(
        self, path: str, old: Record | None, new: Record, others: list[Conflict], *, is_patch: bool
    ) -> bool:
        """Whether to take over fields that a person or Pulumi set, which requires that the plan showed their values."""
        makers = () if is_patch else ("before-first-apply", DEFAULT_MANAGER)
        if old is None or not all(
            ownership.is_by_hand(each.manager) or each.manager.startswith(makers) for each in others
        ):
            return False
        if is_patch and any(value_at(old.inputs, each.path) is ABSENT for each in others):
            return False
        live = await self._api.get(path)
        return live is not None and _edits_only_what_was_shown(live, old, new)

    async def _apply(self, path: str, body: Object, manager: str, *, force: bool) -> Object:
        if self._early and self._early.is_for(body, manager, force=force):
            return await self._early.answer
        return await self._api.apply(path, body, manager, force=force, dry_run=self._dry_run)


def _edits_only_what_was_shown(live: Object, old: Record, new: Record) -> bool:
    """Whether each field that the edit changes still has the value from which the plan showed the change."""
    edited = [path for path, *_ in differences(reveal(old.inputs), reveal(new.inputs))]
    return not any(
        any(overlaps(path, each) for each in edited) and not is_ignored(path, old.ignore_changes)
        for path, *_ in differences(old.inputs, drifted_inputs(old, live, with_additions=True))
    )


def _body(record: Record) -> Object:
    # With generateName, only the id has the name.
    body = dict(with_value(without_unknowns(reveal(record.inputs)), NAME, Address.of(record).name))
    if body.keys() <= {"apiVersion", "kind", "metadata"} and not field(body, "metadata", "annotations"):
        # The server records a manager only if it sets something, and `was_made_by` needs that record.
        return dict(with_value(body, ("metadata", "annotations"), {}))
    return body
