"""Changes to the state alone. Each takes the lock and keeps a backup of the checkpoint that it replaces."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from engine.deploy.session import StackSession, needs_recovery
from engine.model.errors import NeedsRecoveryError, StackdeckError
from engine.model.plan import Target
from engine.model.plugin import TERRAFORM
from engine.model.record import ProviderRef, Record, Snapshot
from engine.model.urn import Urn
from engine.model.values import SECRET_SIGNATURE, SIGNATURE
from engine.planning.graph import integrity_errors
from engine.planning.snapshot_edits import in_stack
from engine.project.config import Config, load_settings
from engine.secrets.provider import Vault, uses_key_service
from engine.state.backend import StoreStack
from engine.state.checkpoint import Checkpoint
from engine.state.codec import Codec, DamagedError
from engine.state.interface import StackState, StoredCheckpoint
from engine.state.key_change import require_no_key_change
from engine.state.opening import require_store
from engine.state.transaction import locked
from engine.support.tasks import uninterrupted


@asynccontextmanager
async def _locked_state(session: StackSession) -> AsyncIterator[StackState]:
    async with locked(session.state) as lock:
        if journal := await asyncio.to_thread(session.state.journal):
            raise needs_recovery(journal)
        await asyncio.to_thread(require_no_key_change, session.state)
        yield session.state.under(lock)


async def _replace(state: StackState, stored: StoredCheckpoint, make: Callable[[], Checkpoint]) -> None:
    def write() -> None:
        draft = state.draft(stored, make())
        state.back_up(stored)
        state.save(draft)

    await uninterrupted(asyncio.to_thread(write))


def _changed(
    session: StackSession,
    checkpoint: Checkpoint,
    change: Callable[[Snapshot], Snapshot],
    vault: Vault | None = None,
) -> Checkpoint:
    snapshot = change(checkpoint.snapshot(session.state_keys))
    marks = session.known_marks()
    marks.learn(snapshot.records)
    return checkpoint.with_snapshot(marks.snapshot(snapshot), vault or session.vault(checkpoint))


async def edit_state(session: StackSession, change: Callable[[Snapshot], Snapshot]) -> None:
    async with _locked_state(session) as state:
        stored = await asyncio.to_thread(session.load)
        await _replace(state, stored, lambda: _changed(session, stored.checkpoint, change))


async def ensure_key(session: StackSession) -> bool:
    """Gives the state a key if it has none, and says whether it did."""
    if (await session.start(with_config=False)).vault.provider:
        return False
    async with _locked_state(session) as state:
        stored = await asyncio.to_thread(session.load)

        def salted() -> Checkpoint:
            keys, checkpoint = session.state_keys, stored.checkpoint
            vault = session.vault(checkpoint)
            return checkpoint.with_snapshot(
                checkpoint.snapshot(keys), Vault(keys, vault.provider or vault.cipher.provider)
            )

        await _replace(state, stored, salted)
    return True


class _PlainCodec(Codec):
    def write_secret(self, text: str) -> object:
        return {SIGNATURE: SECRET_SIGNATURE, "plaintext": text}

    def plaintexts(self, records: Iterable[Record]) -> Iterator[str]:
        return iter(())


def export_state(session: StackSession, *, show_secrets: bool) -> bytes:
    """Return the state as `stack export` prints it. It blocks."""
    if session.state.journal():
        raise NeedsRecoveryError(
            "an update is running or was interrupted, so the checkpoint is not the whole state",
            hint="Wait for it to end, or run `stackdeck recover`.",
        )
    checkpoint = session.load().checkpoint
    vault = session.vault(checkpoint)
    if show_secrets:
        checkpoint = checkpoint.with_snapshot(
            checkpoint.snapshot(session.state_keys), vault, _PlainCodec(None)
        )
    elif session.state_keys.has_passphrase or vault.uses_key_service:
        stored = checkpoint.snapshot(None)
        if session.known_marks().snapshot(stored) != stored and vault.is_available():
            checkpoint = _changed(session, checkpoint, lambda same: same)
    return (checkpoint if checkpoint.deployment else checkpoint.with_snapshot(Snapshot(), vault)).to_export()


async def import_state(session: StackSession, data: bytes, name: str) -> None:
    """Replace the state with an exported one. Secrets in the clear are encrypted."""
    try:
        imported = session.state.parse(data, name)
        records = imported.snapshot(None).records
    except DamagedError as error:
        hint = "Give it what `stack export` prints, or a checkpoint. Nothing was changed."
        raise StackdeckError(error.diagnostic.message, hint=hint) from error
    if found := integrity_errors(records):
        raise StackdeckError(f"{name} is not a valid state: {found[0]}")
    own = session.name, session.project.name
    if foreign := next((each.urn for each in records if (each.urn.stack, each.urn.project) != own), None):
        raise StackdeckError(
            f"{name} is the state of {foreign.project}/{foreign.stack}, not of {own[1]}/{own[0]}",
            hint="Import it into a stack of that name. `stackdeck stack rename` can rename that afterwards.",
        )
    async with locked(session.state) as lock:
        state = session.state.under(lock)
        stored = await asyncio.to_thread(state.load, missing_ok=session.may_be_new, damaged_ok=True)
        # A recovery needs a checkpoint that opens, so one that doesn't may be replaced. The journal stays.
        if await asyncio.to_thread(lambda: state.journal() is not None and _opens(session)):
            raise needs_recovery(await asyncio.to_thread(state.journal))
        kept = replace(stored.checkpoint, name=name, deployment=imported.deployment)

        def make() -> Checkpoint:
            # A stack keeps its key service, and the sandbox never takes one on.
            own = session.vault(stored.checkpoint)
            keeps_key = own.uses_key_service or (
                session.sandboxed and uses_key_service(kept.secrets_provider)
            )
            return _changed(session, kept, lambda same: same, own if keeps_key else None)

        await _replace(state, stored, make)


def _opens(session: StackSession) -> bool:
    try:
        session.load().checkpoint.snapshot(None)
    except DamagedError:
        return False
    return True


async def retarget(session: StackSession, *, write: bool) -> dict[Urn, tuple[Target | None, Target]]:
    """Return each provider's pin and its current target. With `write`, pin it to that target.

    It works after a crash too, since a recovery can't look anything up in a cluster that is gone.
    """
    if not write:
        return (await _find_targets(session))[0]
    async with locked(session.state, take_over=True) as lock:
        state = session.state.under(lock)
        journal = await asyncio.to_thread(state.journal)
        # The recovery of a move needs no cluster, and writes the pins and the settings that were planned.
        if journal and journal.is_move:
            raise needs_recovery(journal)
        moves, providers = await _find_targets(session)
        stored = await asyncio.to_thread(session.load)

        def reconfigured(snapshot: Snapshot) -> Snapshot:
            """Store the new settings, since a refresh or a destroy uses them to reach the target."""
            records = (
                replace(each, inputs=new.inputs, outputs=new.inputs)
                if (new := providers.get(each.ref))
                else each
                for each in snapshot.records
            )
            return replace(snapshot, records=tuple(records))

        before = await asyncio.to_thread(stored.checkpoint.snapshot, session.state_keys)
        if any(each.inputs != providers.get(each.ref, each).inputs for each in before.records):
            await _replace(state, stored, lambda: _changed(session, stored.checkpoint, reconfigured))
        pins = await asyncio.to_thread(_pins, state)
        await asyncio.to_thread(state.save_pins, pins | {ref.id: moves[ref.urn][1] for ref in providers})
    return moves


async def _find_targets(
    session: StackSession,
) -> tuple[dict[Urn, tuple[Target | None, Target]], dict[ProviderRef, Record]]:
    """Find each provider's pin and current target, and its record with the settings that reach that target."""

    def read() -> tuple[Snapshot, Config, dict[str, Target]]:
        config = load_settings(session.project, session.name).decrypt(session.config_keys)
        return session.snapshot(session.state_keys), config, _pins(session.state)

    session.providers.forget()
    snapshot, config, pins = await asyncio.to_thread(read)
    moves, providers = {}, {}
    for record in snapshot.records:
        # One that awaits deletion stays pinned to where its resources are.
        if not record.urn.is_provider or record.pending_delete:
            continue
        if record.urn.is_default_provider and record.urn.package != "pulumi":
            # Its settings are the stack's config, which may be what has changed.
            own = {key: value for key, value in record.inputs.items() if key in ("version", "__internal")}
            package, name = record.urn.package, record.urn.name.removeprefix("default_")
            inputs = (
                config.for_terraform(name) if package == TERRAFORM else config.for_package(package)
            ) | own
            provider = session.providers.get(package, inputs)
            record = replace(record, inputs=await provider.check_settings(record.urn, inputs, record.inputs))
        if target := await session.providers.get(record.urn.package, record.inputs).target():
            moves[record.urn], providers[record.ref] = (pins.get(record.id), target), record
    return moves, providers


