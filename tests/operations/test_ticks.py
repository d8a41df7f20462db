"""The workbench applies a part of a plan by planning again with the unticked steps' URNs excluded."""

import itertools

import pytest

from engine.model.goal import Alias
from engine.model.plan import Request
from tests.support.cloud_bench import changes, messages, step_of, urn
from tests.support.cloud_program import GROUP, component, export, out, provider, thing


async def without(bench, *names):
    """The request that the workbench makes."""
    whole = await bench.preview()
    return {"excludes": tuple(step.urn for step in whole.changes if step.urn.name in names)}


ALL = {"added": "create", "grown": "update", "moved": "replace", "fixed": "replace", "dropped": "delete"}


@pytest.mark.parametrize(
    "unticked", [each for count in (1, 2, 4, 5) for each in itertools.combinations(ALL, count)], ids="+".join
)
async def test_exactly_the_ticked_changes_are_made_and_the_rest_stay_in_the_plan(bench, cloud, unticked):
    await bench.up(
        thing("grown", size=1), thing("moved"), thing("fixed", name="fixed"), thing("dropped", size=9)
    )
    bench.declare(
        thing("added"),
        thing("grown", size=2),
        thing("moved", zone="b"),
        thing("fixed", name="fixed", zone="b"),
    )
    ticked = {name: op for name, op in ALL.items() if name not in unticked}

    plan = await bench.up(**await without(bench, *unticked))

    assert changes(plan) == ticked
    assert {call.split()[1] for call in cloud.calls} == ticked.keys()
    assert await bench.settle() == {name: ALL[name] for name in unticked}


@pytest.mark.parametrize(
    "name", ["*", "a*", "**", "a\\*", "a\\", "a::b", "a#1", "[a]", "a?", "a$b", "a\nb", "雪 ☃"]
)
async def test_any_name_can_be_unticked_exactly(bench, name):
    others = ["a", "ab", "a\\b", "a*b"]
    bench.declare(*map(thing, [name, *others]))
    saved = bench.stack.dump_plan(await bench.preview(**await without(bench, name)))

    await bench.apply(bench.stack.load_plan(saved, "plan.json"))

    assert bench.names() == sorted(others)


def test_only_a_urn_given_as_text_is_a_pattern():
    assert Request(excludes=(str(urn("a*")),)) != Request(excludes=(urn("a*"),))


@pytest.mark.parametrize("needs", [{"link": out("db", "uid")}, {"depends_on": ("db",)}, {"parent": "db"}])
async def test_a_ticked_create_that_needs_an_unticked_one_is_an_error_that_names_both(bench, needs):
    bench.declare(thing("db"), thing("web", **needs))

    plan = await bench.attempt(**await without(bench, "db"))

    assert [each.urn.name for each in plan.errors] == ["web"]
    assert 'it needs Thing "db"' in messages(plan)
    assert "--target" not in messages(plan)


async def test_so_is_a_ticked_update(bench):
    await bench.up(thing("web", size=1))
    bench.declare(thing("db"), thing("web", size=2, depends_on=("db",)))

    assert 'it needs Thing "db"' in await bench.refusal(**await without(bench, "db"))


async def test_both_can_be_unticked(bench):
    await bench.up(thing("web"), export(link="none"))
    bench.declare(
        thing("db"), thing("web", link=out("db", "uid")), thing("cron"), export(link=out("db", "uid"))
    )

    await bench.up(**await without(bench, "db", "web"))

    assert (bench.names(), bench.state.outputs) == (["cron", "web"], {"link": "none"})
    assert await bench.settle() == {"db": "create", "web": "update"}


async def test_an_unchanged_resource_has_no_tick_so_it_waits_for_the_unticked_create_that_it_needs(
    bench, cloud
):
    await bench.up(thing("web"), thing("edge", size=1, link=out("web", "uid")))
    bench.declare(
        thing("db"), thing("web", depends_on=("db",)), thing("edge", size=2, link=out("web", "uid"))
    )

    await bench.up(**await without(bench, "db"))

    assert cloud.calls == ["update edge"]
    assert await bench.settle() == {"db": "create"}


