import asyncio
import itertools

import pytest

from engine.model.errors import LockedError, NeedsRecoveryError, StackdeckError
from engine.model.plan import Kind, Request
from engine.model.record import Snapshot
from engine.model.recovery import Choice, Finding
from engine.model.values import Secret
from tests.support.cloud import Fault
from tests.support.cloud_bench import messages, urn
from tests.support.cloud_program import out, provider, thing, ticket


async def findings(bench):
    return {
        f"{each.action} {each.record.urn.name}": each.finding
        for each in (await bench.stack.examine()).interrupted
    }


def busy(version):
    return [
        thing("db", name="db", zone=version),
        thing("user", anchor=out("db", "uid")),
        thing("inner", within=out("db", "uid"), deleted_with="db"),
        thing("api", zone=version, link=out("user", "uid")),
        thing(f"web-{version}", link=out("api", "uid"), aliases=(urn("web-1"),), password=Secret("hunter2")),
        thing(f"job-{version}", size=version),
    ]


@pytest.mark.parametrize("kind", [Kind.UPDATE, Kind.DESTROY])
async def test_a_kill_at_any_moment_loses_nothing_and_doubles_nothing(bench, cloud, kind):
    await bench.up(*busy(1))
    files, objects = dict(bench.store.files), dict(cloud.objects)
    bench.declare(*busy(2))

    for moment in itertools.count():
        bench.store.files, cloud.objects = dict(files), dict(objects)
        if not await bench.crash(moment, await bench.preview(kind=kind)):
            break
        assert await bench.recover() == ()
        await bench.settle()
        assert len(cloud.objects) == len(bench.names()) == 6

    assert moment > 20


async def test_an_interrupted_create_is_found_by_its_generated_name_and_adopted(bench, cloud):
    bench.declare(thing("done"), thing("db", depends_on=("done",)))
    await bench.crash("after create db")
    files = dict(bench.store.files)

    recovery = await bench.stack.examine()
    assert (recovery.needed, recovery.completed, bench.store.files) == (True, 1, files)
    assert await findings(bench) == {"creating db": Finding.OURS}
    await bench.recover()

    assert bench.stack.history()[0].kind == "recover"
    assert not (await bench.stack.examine()).needed
    assert await bench.settle() == {"db": "update"}


async def test_until_then_updates_are_refused_and_a_preview_says_so(bench):
    bench.declare(thing("db"))
    await bench.crash("after create db")

    assert "this plan can't be applied" in messages(await bench.attempt())
    with pytest.raises(NeedsRecoveryError):
        await bench.apply(Request())


async def test_many_creates_in_flight_are_settled_in_one_review(bench, cloud):
    bench.declare(*map(thing, "abcd"))
    cloud.faults = {f"create {name}": Fault.ANSWER_LOST for name in "abc"} | {"create d": Fault.REQUEST_LOST}
    await bench.apply()

    assert list((await findings(bench)).values()).count(Finding.OURS) == 3
    assert await bench.recover() == ()
    assert bench.names() == ["a", "b", "c"]


@pytest.mark.parametrize("adopt", [True, False])
async def test_an_object_that_is_not_provably_ours_needs_a_choice(bench, cloud, adopt):
    bench.declare(thing("db", name="db"))
    await bench.crash("before create db")
    cloud.plant("db")

    (undecided,) = await bench.recover()
    assert undecided.finding is Finding.EXISTS
    with pytest.raises(NeedsRecoveryError):
        await bench.apply(Request())

    assert await bench.recover({undecided.key: Choice(adopt)}) == ()
    assert bench.names() == ["db"] * adopt


async def test_an_object_whose_id_was_never_known_is_adopted_by_the_id_that_the_user_gives(bench, cloud):
    await bench.up(ticket("other"))
    bench.declare(ticket("other"), ticket("pass"))
    await bench.crash("after create pass")
    other, made = cloud.objects.values()
    (undecided,) = await bench.recover()
    assert undecided.finding is Finding.UNKNOWN

    for wrong, words in (
        ("typo", "there is no typo to adopt"),
        (other.id, 'already belongs to Ticket "other"'),
    ):
        with pytest.raises(StackdeckError, match=words):
            await bench.recover({undecided.key: Choice(True, wrong)})
    await bench.recover({undecided.key: Choice(True, made.id)})

    assert bench.object("pass") == made


