"""Recovers from a crash: replays the journal, looks up what was in flight, and writes an accurate state."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from engine.deploy.executor import Previewer, successor_entry, with_outputs
from engine.deploy.object_index import already_held
from engine.deploy.operation_calls import OperationCalls
from engine.deploy.provider_registry import ProviderRegistry
from engine.deploy.reporter import Reporter
from engine.deploy.session import OperationInputs, StackSession, replay
from engine.model.errors import StackdeckError, StackWideError
from engine.model.events import StepEnded, ignore
from engine.model.plan import Kind, count_steps
from engine.model.record import Action, Record
from engine.model.recovery import Choice, Finding, Interrupted, Recovery
from engine.model.revealed import revealed_outputs
from engine.model.update import UpdateReport
from engine.model.values import carry_secrets
from engine.operations.provenance import describe_update
from engine.operations.recover_move import examine_move, recover_move
from engine.planning.compare import compare_snapshots
from engine.planning.diff import changed_paths
from engine.providers.base.provider import Provider, ReadResult
from engine.state.lock import locked_error
from engine.state.opening import require_store
from engine.state.transaction import locked
from engine.state.working_state import Entry, Intent, WorkingState
from engine.support.tasks import uninterrupted

_INTERRUPTED = ("an update was interrupted while it worked on this",)


class _WrongTargetError(StackWideError):
    """A provider reaches another target. Every object would look absent there, so nothing may be decided."""


@dataclass(frozen=True, slots=True)
class _Lookup:
    intent: Intent
    record: Record
    seen: Interrupted
    found: ReadResult | None


async def examine(session: StackSession) -> Recovery:
    """Report what a recovery would find. It writes nothing, and takes no lock."""
    holders = await asyncio.to_thread(session.state.lock().holders)
    if alive := [holder for holder in holders if not holder.dead]:
        raise locked_error(alive)
    inputs = await session.start(with_config=False)
    holder = holders[0] if holders else None
    if inputs.journal and inputs.journal.is_move:
        return Recovery(
            True,
            holder,
            move=await asyncio.to_thread(
                examine_move, require_store(session.state, "state move"), inputs.journal
            ),
        )
    recovery = _RecoveryState(session, inputs)
    cases = await recovery.look_up()
    needed = inputs.is_interrupted or holder is not None
    return Recovery(
        needed, holder, recovery.completed, recovery.overtaken, tuple(case.seen for case in cases)
    )


async def recover(session: StackSession, choices: Mapping[str, Choice]) -> tuple[Interrupted, ...]:
    """Recover the stack. `choices` is keyed by `Interrupted.key`. Without a choice, only a proven object is adopted.

    Returns what is still undecided, which stays in the state and keeps blocking updates.
    """
    async with locked(session.state, take_over=True) as lock:
        inputs = await session.start(with_config=False)
        if not inputs.is_interrupted:
            return ()
        if inputs.journal and inputs.journal.is_move:
            await recover_move(
                require_store(session.state, "state move"), lock, inputs.journal, session.state_keys
            )
            return ()
        recovery = _RecoveryState(session, inputs)
        undecided = []
        for case in await recovery.look_up():
            if not await recovery.resolve(case, choices.get(case.seen.key)):
                undecided.append(case.seen)

        before, snapshot = map(recovery.marks.snapshot, (inputs.snapshot, recovery.working_state.snapshot()))
        steps = [step for step in compare_snapshots(before, snapshot) if not step.is_hidden]
        header = inputs.journal.header if inputs.journal else {}
        message = (
            f"After an interrupted {header['kind']} by {header['user']}"
            if header
            else "After an interruption"
        )
        summary = await asyncio.to_thread(describe_update, inputs, Kind.RECOVER, message)
        summary = replace(
            summary, succeeded=not undecided, counts={str(op): n for op, n in count_steps(steps).items()}
        )
        report = recovery.marks.report(
            UpdateReport(
                summary,
                tuple(map(StepEnded, steps)),
                (),
                snapshot.outputs,
                revealed=revealed_outputs(snapshot.records),
            )
        )
        transaction = await asyncio.to_thread(
            session.state.transaction, lock, inputs.stored, inputs.vault, summary, inputs.project.runtime
        )
        await uninterrupted(transaction.commit(snapshot, report))
        return tuple(undecided)


class _RecoveryState:
    """The state as far as it is certain, with an open intent for each operation whose outcome isn't."""

    def __init__(self, session: StackSession, inputs: OperationInputs) -> None:
        journal, digest = inputs.journal, inputs.stored.digest
        entries = journal.entries(session.state_keys) if journal and not journal.is_obsolete(digest) else None
        self.completed = len({entry.end for entry in entries or () if entry.end is not None})
        self.overtaken = journal is not None and entries is not None and not journal.extends(digest)
        if journal and entries is not None and not self.overtaken:
            self.working_state = replay(inputs.snapshot, journal, session.state_keys)
        else:
            self.working_state = WorkingState(inputs.snapshot.records)
        self._reporter = Reporter(inputs.redactor, ignore)
        self.marks = self._reporter.marks
        for entry in entries or ():
            self.marks.learn([*entry.put.values(), *([entry.begin.record] if entry.begin else [])])
        self._seed = inputs.seed
        self._registry = ProviderRegistry(session.providers, Previewer(self.working_state), inputs.pins)
        if entries is None or self.overtaken:
            self._reopen(inputs, entries)
        for intent in self.working_state.open_intents.values():
            self._registry.note(intent.record)

    def _reopen(self, inputs: OperationInputs, entries: list[Entry] | None) -> None:
        """Open an intent for each pending operation of the checkpoint, and each that an overtaken journal began."""
        begun = [(entry.begin.action, entry.begin.record) for entry in entries or () if entry.begin]
        written = [record for entry in entries or () for record in entry.put.values()]
        # A create's id may be known only from its end.
        ids = {(record.urn, record.created): record.id for record in written}
        begun = [
            (action, replace(each, id=each.id or ids.get((each.urn, each.created), "")))
            for action, each in begun
        ]
        urns = {record.urn for _, record in begun}
        pending = [
            (each.action, each.record) for each in inputs.snapshot.pending if each.record.urn not in urns
        ]
        for action, record in *begun, *pending:
            has_provider = self._restore_provider(record, written)
            index = self._index_of(record)
            if action is Action.CREATING:
                is_recorded = index is not None and self.working_state[index].created == record.created != ""
                # With the journal at hand, a create whose provider was never recorded is known not to have begun.
                still_open = not is_recorded and (has_provider or entries is None)
            else:
                still_open = index is not None and action in (Action.UPDATING, Action.DELETING)
            if still_open:
                self.working_state.apply(
                    Entry(begin=Intent(self.working_state.allocate_number(), action, record, index))
                )

    def _index_of(self, record: Record) -> int | None:
        """Find the index of the record with the same id at the same target, even if it is only a placeholder."""
        found = [
            index
            for index, each in self.working_state.records.items()
            if record.id and each.id == record.id and not each.external
            if each.urn.type == record.urn.type or each.created == record.created != ""
            if self._registry.same_target(each, record)
        ]
        return min(
            found,
            key=lambda index: self.working_state[index].pending_delete != record.pending_delete,
            default=None,
        )

    def _restore_provider(self, record: Record, written: list[Record]) -> bool:
        known = list(self.working_state.records.values())
        if any(each.ref == record.provider for each in known):
            return True
        provider = next((each for each in written if each.ref == record.provider), None)
        if provider:
            pending_delete = any(each.urn == provider.urn for each in known)
            self.working_state.apply(
                Entry(
                    put={
                        self.working_state.allocate_number(): replace(provider, pending_delete=pending_delete)
                    }
                )
            )
            self._registry.note(provider)
        return provider is not None

    async def look_up(self) -> list[_Lookup]:
        return await asyncio.gather(*map(self._look_up, self.working_state.open_intents.values()))

    async def _look_up(self, intent: Intent) -> _Lookup:
        record = self.working_state.current(intent.record)
        if (
            intent.action is not Action.CREATING
            and intent.index is not None
            and intent.index in self.working_state
        ):
            record = self.working_state[intent.index]
        found, finding, problem = None, Finding.UNKNOWN, ""
        try:
            if self._registry.has(record.provider):
                provider = await self._provider_of(record)
                record = replace(
                    record, id=record.id or (await provider.prepare_create(record, self._seed)).id
                )
                if record.id:
                    found = await self._read(record)
                    finding = self._finding(intent, record, found)
        except _WrongTargetError:
            raise
        except Exception as error:
            problem = self._reporter.fail(error)
        return _Lookup(
            intent, record, Interrupted(intent.action, self.marks.record(record), finding, problem), found
        )

    async def _provider_of(self, record: Record) -> Provider:
        """Get a verified provider. An unreachable one fails only its resources; a wrong target stops the recovery."""
        await self._registry.target_of(self._registry.provider(record.provider))
        try:
            return await self._registry.verified(record.provider)
        except StackWideError as error:
            raise _WrongTargetError(error.diagnostic.message, hint=error.diagnostic.hint) from error

    async def _read(self, record: Record) -> ReadResult | None:
        provider = await self._registry.verified(record.provider)
        with OperationCalls(self._reporter, is_preview=False).about(record.urn, None):
            found = await provider.read(record)
        if found:
            self._reporter.redactor.learn([found.inputs, found.outputs])
        return found

    def _finding(self, intent: Intent, record: Record, found: ReadResult | None) -> Finding:
        if found is None:
            return Finding.ABSENT
        if found.ours or intent.action is not Action.CREATING:
            return Finding.OURS
        # What is found in the place of a replacement may just be the object that it was to replace.
        return Finding.ABSENT if self._is_held_by(intent.index, record) else Finding.EXISTS

    def _is_held_by(self, index: int | None, record: Record) -> bool:
        return (
            index is not None
            and index in self.working_state
            and self._registry.same_object(self.working_state[index], record)
        )

    async def resolve(self, case: _Lookup, choice: Choice | None) -> bool:
        """Close an interrupted operation. Return False if it needs a choice and has none."""
        intent, record, found = case.intent, case.record, case.found
        done = Entry(end=intent.number)
        if case.seen.needs_choice and choice is None and case.seen.finding is not Finding.OURS:
            return False
        if intent.action is Action.CREATING:
            if case.seen.needs_choice and (choice is None or choice.adopt):
                done = self._adoption(intent, record, await self._chosen(record, choice) if choice else found)
        elif intent.index is not None and intent.index in self.working_state:
            if case.seen.problem and choice and choice.adopt:
                # Its current state is unknown, so the next update applies it again.
                record = _with_dependencies_of_both(record, self.working_state.current(intent.record))
                done = Entry(end=intent.number, put={intent.index: replace(record, init_errors=_INTERRUPTED)})
            elif case.seen.problem or case.seen.finding is Finding.ABSENT:
                done = await self._absence(intent, intent.index, is_certain=not case.seen.problem)
            elif found and intent.action is Action.UPDATING:
                # The update may or may not have happened: keep both sets of dependencies, and apply it again later.
                if changed_paths(record.inputs, found.inputs):
                    record = replace(record, modified=intent.record.modified)
                record = replace(
                    _with_dependencies_of_both(record, self.working_state.current(intent.record)),
                    inputs=found.inputs,
                )
                record = replace(record, init_errors=_INTERRUPTED)
                outputs = carry_secrets(found.outputs, intent.record.inputs)
                record = replace(record, inputs=carry_secrets(record.inputs, intent.record.inputs))
                done = Entry(end=intent.number, put={intent.index: with_outputs(record, found.id, outputs)})
        self.working_state.apply(done)
        return True

    async def _chosen(self, record: Record, choice: Choice) -> ReadResult | None:
        record = replace(record, id=choice.id or record.id)
        found = await self._read(record) if record.id else None
        if found is None:
            raise StackdeckError(f"there is no {record.id or 'id'} to adopt", urn=record.urn)
        record = replace(record, id=found.id)
        for other in self.working_state.records.values():
            if not found.ours and not other.external and self._registry.same_object(other, record):
                raise already_held(record, other)
        return found

    def _adoption(self, intent: Intent, record: Record, found: ReadResult | None) -> Entry:
        assert found is not None
        record = replace(
            with_outputs(record, found.id, found.outputs), inputs=found.inputs, init_errors=_INTERRUPTED
        )
        old_index = intent.index
        if old_index is not None and self._is_held_by(old_index, record):
            # The old object had this very name, so it is gone.
            self.working_state.apply(
                Entry(put={old_index: replace(self.working_state[old_index], pending_replacement=True)})
            )
        if old_index is None:
            live = (
                index
                for index, each in self.working_state.records.items()
                if each.urn == record.urn and not each.pending_delete
            )
            old_index = next(live, None)
            if old_index is not None and not self.working_state[old_index].pending_replacement:
                # The state has another object under this URN, which others may use, so this one is to be deleted.
                record, old_index = replace(record, pending_delete=True), None
        return successor_entry(
            self.working_state, record, self.working_state.allocate_number(), old_index, intent.number
        )

    async def _absence(self, intent: Intent, index: int, *, is_certain: bool) -> Entry:
        """Record that an object and those deleted with it are gone. If others refer to it, placeholders stay."""
        records = self.working_state.records
        gone = [index]
        for owner in gone if intent.action is Action.DELETING else ():
            urn = records[owner].urn
            # A leftover shares its URN with its successor, so only a read tells which of them contained what.
            is_in_doubt = not is_certain or any(
                each.urn == urn and each.pending_delete for each in records.values()
            )
            for at, each in records.items():
                is_deleted_with_owner = each.deleted_with == urn and at not in gone
                if is_deleted_with_owner and (not is_in_doubt or await self._is_missing(each)):
                    gone.append(at)
        is_needed = any(records[index].urn in each.needs() for each in records.values())
        dropped = tuple(at for at in gone if records[at].pending_delete or not is_needed)
        kept = {at: replace(records[at], pending_replacement=True) for at in gone if at not in dropped}
        return Entry(end=intent.number, put=kept, drop=dropped)

    async def _is_missing(self, record: Record) -> bool:
        if not record.is_physical or record.pending_replacement:
            return record.pending_replacement
        try:
            return await self._read(record) is None
        except Exception:
            # What it lived in may be the very cluster that was deleted, and that must not block the recovery.
            return False


def _with_dependencies_of_both(record: Record, other: Record) -> Record:
    ours, theirs = record.property_dependencies, other.property_dependencies
    return replace(
        record,
        dependencies=tuple(dict.fromkeys((*record.dependencies, *other.dependencies))),
        property_dependencies={
            key: tuple(dict.fromkeys((*ours.get(key, ()), *theirs.get(key, ()))))
            for key in {**ours, **theirs}
        },
    )
