"""Marks the known secrets in records, steps, plans and reports, wherever they occur without a mark.

A secret may become known at any moment of an operation, since declarations are handled concurrently. Two rules keep
the result independent of that order:

1. Two records are marked together, just before they are compared. A mark that the search adds is never a change.
2. A plan, a checkpoint and a history entry are marked once more at the end, when every secret is known.

A stack output that the program revealed with `unsecret` is not searched.

A value that needs no mark is returned as the same object, and so is the result for a map that was marked before. The
caches that make a preview after a save fast depend on the identity of these maps.
"""

from collections.abc import Callable, Iterable, Set
from dataclasses import replace
from typing import TypeAlias, TypeVar

from engine.model.credentials import with_credentials_marked
from engine.model.events import StepEnded
from engine.model.paths import PropertyPath
from engine.model.plan import Op, Plan, Step
from engine.model.record import Record, Snapshot
from engine.model.redaction import Redactor
from engine.model.references import STACK_REFERENCE
from engine.model.revealed import revealed_outputs, with_revealed_outputs
from engine.model.update import Update, UpdateReport
from engine.model.urn import Urn
from engine.model.values import MASK, Props, Secret, Value, has_secret
from engine.state.working_state import Entry
from engine.support.memo import Memo

T = TypeVar("T")
# Each map that was searched, kept so that its id isn't reused, and the result.
Searched: TypeAlias = Memo[tuple[Props, Props]]

_NOW_ENCRYPTED = "a secret that the state has in the clear will be encrypted"


