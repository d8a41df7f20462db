"""Splits a plan into edits of one resource each, and finds the ones that only follow from another."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from engine.model.drift import Drift, FieldDrift
from engine.model.hooks import HOOKS_NOTE
from engine.model.parts import is_part
from engine.model.paths import PropertyPath, format_path, is_nested_path, overlaps, parse_path, value_at
from engine.model.plan import HIDDEN_NOTE, Op, Step
from engine.model.review import Edit, Occurrence, Risk, Subject
from engine.model.urn import STACK_TYPE, Urn
from engine.model.values import ABSENT, UNKNOWN, Props, Value, signature, unwrap
from engine.planning.decide import state_edits
from engine.review.changes import PropertyChange, property_changes, step_changes, without_secrets
from engine.review.effect import loses_data
from engine.review.hunks import hunks, spread_out

# A text with more hunks than this has been rewritten, which is one edit.
_MAX_HUNKS = 50
_MAX_DISTINCT_HUNKS = 10
_LONG_LINE = 72


@dataclass(eq=False, slots=True)
class Atom:
    """An edit with one occurrence."""

    edit: Edit
    names: tuple[str, ...]
    """What its resource is called, the longest first."""
    cause: "Atom | None" = None
    """The edit that this one only follows from. That has no cause itself."""


@dataclass(frozen=True, slots=True)
class _Replacement:
    cause: Atom
    generated: tuple[tuple[str, Value], ...]
    """The old and the new value of each name that the provider generates."""


class Splitter:
    """Takes steps in the plan's order, so that a cause is known before what follows from it."""

    def __init__(self, drift: Iterable[Drift], *, is_state_only: bool) -> None:
        self.shown_drift: set[tuple[Urn, str]] = set()
        """The drifted fields that an edit undoes exactly. The field is empty for a missing object."""
        self._undone = {each.urn: each for each in drift if each.reverted}
        self._is_state_only = is_state_only
        self._replaced: dict[Urn, _Replacement] = {}
        self._hunks = functools.lru_cache(64)(_distinct_hunks)

    def split(self, step: Step) -> list[Atom]:
        names = _own_names(step)
        found = [Atom(edit, names) for edit in _state_edits(step)]
        if not step.is_change and not step.is_undetermined:
            return found
        changes = map(_innermost, step_changes(step)) if step.old and step.new and step.is_change else ()
        atoms = [
            Atom(edit, names, self._cause_of(step, change))
            for change in changes
            for edit in self._property_edits(step, change)
        ]
        generated = [each for each in atoms if step.op is Op.REPLACE and _is_generated_name(step, each.edit)]
        own = [each for each in atoms if each not in generated]
        main = [each for each in own if each.edit.op is step.op]
        if not main or (step.also_deletes and not step.is_destructive):
            main = [Atom(self._resource_edit(step), names)]
            atoms.append(main[0])
        main.sort(key=lambda each: each.cause is not None)
        self._describe(step, main)
        if step.op is Op.REPLACE:
            cause = main[0].cause or main[0]
            for each in generated:
                each.cause = cause
            renamed = tuple((each.edit.old, each.edit.new) for each in generated)
            self._replaced[step.urn] = _Replacement(cause, renamed)
        return found + atoms

    def _describe(self, step: Step, main: Sequence[Atom]) -> None:
        """Put the step's risk and notes on the edits that decide its operation. A loss is never folded."""
        risk = Risk.NONE if self._is_state_only else _risk(step)
        if risk is not Risk.NONE:
            for each in main:
                each.edit, each.cause = replace(each.edit, risk=risk, deletes_first=step.delete_first), None
        if not (step.notes or step.reasons or step.also_deletes):
            return
        of_state = state_edits(step.old, step.new) if step.old and step.new else ()
        notes = [
            each
            for each in step.notes
            if each not in of_state and (step.op is not Op.CREATE or each.startswith(HOOKS_NOTE))
        ]
        # These say that the step does more than its edits show, so they come first and are never folded.
        if first := [each for each in notes if each.startswith((HOOKS_NOTE, HIDDEN_NOTE))]:
            main[0].cause = None
        notes = [each for each in notes if each not in first]
        # A reason that is no changed path, such as "it is tainted", shows nowhere else.
        paths = [format_path(each.edit.occurrences[0].path) for each in main]
        reasons = [
            reason for reason in step.reasons if not any(is_nested_path(reason, path) for path in paths)
        ]
        if first or notes or reasons or step.also_deletes:
            main[0].edit = replace(
                main[0].edit, notes=(*first, *reasons, *notes), also_deletes=step.also_deletes
            )

    def _resource_edit(self, step: Step) -> Edit:
        drift = self._undone.get(step.urn)
        is_restored = bool(drift and drift.missing)
        if is_restored:
            self.shown_drift.add((step.urn, ""))
        return Edit(
            Subject.RESOURCE,
            step.op,
            step.urn.type,
            (_occurrence(step),),
            uncertain=step.uncertain,
            undoes_drift=is_restored,
        )

    def _property_edits(self, step: Step, change: PropertyChange) -> Iterator[Edit]:
        op = step.op
        if op is Op.REPLACE and step.reasons:
            here = format_path(change.path)
            op = op if any(is_nested_path(here, reason) for reason in step.reasons) else Op.UPDATE
        old, new = without_secrets(change.old), without_secrets(change.new)
        uncertain, undoes_drift = (
            step.uncertain and op is Op.REPLACE,
            self._undoes_drift(step, change.path, old, new),
        )

        def edit(
            subject: Subject, was: Value, now: Value, lines: Sequence[int] = (), places: Sequence[str] = ()
        ) -> Edit:
            occurrence = _occurrence(
                step, path=change.path, named=change.named, old=was, new=now, lines=tuple(lines)
            )
            return Edit(
                subject,
                op,
                step.urn.type,
                (occurrence,),
                change.named,
                tuple(places),
                was,
                now,
                uncertain=uncertain,
                undoes_drift=undoes_drift,
            )

        found = self._hunks(old, new) if _is_text(old, new) else {}
        if not found:
            yield edit(Subject.PROPERTY, old, new)
        for (removed, added), (lines, places) in found.items():
            yield edit(Subject.TEXT, list(removed), list(added), lines, places)

    def _undoes_drift(self, step: Step, path: PropertyPath, old: Value, new: Value) -> bool:
        if (drift := self._undone.get(step.urn)) is None:
            return False

        def is_undone(field: FieldDrift) -> bool:
            outer = parse_path(field.field)
            live, recorded = (value_at(each, path[len(outer) :]) for each in (field.live, field.recorded))
            return overlaps(outer, path) and (without_secrets(live), without_secrets(recorded)) == (old, new)

        fields = [each.field for each in drift.fields if is_undone(each)]
        self.shown_drift.update((step.urn, field) for field in fields)
        return bool(fields)

    def _cause_of(self, step: Step, change: PropertyChange) -> Atom | None:
        """Find the replacement that gives this property a new generated name, or a value that is not known yet."""
        record = step.record
        sources = record.property_dependencies.get(str(change.path[0]), record.dependencies)
        replacements = [self._replaced[urn] for urn in sources if urn in self._replaced]
        if not replacements or change.old is ABSENT:
            return None
        if unwrap(change.new) is UNKNOWN:
            return replacements[0].cause
        if not isinstance(text := change.old, str):
            return None
        cause = None
        for each in replacements:
            for old, new in each.generated:
                if isinstance(new, str) and old in text:
                    text, cause = text.replace(old, new), cause or each.cause
        return cause if text == change.new else None