@pytest.mark.parametrize("when", ["before", "after"])
async def test_an_interrupted_update_is_made_again_even_if_the_program_is_reverted(bench, when):
    await bench.up(thing("web", size=1))
    bench.declare(thing("web", size=2))
    await bench.crash(f"{when} update web")
    await bench.recover()

    await bench.up(thing("web", size=1))

    assert bench.object("web").inputs["size"] == 1


@pytest.mark.parametrize(("when", "left"), [("before", ["web"]), ("after", [])])
async def test_an_interrupted_delete_is_looked_up(bench, when, left):
    await bench.up(thing("web"))
    await bench.crash(f"{when} delete web", await bench.preview(kind=Kind.DESTROY))

    assert await bench.recover() == ()
    assert bench.names() == left


def inside(name, owner):
    return thing(name, within=out(owner, "uid"), deleted_with=owner)


async def test_what_went_with_a_replaced_object_is_not_taken_to_be_still_there(bench, cloud):
    await bench.up(thing("space", zone="a"), inside("db", "space"), inside("table", "db"))
    bench.declare(thing("space", zone="b"), inside("new", "space"))
    cloud.fail("delete space", Fault.ANSWER_LOST)
    await bench.apply()

    await bench.recover()

    assert [each.urn.name for each in bench.state.records if each.pending_replacement] == ["db", "table"]
    await bench.settle()
    assert bench.names() == ["new", "space"]


async def test_what_is_in_the_successor_is_not_taken_to_have_gone_with_the_leftover(bench, cloud):
    await bench.up(thing("space"), inside("db", "space"), inside("table", "db"))
    bench.declare(thing("db"), inside("table", "db"))
    cloud.fail("delete space", Fault.ANSWER_LOST)
    await bench.apply()

    await bench.recover()

    assert bench.names() == ["db", "space", "table"]
    assert not bench.record("table").pending_replacement
    await bench.settle()


async def test_a_move_to_another_place_under_one_name_is_not_taken_for_done(bench, cloud):
    await bench.up(thing("web", name="web"))
    bench.declare(provider("p", region="west"), thing("web", name="web", provider="p"))
    cloud.fail("create web", Fault.ANSWER_LOST)
    await bench.apply(await bench.preview(replaces=(urn("web"),)))

    await bench.recover()
    await bench.up(replaces=(urn("web"),))

    assert [each.region for each in cloud.objects.values()] == ["west"]


async def test_a_recovery_refuses_to_look_in_another_cluster(bench, cloud):
    bench.declare(thing("db"))
    await bench.crash("after create db")
    cloud.region = "west"

    with pytest.raises(StackdeckError, match="pinned to east"):
        await bench.recover()


async def test_so_does_one_after_a_lost_answer(bench, cloud):
    bench.declare(thing("db"))
    cloud.fail("create db", Fault.ANSWER_LOST)
    await bench.apply()
    cloud.region = "west"

    with pytest.raises(StackdeckError, match="pinned to east"):
        await bench.recover()


async def test_a_live_holders_lock_is_never_taken_over(bench, cloud):
    bench.declare(thing("db"))
    gate = cloud.hold("create db")
    applying = asyncio.ensure_future(bench.apply())
    await gate.reached.wait()

    for attempt in bench.stack.examine(), bench.stack.recover({}):
        with pytest.raises(LockedError):
            await attempt
    gate.opened.set()

    assert (await applying).update.succeeded


async def test_a_journal_that_another_tool_has_overtaken_is_checked_against_reality(bench, cloud):
    await bench.up(thing("gone"), thing("web", size=1))
    bench.declare(
        thing("gone"), thing("made"), thing("web", size=2, depends_on=("made",)), thing("db", after="web")
    )
    await bench.crash("after create db")
    cloud.vanish(bench.object("gone"))
    stored, start = bench.files.load(), await bench.session.start()
    theirs = Snapshot(tuple(each for each in start.snapshot.records if each.urn.name != "gone"))
    bench.files.save(bench.files.draft(stored, stored.checkpoint.with_snapshot(theirs, start.vault)))

    assert (await bench.stack.examine()).overtaken
    await bench.recover()

    assert (bench.names(), bench.record("web").inputs["size"]) == (["db", "made", "web"], 2)


async def test_without_its_journal_the_checkpoint_still_names_the_planned_creates(bench):
    await bench.up(thing("first"))
    bench.declare(thing("first"), thing("db"), thing("web", depends_on=("db",)))
    await bench.crash("after create db")
    bench.files.remove_journal()

    assert await findings(bench) == {"creating db": Finding.OURS, "creating web": Finding.ABSENT}
    await bench.recover()
    assert await bench.settle() == {"db": "update", "web": "create"}