class SecretMarks:
    def __init__(self, redactor: Redactor, searched: Searched | None = None) -> None:
        self._redactor = redactor
        self._searched = searched or Memo()

    def learn(self, records: Iterable[Record]) -> None:
        for record in records:
            values = [self._credentials(record.urn, each) for each in (record.inputs, record.outputs)]
            self._redactor.learn(values, declared=record.urn.type == STACK_REFERENCE)
            if record.replacement_trigger is not None:
                self._redactor.learn(record.replacement_trigger)

    def props(self, props: Props) -> Props:
        search = self._redactor.search
        if not props or not search:
            return props
        key = id(props), search.version
        _, marked = self._searched.get(key) or self._searched.put(key, (props, search.marked(props)))
        if marked is not props:
            # The next operation would learn these from the state, and must find nothing more to mark.
            self._redactor.learn(marked)
        return marked

    def record(self, record: Record) -> Record:
        if not self._redactor.search and not record.urn.is_provider:
            return record
        if record.replacement_trigger is not None:
            trigger = self.props({"": record.replacement_trigger})[""]
            if trigger is not record.replacement_trigger:
                record = replace(record, replacement_trigger=trigger)
        inputs = self._of_record(record.urn, record.inputs)
        if record.urn.is_root:
            outputs = self._except(revealed_outputs([record]), record.outputs)
        else:
            outputs = self._of_record(record.urn, record.outputs)
        if inputs is record.inputs and outputs is record.outputs and not record.init_errors:
            return record
        if record.custom and record.outputs.get("id") == record.id and outputs["id"] != record.id:
            # An id is stored in the clear in any case, and providers read this copy of it.
            outputs = outputs | {"id": record.id}
        errors = tuple(map(self._redactor.mask, record.init_errors))
        return replace(record, inputs=inputs, outputs=outputs, init_errors=errors)

    def aligned(self, old: Record, new: Record) -> tuple[Record, Record]:
        """Mark two records for a comparison, in which a mark that is added by the search or lost is no change."""
        old, new = self.record(old), self.record(new)
        if has_secret(old.inputs):
            # The secret for which a value was marked may have left the stack since.
            new = replace(new, inputs=_with_marks_of(old.inputs, new.inputs))
        return old, new

    def _of_record(self, urn: Urn, props: Props) -> Props:
        """Mark inputs or outputs. A provider's version stays plain, since Pulumi can't load a secret one."""
        props = self._credentials(urn, props)
        return self._except({"version"}, props) if urn.is_provider else self.props(props)

    def _except(self, names: Set[str], props: Props) -> Props:
        if not any(name in props for name in names):
            return self.props(props)
        others = {key: value for key, value in props.items() if key not in names}
        marked = self.props(others)
        return props if marked is others else props | marked

    def _credentials(self, urn: Urn, props: Props) -> Props:
        if not urn.is_provider:
            return props
        marked = with_credentials_marked(urn.package, props)
        self._redactor.learn(marked)
        return marked

    def step(self, step: Step) -> Step:
        old, new = step.old and self.record(step.old), step.new and self.record(step.new)
        declared = self.props(step.declared)
        is_same = old is step.old and new is step.new and declared is step.declared
        if is_same and not (step.changed or step.reasons or step.notes):
            return step
        return replace(
            step,
            old=old,
            new=new,
            declared=declared,
            changed=tuple(dict.fromkeys(map(self._path, step.changed))),
            reasons=tuple(map(self._redactor.mask, step.reasons)),
            notes=tuple(map(self._redactor.mask, step.notes)),
        )

    def _path(self, path: PropertyPath) -> PropertyPath:
        """Truncate a path before the first key that holds a secret."""
        for at, part in enumerate(path):
            if at and isinstance(part, str) and self._redactor.search.is_in_key(part):
                return path[:at]
        return path

    def entry(self, entry: Entry) -> Entry:
        begin = entry.begin and replace(entry.begin, record=self.record(entry.begin.record))
        return replace(
            entry, begin=begin, put={index: self.record(each) for index, each in entry.put.items()}
        )

    def _until_complete(self, mark: Callable[[T], T], value: T) -> T:
        """Repeat `mark` until it finds no new secret. A marked value is a secret too, so one pass may not be enough."""
        while True:
            version, marked = self._redactor.search.version, mark(value)
            if version == self._redactor.search.version:
                return marked

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        return self._until_complete(self._snapshot, snapshot)

    def _snapshot(self, snapshot: Snapshot) -> Snapshot:
        pending = (replace(each, record=self.record(each.record)) for each in snapshot.pending)
        return Snapshot(tuple(map(self.record, snapshot.records)), tuple(pending))

    def plan(self, plan: Plan, stored: Snapshot, revealed: Set[str]) -> Plan:
        """Mark a plan. A resource stored with a secret in the clear gets a note, so that an update rewrites it.

        `revealed` names the planned outputs that stay plain.
        """
        marked = self._until_complete(lambda each: self._plan(each, stored, revealed), plan)
        if not plan.errors:
            self._searched.end_round()
        return marked

    def _plan(self, plan: Plan, stored: Snapshot, revealed: Set[str]) -> Plan:
        # Pulumi stores a revealed output as plain, but not its name. The same value is then no change.
        same = {name for name in revealed if plan.old_outputs.get(name) == plan.new_outputs.get(name)}
        plain_before = revealed_outputs(stored.records) | same
        records = (
            with_revealed_outputs(each, plain_before) if each.urn.is_root else each for each in stored.records
        )
        exposed = {each.urn for each in records if self._is_exposed(each)}
        steps = [self.step(step) for step in plan.steps]
        for at, step in enumerate(steps if exposed else ()):
            if step.op is Op.SAME and step.old and step.old.urn in exposed:
                steps[at] = replace(step, notes=(*step.notes, _NOW_ENCRYPTED))
        return replace(
            plan,
            steps=tuple(steps),
            failed_steps=tuple(map(self.step, plan.failed_steps)),
            old_outputs=self._except(plain_before, plan.old_outputs),
            new_outputs=self._except(revealed, plan.new_outputs),
            diagnostics=tuple(map(self._redactor.mask_diagnostic, plan.diagnostics)),
        )

    def _is_exposed(self, record: Record) -> bool:
        marked = self.record(record)
        return marked is not record and marked != record

    def report(self, report: UpdateReport) -> UpdateReport:
        return replace(
            report,
            update=self.update(report.update),
            steps=tuple(map(self.ended, report.steps)),
            diagnostics=tuple(map(self._redactor.mask_diagnostic, report.diagnostics)),
            outputs=self._except(report.revealed, report.outputs),
            old_outputs=self._except(report.old_revealed, report.old_outputs),
            unchanged=tuple(map(self.step, report.unchanged)),
        )

    def ended(self, event: StepEnded) -> StepEnded:
        step, detail = self.step(event.step), event.detail and self._redactor.mask(event.detail)
        return event if step is event.step and not detail else replace(event, step=step, detail=detail)

    def update(self, update: Update) -> Update:
        """Mark a history entry. Its config is masked where the stack's file has a secret in the clear."""
        config = {key: self._setting(value) for key, value in update.config.items()}
        return replace(update, message=self._redactor.mask(update.message), config=config)

    def _setting(self, value: Value) -> Value:
        if isinstance(value, dict):
            if value.keys() == {"secure"}:
                return value
            return {name: self._setting(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._setting(item) for item in value]
        return MASK if isinstance(self._redactor.search.marked({"": value})[""], Secret) else value


def _with_marks_of(old: Value, new: Value) -> Value:
    """Copy `new`, with the mark of each text or number that `old` has at the same place."""
    if isinstance(old, Secret):
        is_same = isinstance(new, str | int | float) and type(new) is type(old.value) and new == old.value
        return old if is_same else new
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _with_marks_of(old.get(key), item) for key, item in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        return [*map(_with_marks_of, old, new), *new[len(old) :]]
    return new
