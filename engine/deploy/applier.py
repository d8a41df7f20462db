"""The executor of an update.

An operation's "begin" is durable before its provider is called. Its "end" is durable before the call returns,
and so before anything that depends on it continues. Neither wait has to hold a parallel slot, so a backend with high
latency slows the update only a little.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from engine.deploy.executor import Executor, Skipped, Write, Written, successor_entry, with_outputs
from engine.deploy.operation_calls import OperationCalls
from engine.deploy.reporter import Reporter
from engine.deploy.step_log import StepLog
from engine.model.errors import LockLostError, OutcomeUnknownError, StackdeckError, StackWideError, StoreError
from engine.model.plan import Op, Step, Target
from engine.model.record import Action, Record
from engine.model.urn import Urn
from engine.model.values import Props, carry_secrets
from engine.planning.approval import Approval, NeedsApproval
from engine.planning.data_loss import replacements_losing_data, require_consent
from engine.providers.base.provider import Provider
from engine.state.checkpoint import timestamp
from engine.state.interface import Journal, Transaction
from engine.state.working_state import Entry, Intent, WorkingState

# Asks the user about a step that is not as the preview showed it.
Ask: TypeAlias = Callable[[Step], Awaitable[bool]]

_NOT_READY = "the update ended before it was ready"
# How many operations, for each parallel slot, may be journaled as begun before they run.
_JOURNALED_AHEAD_PER_SLOT = 8


@dataclass(frozen=True, slots=True)
class Controls:
    """The user's controls for a running update."""

    stop: asyncio.Event
    """Once set, running steps end and no more start."""
    ask: Ask | None = None
    """Asks about a step that the plan doesn't have. If it is None, such a step is refused."""
    parallel: int = 16
    may_lose_data: tuple[str, ...] = ()
    """URN patterns of the resources whose replacement may lose their data. Unlike `--replace`, it forces none."""
    origin: Mapping[str, str] = field(default_factory=dict)
    """What started the update, such as `exec.agent`, for its history entry."""
    exports_on_error: bool = False
    """Store the stack's outputs even if a step fails, provided that the program runs to its end."""