def _pins(state: StackState) -> dict[str, Target]:
    with suppress(DamagedError):
        return state.pins()
    return {}


async def rename_stack(session: StackSession, renamed: StackState) -> None:
    """Rename a stack. The new one is complete before the old one is removed, so a crash can't lose both."""
    new_files = require_store(renamed, "stack rename")
    name = renamed.name.stack

    def require_free() -> None:
        if renamed.exists():
            raise StackdeckError(f'there is already a stack "{name}"')

    def move(old: StoreStack, new: StoreStack) -> None:
        require_free()
        stored = session.load()
        checkpoint = _changed(session, stored.checkpoint, lambda snapshot: in_stack(snapshot, name))
        old.copy_history_to(new)
        new.save(new.draft(new.load(missing_ok=True), checkpoint))
        old.remove(stored)

    await asyncio.to_thread(require_free)
    async with _locked_state(session) as state, locked(renamed) as lock:
        old = require_store(state, "stack rename")
        await uninterrupted(asyncio.to_thread(move, old, new_files.under(lock)))


async def remove_stack(session: StackSession, *, force: bool) -> None:
    """Remove an empty stack. With `force`, also one that has resources, is damaged or can't be recovered."""

    def remove(state: StackState) -> None:
        stored = state.load(missing_ok=session.may_be_new, damaged_ok=force)
        if not force:
            if journal := state.journal():
                raise needs_recovery(journal)
            _require_empty(stored.checkpoint.snapshot(None), session.name)
        state.remove(stored)

    async with locked(session.state, take_over=force) as lock:
        await uninterrupted(asyncio.to_thread(remove, session.state.under(lock)))


def _require_empty(snapshot: Snapshot, name: str) -> None:
    count = sum(each.is_physical and not each.external for each in snapshot.records) + len(snapshot.pending)
    if count:
        raise StackdeckError(
            f'the stack "{name}" still has {count} resource{"" if count == 1 else "s"}',
            hint="Run `stackdeck destroy` first. --force forgets them, and leaves them running.",
        )
