import pytest

from engine.model.errors import StackdeckError
from engine.model.goal import Goal
from engine.model.plan import Kind, Request
from engine.model.plugin import PluginSpec
from engine.model.record import ProviderRef
from engine.model.values import UNKNOWN
from tests.support.cloud_bench import changes, messages, step_of, urn
from tests.support.cloud_program import PROVIDER, export, out, provider, thing


def regions(cloud):
    return sorted(each.region for each in cloud.objects.values())


async def test_one_name_in_two_places_is_two_objects(bench, cloud):
    await bench.up(
        provider("west", region="west"), thing("a", name="web"), thing("b", name="web", provider="west")
    )
    assert regions(cloud) == ["east", "west"]

    await bench.up(thing("a", name="web"))
    assert (regions(cloud), bench.names()) == (["east"], ["a"])


async def test_the_default_provider_takes_the_stacks_config_and_is_not_counted(bench, cloud):
    bench.stack.set_config("cloud:region", "north")

    plan = await bench.up(thing("web"))

    assert (regions(cloud), sum(plan.counts.values())) == (["north"], 2)


async def test_a_destroy_uses_the_settings_that_the_objects_were_made_with(bench, cloud):
    bench.stack.set_config("cloud:region", "north")
    await bench.up(thing("web"))
    bench.stack.set_config("cloud:region", "south")

    await bench.destroy()

    assert cloud.objects == {}


async def test_default_providers_can_be_disabled(bench):
    bench.stack.set_config("pulumi:disable-default-providers[0]", "cloud", path=True)
    bench.declare(thing("web"))

    assert "disables the default provider for cloud" in await bench.refusal()


async def test_new_settings_for_the_same_place_replace_nothing(bench, cloud):
    await bench.up(provider("p", token="a"), thing("space", name="space", provider="p"))

    plan = await bench.up(provider("p", token="b"), thing("space", name="space", provider="p"))

    assert (changes(plan), cloud.calls) == ({"p": "update"}, [])


@pytest.mark.parametrize(
    "later", [[thing("web", version="2.0.0")], [provider("p"), thing("web", provider="p")]]
)
async def test_another_provider_for_the_same_place_replaces_nothing(bench, cloud, later):
    await bench.up(thing("web", version="1.0.0"))

    await bench.up(*later)

    assert cloud.calls == []
    assert [each.ref for each in bench.state.records if each.urn.is_provider] == [
        bench.record("web").provider
    ]


@pytest.mark.parametrize("kind", [Kind.UPDATE, Kind.DESTROY, Kind.REFRESH])
async def test_another_context_is_refused(bench, cloud, kind):
    await bench.up(thing("web"))
    cloud.region = "west"

    assert "the stack is pinned to east, but this is west" in await bench.refusal(kind=kind)
    assert not (await bench.apply(Request(kind))).update.succeeded
    assert (cloud.calls, bench.names()) == ([], ["web"])


@pytest.mark.parametrize("added", [{}, {"read_id": "found"}, {"import_id": "found"}])
async def test_another_context_is_refused_when_the_provider_is_not_targeted(bench, cloud, added):
    await bench.up(provider("p"), thing("web", provider="p"))
    bench.declare(provider("p"), thing("web", provider="p"), thing("db", provider="p", **added))
    cloud.region = "west"
    cloud.plant("found")

    assert "pinned to east" in await bench.refusal(targets=(urn("db"),))


async def test_an_untargeted_provider_without_resources_is_pinned_where_it_is_first_used(bench, cloud):
    await bench.up(provider("p"))
    cloud.region = "west"

    await bench.up(provider("p"), thing("web", provider="p"), targets=(urn("web"),))

    assert [target.id for target in bench.stack.targets()] == ["west"]
    await bench.require_settled()


async def test_losing_the_explicit_provider_doesnt_move_a_resource_to_the_current_context(bench):
    await bench.up(provider("p", region="west"), thing("web", provider="p"))
    bench.declare(thing("web"))

    assert "it moves from west to east, which the stack is not pinned to" in await bench.refusal()


async def test_a_resource_moves_when_replace_names_it(bench, cloud):
    await bench.up(provider("p", region="west"), thing("web", name="web", provider="p"))

    await bench.up(thing("web", name="web"), replaces=(urn("web"),))

    assert (cloud.calls, regions(cloud)) == (["create web", "delete web"], ["east"])


def hosted(region):
    return provider("p", region=region), thing("a", name="a", provider="p"), thing("b", provider="p")


