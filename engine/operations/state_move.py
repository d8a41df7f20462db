"""`state move`: plans it without a lock, and writes it under the locks of both stacks."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeAlias

from engine.deploy.secret_marks import SecretMarks
from engine.deploy.session import needs_recovery
from engine.model.errors import (
    LockedError,
    NeedsRecoveryError,
    PassphraseError,
    StackdeckError,
    StalePlanError,
    StoreError,
)
from engine.model.events import StepEnded
from engine.model.plan import Kind, Op, Step, Target, count_steps
from engine.model.redaction import Redactor
from engine.model.references import StackName
from engine.model.state_move import MovePlan, StackContents
from engine.model.update import Update, UpdateReport
from engine.planning.state_move import plan_move
from engine.secrets.provider import KeySource, SecretsProvider, Vault
from engine.state.backend import StoreStack
from engine.state.history import encode_entry
from engine.state.interface import StoredCheckpoint
from engine.state.lock import locked_error, user_name
from engine.state.move_journal import MoveJournal, StackWrites
from engine.state.move_transaction import MOVE_ID, MoveTransaction
from engine.state.transaction import locked
from engine.support.tasks import uninterrupted

DESTINATION_PASSPHRASE = "STACKDECK_DEST_PASSPHRASE"

# Chooses the destination's keys, given its secrets provider.
KeyChoice: TypeAlias = Callable[[SecretsProvider | None], KeySource]


@dataclass(frozen=True, slots=True)
class _Basis:
    """What a move read of one stack."""

    state: StoreStack
    stored: StoredCheckpoint
    pins: dict[str, Target]
    version: int

    def contents(self, keys: KeySource) -> StackContents:
        return StackContents(name_of(self.state), self.stored.checkpoint.snapshot(keys), self.pins)


class StateMove:
    """A planned move. Making one blocks, reads both stacks, and writes nothing."""

    def __init__(
        self,
        source: StoreStack,
        destination: StoreStack,
        urns: Sequence[str],
        *,
        include_parents: bool,
        source_keys: KeySource,
        destination_keys: KeyChoice,
        destination_provider: SecretsProvider | None = None,
    ) -> None:
        """`destination_provider` is the key service in the destination's config, for a state that has no key yet."""
        if source.layout.checkpoint_stem == destination.layout.checkpoint_stem:
            raise StackdeckError(f"the source and the destination are the same stack, {name_of(source)}")
        for state in source, destination:
            require_unlocked(state)
        self._source, self._destination = _read(source), _read(destination)
        self._source_vault = Vault(source_keys, self._source.stored.checkpoint.secrets_provider)
        with _about(source):
            before = self._source.contents(source_keys)
        # What the source has in the clear beside an encrypted copy would otherwise lose that copy's protection.
        marks = SecretMarks(Redactor())
        marks.learn(before.snapshot.records)
        before = before._replace(snapshot=marks.snapshot(before.snapshot))

        provider = self._destination.stored.checkpoint.secrets_provider or destination_provider
        self._destination_vault = Vault(destination_keys(provider), provider)
        with _about(destination, passphrase_hint=f"Set {DESTINATION_PASSPHRASE} to that stack's passphrase."):
            existing = self._destination.contents(self._destination_vault.keyring)
            self.plan: MovePlan = plan_move(before, existing, urns, include_parents=include_parents)
            self._journal = self._encode(before)
        self.creates_key = provider is None and self._destination_vault.provider is not None
        """Whether the destination gets its first passphrase, because secrets are moved into it."""

    async def apply(self) -> None:
        """Write the move, unless a stack has changed since it was planned."""
        async with all_locked(self._source.state, self._destination.state) as (source, destination):
            await uninterrupted(asyncio.to_thread(self._write, source, destination))

    def _write(self, source: StoreStack, destination: StoreStack) -> None:
        for basis in self._source, self._destination:
            now = _read(basis.state)
            if (now.stored.digest, now.pins) != (basis.stored.digest, basis.pins):
                raise StalePlanError(
                    f"{name_of(basis.state)} has changed since the move was planned",
                    hint="Nothing was moved. Run the command again.",
                )
        transaction = MoveTransaction(self._journal, source, destination)
        try:
            transaction.begin()
            transaction.finish(self._source_vault.keyring)
        except StoreError as error:
            hint = f"When the backend works again, run `stackdeck recover` for {name_of(source)} to finish the move."
            raise StoreError(error.diagnostic.message, hint=hint) from error

    def _encode(self, before: StackContents) -> MoveJournal:
        plan, id_ = self.plan, uuid.uuid4().hex
        to, from_ = f"to {plan.destination.name}", f"from {plan.source.name}"
        new_urns = set(plan.moved.values())
        leaving = [
            Step(Op.DISCARD, each.urn, each, notes=(f"moved {to}",), spares_object=True)
            for each in before.snapshot.records
            if each.urn in plan.moved
        ]
        arriving = [
            Step(Op.IMPORT, each.urn, None, each, notes=(f"moved {from_}",), spares_object=True)
            for each in plan.destination.snapshot.records
            if each.urn in new_urns
        ]
        return MoveJournal(
            id_,
            _writes(self._source, plan.source, self._source_vault, _report(id_, leaving, to)),
            _writes(
                self._destination, plan.destination, self._destination_vault, _report(id_, arriving, from_)
            ),
            plan.destination.pins,
        )


