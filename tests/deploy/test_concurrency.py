"""Overlap and stopping, shown by holding calls at gates. A gate that is never reached runs into the timeout."""

import asyncio

import pytest

from engine.model.errors import LockLostError
from engine.model.events import StepEnded, StepStarted, StepWaiting
from engine.model.goal import Outcome
from engine.model.plan import Kind
from tests.support.cloud_bench import messages, outcomes
from tests.support.cloud_program import out, thing

pytestmark = pytest.mark.timeout(60)


async def pass_together(gates):
    for gate in gates:
        await gate.reached.wait()
    for gate in gates:
        gate.opened.set()


@pytest.mark.parametrize(("kind", "verb"), [(Kind.UPDATE, "update"), (Kind.DESTROY, "delete")])
async def test_independent_steps_overlap(bench, cloud, kind, verb):
    await bench.up(*map(thing, "abc"))
    bench.declare(*(thing(name, size=2) for name in "abc"))
    gates = [cloud.hold(f"{verb} {name}") for name in "abc"]

    report, _ = await asyncio.gather(bench.apply(await bench.preview(kind=kind)), pass_together(gates))

    assert report.update.succeeded


async def test_the_state_is_in_the_programs_order_whichever_step_ends_first(bench, cloud):
    bench.declare(thing("slow"), thing("quick"), thing("last", size=out("quick", "uid")))
    slow, last = cloud.hold("create slow"), cloud.hold("create last")

    await asyncio.gather(bench.apply(), pass_together([last, slow]))

    assert [each.urn.name for each in bench.state.records if each.is_physical] == ["slow", "quick", "last"]


@pytest.mark.parametrize("parallel", [1, 3])
async def test_no_more_run_at_once_than_parallel_allows(bench, cloud, parallel):
    bench.declare(*map(thing, "abcdefgh"))
    gates = [cloud.hold(f"create {name}") for name in "abc"[:parallel]]

    applying = asyncio.ensure_future(bench.apply(parallel=parallel))
    await gates[-1].reached.wait()
    await asyncio.sleep(0.2)
    assert cloud.tried == parallel

    await pass_together(gates)
    assert (await applying).update.succeeded


async def test_steps_that_were_only_queued_are_not_left_as_interrupted(bench, cloud):
    bench.declare(*map(thing, "abc"))
    gate = cloud.hold("create a")
    applying = asyncio.ensure_future(bench.apply(parallel=1))
    await gate.reached.wait()

    applying.cancel()
    await asyncio.wait([applying])

    assert [each.record.urn.name for each in bench.state.pending] == ["a"]


async def test_a_step_that_waits_for_readiness_holds_no_slot_and_holds_up_its_dependents(bench, cloud):
    bench.declare(thing("a"), thing("b"), thing("user", link=out("a", "uid")))
    gates = [cloud.hold(f"create {name}", waiting=True) for name in "ab"]
    applying = asyncio.ensure_future(bench.apply(parallel=1))

    await pass_together(gates)
    assert cloud.calls == ["create a", "create b"]

    assert (await applying).update.succeeded
    of_a = [type(event) for event in bench.events if event.step.urn.name == "a"]
    assert of_a == [StepStarted, StepWaiting, StepEnded]


async def stopped_at(bench, call, plan=None, **controls):
    gate, stop = bench.cloud.hold(call), asyncio.Event()
    applying = asyncio.ensure_future(bench.apply(plan, stop=stop, **controls))
    await gate.reached.wait()
    stop.set()
    gate.opened.set()
    return await applying


async def test_a_stop_lets_the_running_step_end_and_starts_no_more(bench, cloud):
    await bench.up(thing("old", size=1))
    bench.declare(thing("a"), thing("queued"), thing("user", link=out("a", "uid")))

    report = await stopped_at(bench, "create a", parallel=1)

    assert (cloud.calls, outcomes(report)["create a"]) == (["create a"], "done")
    assert "the update was stopped before its end" in messages(report)
    assert await bench.settle() == {"queued": "create", "user": "create", "old": "delete"}


async def test_a_stop_among_the_deletes_leaves_the_rest(bench):
    await bench.up(thing("db"), thing("web", depends_on=("db",)))

    report = await stopped_at(bench, "delete web", await bench.preview(kind=Kind.DESTROY))

    assert outcomes(report) == {"delete web": "done", "delete db": "skipped"}


async def test_a_stop_doesnt_leave_a_replacement_between_its_delete_and_its_create(bench, cloud):
    await bench.up(thing("db", name="db", zone="a"))
    bench.declare(thing("db", name="db", zone="b"))

    await stopped_at(bench, "delete db")

    assert cloud.calls == ["delete db", "create db"]


async def test_a_stop_creates_again_the_dependents_that_were_deleted_first(bench, cloud):
    def program(zone, size):
        user = thing("user", zone=out("db", "zone"), name="user")
        return thing("db", name="db", zone=zone), user, thing("later", size=size, depends_on=("user",))

    await bench.up(*program("a", 1))
    bench.declare(*program("b", 2))

    await stopped_at(bench, "delete user")

    assert cloud.calls == ["delete user", "delete db", "create db", "create user"]


async def test_a_stop_ends_a_program_that_hangs(bench):
    stop = asyncio.Event()
    plan = await bench.preview()

    async def hang(engine, root):
        stop.set()
        await asyncio.Event().wait()

    bench.runner.script = hang

    assert not (await bench.apply(plan, stop=stop)).update.succeeded


async def test_abandoning_an_update_records_what_is_known_and_what_was_in_flight(bench, cloud):
    bench.declare(thing("waiting"), thing("flying"))
    gates = cloud.hold("create waiting", waiting=True), cloud.hold("create flying")
    applying = asyncio.ensure_future(bench.apply())
    for gate in gates:
        await gate.reached.wait()

    applying.cancel()
    with pytest.raises(asyncio.CancelledError):
        await applying

    assert (bench.names(), [each.record.urn.name for each in bench.state.pending]) == (
        ["waiting"],
        ["flying"],
    )
    failed = (each for each in bench.stack.report(1).steps if each.outcome is Outcome.FAILED)
    assert {each.step.urn.name: each.detail.partition(":")[0] for each in failed} == {
        "waiting": "abandoned at",
        "flying": "abandoned before its provider answered",
    }
    await bench.recover()
    assert await bench.settle() == {"waiting": "update", "flying": "create"}


async def test_a_cancelled_preview_leaves_no_task_behind(bench, cloud):
    bench.declare(*map(thing, "abc"))
    before = asyncio.all_tasks()
    previewing = asyncio.ensure_future(bench.preview())
    cloud.delay = lambda: previewing.cancel() and 100

    with pytest.raises(asyncio.CancelledError):
        await previewing

    assert asyncio.all_tasks() == before


async def test_an_update_that_lost_its_lock_stops_writing(bench, cloud):
    bench.declare(thing("a"), thing("b", depends_on=("a",)))
    gate = cloud.hold("create a")
    applying = asyncio.ensure_future(bench.apply())
    await gate.reached.wait()
    bench.stack.cancel()
    files = dict(bench.store.files)

    gate.opened.set()
    with pytest.raises(LockLostError):
        await applying

    assert (cloud.calls, bench.store.files) == (["create a"], files)
    await bench.recover()
    assert await bench.settle() == {"a": "update", "b": "create"}