async def test_a_provider_moves_when_replace_names_it_and_the_old_one_does_the_deletes(bench, cloud):
    await bench.up(*hosted("east"))
    bench.declare(*hosted("west"))
    assert "pinned to east, but this is west" in await bench.refusal()

    plan = await bench.up(replaces=(urn("p", PROVIDER),))

    assert changes(plan) == {"p": "replace", "a": "replace", "b": "replace"}
    assert step_of(plan, "a").reasons == ("it moves from east to west",)
    assert (regions(cloud), bench.names()) == (["west", "west"], ["a", "b", "p"])


async def half_moved(bench):
    await bench.up(*hosted("east"))
    bench.declare(*hosted("west"))
    bench.cloud.fail("create b")
    await bench.apply(await bench.preview(replaces=(urn("p", PROVIDER),)))


async def test_a_move_that_failed_halfway_goes_on_with_the_next_update(bench, cloud):
    await half_moved(bench)

    assert await bench.settle() == {"b": "replace", "a~": "delete", "p~": "delete"}
    assert regions(cloud) == ["west", "west"]


async def test_a_move_that_failed_halfway_can_be_destroyed(bench, cloud):
    await half_moved(bench)

    await bench.destroy()

    assert cloud.objects == {}


def on_cluster(size, region="east", **web):
    return (
        thing("cluster", size=size),
        provider("p", region=region, token=out("cluster", "revision")),
        thing("web", name="web", provider="p", **web),
    )


async def test_unknown_settings_may_replace_and_say_why_and_then_dont(bench, cloud):
    await bench.up(*on_cluster(1, protect=True))

    plan = await bench.up(*on_cluster(2, protect=True))

    assert [(step.urn.name, step.reasons) for step in plan.steps if step.uncertain] == [
        ("p", ("token is not known yet",)),
        ("web", ('the settings of Provider "p" are not known yet',)),
    ]
    assert cloud.calls == ["update cluster"]
    await bench.require_settled()


async def test_unknown_settings_that_lead_elsewhere_make_the_approved_replacement(bench, cloud):
    await bench.up(*on_cluster(1))
    await bench.up(*on_cluster(2, "west"))

    assert cloud.calls == ["update cluster", "create web", "delete web"]
    assert bench.object("web").region == "west"


async def test_under_unknown_settings_a_resources_own_change_will_replace(bench, cloud):
    await bench.up(*on_cluster(1, zone="a"))

    plan = await bench.up(*on_cluster(2, zone="b"))

    assert (step_of(plan, "web").uncertain, step_of(plan, "web").reasons) == (False, ("zone",))
    assert cloud.calls == ["update cluster", "delete web", "create web"]


async def test_going_over_to_a_new_provider_with_unknown_settings_may_replace(bench, cloud):
    await bench.up(thing("web", name="web"))

    plan = await bench.up(*on_cluster(1, "west"))

    assert step_of(plan, "web").uncertain
    assert bench.object("web").region == "west"


async def test_a_stack_without_pins_is_pinned_where_its_objects_are_found(bench, cloud):
    await bench.up(thing("web"))
    bench.files.save_pins({})
    cloud.region = "west"
    assert "none of this stack's objects were found in west" in await bench.refusal()

    cloud.region = "east"
    await bench.up()

    assert [target.id for target in bench.stack.targets()] == ["east"]


async def test_a_provider_that_failed_skips_its_resources(bench):
    bench.declare(provider("p", refusal="no such setting"), thing("web", provider="p"))

    assert messages(await bench.attempt()).strip() == 'Provider "p" (__main__.py:1): no such setting'


async def test_an_invoke_reaches_its_provider_unless_something_is_unknown(bench):
    results = []

    async def program(engine, root):
        for name, region in ("known", "west"), ("open", UNKNOWN):
            made = await engine.register(Goal(PROVIDER, name, inputs={"region": region}, parent=root))
            results.append(
                await engine.invoke("cloud:index:getRegion", {}, ProviderRef(made.urn, made.id), PluginSpec())
            )
        for args in {"a": 1}, {"a": UNKNOWN}:
            results.append(await engine.invoke("cloud:index:getRegion", args, None, PluginSpec()))
        with pytest.raises(StackdeckError, match="getWeather is not supported"):
            await engine.invoke("cloud:index:getWeather", {}, None, PluginSpec())

    bench.declare(program)
    await bench.preview()

    assert results == [{"region": "west"}, {}, {"region": "east", "a": 1}, {}]


async def test_a_stack_reference_reads_exports(bench):
    await bench.up(export(port=5432))
    reference = thing("self", type="pulumi:pulumi:StackReference", read_id="dev")
    bench.declare(reference, thing("web", link=out("self", "outputs")))

    plan = await bench.preview()

    assert step_of(plan, "web").new.inputs["link"] == {"port": 5432}