def name_of(state: StoreStack) -> StackName:
    return StackName(state.layout.project, state.layout.stack)


def require_unlocked(state: StoreStack, *, dead_ok: bool = False) -> None:
    """Raise if a stack is locked. It blocks."""
    if holders := [each for each in state.lock().holders() if not (dead_ok and each.dead)]:
        with _about(state):
            raise locked_error(holders)


@asynccontextmanager
async def all_locked(*states: StoreStack, take_over: bool = False) -> AsyncIterator[list[StoreStack]]:
    """Lock stacks, and give views of them that write only under those locks. No lock is waited for."""
    async with AsyncExitStack() as held:
        views = []
        for state in states:
            with _about(state):
                views.append(state.under(await held.enter_async_context(locked(state, take_over=take_over))))
        yield views


@contextmanager
def _about(state: StoreStack, passphrase_hint: str = "") -> Iterator[None]:
    """Name the stack in the errors that only say "the stack"."""
    try:
        yield
    except (LockedError, NeedsRecoveryError, PassphraseError) as error:
        hint = (isinstance(error, PassphraseError) and passphrase_hint) or error.diagnostic.hint
        raise type(error)(f"{name_of(state)}: {error.diagnostic.message}", hint=hint) from error


def _read(state: StoreStack) -> _Basis:
    stored, journal = state.load(), state.journal()
    if journal or stored.checkpoint.deployment.get("pending_operations"):
        with _about(state):
            raise needs_recovery(journal)
    return _Basis(state, stored, state.pins(), state.history.latest_version())


def _report(move_id: str, steps: Sequence[Step], direction: str) -> UpdateReport:
    update = Update(
        version=0,
        kind=Kind.STATE_MOVE,
        succeeded=True,
        started=datetime.now(UTC),
        seconds=0,
        message=f"Moved {len(steps):,} resource{'' if len(steps) == 1 else 's'} {direction}",
        user=user_name(),
        counts={str(op): count for op, count in count_steps(steps).items()},
        environment={MOVE_ID: move_id},
    )
    return UpdateReport(update, tuple(map(StepEnded, steps)))


def _writes(basis: _Basis, after: StackContents, vault: Vault, report: UpdateReport) -> StackWrites:
    moved = [each.step.record for each in report.steps]
    return StackWrites(
        after.name,
        basis.stored.digest,
        basis.version,
        {each.urn: each.id for each in moved},
        basis.stored.checkpoint.with_snapshot(after.snapshot, vault).deployment,
        encode_entry(report, vault),
    )
