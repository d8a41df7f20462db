"""A `state move` that is interrupted at each of its writes, and its recovery from either stack."""

import itertools
from dataclasses import replace

import pytest

from engine.model.errors import LockedError, NeedsRecoveryError, StoreError
from engine.model.plan import Kind, Request
from engine.model.values import Secret
from engine.secrets.provider import Vault
from engine.state.transaction import locked
from tests.support.cloud_program import component, thing

MOVED = [component("group"), thing("db", parent="group", password=Secret("hunter22"))]
SOURCE_CHECKPOINT = ".pulumi/stacks/shop/dev.json"
DESTINATION_CHECKPOINT = ".pulumi/stacks/data/prod.json"
SIDES = ["source", "destination"]


@pytest.fixture
async def planned(stacks, planted):
    planted.add("hunter22")
    await stacks.source.up(*MOVED, thing("web"))
    return stacks.plan("group")


async def interruptions(stacks, work):
    """Run `work` from the same files again and again, failing one write later each time, until it succeeds."""
    files = dict(stacks.store.files)
    for writes in itertools.count():
        stacks.store.files, stacks.store.writes_left = dict(files), writes
        try:
            await work()
        except StoreError:
            stacks.store.writes_left = None
            yield writes
        else:
            stacks.store.writes_left = None
            return


async def interrupt_before(stacks, planned, part_of_key):
    def fail(key):
        if part_of_key in key:
            raise StoreError("the backend is down")

    stacks.store.before_write = fail
    with pytest.raises(StoreError) as raised:
        await planned.apply()
    assert "`stackdeck recover` for shop/dev" in raised.value.diagnostic.hint
    stacks.store.before_write = lambda key: None


def write_as_another_tool(stack, change):
    stored = stack.files.load()
    snapshot = stored.checkpoint.snapshot(stack.keys)
    snapshot = replace(snapshot, records=tuple(map(change, snapshot.records)))
    vault = Vault(stack.keys, stored.checkpoint.secrets_provider)
    stack.files.save(stack.files.draft(stored, stored.checkpoint.with_snapshot(snapshot, vault)))


def holders_of_db(stacks):
    return [side for side in SIDES if "db" in getattr(stacks, side).records]


def assert_finished(stacks):
    assert (list(stacks.source.records), sorted(stacks.destination.records)) == (["web"], ["db", "group"])
    assert stacks.destination.records["db"].inputs["password"] == Secret("hunter22")
    assert [each.label for each in stacks.destination.stack.targets()] == ["east"]
    for each in stacks.source, stacks.destination:
        assert [update.kind for update in each.stack.history()].count(Kind.STATE_MOVE) == 1
        each.stack.require_writable()


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("recovers", [False, True], ids=["killed", "one write fails"])
async def test_an_interruption_at_any_write_loses_nothing_and_is_recovered(stacks, planned, side, recovers):
    stacks.store.recovers = recovers
    first, objects, seen = getattr(stacks, side), dict(stacks.cloud.objects), set()
    async for _ in interruptions(stacks, planned.apply):
        holders = holders_of_db(stacks)
        seen.add(tuple(holders))
        journalled = [each for each in (stacks.source, stacks.destination) if each.files.journal()]
        assert len(journalled) == 2 or len(holders) == 1
        for each, kind in itertools.product(journalled, [Kind.UPDATE, Kind.DESTROY]):
            with pytest.raises((LockedError, NeedsRecoveryError)):
                await each.stack.apply(Request(kind))

        found = await first.stack.examine()
        await first.stack.recover({})
        if first in journalled:
            assert found.move.can_finish
            assert_finished(stacks)
        for each in stacks.source, stacks.destination:
            await each.stack.recover({})
        if not journalled and holders == ["source"]:
            await stacks.move("group")
        assert_finished(stacks)
        assert stacks.cloud.objects == objects
    assert seen == {("source",), ("source", "destination"), ("destination",)}


@pytest.mark.parametrize("side", SIDES)
async def test_a_recovery_that_is_interrupted_can_be_repeated(stacks, planned, side):
    await interrupt_before(stacks, planned, DESTINATION_CHECKPOINT)
    seen = set()
    async for _ in interruptions(stacks, lambda: getattr(stacks, side).stack.recover({})):
        seen.add(tuple(holders_of_db(stacks)))
        for each in stacks.destination, stacks.source:
            await each.stack.recover({})
        assert_finished(stacks)
    assert seen == {("source",), ("source", "destination"), ("destination",)}


@pytest.mark.parametrize("side", SIDES)
async def test_an_interrupted_move_blocks_every_other_change_even_after_cancel(stacks, planned, side):
    await interrupt_before(stacks, planned, SOURCE_CHECKPOINT)
    stack = getattr(stacks, side).stack
    stack.cancel()

    for change in (
        lambda: stack.apply(Request(Kind.DESTROY)),
        lambda: stack.protect(None, True),
        lambda: stack.retarget(write=True),
        lambda: stacks.move("db", back=side == "destination"),
    ):
        with pytest.raises(NeedsRecoveryError, match="move of resources from shop/dev to data/prod"):
            await change()


async def test_a_recovery_waits_for_a_live_holder_of_the_other_stacks_lock(stacks, planned):
    await interrupt_before(stacks, planned, SOURCE_CHECKPOINT)
    async with locked(stacks.destination.files):
        for recovery in stacks.source.stack.examine, lambda: stacks.source.stack.recover({}):
            with pytest.raises(LockedError, match="data/prod"):
                await recovery()
    assert holders_of_db(stacks) == SIDES


async def test_the_move_is_given_up_if_the_destination_changed_before_it_had_its_journal(stacks, planned):
    await interrupt_before(stacks, planned, "data/prod/journal")
    await stacks.destination.up(*MOVED)
    before = stacks.source.records, stacks.destination.records

    assert not (await stacks.source.stack.examine()).move.can_finish
    await stacks.source.stack.recover({})
    assert (stacks.source.records, stacks.destination.records) == before
    stacks.source.stack.require_writable()


async def test_the_source_keeps_its_resources_if_the_destination_was_removed(stacks, planned):
    await interrupt_before(stacks, planned, SOURCE_CHECKPOINT)
    stacks.destination.files.remove(stacks.destination.files.load())

    await stacks.source.stack.recover({})
    assert "db" in stacks.source.records
    assert not stacks.destination.files.exists()
    stacks.source.stack.require_writable()


async def test_what_another_tool_wrote_meanwhile_is_kept(stacks, planned):
    await interrupt_before(stacks, planned, SOURCE_CHECKPOINT)
    for each in stacks.source, stacks.destination:
        write_as_another_tool(each, lambda record: replace(record, protect=True))

    await stacks.source.stack.recover({})
    assert_finished(stacks)
    assert stacks.source.records["web"].protect
    assert stacks.destination.records["db"].protect
