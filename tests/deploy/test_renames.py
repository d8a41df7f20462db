from engine.model.plan import Rename
from tests.support.cloud_bench import changes, messages, step_of, urn
from tests.support.cloud_program import component, out, provider, thing


async def test_one_object_under_a_new_name_is_refused_and_offered_as_a_move(bench, cloud):
    await bench.up(thing("old", name="db", size=1))
    bench.declare(thing("new", name="db", size=2))

    offer = await bench.attempt()
    assert 'Thing "old" was renamed to "new": both are db' in messages(offer)
    assert offer.renames == (Rename(urn("old"), urn("new")),)

    plan = await bench.up(renames=offer.renames)
    assert (changes(plan), plan.renames, cloud.calls) == ({"new": "update"}, (), ["update new"])
    await bench.require_settled()


async def test_equal_inputs_are_offered_as_a_move_which_may_be_declined(bench, cloud):
    await bench.up(thing("old", size=1))
    bench.declare(thing("new", size=1))

    plan = await bench.up()

    assert plan.renames == (Rename(urn("old"), urn("new")),)
    assert cloud.calls == ["create new", "delete old"]


async def test_a_protected_resource_is_offered_too(bench):
    await bench.up(thing("old", protect=True))
    before = bench.object("old")
    bench.declare(thing("new", protect=True))

    await bench.up(renames=(await bench.attempt()).renames)

    assert bench.object("new") == before


async def test_nothing_is_offered_when_inputs_differ_or_the_partner_is_in_doubt(bench):
    await bench.up(thing("a", size=1), thing("b", size=2), thing("c", size=2))
    bench.declare(thing("x", size=3), thing("y", size=2))

    assert (await bench.preview()).renames == ()


async def test_nothing_is_offered_across_places(bench):
    await bench.up(thing("old", name="db"))
    bench.declare(provider("p", region="west"), thing("new", name="db", provider="p"))

    assert (await bench.preview()).renames == ()


async def test_accepting_one_rename_reveals_the_next(bench, cloud):
    await bench.up(thing("a", size=1), thing("b", link=out("a", "uid")))
    bench.declare(thing("x", size=1), thing("y", link=out("x", "uid")))

    first = (await bench.preview()).renames
    second = (await bench.preview(renames=first)).renames
    await bench.up(renames=first + second)

    assert [each.new.name for each in first + second] == ["x", "y"]
    assert (cloud.calls, bench.names()) == ([], ["x", "y"])


async def test_an_accepted_rename_of_a_component_takes_its_children_along(bench, cloud):
    await bench.up(component("blog"), thing("blog-db", parent="blog", size=1))
    bench.declare(component("shop"), thing("shop-db", parent="shop", size=2))

    await bench.up(renames=(await bench.preview()).renames)

    assert cloud.calls == ["update shop-db"]


async def test_accepted_renames_are_part_of_a_saved_plan(bench, cloud):
    await bench.up(thing("old", name="db"))
    bench.declare(thing("new", name="db"))
    saved = bench.stack.dump_plan(await bench.preview(renames=(await bench.attempt()).renames))

    await bench.apply(bench.stack.load_plan(saved, "plan.json"))

    assert (cloud.calls, bench.names()) == ([], ["new"])


async def test_a_rename_is_noticed_after_a_cascade_has_taken_the_old_one(bench):
    await bench.up(thing("db", name="db", zone="a"), thing("old", name="user", anchor=out("db", "uid")))
    bench.declare(thing("db", name="db", zone="b"), thing("new", name="user", anchor=out("db", "uid")))

    plan = await bench.up(renames=(await bench.attempt()).renames)

    assert changes(plan) == {"db": "replace", "new": "replace"}


async def test_a_name_that_its_holder_keeps_is_no_rename(bench):
    await bench.up(thing("a", name="db"))
    bench.declare(thing("b", name="db"), thing("a", name="db", after="b"))

    plan = await bench.attempt()

    assert ('db already belongs to Thing "a"' in messages(plan), plan.renames) == (True, ())


async def test_an_object_that_a_survivor_holds_is_never_deleted(bench, cloud):
    await bench.up(thing("db", name="db"))

    plan = await bench.up(thing("reader", read_id="db"))

    assert step_of(plan, "db").notes == ('only leaves the state: Thing "reader" holds the same object',)
    assert (cloud.calls, len(cloud.objects)) == ([], 1)
