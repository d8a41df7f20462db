import pytest

from engine.model.goal import Alias
from tests.support.cloud import THING
from tests.support.cloud_bench import changes, step_of, urn
from tests.support.cloud_program import GROUP, PROVIDER, component, out, provider, thing


@pytest.mark.parametrize("alias", [Alias(name="old"), urn("old")])
async def test_an_alias_moves_the_record_and_every_reference_to_it(bench, cloud, alias):
    await bench.up(thing("old"), thing("web", link=out("old", "uid"), deleted_with="old"))
    before = bench.object("old")

    plan = await bench.up(
        thing("new", aliases=(alias,)), thing("web", link=out("new", "uid"), deleted_with="new")
    )

    assert (changes(plan), plan.has_work, cloud.calls) == ({}, True, [])
    assert step_of(plan, "new").notes == ('moved in the state from Thing "old"',)
    assert bench.object("new") == before
    assert urn("old") not in bench.record("web").needs()
    await bench.require_settled()


async def test_references_move_even_in_what_the_update_leaves_out(bench):
    await bench.up(thing("old"), thing("web", link=out("old", "uid")))

    await bench.up(thing("new", aliases=(urn("old"),)), targets=(urn("new"),))

    assert bench.record("web").property_dependencies == {"link": (urn("new"),)}


async def test_children_and_grandchildren_inherit_a_new_name_and_type(bench, cloud):
    def site(name, **options):
        return (
            component(name, key="site", **options),
            thing(f"{name}-disk", key="disk", parent="site"),
            thing(f"{name}-disk-file", parent="disk"),
            thing("unrelated-name", parent="site"),
        )

    await bench.up(*site("blog"))

    plan = await bench.up(*site("shop", type="shop:index:Site", aliases=(Alias(name="blog", type=GROUP),)))

    assert (changes(plan), cloud.calls) == ({}, [])
    assert bench.names() == ["shop", "shop-disk", "shop-disk-file", "unrelated-name"]


async def test_a_child_and_its_parent_can_be_renamed_at_once(bench):
    await bench.up(component("a"), thing("x", parent="a"))

    plan = await bench.up(
        component("b", type="shop:index:Site", aliases=(Alias(name="a", type=GROUP),)),
        thing("y", parent="b", aliases=(Alias(name="x"),)),
    )

    assert changes(plan) == {}


async def test_a_resource_can_move_into_a_component_and_out_again(bench):
    await bench.up(thing("web"))

    into = await bench.up(component("site"), thing("web", parent="site", aliases=(Alias(no_parent=True),)))
    back = await bench.up(thing("web", aliases=(Alias(parent=urn("site", GROUP)),)))

    assert (changes(into), changes(back)) == ({"site": "create"}, {"site": "delete"})


async def test_a_renamed_provider_keeps_its_resources(bench):
    await bench.up(provider("a", region="west"), thing("web", provider="a"))

    plan = await bench.up(
        provider("b", region="west", aliases=(Alias(name="a"),)), thing("web", provider="b")
    )

    assert changes(plan) == {}
    assert bench.record("web").provider.urn == urn("b", PROVIDER)


@pytest.mark.parametrize("name", [{}, {"name": "fixed"}])
@pytest.mark.parametrize("call", ["create new", "delete new", "delete old"])
async def test_a_rename_with_a_replacement_survives_a_failure(bench, cloud, name, call):
    await bench.up(thing("old", zone="a", **name), thing("web", link=out("old", "uid")))
    bench.declare(thing("new", zone="b", aliases=(urn("old"),), **name), thing("web", link=out("new", "uid")))
    cloud.fail(call)
    await bench.apply()
    cloud.faults = {}

    await bench.settle()

    assert (bench.names(), len(cloud.objects)) == (["new", "web"], 2)


@pytest.mark.parametrize("rival", [thing("other", aliases=(urn("old"),)), thing("old")])
async def test_two_claims_on_one_resource_are_an_error(bench, rival):
    await bench.up(thing("old"))
    bench.declare(thing("new", aliases=(urn("old"),)), rival)

    assert 'claim to be the existing Thing "old"' in await bench.refusal()


async def test_a_resources_own_record_comes_before_its_alias(bench):
    await bench.up(thing("a"), thing("b"))

    assert changes(await bench.up(thing("a", aliases=(urn("b"),)))) == {"b": "delete"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (thing("x"), component("y", aliases=(urn("x"),))),
        (thing("x"), provider("y", aliases=(urn("x"),))),
        (component("x"), thing("y", aliases=(urn("x", GROUP),))),
        (provider("x"), thing("y", aliases=(urn("x", PROVIDER),))),
        (thing("x"), component("x", type=THING)),
    ],
)
async def test_an_alias_cant_turn_one_sort_of_resource_into_another(bench, old, new):
    await bench.up(old)
    bench.declare(new)

    assert "can't take the place of" in await bench.refusal()
