"""Objects that exist already: `.get()`, the `import_` option and the `import` command."""

import pytest

from engine.model.plan import ImportSpec, Kind
from tests.support.cloud import THING
from tests.support.cloud_bench import changes, outcomes, step_of
from tests.support.cloud_program import out, provider, thing, ticket


async def test_get_reads_afresh_on_every_run_and_never_writes(bench, cloud):
    shared = cloud.plant("shared", size=1)
    await bench.up(thing("got", read_id="shared"), thing("web", link=out("got", "size")))
    cloud.change(shared, size=2)

    assert await bench.settle() == {"web": "update"}
    assert changes(await bench.destroy()) == {"web": "delete", "got": "discard"}
    assert list(cloud.objects) == [shared.uid]


async def test_get_of_what_doesnt_exist_fails_even_the_first_preview(bench):
    bench.declare(thing("got", read_id="nothing"))

    assert "nothing doesn't exist" in await bench.refusal()


@pytest.mark.parametrize("made", [thing("db"), ticket("db")])
async def test_get_can_read_what_the_same_update_makes(bench, made):
    await bench.up(
        made, thing("got", type=made.type, read_id=out("db", "id")), thing("web", link=out("got", "uid"))
    )

    assert bench.object("web").inputs["link"] == bench.object("db").uid


async def test_get_of_what_the_same_update_changes_is_not_known_in_the_preview(bench):
    def program(size):
        return (
            thing("db", size=size),
            thing("got", read_id=out("db", "id")),
            thing("web", link=out("got", "size")),
        )

    await bench.up(*program(1))

    assert changes(await bench.up(*program(2))) == {"db": "update", "web": "update"}
    assert bench.object("web").inputs["link"] == 2


async def test_a_managed_resource_that_is_now_only_read_is_let_go(bench, cloud):
    await bench.up(thing("db", name="db"))

    plan = await bench.up(thing("db", read_id="db"))
    await bench.destroy()

    assert step_of(plan, "db").notes == ("no longer managed: from now on it is only read",)
    assert len(cloud.objects) == 1


@pytest.mark.parametrize("how", [{"read_id": "other"}, {"import_id": "other", "name": "other"}])
async def test_another_object_in_a_managed_ones_place_replaces_it(bench, cloud, how):
    other = cloud.plant("other")
    await bench.up(thing("db", name="db"))

    assert changes(await bench.up(thing("db", **how))) == {"db": "replace"}
    assert (cloud.calls, list(cloud.objects)) == (["delete db"], [other.uid])


async def test_the_same_id_in_another_place_is_another_object(bench, cloud):
    other = cloud.plant("db")
    await bench.up(provider("p", region="west"), thing("db", name="db", provider="p"))

    assert changes(await bench.up(provider("p", region="west"), thing("db", read_id="db"))) == {
        "db": "replace"
    }
    assert list(cloud.objects) == [other.uid]


async def test_a_resource_that_was_read_can_be_made_or_imported_instead(bench, cloud):
    cloud.plant("one"), cloud.plant("two")
    await bench.up(thing("a", read_id="one"), thing("b", read_id="two"))

    plan = await bench.up(thing("a"), thing("b", name="two", import_id="two"))

    assert (changes(plan), cloud.calls) == ({"a": "create", "b": "import"}, ["create a"])
    assert not bench.record("b").external


async def test_import_adopts_once_and_the_option_can_then_stay_or_go(bench, cloud):
    found = cloud.plant("db", size=1)

    plan = await bench.up(thing("db", name="db", size=1, import_id="db"))

    assert (changes(plan), cloud.calls, bench.object("db")) == ({"db": "import"}, [], found)
    await bench.require_settled()
    assert changes(await bench.up(thing("db", name="db", size=1))) == {}


async def test_import_updates_what_differs_and_the_plan_shows_it(bench, cloud):
    cloud.plant("db", size=1)

    plan = await bench.up(thing("db", name="db", size=2, import_id="db"))

    assert (step_of(plan, "db").changed, cloud.calls) == ((("size",),), ["update db"])


async def test_an_import_whose_update_fails_keeps_the_object(bench, cloud):
    cloud.plant("db", size=1)
    bench.declare(thing("db", name="db", size=2, import_id="db"))
    cloud.fail("update db")

    assert outcomes(await bench.apply()) == {"import db": "failed"}
    assert await bench.settle() == {"db": "update"}


async def test_an_imported_resource_can_be_replaced_with_the_option_still_there(bench, cloud):
    cloud.plant("db")
    await bench.up(thing("db", name="db", import_id="db"))

    assert changes(await bench.up(thing("db", name="db-2", import_id="db"))) == {"db": "replace"}
    await bench.require_settled()


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ([thing("x", name="nothing", import_id="nothing")], "there is no Thing nothing to import"),
        ([thing("x", name="db", zone="b", import_id="db")], "zone would force a replacement"),
        ([thing(each, name="db", import_id="db") for each in "xy"], 'db already belongs to Thing "x"'),
        (
            [thing("a"), provider("p", token=out("a", "uid")), thing("x", provider="p", import_id="db")],
            "while its provider's settings are unknown",
        ),
    ],
)
async def test_an_import_that_cant_work_is_refused(bench, cloud, script, words):
    cloud.plant("db")
    cloud.delay = lambda: 1
    bench.declare(*script)

    assert words in await bench.refusal()


async def test_importing_the_object_of_a_resource_that_is_going_is_offered_as_a_rename(bench, cloud):
    await bench.up(thing("old", name="db"))
    bench.declare(thing("new", name="db", import_id="db"))

    await bench.up(renames=(await bench.attempt()).renames)

    assert (cloud.calls, bench.names()) == ([], ["new"])


async def test_the_import_command_protects_what_it_adopts_and_touches_nothing_else(bench, cloud):
    await bench.up(thing("web", version="1.2.3"))
    cloud.plant("db", size=3)

    plan = await bench.up(kind=Kind.IMPORT, adopt=ImportSpec(THING, "db", "db"))

    assert (changes(plan), cloud.calls) == ({"db": "import"}, [])
    assert bench.record("db").provider == bench.record("web").provider
    assert "protected" in await bench.refusal()
    bench.declare(
        thing("web", version="1.2.3"), thing("db", name="db", size=3, protect=True, version="1.2.3")
    )
    await bench.require_settled()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (ImportSpec(THING, "web", "other"), "is in the state already"),
        (ImportSpec("Thing", "db", "other"), "needs a type of the form"),
        (ImportSpec(THING, "db", "nothing"), "there is no Thing nothing"),
        (ImportSpec(THING, "db", "web"), 'web already belongs to Thing "web"'),
    ],
)
async def test_the_import_command_refuses_by_name(bench, cloud, spec, words):
    await bench.up(thing("web", name="web"))
    cloud.plant("other")

    assert words in await bench.refusal(kind=Kind.IMPORT, adopt=spec)
