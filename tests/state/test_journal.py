import asyncio
import errno
import itertools
import os
import shutil
import zlib
from contextlib import suppress

import pytest

from engine.model.errors import LockLostError, StackdeckError, StoreError
from engine.model.record import Snapshot
from engine.model.urn import Urn
from engine.model.values import MAX_NESTING, Secret
from engine.secrets.provider import Vault
from engine.state.backend import StoreBackend, StoreStack
from engine.state.transaction import StoreTransaction, locked
from engine.state.working_state import Entry, WorkingState
from tests.state.samples import (
    HEADER,
    PROVIDER,
    ROOT,
    Faulty,
    box,
    creation,
    current,
    everything,
    report,
    save,
)

A, B = box("a", password=Secret("hunter2")), box("b")
ENTRIES = [
    Entry(put={1: PROVIDER}),
    *creation(2, A),
    *creation(3, B),
    Entry(moves={B.urn: B.urn.renamed("c")}),
    Entry(drop=(2,)),
]


def after(count: int) -> Snapshot:
    working_state = WorkingState((ROOT,))
    for entry in ENTRIES[:count]:
        working_state.apply(entry)
    return working_state.snapshot()


async def begin(state, lock, vault):
    transaction = StoreTransaction(state, lock, state.load(), vault)
    return transaction, await transaction.begin(Snapshot((ROOT,)), HEADER)


async def crash(state, vault, count=None):
    async with locked(state) as lock:
        _, journal = await begin(state, lock, vault)
        for entry in ENTRIES[:count]:
            journal.add(entry)
            await journal.flush()


async def test_the_state_shows_each_entry_once_it_is_flushed(state, vault):
    async with locked(state) as lock:
        transaction, journal = await begin(state, lock, vault)
        for count, entry in enumerate(ENTRIES, 1):
            journal.add(entry)
            await journal.flush()
            assert current(state, vault.keyring) == after(count)
        assert b"hunter2" not in b"".join(everything(state.store).values())
        assert (await transaction.commit(after(3), report())).update.version == 1
    assert current(state, vault.keyring) == after(3)
    assert [key for key in everything(state.store) if "journal" in key or "locks" in key] == []


async def test_the_deepest_value_is_read_back(local, vault):
    value = "leaf"
    for _ in range(MAX_NESTING - 1):
        value = {"a": value}
    entries = creation(1, box("deep", plain=value, hidden=Secret(value)))

    async with locked(local) as lock:
        _, journal = await begin(local, lock, vault)
        for entry in entries:
            journal.add(entry)
        await journal.flush()

    assert local.journal().entries(vault.keyring) == list(entries)


async def test_a_tail_torn_at_any_byte_keeps_every_whole_line(local, vault, tmp_path):
    await crash(local, vault)
    [path] = tmp_path.rglob("*.log")
    whole = path.read_bytes()
    for size in range(len(whole), -1, -1):
        os.truncate(path, size)
        # A line that lacks only its line feed is whole.
        lines = whole[: size + 1].count(b"\n")
        if lines:
            assert local.journal().entries(vault.keyring) == ENTRIES[: lines - 1]
        else:
            assert local.journal() is None


@pytest.mark.parametrize("tail", [b"\0" * 4096, b"00000000 \n", b'deadbeef {"drop":[0]}\n', b"\xff\r\n\n"])
async def test_rubbish_after_the_last_line_is_passed_over(local, vault, tmp_path, tail):
    await crash(local, vault)
    [path] = tmp_path.rglob("*.log")
    path.write_bytes(path.read_bytes() + tail)
    assert current(local, vault.keyring) == after(len(ENTRIES))


async def test_a_damaged_line_takes_no_other_with_it_even_if_it_made_the_salt(tmp_path, keyring):
    state = save(StoreBackend.open(tmp_path.as_uri()).stack("shop", "dev"), Snapshot((ROOT,)), Vault(keyring))
    await crash(state, Vault(keyring))
    [path] = tmp_path.rglob("*.log")
    path.write_bytes(path.read_bytes().replace(b"creating", b"cremated", 1))
    assert state.journal().entries(keyring) == [ENTRIES[0], *ENTRIES[2:]]


async def test_concurrent_flushes_share_one_write(local, vault):
    store = Faulty(local.store, 1000)
    async with locked(local) as lock:
        _, journal = await begin(StoreStack(store, local.layout), lock, vault)

        async def step(index):
            journal.add(Entry(put={index: box(str(index))}))
            await journal.flush()

        before = store.writes_left
        await asyncio.gather(*map(step, range(1, 51)))
        assert before - store.writes_left == 1
    assert len(local.journal().lines) == 50


