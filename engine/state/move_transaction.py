"""The order of a `state move`'s writes, which keeps each resource in at least one stack at every moment.

1. The source's journal, and then the destination's. Each holds the whole move, and blocks its stack's other writers.
2. The destination's pins and checkpoint. The resources are now in both stacks.
3. The source's checkpoint.
4. A history entry in each stack.
5. The destination's journal is removed, and then the source's.

A recovery takes the same steps, and skips those that are done. It gives the move up only if step 2 never happened and
a stack has changed since: the destination before it had its journal, or either one through another tool.
"""

from dataclasses import replace
from itertools import takewhile

from engine.model.errors import StoreError
from engine.planning.state_move import without
from engine.secrets.provider import KeySource, Vault
from engine.state.backend import StoreStack
from engine.state.checkpoint import Checkpoint
from engine.state.interface import StoredCheckpoint
from engine.state.journal import write_move_journal
from engine.state.move_journal import MoveJournal, StackWrites
from engine.state.renaming import urn_in

MOVE_ID = "stackdeck.moveId"
"""The key in a history entry's environment that names its move."""


class MoveTransaction:
    """Every call blocks. To write, both states must be under their locks."""

    def __init__(self, move: MoveJournal, source: StoreStack, destination: StoreStack) -> None:
        self._move = move
        self._source = _Participant(move, move.source, source)
        self._destination = _Participant(move, move.destination, destination)

    def begin(self) -> None:
        self._source.write_journal()

    def can_finish(self) -> bool:
        source, destination = self._source, self._destination
        return self._has_arrived() or (source.is_unchanged() and destination.is_unchanged())

    def finish(self, source_keys: KeySource) -> None:
        """Make the remaining writes. The keys are used only if another tool has written the source since."""
        source, destination = self._source, self._destination
        if not self._has_arrived():
            if not destination.has_journal():
                destination.write_journal()
            if self._move.pins != destination.state.pins():
                destination.state.save_pins(self._move.pins)
            destination.write_checkpoint()
        if source.is_unchanged():
            source.write_checkpoint()
        elif source.has_journal():
            source.remove_resources(source_keys)
        for each in destination, source:
            if each.has_journal() and not each.has_history_entry():
                each.write_history_entry()
        self.remove_journals()

    def remove_journals(self) -> None:
        for each in self._destination, self._source:
            if each.has_journal():
                each.state.remove_journal()

    def _has_arrived(self) -> bool:
        """Whether the destination's checkpoint was written. Without its journal, it may have made namesakes."""
        destination = self._destination
        return (
            (destination.has_journal() and destination.has_resources())
            or destination.has_history_entry()
            or self._source.has_planned_checkpoint()
        )


class _Participant:
    """One of a move's two stacks. It may have been removed since, or renamed by Pulumi."""

    def __init__(self, move: MoveJournal, writes: StackWrites, state: StoreStack) -> None:
        self.state = state
        self._move = move
        self._writes = writes
        self._resources = {urn_in(state.layout.stack, urn): id_ for urn, id_ in writes.resources.items()}
        self._stored: StoredCheckpoint | None = None

    def _load(self) -> StoredCheckpoint:
        self._stored = self.state.load(missing_ok=True, known=self._stored)
        return self._stored

    def has_journal(self) -> bool:
        journal = self.state.journal()
        return journal is not None and journal.is_move and MoveJournal.read(journal)[0].id == self._move.id

    def is_unchanged(self) -> bool:
        """Whether it has the checkpoint that the move was planned from, and no journal of another operation."""
        is_same = self._load().digest == self._writes.previous
        return is_same and (self.has_journal() or self.state.journal() is None)

    def has_planned_checkpoint(self) -> bool:
        return self._load().checkpoint.deployment == self._writes.deployment

    def has_resources(self) -> bool:
        # A moved provider may have been there before.
        records = self._load().checkpoint.snapshot(None).records
        return any(each.urn in self._resources and not each.urn.is_provider for each in records)

    def has_history_entry(self) -> bool:
        since = takewhile(lambda each: each.version > self._writes.version, self.state.history.newest_first())
        return any(each.environment.get(MOVE_ID) == self._move.id for each in since)

    def write_journal(self) -> None:
        move = self._move.to_json(in_source=self._writes is self._move.source)
        write_move_journal(self.state.store, self.state.layout, self._writes.previous, move)

    def write_checkpoint(self) -> None:
        stored = self._load()
        if stored.digest != self._writes.previous:
            raise StoreError(f"another tool changed the state of {self._writes.name} without taking the lock")
        self._replace(stored, replace(stored.checkpoint, deployment=self._writes.deployment))

    def remove_resources(self, keys: KeySource) -> None:
        """Remove what is left of the moved resources. One with another id is a new object, and stays."""
        stored = self._load()
        checkpoint, records = stored.checkpoint, stored.checkpoint.snapshot(None).records
        left = {each.urn for each in records if self._resources.get(each.urn) == each.id}
        staying = [each for each in records if self._resources.get(each.urn) != each.id]
        left -= {each.urn for each in staying} | {each.provider.urn for each in staying if each.provider}
        if left:
            snapshot = without(checkpoint.snapshot(keys), left)
            self._replace(
                stored, checkpoint.with_snapshot(snapshot, Vault(keys, checkpoint.secrets_provider))
            )

    def write_history_entry(self) -> None:
        checkpoint = self._load().checkpoint.to_file(self.state.layout.qualified_name)
        self.state.history.add_encoded(self._writes.history_entry, checkpoint)

    def _replace(self, stored: StoredCheckpoint, checkpoint: Checkpoint) -> None:
        self.state.back_up(stored)
        self.state.save(self.state.draft(stored, checkpoint))