class Applier(Executor):
    preview = False

    def __init__(
        self,
        working_state: WorkingState,
        journal: Journal,
        transaction: Transaction,
        reporter: Reporter,
        log: StepLog,
        approval: Approval | None,
        controls: Controls,
    ) -> None:
        super().__init__(working_state)
        self.approval = approval
        self._journal = journal
        self._transaction = transaction
        self._reporter = reporter
        self._log = log
        self._controls = controls
        self._slots = asyncio.Semaphore(controls.parallel)
        self._ahead = asyncio.Semaphore(controls.parallel * _JOURNALED_AHEAD_PER_SLOT)
        self._asking = asyncio.Lock()
        self._pinning = asyncio.Lock()
        self._groups: dict[Urn, Collection[Urn]] = {}
        self._finishing: set[Urn] = set()

    async def authorise(self, step: Step, *, deferred: bool = False) -> None:
        if step.is_change:
            self.require_running(step)
        try:
            question = self.approval.check_step(step, deferred=deferred) if self.approval else None
            if step.op is Op.REPLACE:
                self.authorise_data_loss([each.urn for each in replacements_losing_data([step])])
            if question:
                await self._ask_user(step, question)
        except StackdeckError:
            self._controls.stop.set()
            raise

    def authorise_data_loss(self, urns: Sequence[Urn]) -> None:
        require_consent(urns, self._controls.may_lose_data, "The update stopped before this step.")

    def finish_together(self, urns: Collection[Urn]) -> None:
        self._groups |= dict.fromkeys(urns, urns)

    async def _ask_user(self, step: Step, question: NeedsApproval) -> None:
        async with self._asking:
            self.require_running()
            noted = replace(step, notes=(question.reason, *step.notes))
            if self._controls.ask is None or not await self._unless_stopped(self._controls.ask(noted)):
                raise StackdeckError(
                    f"its {step.op} was not approved: {question.reason}",
                    hint=f"The update stopped before this step. {question.advice}",
                )

    async def _unless_stopped(self, question: Awaitable[bool]) -> bool:
        answer, stopping = asyncio.ensure_future(question), asyncio.ensure_future(self._controls.stop.wait())
        try:
            await asyncio.wait([answer, stopping], return_when=asyncio.FIRST_COMPLETED)
            self.require_running()
            return answer.result()
        finally:
            answer.cancel()
            stopping.cancel()

    async def pin(self, pins: Mapping[str, Target]) -> None:
        # One at a time, or an earlier write could land last.
        async with self._pinning:
            await self._transaction.pin(dict(pins))

    def record(self, entry: Entry) -> None:
        entry = self._reporter.marks.entry(entry)
        # The journal first: a value that can't be encrypted must not enter the working state, which is saved later.
        self._journal.add(entry)
        super().record(entry)

    async def write(self, write: Write) -> Written:
        old = self.working_state[write.old_index] if write.in_place and write.old_index is not None else None
        now = timestamp()
        new = replace(write.record, created=old.created if old else now, modified=now)
        index = self._index_for(write.record.urn, write.old_index, write.in_place)
        exists = False
        first_answer: Record | None = None

        async def save(record: Record, operation: _Operation) -> None:
            nonlocal exists, first_answer
            first_answer = first_answer or record
            operation.took_effect = True
            self._reporter.redactor.learn(record.outputs)
            old_index = index if exists else write.old_index
            await self._commit(
                successor_entry(self.working_state, record, index, old_index, operation.number)
            )
            exists = True

        action = Action.UPDATING if old else Action.CREATING
        try:
            async with self._operation(write.step, action, new, write.old_index) as operation:
                unfinished = new
                if old and write.provider.is_external:
                    # The retry must see the same difference, since any part of it may not have been made.
                    unfinished = replace(new, inputs=carry_secrets(old.inputs, new.inputs))
                operation.on_written = lambda id_, outputs: save(
                    replace(with_outputs(unfinished, id_, outputs), init_errors=(_NOT_READY,)), operation
                )
                if old:
                    outputs = await write.provider.update(old, new, operation)
                    done = with_outputs(new, write.provider.id_in(outputs) or old.id, outputs)
                else:
                    made = await write.provider.create(new, operation)
                    done = with_outputs(new, made.id, made.outputs)
                operation.free_slot()
                await save(done, operation)
            planned = self.approval and self.approval.planned(new.urn)
            if planned and planned.new and planned.is_change:
                write.provider.check_result(planned, first_answer or done)
        except StackdeckError as error:
            if exists:
                self.record(
                    Entry(
                        put={
                            index: replace(
                                self.working_state[index], init_errors=(self._reporter.mask(error),)
                            )
                        }
                    )
                )
            raise
        return Written(index)

    async def delete(self, step: Step, provider: Provider, index: int, outcome: Entry) -> None:
        old = self.working_state[index]
        async with self._operation(step, Action.DELETING, old, index) as operation:
            with OperationCalls(self._reporter, is_preview=False).about(old.urn, old.location):
                await provider.delete(old, operation)
            operation.free_slot()
            await self._commit(replace(outcome, end=operation.number))

    @asynccontextmanager
    async def _operation(
        self, step: Step, action: Action, record: Record, index: int | None
    ) -> AsyncIterator["_Operation"]:
        """Journal one provider call. If it doesn't end, it stays open for a recovery, unless it clearly failed."""
        operation = _Operation(self.working_state.allocate_number(), step, self._log)
        try:
            await self._begin(operation, Intent(operation.number, action, record, index), step)
            self._finishing.update(self._groups.pop(record.urn, ()))
            self._log.started(step)
            yield operation
        except StackdeckError as error:
            was_refused = not operation.took_effect and not isinstance(error, OutcomeUnknownError)
            if was_refused and operation.number in self.working_state.open_intents:
                self.record(Entry(end=operation.number, put=self._half_deleted(action, index, operation)))
            raise
        finally:
            operation.free_slot()

    async def _begin(self, operation: "_Operation", intent: Intent, step: Step) -> None:
        """Journal the start. Only a record with an id is journaled ahead: a recovery would ask about any other."""
        await operation.hold(self._ahead if intent.record.id else self._slots)
        self.require_running(step)
        try:
            await self._commit(Entry(begin=intent))
            if intent.record.id:
                await operation.hold(self._slots)
                self.require_running(step)
        except (Skipped, asyncio.CancelledError):
            self.record(Entry(end=intent.number))
            raise

    def _half_deleted(self, action: Action, index: int | None, operation: "_Operation") -> dict[int, Record]:
        """Taint a record whose delete was accepted but didn't finish, so that declaring it again recreates it."""
        if action is Action.DELETING and index is not None and operation.has_waited:
            return {index: replace(self.working_state[index], tainted=True)}
        return {}

    async def _commit(self, entry: Entry) -> None:
        self.record(entry)
        try:
            await self._journal.flush()
        except (StoreError, LockLostError) as error:
            self._controls.stop.set()
            raise StackWideError(error.diagnostic.message, hint=error.diagnostic.hint) from error

    def require_running(self, step: Step | None = None) -> None:
        is_finishing = step is not None and (step.old or step.record).urn in self._finishing
        if self._controls.stop.is_set() and not is_finishing:
            raise Skipped("the update was stopped")


class _Operation:
    """The `Progress` that a provider is given."""

    def __init__(self, number: int, step: Step, log: StepLog) -> None:
        self.number = number
        self.has_waited = False
        self.took_effect = False
        self.on_written: Callable[[str, Props], Awaitable[None]] | None = None
        self._step = step
        self._log = log
        self._held: list[asyncio.Semaphore] = []

    async def hold(self, places: asyncio.Semaphore) -> None:
        await places.acquire()
        self._held.append(places)

    def waiting(self, status: str) -> None:
        self.has_waited = True
        self.free_slot()
        self.status(status)

    def status(self, status: str) -> None:
        self._log.waiting(self._step, status)

    async def written(self, id_: str, outputs: Props) -> None:
        if self.on_written:
            await self.on_written(id_, outputs)

    def free_slot(self) -> None:
        while self._held:
            self._held.pop().release()
