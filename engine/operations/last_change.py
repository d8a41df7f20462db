"""Finds the update that last changed a property. It blocks, and never asks for a passphrase.

It compares the state after each update with the state before it, newest first. Those states are all that Pulumi
records, and they hold what a failed step did write. An update's own steps, where Stackdeck recorded them, add
what the states can't show: the moves of resources that have no id, and which encrypted values changed.
"""

from dataclasses import dataclass, replace
from itertools import chain, pairwise

from engine.deploy.secret_marks import SecretMarks
from engine.deploy.session import StackSession
from engine.model.events import StepEnded
from engine.model.goal import Outcome
from engine.model.parts import PARTS, parts_of
from engine.model.paths import NamedPath, overlaps, value_at
from engine.model.plan import Kind, Op, Plan, Step
from engine.model.property_origin import PropertyOrigin
from engine.model.property_versions import UNREADABLE, PropertyVersions, property_versions, with_entry_names
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import ABSENT, Secret, Value, carry_secrets, leaves, map_leaves
from engine.planning.diff import changed_paths
from engine.project.git_queries import read_commit
from engine.review.changes import without_secrets
from engine.state.history import HistoryEntry
from engine.state.interface import History
from engine.state.record_lookup import RecordLookup


@dataclass(frozen=True, slots=True)
class _Subject:
    """A resource, or one part of it, as one state has it."""

    record: Record
    part: tuple[str, str] | None = None
    """The part's type and id."""

    @property
    def inputs(self) -> Value:
        if self.part is None:
            return self.record.inputs
        return next(
            (each.body for each in parts_of(self.record) if (each.type, each.id) == self.part), ABSENT
        )

    @property
    def is_readable(self) -> bool:
        """Pulumi doesn't record a release's objects."""
        return self.part is None or isinstance(self.record.outputs.get(PARTS), list)


def last_change(session: StackSession, urn: Urn, path: NamedPath, plan: Plan | None) -> PropertyOrigin | None:
    current = RecordLookup(session.load().checkpoint, session.name, session.state_keys)
    planned = _find_planned(plan, urn) if plan else None
    if planned:
        step, as_planned = planned
        record = step.old and current.find(step.old.urn)
        subject = replace(as_planned, record=record) if record else None
        path = with_entry_names(path, as_planned.inputs) if _has(as_planned, path) else path
    else:
        subject = _find(current, urn)
    if subject is None:
        return None
    marks = session.known_marks()
    origin = _search(session, marks, current, subject, with_entry_names(path, subject.inputs))
    if origin is None:
        return None
    update, mask = origin.update, session.secrets.mask
    commit = read_commit(session.project.root, update.commit) if update.kind == Kind.UPDATE else None
    return replace(
        origin,
        update=marks.update(update),
        commit=commit and replace(commit, author=mask(commit.author), subject=mask(commit.subject)),
    )


def _part_named(whole: Record, urn: Urn) -> _Subject | None:
    parts = (each for each in parts_of(whole) if each.as_record(whole).urn == urn)
    return next((_Subject(whole, (each.type, each.id)) for each in parts), None)


def _find(state: RecordLookup, urn: Urn) -> _Subject | None:
    if record := state.find(urn):
        return _Subject(record)
    return next(filter(None, (_part_named(whole, urn) for whole in state.with_parts())), None)


def _find_planned(plan: Plan, urn: Urn) -> tuple[Step, _Subject] | None:
    for step in plan.steps:
        if subject := _Subject(step.record) if step.key == urn else _part_named(step.record, urn):
            return step, subject
    return None


def _has(subject: _Subject, path: NamedPath) -> bool:
    return property_versions(ABSENT, subject.inputs, path).new is not ABSENT


