"""What every store must do."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.api.project import OpenProject
from engine.model.errors import LockedError, LockLostError
from engine.model.urn import Urn
from engine.state.backend import StoreBackend, open_store
from tests.e2e.state.helpers import GATED, assert_state_is_the_cluster, config_maps, crash_at_gate, state_of
from tests.state.test_stores import (
    KEY,
    test_a_conditional_write_replaces_only_what_was_read,
    test_a_log_reads_back_in_order_past_ten_pieces,
    test_of_racing_conditional_writes_one_wins,
    test_what_is_put_can_be_read_listed_and_deleted,
)
from tests.support.projects import Shop

# `make test` runs these on a folder and on moto.
__all__ = [
    "test_a_conditional_write_replaces_only_what_was_read",
    "test_a_log_reads_back_in_order_past_ten_pieces",
    "test_of_racing_conditional_writes_one_wins",
    "test_what_is_put_can_be_read_listed_and_deleted",
]


def test_empty_binary_and_large_files_come_back_as_they_were(store_url):
    store, tag = open_store(store_url), None
    # Above 8 MiB, Google's client uploads in another way.
    for data in b"", bytes(range(256)), os.urandom(9 << 20):
        tag = store.put_if(KEY, data, tag)
        found = store.get(KEY)
        assert (found.data == data, found.tag) == (True, tag)


def test_a_listing_takes_its_folder_literally_and_gives_times(store_url):
    store = open_store(store_url)
    for project in "my_shop", "my-shop", "MY_SHOP", "my_shop2":
        store.put(f".pulumi/stacks/{project}/dev.json", b"1")
    [(key, written)] = store.listing(".pulumi/stacks/my_shop").items()
    assert key == ".pulumi/stacks/my_shop/dev.json"
    assert written == pytest.approx(time.time(), abs=1800)


def test_of_eight_racers_for_a_lock_one_wins(store_url):
    states, start = (
        [StoreBackend.open(store_url).stack("shop", "dev") for _ in range(8)],
        threading.Barrier(8),
    )

    def race(state):
        lock = state.lock()
        start.wait()
        try:
            lock.acquire()
        except LockedError:
            return None
        return lock

    # The first round is on an empty store, and is each client's first conditional write.
    for _ in range(2):
        with ThreadPoolExecutor(8) as pool:
            winners = list(filter(None, pool.map(race, states)))
        try:
            [winner] = winners
            winner.verify()
        finally:
            for each in winners:
                each.release()
        assert states[0].lock().holders() == []


def test_a_holder_whose_lock_was_cancelled_writes_nothing_more(store_url):
    state, other = (StoreBackend.open(store_url).stack("shop", "dev") for _ in range(2))
    first, second = state.lock(), other.lock()
    first.acquire()
    second.break_all()
    second.acquire()
    with pytest.raises(LockLostError):
        state.under(first).save_pins({})
    first.release()
    second.verify()
    second.release()


async def test_a_killed_update_is_recovered(any_shop, cluster, start):
    any_shop.write(GATED)
    crash_at_gate(any_shop, start)
    [first] = config_maps(any_shop, cluster)
    assert state_of().is_interrupted()

    any_shop.run("recover", "--yes")

    assert_state_is_the_cluster(any_shop, cluster)
    await any_shop.up()
    assert_state_is_the_cluster(any_shop, cluster)
    assert sorted(config_maps(any_shop, cluster))[:-1] == [first]
    assert [update.kind for update in any_shop.stack.history()] == ["update", "recover"]


async def test_stacks_are_referenced_moved_between_renamed_and_removed(
    tmp_path, backend, store_url, monkeypatch
):
    monkeypatch.setenv("PULUMI_BACKEND_URL", store_url)
    shop, apps = Shop(tmp_path / "shop"), Shop(tmp_path / "apps")
    apps.edit("shop", "apps", "Pulumi.yaml")
    shop.write('pulumi.ComponentResource("shop:index:Group", "group")\npulumi.export("domain", "shop.test")')
    apps.write('pulumi.export("a", pulumi.StackReference("organization/shop/dev").get_output("domain"))')
    try:
        for each in shop, apps:
            OpenProject(each.folder).create_stack("dev")
            await each.up()
        assert apps.stack.snapshot().outputs == {"a": "shop.test"}
        assert [(str(each.stack), each.names) for each in shop.stack.readers().stacks] == [
            ("apps/dev", {"domain"})
        ]

        project, group = OpenProject(shop.folder), Urn.of("dev", "shop", "shop:index:Group", "group")
        await project.plan_move("dev", "organization/apps/dev", [group]).apply()
        names = [[record.urn.name for record in each.stack.snapshot().records] for each in (shop, apps)]
        assert ["group" in each for each in names] == [False, True]
    finally:
        await shop.close()
        await apps.close()

    await project.rename_stack("dev", "live")
    assert (project.stack_names(), len(state_of("live").history.updates())) == (["live"], 2)
    await project.remove_stack("live")
    assert project.stack_names() == []