async def test_so_does_a_read(bench):
    bench.declare(thing("db"), thing("got", read_id=out("db", "id")), thing("cron"))

    await bench.up(**await without(bench, "db"))

    assert bench.names() == ["cron"]


async def test_so_does_a_move_into_an_unticked_component(bench, cloud):
    await bench.up(thing("web"), thing("edge", link=out("web", "uid")))
    bench.declare(
        component("site"),
        thing("web", parent="site", aliases=(Alias(no_parent=True),)),
        thing("edge", link=out("web", "uid")),
        thing("cron"),
    )

    await bench.up(**await without(bench, "site"))

    assert (cloud.calls, bench.record("web").urn) == (["create cron"], urn("web"))
    assert await bench.settle() == {"site": "create"}
    assert bench.record("web").parent == urn("site", GROUP)


async def test_an_unticked_delete_spares_what_it_needs_and_says_so(bench, cloud):
    await bench.up(
        provider("p"), thing("db"), thing("web", provider="p", link=out("db", "uid")), thing("cron")
    )
    bench.declare()

    plan = await bench.up(**await without(bench, "web"))

    assert (changes(plan), cloud.calls) == ({"cron": "delete"}, ["delete cron"])
    assert 'Thing "db": it is not deleted while Thing "web" may need it' in messages(plan)
    assert 'Provider "p": it is not deleted while' in messages(plan)
    assert await bench.settle() == {"web": "delete", "db": "delete", "p": "delete"}


async def test_an_unticked_update_keeps_what_it_was_about_to_let_go_of(bench, cloud):
    await bench.up(thing("db"), thing("web", link=out("db", "uid")))
    bench.declare(thing("web"))

    await bench.up(**await without(bench, "web"))

    assert cloud.calls == []


async def test_what_depends_on_an_unticked_update_sees_the_old_values(bench, cloud):
    def program(size):
        return (
            thing("db", size=size),
            thing("same", link=out("db", "uid")),
            thing("follower", link=out("db", "size")),
            thing("both", size=size, link=out("db", "size")),
        )

    await bench.up(*program(1))
    bench.declare(*program(2))

    await bench.up(**await without(bench, "db"))

    assert cloud.calls == ["update both"]
    assert bench.object("both").inputs["link"] == 1
    assert await bench.settle() == {"db": "update", "follower": "update", "both": "update"}


def cascade(zone, user="user", **options):
    return thing("db", name="db", zone=zone), thing(user, anchor=out("db", "uid"), **options)


async def test_unticking_a_replacement_takes_its_cascade_out_of_the_plan(bench):
    await bench.up(*cascade("a"))
    bench.declare(*cascade("b"))

    assert changes(await bench.up(**await without(bench, "db"))) == {}


@pytest.mark.parametrize("user", ["user", "renamed"])
async def test_a_cascade_cant_do_without_an_unticked_dependent(bench, user):
    await bench.up(*cascade("a"))
    bench.declare(*cascade("b", user, aliases=(urn("user"),)))

    text = await bench.refusal(**await without(bench, user))

    assert 'without Thing "user", which this update leaves out' in text or "can't leave it out" in text


async def test_an_unticked_update_keeps_its_inputs_through_a_rename(bench):
    await bench.up(thing("old", size=1))
    bench.declare(thing("new", size=2, aliases=(urn("old"),)))

    await bench.up(**await without(bench, "new"))

    assert step_of(await bench.preview(), "new").changed == (("size",),)


async def test_a_generated_name_is_the_same_whatever_is_ticked(bench):
    bench.declare(thing("a"), thing("b"))

    part, whole = await bench.preview(**await without(bench, "a")), await bench.preview()

    assert step_of(part, "b").new.id == step_of(whole, "b").new.id
    assert part.id != whole.id
