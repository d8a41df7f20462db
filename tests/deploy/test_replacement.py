import pytest

from engine.model.plan import Kind
from tests.support.cloud import Fault
from tests.support.cloud_bench import changes, step_of, urn
from tests.support.cloud_program import out, provider, thing


async def test_the_new_one_is_made_then_its_users_move_then_the_old_one_goes(bench, cloud):
    def program(zone):
        return (
            thing("db", zone=zone),
            thing("api", link=out("db", "id")),
            thing("web", anchor=out("db", "uid")),
        )

    await bench.up(*program("a"))
    before = bench.object("db")

    plan = await bench.up(*program("b"))

    assert changes(plan) == {"db": "replace", "api": "update", "web": "replace"}
    assert step_of(plan, "db").reasons == ("zone",)
    assert cloud.calls[0] == "create db"
    assert cloud.calls[3:] == ["delete web", "delete db"]
    assert bench.object("db").id != before.id


@pytest.mark.parametrize("cause", [{"name": "db"}, {"delete_before_replace": True}])
async def test_a_fixed_name_or_the_option_deletes_first(bench, cloud, cause):
    await bench.up(thing("db", zone="a", **cause))

    plan = await bench.up(thing("db", zone="b", **cause))

    assert step_of(plan, "db").delete_first
    assert cloud.calls == ["delete db", "create db"]


async def test_the_option_can_forbid_deleting_first_and_the_clash_shows_in_the_preview(bench):
    await bench.up(thing("db", name="db", zone="a"))
    bench.declare(thing("db", name="db", zone="b", delete_before_replace=False))

    assert "db exists already" in await bench.refusal()


def family(zone, **options):
    return [
        thing("db", name="db", zone=zone),
        thing("user", anchor=out("db", "uid"), **options),
        thing("grant", anchor=out("user", "uid")),
        thing("api", link=out("db", "uid")),
        thing("cron", depends_on=("db",)),
        thing("web", anchor=out("api", "uid")),
    ]


async def test_deleting_first_takes_only_the_dependents_that_would_be_replaced(bench, cloud):
    await bench.up(*family("a"))

    plan = await bench.up(*family("b"))

    assert changes(plan) == {"db": "replace", "user": "replace", "grant": "replace", "api": "update"}
    assert step_of(plan, "grant").reasons == ('it needs Thing "db", which is deleted first',)
    assert cloud.calls[:4] == ["delete grant", "delete user", "delete db", "create db"]
    await bench.require_settled()


async def test_a_saved_plan_covers_the_whole_cascade(bench):
    await bench.up(*family("a"))
    bench.declare(*family("b"))
    saved = bench.stack.dump_plan(await bench.preview())

    report = await bench.apply(bench.stack.load_plan(saved, "plan.json"))

    assert report.update.succeeded
    assert report.update.counts["replace"] == 3


async def test_a_protected_dependent_blocks_the_cascade(bench):
    await bench.up(*family("a", protect=True))
    bench.declare(*family("b", protect=True))

    assert (
        'Thing "user": it is protected, so it can\'t be replaced along with Thing "db"'
        in await bench.refusal()
    )


async def test_a_dependent_that_is_no_longer_declared_goes_first_and_for_good(bench, cloud):
    await bench.up(*family("a")[:2])

    plan = await bench.up(*family("b")[:1])

    assert (changes(plan), step_of(plan, "user").delete_first) == ({"db": "replace", "user": "delete"}, True)
    assert cloud.calls == ["delete user", "delete db", "create db"]
    assert bench.names() == ["db"]


async def test_a_dependent_of_two_replacements_is_deleted_once(bench, cloud):
    def program(zone):
        both = [out("a", "uid"), out("b", "uid")]
        return thing("a", name="a", zone=zone), thing("b", name="b", zone=zone), thing("user", anchor=both)

    await bench.up(*program("x"))
    await bench.up(*program("y"))

    assert (cloud.calls[0], cloud.calls[-1], len(cloud.calls)) == ("delete user", "create user", 6)