async def test_a_full_disk_loses_nothing_acknowledged_and_acknowledges_nothing_more(
    local, vault, monkeypatch
):
    append = local.store.append

    def half(prefix, index, data):
        append(prefix, index, data[: len(data) // 2])
        raise StoreError(os.strerror(errno.ENOSPC))

    async with locked(local) as lock:
        transaction, journal = await begin(local, lock, vault)
        for entry in ENTRIES[:2]:
            journal.add(entry)
        await journal.flush()
        for entry, writer in zip(ENTRIES[2:], (half, append), strict=False):
            monkeypatch.setattr(local.store, "append", writer)
            journal.add(entry)
            with pytest.raises(StoreError, match="No space"):
                await journal.flush()
        with pytest.raises(StoreError, match="No space"):
            await transaction.commit(after(4), report())
    assert current(local, vault.keyring) == after(2)


async def test_an_update_cut_off_at_any_write_keeps_what_was_acknowledged(store_url, vault):
    backend = StoreBackend.open(store_url)
    for writes in itertools.count():
        state = save(backend.stack(f"shop{writes}", "dev"), Snapshot((ROOT,)), vault)
        store, acknowledged = Faulty(state.store, writes), 0
        async with locked(state) as lock:
            with suppress(StoreError):
                transaction, journal = await begin(StoreStack(store, state.layout), lock, vault)
                for entry in ENTRIES[:3]:
                    journal.add(entry)
                    await journal.flush()
                    acknowledged += 1
                await transaction.commit(after(3), report())
        assert current(state, vault.keyring) == after(acknowledged)
        left, digest = state.journal(), state.load().digest
        assert left is None or left.extends(digest) or left.is_obsolete(digest)
        for update in state.history.updates():
            assert state.history.snapshot(update.version, vault.keyring) == after(3)
        if store.writes_left >= 0:
            break
    assert writes > 10


async def test_a_journal_that_another_tool_overtook_stays_but_is_not_replayed(state, vault):
    await crash(state, vault)
    theirs = Snapshot((ROOT, PROVIDER, box("theirs")))
    save(state, theirs, vault)
    assert not state.journal().extends(state.load().digest)
    assert not state.journal().is_obsolete(state.load().digest)
    assert current(state, vault.keyring) == theirs


async def test_a_journal_means_nothing_to_a_later_stack_of_the_same_name(state, vault):
    await crash(state, vault)
    for key in [*state.store.listing(".pulumi/history"), *state.store.listing(".pulumi/stacks")]:
        state.store.delete(key)
    assert state.journal() is None
    save(state, Snapshot(), vault)
    assert state.journal() is None
    await crash(state, vault, 1)
    assert current(state, vault.keyring) == after(1)


async def test_a_journal_follows_a_stack_that_pulumi_renamed(state, vault):
    await crash(state, vault, 3)
    for key in [*state.store.listing(".pulumi/history"), *state.store.listing(".pulumi/stacks")]:
        state.store.put(key.replace("dev", "prod"), state.store.get(key).data.replace(b":dev::", b":prod::"))
        state.store.delete(key)
    renamed = StoreBackend(state.store).stack("shop", "prod")
    made = renamed.journal().entries(vault.keyring)[2].put[2]
    assert (made.urn.stack, made.provider.urn.stack, made.parent) == (
        "prod",
        "prod",
        Urn.root("prod", "shop"),
    )
    assert save(state, Snapshot(), vault).journal() is None
    renamed.remove_journal()
    assert [key for key in everything(state.store) if "journal" in key] == []


async def test_a_journal_outlives_the_pruning_of_the_history(local, vault, tmp_path):
    await crash(local, vault, 3)
    shutil.rmtree(tmp_path / ".pulumi/history")
    assert current(local, vault.keyring) == after(3)


async def test_a_newer_journal_is_refused(local, vault, tmp_path):
    await crash(local, vault)
    [path] = tmp_path.rglob("*.log")
    path.write_bytes(b'%08x {"format":3}\n' % zlib.crc32(b'{"format":3}'))
    with pytest.raises(StackdeckError, match="newer Stackdeck"):
        local.journal()


async def test_a_holder_that_lost_its_lock_touches_nothing_of_its_successors(state, vault):
    async with locked(state) as lost:
        transaction, journal = await begin(state, lost, vault)
        state.lock().break_all()
        await crash(state, vault, 3)
        before = everything(state.store)
        journal.add(ENTRIES[0])
        late = StoreTransaction(state, lost, state.load(), vault)
        for write in (
            journal.flush(),
            transaction.pin({}),
            transaction.commit(after(1), report()),
            late.begin(after(1), HEADER),
            late.commit(after(1), report()),
        ):
            with pytest.raises(LockLostError):
                await write
    assert everything(state.store) == before
