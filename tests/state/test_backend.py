import gzip
import json
import os

import pytest
import zstandard

from engine.model.errors import NoStackError, StackdeckError, StoreError
from engine.model.plan import Target
from engine.model.record import Snapshot
from engine.state.backend import StoreBackend
from engine.state.interface import checkpoint_summary
from tests.state.samples import PROVIDER, ROOT, checkpoint_file, everything, save

STEM = ".pulumi/stacks/shop/dev.json"


def test_a_new_stack_is_where_pulumi_looks(state):
    files = everything(state.store)
    assert files.keys() == {".pulumi/meta.yaml", STEM}
    assert files[".pulumi/meta.yaml"] == b"version: 1\n"
    assert json.loads(files[STEM])["checkpoint"]["stack"] == "organization/shop/dev"


def test_looking_at_an_empty_store_writes_nothing(tmp_path):
    backend = StoreBackend.open(tmp_path.as_uri())
    state = backend.stack("shop", "dev")
    with pytest.raises(NoStackError, match='no stack "dev"'):
        state.load()
    assert (backend.stack_names("shop"), state.journal(), state.pins()) == ([], None, {})
    assert (state.lock().holders(), state.history.updates()) == ([], [])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".zst", zstandard)])
def test_a_compressed_checkpoint_opens_and_stays_compressed(state, vault, suffix, module):
    state.store.put(STEM + suffix, module.compress(state.store.get(STEM).data))
    state.store.delete(STEM)
    assert state.load().checkpoint.snapshot(None).records == (ROOT,)
    save(state, Snapshot((ROOT, PROVIDER)), vault)
    assert list(state.store.listing(".pulumi/stacks")) == [STEM + suffix]
    assert b"pulumi:providers:cloud" in module.decompress(state.store.get(STEM + suffix).data)


def test_of_two_compressions_the_newer_file_counts(local, tmp_path):
    local.store.put(f"{STEM}.gz", gzip.compress(checkpoint_file()))
    for stale, fresh in (STEM, f"{STEM}.gz"), (f"{STEM}.gz", STEM):
        os.utime(tmp_path / stale, (1, 1))
        os.utime(tmp_path / fresh, (2, 2))
        assert local.load().key == fresh


@pytest.mark.parametrize("meta", [None, b"version: 0\n"])
def test_the_flat_layout_opens_and_stays_flat(store_url, vault, meta):
    store = StoreBackend.open(store_url).store
    store.put(".pulumi/stacks/dev.json", checkpoint_file())
    if meta:
        store.put(".pulumi/meta.yaml", meta)
    backend = StoreBackend.open(store_url)
    save(backend.stack("shop", "dev"), Snapshot((ROOT,)), vault)
    lock = save(backend.stack("shop", "prod"), Snapshot(), vault).lock()
    lock.acquire()
    assert everything(store).keys() == {
        ".pulumi/meta.yaml",
        ".pulumi/stacks/dev.json",
        ".pulumi/stacks/prod.json",
        ".pulumi/locks/prod/stackdeck.json",
    }
    lock.release()
    assert StoreBackend.open(store_url).stack_names("shop") == ["dev", "prod"]


def test_a_newer_layout_is_refused(state):
    state.store.put(".pulumi/meta.yaml", b"version: 2\n")
    with pytest.raises(StackdeckError, match="layout that Stackdeck doesn't know"):
        StoreBackend(state.store).stack_names("shop")


def test_pulumis_side_files_are_not_stacks(state):
    for name in ("gone.json.bak", "dev.pulumi-tags", "dev.json.1700000000", "v1.2.json.zst"):
        state.store.put(f".pulumi/stacks/shop/{name}", b"")
    assert StoreBackend(state.store).stack_names("shop") == ["dev", "v1.2"]


def test_a_checkpoint_that_changed_since_it_was_read_is_not_overwritten(state):
    stored = state.load()
    state.store.put(STEM, checkpoint_file())
    with pytest.raises(StoreError, match="another tool changed"):
        state.save(state.draft(stored, stored.checkpoint))
    assert state.store.get(STEM).data == checkpoint_file()


def test_a_stack_that_cannot_be_opened_can_still_be_listed(local):
    assert checkpoint_summary(local)[1] == 1
    for data in (
        b"{",
        checkpoint_file(version=9),
        checkpoint_file({"manifest": {"time": "0001-01-01T00:00:00Z"}}),
    ):
        local.store.put(STEM, data)
        assert checkpoint_summary(local) == ("", 0)


def test_a_newer_checkpoint_never_counts_as_damaged(local):
    local.store.put(STEM, checkpoint_file(version=9))
    with pytest.raises(StackdeckError, match="version 9"):
        local.load(damaged_ok=True)


def test_pins_read_back_and_a_newer_format_is_refused(state):
    pins = {"p-1": Target("uid", "digest", "prod (https://cluster.invalid)")}
    state.save_pins(pins)
    assert state.pins() == pins
    state.store.put(".stackdeck/stacks/shop/dev/targets.json", b'{"format": 3}')
    with pytest.raises(StackdeckError, match="newer Stackdeck"):
        state.pins()


def test_removing_a_stack_leaves_a_backup_and_its_neighbours(state, vault):
    neighbour = save(StoreBackend(state.store).stack("shop", "dev2"), Snapshot(), vault)
    neighbour.save_pins({})
    before = everything(state.store)
    state.save_pins({})
    state.remove(state.load())
    after = everything(state.store)
    [backup] = state.store.listing(".pulumi/backups/shop/dev")
    assert after.pop(backup) == before.pop(STEM)
    assert after == before


def test_the_stamp_follows_the_locks_but_not_a_heartbeat(state):
    free, lock = state.stamp(), state.lock()
    lock.acquire()
    held = state.stamp()
    state.store.put(".stackdeck/stacks/shop/dev/heartbeat.json", b"{}")
    assert free != held == state.stamp()
    lock.release()
    assert state.stamp() == free
