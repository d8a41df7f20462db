"""Recovers from an interrupted `state move`, starting from either of its stacks. It contacts no provider."""

import asyncio

from engine.model.state_move import InterruptedMove
from engine.operations.state_move import all_locked, require_unlocked
from engine.secrets.provider import KeySource
from engine.state.backend import StoreBackend, StoreStack
from engine.state.interface import Lock
from engine.state.journal import StoredJournal
from engine.state.move_journal import MoveJournal
from engine.state.move_transaction import MoveTransaction
from engine.support.tasks import uninterrupted


def examine_move(state: StoreStack, journal: StoredJournal) -> InterruptedMove:
    """Report what `recover_move` would do. It blocks, and writes nothing."""
    move, is_source = MoveJournal.read(journal)
    other = _other_stack(state, move, is_source)
    require_unlocked(other, dead_ok=True)
    can_finish = _transaction(move, is_source, state, other).can_finish()
    return InterruptedMove(move.source.name, move.destination.name, len(move.source.resources), can_finish)


async def recover_move(state: StoreStack, lock: Lock, journal: StoredJournal, keys: KeySource) -> None:
    """Finish the move, or give it up if it can't be finished. `lock` is this stack's; the other's is taken here."""
    move, is_source = MoveJournal.read(journal)

    def write(transaction: MoveTransaction) -> None:
        if transaction.can_finish():
            transaction.finish(keys)
        else:
            transaction.remove_journals()

    other = await asyncio.to_thread(_other_stack, state, move, is_source)
    async with all_locked(other, take_over=True) as [locked_other]:
        transaction = _transaction(move, is_source, state.under(lock), locked_other)
        await uninterrupted(asyncio.to_thread(write, transaction))


def _other_stack(state: StoreStack, move: MoveJournal, is_source: bool) -> StoreStack:
    return StoreBackend(state.store).stack(*(move.destination if is_source else move.source).name)


def _transaction(move: MoveJournal, is_source: bool, own: StoreStack, other: StoreStack) -> MoveTransaction:
    return MoveTransaction(move, own, other) if is_source else MoveTransaction(move, other, own)