async def test_a_leftover_that_is_anchored_to_it_goes_first_too(bench, cloud):
    def program(db, user):
        return thing("db", name="db", zone=db), thing("user", zone=user, anchor=out("db", "uid"))

    await bench.up(*program("a", "a"))
    bench.declare(*program("a", "b"))
    cloud.fail("delete user")
    await bench.apply()

    plan = await bench.up(*program("b", "b"))

    assert changes(plan) == {"db": "replace", "user": "replace", "user~": "delete"}
    assert cloud.calls == ["delete user", "delete user", "delete db", "create db", "create user"]


async def test_a_provider_that_takes_a_setting_from_it_doesnt_fall(bench, cloud):
    def program(zone):
        return (
            thing("token", name="token", zone=zone),
            provider("p", token=out("token", "uid")),
            thing("web", provider="p"),
        )

    await bench.up(*program("a"))
    await bench.up(*program("b"))

    assert cloud.calls == ["delete token", "create token"]


async def test_reading_an_object_doesnt_keep_it_from_being_deleted_first(bench, cloud):
    await bench.up(thing("db", name="db", zone="a"), thing("reader", read_id=out("db", "id")))
    await bench.up(thing("db", name="db", zone="b"), thing("reader", read_id=out("db", "id")))

    assert cloud.calls == ["delete db", "create db"]


@pytest.mark.parametrize("call", ["delete grant", "delete user", "delete db", "create db", "create user"])
@pytest.mark.parametrize("fault", [Fault.REFUSED, Fault.UNREADY])
async def test_a_cascade_that_fails_anywhere_is_finished_by_the_next_update(bench, cloud, call, fault):
    await bench.up(*family("a"))
    bench.declare(*family("b"))
    cloud.fail(call, fault)

    assert not (await bench.apply()).update.succeeded
    await bench.settle()

    assert len(cloud.objects) == 6
    assert bench.object("user").inputs["anchor"] == bench.object("db").uid


def uncertain_family(size, key):
    return [
        thing("source", size=size),
        thing("db", name="db", anchor=out("source", key)),
        thing("user", anchor=out("db", "uid")),
    ]


async def test_an_unknown_input_may_replace_and_does_if_it_differs(bench, cloud):
    await bench.up(*uncertain_family(1, "revision"))

    plan = await bench.up(*uncertain_family(2, "revision"))

    assert [step.urn.name for step in plan.steps if step.uncertain] == ["db", "user"]
    assert cloud.calls == ["update source", "delete user", "delete db", "create db", "create user"]


async def test_a_dependent_that_is_replaced_either_way_is_not_called_uncertain(bench):
    await bench.up(*uncertain_family(1, "revision"))
    bench.declare(*uncertain_family(2, "revision")[:2], thing("user", anchor=out("db", "uid"), zone="b"))

    step = step_of(await bench.preview(), "user")

    assert (step.uncertain, step.delete_first) == (False, True)


async def test_an_old_object_that_cant_be_deleted_stays_in_the_state_and_is_tried_again(bench, cloud):
    await bench.up(thing("db", zone="a"))
    for zone in "bc":
        bench.declare(thing("db", zone=zone))
        cloud.faults = dict.fromkeys([1, 2], Fault.REFUSED)
        await bench.apply()
    cloud.faults = {}

    assert bench.names() == ["db", "db~", "db~"]
    assert len({step.key for step in (await bench.preview()).changes}) == 2
    await bench.settle()
    assert len(cloud.objects) == 1


async def test_a_leftover_goes_first_when_its_name_is_wanted_again(bench, cloud):
    await bench.up(thing("db", name="one"))
    bench.declare(thing("db", name="two"))
    cloud.fail("delete db")
    await bench.apply()

    await bench.up(thing("db", name="one"))

    assert cloud.calls == ["delete db", "create db", "delete db"]
    assert [each.id for each in cloud.objects.values()] == ["one"]


async def test_a_delete_that_was_accepted_but_never_ended_makes_the_next_update_replace(bench, cloud):
    await bench.up(thing("db"))
    cloud.fail("delete db", Fault.UNREADY)
    await bench.apply(await bench.preview(kind=Kind.DESTROY))

    assert await bench.settle() == {"db": "replace"}


async def test_replace_forces_a_replacement_of_what_it_names_alone(bench):
    await bench.up(thing("a"), thing("b"), thing("c", link=out("a", "uid")))

    plan = await bench.up(replaces=(urn("a"),))

    assert changes(plan) == {"a": "replace", "c": "update"}
    await bench.require_settled()
