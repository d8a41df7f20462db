import pytest

from engine.model.plan import Kind
from tests.support.cloud_bench import changes, messages, urn
from tests.support.cloud_program import component, export, out, provider, thing


def chain(size):
    return [
        thing("db", size=size),
        thing("api", size=size, link=out("db", "uid")),
        thing("web", size=size, depends_on=("api",)),
        thing("cron", size=size),
    ]


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({"targets": (urn("api"),)}, {"api"}),
        ({"targets": (urn("db"),), "target_dependents": True}, {"db", "api", "web"}),
        ({"targets": ("**::c*", "**Thing::db")}, {"cron", "db"}),
        ({"excludes": (urn("api"),)}, {"db", "web", "cron"}),
        ({"targets": (urn("db"),), "target_dependents": True, "excludes": (urn("web"),)}, {"db", "api"}),
    ],
)
async def test_only_what_is_in_scope_changes_and_the_rest_waits(bench, cloud, request_, expected):
    await bench.up(*chain(1))

    await bench.up(*chain(2), **request_)

    assert set(cloud.calls) == {f"update {name}" for name in expected}
    assert (await bench.settle()).keys() == {"db", "api", "web", "cron"} - expected


@pytest.mark.parametrize("flag", ["targets", "excludes", "replaces"])
@pytest.mark.parametrize("kind", [Kind.UPDATE, Kind.DESTROY, Kind.REFRESH])
async def test_a_urn_that_matches_nothing_is_an_error(bench, flag, kind):
    await bench.up(thing("web"))

    assert "matches no resource" in await bench.refusal(kind=kind, **{flag: (urn("wbe"),)})


async def test_a_target_in_a_new_stack_brings_the_root_and_its_default_provider(bench):
    await bench.up(*chain(1), export(db=out("db", "name"), cron=out("cron", "name")), targets=(urn("db"),))

    assert bench.names() == ["db"]
    assert bench.state.outputs.keys() == {"db"}


async def test_a_target_that_needs_an_untargeted_create_is_an_error(bench):
    bench.declare(*chain(1))

    text = await bench.refusal(targets=(urn("api"),))

    assert 'it needs Thing "db", which doesn\'t exist yet' in text
    assert f"--target '{urn('db')}'" in text


async def test_an_untargeted_resource_keeps_what_it_needed_though_the_program_dropped_it(bench, cloud):
    await bench.up(*chain(1))

    await bench.up(thing("api"), thing("cron", size=2), targets=(urn("cron"),))

    assert (cloud.calls, bench.names()) == (["update cron"], ["api", "cron", "db", "web"])


async def test_a_targeted_replacement_leaves_the_old_object_to_its_untargeted_users(bench, cloud):
    await bench.up(*chain(1))

    plan = await bench.up(targets=(urn("db"),), replaces=(urn("db"),))

    assert 'it is not deleted while Thing "api" may need it' in messages(plan)
    assert cloud.calls == ["create db"]
    assert await bench.settle() == {"api": "update", "db~": "delete"}


async def test_a_targeted_cascade_needs_its_dependents(bench):
    await bench.up(thing("db", name="db"), thing("user", anchor=out("db", "uid")))
    request = {"targets": (urn("db"),), "replaces": (urn("db"),)}

    assert 'it can\'t be replaced without Thing "user"' in await bench.refusal(**request)
    assert changes(await bench.up(**request, target_dependents=True)) == {"db": "replace", "user": "replace"}


async def test_a_targeted_destroy_needs_its_dependents(bench, cloud):
    await bench.up(*chain(1))
    assert 'while Thing "api" needs it' in await bench.refusal(kind=Kind.DESTROY, targets=(urn("db"),))

    await bench.destroy(targets=(urn("db"),), target_dependents=True)

    assert (cloud.calls, bench.names()) == (["delete web", "delete api", "delete db"], ["cron"])


async def test_a_destroy_spares_what_an_excluded_resource_needs(bench):
    await bench.up(*chain(1))

    await bench.destroy(excludes=(urn("api"),))

    assert bench.names() == ["api", "db"]


async def test_dependents_include_children_and_what_a_provider_makes(bench):
    bench.declare(
        component("site"), provider("p", parent="site"), thing("web", provider="p"), thing("unrelated")
    )

    await bench.up(targets=("**::site",), target_dependents=True)

    assert bench.names() == ["p", "site", "web"]


async def test_a_read_is_made_for_a_target_that_needs_it(bench, cloud):
    found = cloud.plant("shared")

    await bench.up(
        thing("got", read_id="shared"), thing("web", link=out("got", "uid")), targets=(urn("web"),)
    )

    assert bench.object("web").inputs["link"] == found.uid


async def test_a_dependency_reversed_around_an_excluded_resource_keeps_its_provider_first(bench, cloud):
    await bench.up(provider("p"), thing("web", provider="p"))

    await bench.up(thing("web"), provider("p", depends_on=("web",)), excludes=(urn("web"),))

    assert [each.urn.name for each in bench.state.records] == ["shop-dev", "p", "web"]


async def test_a_dependency_reversed_around_an_excluded_resource_keeps_the_edge_that_carries_a_value(
    bench, cloud
):
    await bench.up(thing("db"), thing("web", anchor=out("db", "uid")))
    await bench.up(thing("web"), thing("db", depends_on=("web",)), excludes=(urn("web"),))

    await bench.destroy()

    assert cloud.calls == ["delete web", "delete db"]
