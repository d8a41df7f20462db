"""Changes to the state alone. Each takes the lock and keeps a backup of the checkpoint that it replaces."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from engine.crypto import Vault
from engine.model.errors import NeedsRecoveryError, StackdeckError
from engine.model.plan import Target
from engine.model.record import Snapshot
from engine.model.urn import Urn
from engine.model.values import SECRET_SIGNATURE, SIGNATURE
from engine.operations.workspace import Workspace, needs_recovery
from engine.planning.graph import flaws
from engine.planning.surgery import in_stack
from engine.state.backend import StackState, Stored
from engine.state.checkpoint import Checkpoint
from engine.state.codec import Codec
from engine.state.transaction import locked
from engine.tasks import uninterrupted


@asynccontextmanager
async def _settled(workspace: Workspace) -> AsyncIterator[Stored]:
    async with locked(workspace.state):
        if await asyncio.to_thread(workspace.state.journal):
            raise needs_recovery()
        yield await asyncio.to_thread(workspace.load)


async def _replace(state: StackState, stored: Stored, make: Callable[[], Checkpoint]) -> None:
    def write() -> None:
        draft = state.draft(stored, make())
        state.back_up(stored)
        state.save(draft)

    await uninterrupted(asyncio.to_thread(write))


def _changed(
    workspace: Workspace, checkpoint: Checkpoint, change: Callable[[Snapshot], Snapshot]
) -> Checkpoint:
    snapshot = change(checkpoint.snapshot(workspace.state_keys))
    return checkpoint.holding(snapshot, Vault(workspace.state_keys, checkpoint.salt))


async def edit_state(workspace: Workspace, change: Callable[[Snapshot], Snapshot]) -> None:
    async with _settled(workspace) as stored:
        await _replace(workspace.state, stored, lambda: _changed(workspace, stored.checkpoint, change))


class _PlainCodec(Codec):
    def write_secret(self, text: str) -> object:
        return {SIGNATURE: SECRET_SIGNATURE, "plaintext": text}


def export_state(workspace: Workspace, *, show_secrets: bool) -> bytes:
    """Blocks."""
    if workspace.state.journal():
        raise NeedsRecoveryError(
            "an update is running or was interrupted, so the checkpoint is not the whole state",
            hint="Wait for it to end, or run `stackdeck recover`.",
        )
    checkpoint = workspace.load().checkpoint
    vault = Vault(workspace.state_keys, checkpoint.salt)
    if show_secrets:
        checkpoint = checkpoint.holding(checkpoint.snapshot(workspace.state_keys), vault, _PlainCodec(None))
    return (checkpoint if checkpoint.deployment else checkpoint.holding(Snapshot(), vault)).to_export()


async def import_state(workspace: Workspace, data: bytes, name: str) -> None:
    """Secrets in the clear are encrypted on the way in."""
    imported = Checkpoint.parse(data, name)
    records = imported.snapshot(None).records
    if found := flaws(records):
        raise StackdeckError(f"{name} is not a valid state: {found[0]}")
    own = workspace.name, workspace.project.name
    if foreign := next((each.urn for each in records if (each.urn.stack, each.urn.project) != own), None):
        raise StackdeckError(
            f"{name} is the state of {foreign.project}/{foreign.stack}, not of {own[1]}/{own[0]}",
            hint="Import it into a stack of that name. `stackdeck stack rename` can rename that afterwards.",
        )
    async with _settled(workspace) as stored:
        imported = replace(imported, envelope=stored.checkpoint.envelope)
        await _replace(workspace.state, stored, lambda: _changed(workspace, imported, lambda same: same))


async def retarget(workspace: Workspace, *, write: bool) -> dict[Urn, tuple[Target | None, Target]]:
    """Each provider's pin, and what it reaches now. With `write`, that becomes its pin."""
    start = await workspace.start()
    moves, pins = {}, {}
    for record in start.snapshot.records:
        if record.urn.is_provider:
            # A default provider's settings are the stack's config, which may be what has changed.
            by_config = record.urn.is_default_provider and record.urn.package != "pulumi"
            config = start.config.for_package(record.urn.package) if by_config else record.inputs
            if target := await workspace.providers.get(record.urn.package, config).target():
                moves[record.urn], pins[record.id] = (start.pins.get(record.id), target), target
    if write:
        async with _settled(workspace):
            await asyncio.to_thread(workspace.state.save_pins, pins)
    return moves


async def rename_stack(workspace: Workspace, renamed: StackState) -> None:
    """The new stack is complete before the old one goes, so a crash leaves both rather than neither."""

    def move(stored: Stored) -> None:
        checkpoint = _changed(
            workspace, stored.checkpoint, lambda snapshot: in_stack(snapshot, renamed.layout.stack)
        )
        workspace.state.copy_past_to(renamed)
        renamed.save(renamed.draft(renamed.load(missing_ok=True), checkpoint))
        workspace.state.remove(stored)

    async with _settled(workspace) as stored, locked(renamed):
        await uninterrupted(asyncio.to_thread(move, stored))


async def remove_stack(workspace: Workspace, *, force: bool) -> None:
    async with _settled(workspace) as stored:
        snapshot = stored.checkpoint.snapshot(None)
        count = sum(record.is_physical and not record.external for record in snapshot.records) + len(
            snapshot.pending
        )
        if count and not force:
            raise StackdeckError(
                f'the stack "{workspace.name}" still has {count} resource{"s" * (count != 1)}',
                hint="Run `stackdeck destroy` first. --force forgets them, and leaves them running.",
            )
        await uninterrupted(asyncio.to_thread(workspace.state.remove, stored))