def output_atoms(root: Urn, old: Props, new: Props) -> Iterator[Atom]:
    """Split the changes of a stack's outputs. The last key of a path counts as a name, as in `urls.cart`."""
    for change in property_changes(old, new):
        was, now = without_secrets(change.old), without_secrets(change.new)
        op = Op.CREATE if was is ABSENT else Op.DELETE if now is ABSENT else Op.UPDATE
        occurrence = Occurrence(root, root, root, change.path, change.named, was, now)
        edit = Edit(Subject.OUTPUT, op, STACK_TYPE, (occurrence,), change.named, old=was, new=now)
        yield Atom(edit, (str(change.path[-1]),) if len(change.path) > 1 else ())


def _occurrence(step: Step, **change: Value) -> Occurrence:
    record = step.record
    owner = record.parent if record.parent and is_part(record) else step.urn
    return Occurrence(step.urn, step.key, owner, **change)


def _own_names(step: Step) -> tuple[str, ...]:
    """`cart-config` in the component `cart` goes by both names, and an object also by its name in the cluster."""
    record, name = step.record, step.urn.name
    short = name.rpartition("/")[2].rpartition(":")[2]
    parent = record.parent.name if record.parent and not record.parent.is_root else ""
    given = value_at(record.inputs, ("metadata", "name"))
    names = {name, short, short.rpartition("-")[0], parent, given if isinstance(given, str) else ""}
    return tuple(sorted(names - {""}, key=lambda each: (-len(each), each)))


