import pytest

from engine.api.plans import describe_renames
from engine.model.plan import Rename
from tests.support.cloud_bench import changes, messages, step_of, urn
from tests.support.cloud_program import Raise, component, out, provider, thing


def pairs(plan):
    return {each.old.name: each.new.name for each in plan.renames}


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


@pytest.mark.parametrize("output", ["uid", "name"])
async def test_one_preview_finds_a_chain_of_renames(bench, cloud, output):
    await bench.up(thing("a", size=1), thing("b", link=out("a", output)), thing("c", link=out("b", output)))
    bench.declare(thing("x", size=1), thing("y", link=out("x", output)), thing("z", link=out("y", output)))

    offer = await bench.preview()
    await bench.up(renames=offer.renames)

    assert pairs(offer) == {"a": "x", "b": "y", "c": "z"}
    assert [each.message for each in offer.diagnostics] == ["it looks as if 3 resources were renamed"]
    assert (cloud.calls, bench.names()) == ([], ["x", "y", "z"])


async def test_an_unknown_input_from_another_resource_is_not_taken_for_the_old_value(bench):
    await bench.up(thing("a", size=1), thing("b", link=out("a", "uid")))
    bench.declare(
        thing("x", size=1), thing("other", size=2), thing("y", link=out("other", "uid"), depends_on=("x",))
    )

    assert pairs(await bench.preview()) == {"a": "x"}


async def test_the_same_name_under_another_parent_is_a_move_whatever_the_inputs(bench, cloud):
    await bench.up(thing("a", size=1), thing("b", size=2))
    bench.declare(component("site"), thing("a", size=2, parent="site"), thing("b", size=1, parent="site"))

    offer = await bench.preview()
    await bench.up(renames=offer.renames)

    assert pairs(offer) == {"a": "a", "b": "b"}
    assert sorted(cloud.calls) == ["update a", "update b"]


async def test_one_name_under_two_new_parents_is_in_doubt(bench):
    await bench.up(thing("db"))
    bench.declare(
        component("one"),
        component("two", type="shop:index:Other"),
        thing("db", key="first", parent="one"),
        thing("db", key="second", parent="two"),
    )

    assert (await bench.preview()).renames == ()


async def test_the_same_name_in_another_place_is_no_move(bench):
    await bench.up(provider("p", region="north"), thing("db", provider="p"))
    bench.declare(
        component("site"),
        provider("p", region="west", parent="site"),
        thing("db", provider="p", parent="site"),
    )

    assert (await bench.preview()).renames == ()


def services(count, *, suffix="config", wrapped=False):
    for name in (f"s{number}" for number in range(count)):
        parent = f"{name}-group" if wrapped else None
        if parent:
            yield component(parent)
        yield thing(f"{name}-{suffix}", size=1, parent=parent)
        yield thing(name, name=name, link=out(f"{name}-{suffix}", "name"), parent=parent)


async def test_equal_resources_are_told_apart_by_what_uses_them(bench, cloud):
    await bench.up(*services(12))
    bench.declare(*services(12, suffix="settings", wrapped=True))

    offer = await bench.attempt()
    await bench.up(renames=offer.renames)

    assert [each.message for each in offer.diagnostics] == ["24 resources moved under 12 components"]
    assert (pairs(offer)["s7-config"], cloud.calls) == ("s7-settings", [])
    await bench.require_settled()


async def test_protected_resources_that_move_are_one_error(bench):
    await bench.up(thing("a", protect=True), thing("b", protect=True))
    bench.declare(component("site", protect=True), thing("a", parent="site"), thing("b", parent="site"))

    [error] = (await bench.attempt()).diagnostics

    assert error.is_error
    assert '2 resources moved under Group "site", and Thing "a" is protected' in error.message


async def test_a_program_that_fails_has_nothing_guessed(bench):
    await bench.up(thing("a", size=1))
    bench.declare(thing("x", size=1), Raise(), thing("a", size=1))

    assert (await bench.attempt()).renames == ()


async def test_a_child_inherits_no_record_that_another_rename_takes(bench):
    await bench.up(component("blog"), thing("blog-db", parent="blog", name="db"))
    before = bench.object("blog-db")
    bench.declare(component("shop"), thing("shop-db", parent="shop", size=1), thing("main", name="db"))

    plan = await bench.up(renames=(await bench.attempt()).renames)

    assert (changes(plan), bench.object("main")) == ({"shop-db": "create"}, before)


async def test_a_plan_keeps_its_id_whatever_its_renames_say_of_parents(bench):
    await bench.up(thing("db"))
    bench.declare(component("site"), thing("db", parent="site"))
    offer = await bench.preview()
    [rename] = bench.stack.load_plan(bench.stack.dump_plan(offer), "plan.json").renames

    plain = await bench.preview(renames=(Rename(rename.old, rename.new),))

    assert describe_renames([rename]) == 'Thing "db" moved under Group "site"'
    assert plain.id == (await bench.preview(renames=(rename,))).id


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