def _search(
    session: StackSession, marks: SecretMarks, current: RecordLookup, subject: _Subject, asked: NamedPath
) -> PropertyOrigin | None:
    history, path = session.state.history, asked

    def marked(record: Record) -> _Subject:
        marks.learn([record])
        return replace(subject, record=marks.record(record))

    subject = marked(subject.record)
    value_now = property_versions(ABSENT, subject.inputs, path).new
    after = current
    entries = (each for each in history.entries() if not each.update.is_action)
    # The first pair is the present and the newest update: an edit of the state leaves no history entry.
    for entry, earlier in pairwise(chain([None], entries, [None])):
        before = RecordLookup(earlier.checkpoint(), session.name, session.state_keys) if earlier else None
        record = _earlier_record(history, entry, before, after, subject.record)
        if record is None and not (entry and _has_created(history, entry, subject.record.urn)):
            return None
        previous = marked(record) if record else None
        if previous and not previous.is_readable:
            return None
        old_inputs = previous.inputs if previous else ABSENT
        versions = property_versions(old_inputs, subject.inputs, path)
        has_changed: bool | None = _differ(versions.old, versions.new)
        if entry and previous and not has_changed and UNREADABLE in leaves([versions.old, versions.new]):
            has_changed = _secret_has_changed(history, entry, previous, subject, versions)
        if has_changed is not False:
            if entry is None:
                return None
            old, new = (_masked(each, versions.new, value_now) for each in (versions.old, versions.new))
            return PropertyOrigin(
                entry.update, asked, old, new, created=old_inputs is ABSENT, uncertain=has_changed is None
            )
        if previous is None or before is None or old_inputs is ABSENT:
            return None
        subject, path, after = previous, versions.old_path, before
    return None


def _earlier_record(
    history: History,
    entry: HistoryEntry | None,
    before: RecordLookup | None,
    after: RecordLookup,
    record: Record,
) -> Record | None:
    """Find what `record` was before an update, under whichever URN."""
    if before and (found := before.find(record.urn)):
        return found
    if entry and (ended := _main_step(history.steps_of(entry, record.urn))):
        old = None if ended.step.op is Op.IMPORT else ended.step.old
        # Without the earlier state, or after an edit of it, only the step has the record.
        return old and ((before and before.find(old.urn)) or old)
    if before is None:
        return None
    aliases = (before.find(Urn(each)) for each in record.extra.get("aliases") or () if Urn(each).well_formed)
    same_object = (
        each
        for each in (before.with_id(record.id) if record.id else ())
        if each.urn.kind == record.urn.kind and each.created == record.created
    )
    return next((each for each in chain(aliases, same_object) if each and not after.find(each.urn)), None)


def _has_created(history: History, entry: HistoryEntry, urn: Urn) -> bool:
    """Whether an update added a resource. It may have come from `stack import`, or be older than the history."""
    update, steps = entry.update, history.steps_of(entry, urn)
    if steps is not None and update.kind != Kind.RECOVER:
        return _main_step(steps) is not None
    added = (update.counts.get(op) for op in (Op.CREATE, Op.IMPORT, Op.READ))
    return update.kind == Kind.RECOVER or not update.succeeded or any(added)


def _main_step(steps: list[StepEnded] | None) -> StepEnded | None:
    """Pick the step that wrote the resource's record, and not one that deleted its old object."""
    return next(
        (each for each in steps or () if each.step.new and each.step.op is not Op.DELETE_REPLACED), None
    )


def _differ(old: Value, new: Value) -> bool:
    """Whether two values are known to differ. Becoming a secret is no difference."""
    old, new = _decrypted(old), _decrypted(new)
    pairs = ((value_at(old, path), value_at(new, path)) for path in changed_paths(old, new))
    return any(ABSENT in pair or UNREADABLE not in pair for pair in pairs)


def _decrypted(value: Value) -> Value:
    return map_leaves(
        value,
        lambda leaf: _decrypted(leaf.value) if isinstance(leaf, Secret) and leaf != UNREADABLE else leaf,
    )


def _secret_has_changed(
    history: History, entry: HistoryEntry, before: _Subject, after: _Subject, versions: PropertyVersions
) -> bool | None:
    """Whether an update changed a secret that can't be decrypted. None if it may have."""
    was_written = before.record.modified != after.record.modified or _differ(before.inputs, after.inputs)
    steps = history.steps_of(entry, after.record.urn)
    if steps is None or entry.update.kind == Kind.RECOVER:
        return None if was_written else False
    ended = _main_step(steps)
    if ended is None or not ended.step.is_change or not (ended.outcome is Outcome.DONE or was_written):
        return False
    if after.part:
        return None
    changed = [path for path in ended.step.changed if overlaps(path, versions.position)]
    if not changed and not versions.has_shifted:
        return False
    # A provider compares lists by position, and may name only the map that holds the secret.
    is_exact = not versions.has_shifted and len(versions.position) == len(versions.old_path)
    return True if is_exact and any(len(path) >= len(versions.position) for path in changed) else None


def _masked(value: Value, *later: Value) -> Value:
    """Mask the secrets of `value`, and whatever became a secret later: older states have that in the clear."""
    for each in later if value is not ABSENT else ():
        value = carry_secrets(value, each)
    return without_secrets(value)