def _state_edits(step: Step) -> Iterator[Edit]:
    if not (step.old and step.new and (step.notes or step.is_move)):
        return
    of_state = state_edits(step.old, step.new)
    notes = [each for each in step.notes if step.op is Op.SAME or each in of_state]
    if step.is_move:
        notes = [each for each in notes if each != of_state[0]]
        yield Edit(Subject.MOVE, Op.SAME, "", (_occurrence(step, old=step.old.urn, new=step.urn),))
    for note in notes:
        yield Edit(Subject.STATE, Op.SAME, step.urn.type, (_occurrence(step),), notes=(note,))


def _innermost(change: PropertyChange) -> PropertyChange:
    """Describe a new map with one key as that key, which is the same edit as adding the key to an existing map."""
    while True:
        present = change.new if change.old is ABSENT else change.old if change.new is ABSENT else None
        if not isinstance(present, dict) or len(present) != 1 or signature(present):
            return change
        (key,) = present
        old, new = (value_at(each, (key,)) for each in (change.old, change.new))
        change = PropertyChange((*change.path, key), (*change.named, key), old, new)


def _is_text(old: Value, new: Value) -> bool:
    return (
        isinstance(old, str)
        and isinstance(new, str)
        and any("\n" in each.rstrip("\n") or len(each) > _LONG_LINE for each in (old, new))
    )


_Lines = tuple[str, ...]


def _distinct_hunks(old: str, new: str) -> dict[tuple[_Lines, _Lines], tuple[list[int], list[str]]]:
    """Map each distinct pair of removed and added lines to where it occurs. Empty if the text changes as a whole."""
    before, after = (spread_out(each).split("\n") for each in (old, new))
    listed = list(islice(hunks(before, after), _MAX_HUNKS + 1)) if len(before) + len(after) > 2 else []
    found: dict[tuple[_Lines, _Lines], tuple[list[int], list[str]]] = defaultdict(lambda: ([], []))
    for hunk in listed:
        lines, places = found[
            tuple(before[hunk.old.start : hunk.old.stop]), tuple(after[hunk.new.start : hunk.new.stop])
        ]
        lines.append(hunk.old.start + 1)
        places.append(hunk.place)
    return found if len(listed) <= _MAX_HUNKS and len(found) <= _MAX_DISTINCT_HUNKS else {}


def _is_generated_name(step: Step, edit: Edit) -> bool:
    """Whether the edit is of a name that the program leaves open, and that the provider makes from the URN's."""
    stem = step.urn.name.lower()
    return (
        isinstance(edit.old, str)
        and edit.old.lower().startswith(stem)
        and (edit.new is UNKNOWN or (isinstance(edit.new, str) and edit.new.lower().startswith(stem)))
        and (edit.op is not Op.REPLACE or not step.reasons)
        and value_at(step.declared, edit.occurrences[0].path) is ABSENT
        and (bool(step.declared) or edit.path[-1] == "name")
    )


def _risk(step: Step) -> Risk:
    if loses_data(step):
        return Risk.DATA_LOSS
    if (step.op is Op.DELETE and step.deletes_object) or any(
        not each.generated for each in step.also_deletes
    ):
        return Risk.DELETION
    return Risk.DOWNTIME if step.delete_first and step.deletes_object else Risk.NONE
