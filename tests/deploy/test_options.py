"""The resource options that have no file of their own."""

import pytest

from engine.model.plan import Kind, Request
from engine.model.record import Timeouts
from engine.model.values import Secret
from tests.support.cloud_bench import changes, outcomes, step_of, urn
from tests.support.cloud_program import component, out, provider, thing


async def test_protect_blocks_a_delete_and_a_destroy_and_names_every_such_resource(bench):
    await bench.up(thing("db", protect=True), thing("logs", protect=True))
    bench.declare()

    for text in await bench.refusal(), await bench.refusal(kind=Kind.DESTROY):
        assert 'Thing "db": it is protected, so it can\'t be deleted' in text
        assert 'Thing "logs": it is protected' in text


async def test_protect_holds_without_a_preview_too(bench, cloud):
    await bench.up(thing("db", protect=True), thing("web"))

    report = await bench.apply(Request(Kind.DESTROY))

    assert (report.update.succeeded, cloud.calls) == (False, [])


async def test_protect_blocks_a_replacement_before_its_create(bench, cloud):
    await bench.up(thing("db", zone="a", protect=True))
    bench.declare(thing("db", zone="b", protect=True))

    assert "can't be replaced" in await bench.refusal()
    assert not (await bench.apply(Request())).update.succeeded
    assert cloud.calls == []


@pytest.mark.parametrize("name", [{}, {"name": "fixed"}])
async def test_one_update_can_unprotect_and_replace(bench, name):
    await bench.up(thing("db", zone="a", protect=True, **name))

    assert changes(await bench.up(thing("db", zone="b", **name))) == {"db": "replace"}
    assert bench.names() == ["db"]


async def test_protect_allows_an_update_and_is_itself_only_a_change_of_state(bench, cloud):
    await bench.up(thing("db", size=1))

    plan = await bench.up(thing("db", size=1, protect=True))
    assert (plan.has_changes, plan.has_work, cloud.calls) == (False, True, [])
    assert step_of(plan, "db").notes == ("becomes protected",)

    await bench.up(thing("db", size=2, protect=True))
    assert cloud.calls == ["update db"]


@pytest.mark.parametrize("option", ["protect", "retain_on_delete"])
async def test_a_child_inherits_unless_it_says_otherwise(bench, option):
    await bench.up(
        component("site", **{option: True}),
        thing("a", parent="site"),
        thing("b", parent="site", **{option: False}),
    )

    assert [getattr(bench.record(name), option) for name in "ab"] == [True, False]


async def test_ignore_changes_keeps_the_old_value_through_updates_and_replacements(bench):
    def web(**inputs):
        return thing("web", ignore_changes=("spec.replicas",), **inputs)

    await bench.up(web(spec={"replicas": 1, "image": "v1"}))

    assert changes(await bench.up(web(spec={"replicas": 5, "image": "v1"}))) == {}
    assert changes(await bench.up(web(spec={"replicas": 5, "image": "v2"}))) == {"web": "update"}
    assert changes(await bench.up(web(spec={"replicas": 5, "image": "v2"}, zone="b"))) == {"web": "replace"}
    assert bench.object("web").inputs["spec"] == {"replicas": 1, "image": "v2"}


async def test_ignoring_everything_doesnt_keep_a_replacement_from_being_made(bench):
    await bench.up(thing("web", ignore_changes=("*",)))
    before = bench.object("web")

    await bench.up(replaces=(urn("web"),))

    assert bench.object("web").uid != before.uid


@pytest.mark.parametrize("pattern", ["spec", "spec.image", "spec.*", "*"])
async def test_replace_on_changes_turns_an_update_into_a_replacement(bench, pattern):
    await bench.up(thing("web", spec={"image": "v1"}))

    plan = await bench.up(thing("web", spec={"image": "v2"}, replace_on_changes=(pattern,)))

    assert (changes(plan), step_of(plan, "web").reasons) == ({"web": "replace"}, ("spec.image",))


async def test_replace_on_changes_leaves_other_changes_alone(bench):
    await bench.up(thing("web", size=1, image="v1"))

    assert changes(await bench.up(thing("web", size=2, image="v1", replace_on_changes=("image",)))) == {
        "web": "update"
    }


async def test_what_is_retained_leaves_the_state_and_stays_in_the_cloud(bench, cloud):
    await bench.up(thing("db", zone="a", retain_on_delete=True))
    await bench.up(thing("db", zone="b", retain_on_delete=True))

    plan = await bench.destroy()

    assert step_of(plan, "db").notes == ("only leaves the state: it is retained on delete",)
    assert (len(cloud.objects), bench.names()) == (2, [])


async def test_a_retained_object_keeps_its_name_so_a_replacement_under_it_is_refused(bench):
    await bench.up(thing("db", name="db", zone="a", retain_on_delete=True))
    bench.declare(thing("db", name="db", zone="b", retain_on_delete=True))

    assert "db is retained on delete" in await bench.refusal()


def nested(**owner):
    return [
        thing("space", **owner),
        thing("web", within=out("space", "uid"), deleted_with="space"),
        thing("pod", within=out("web", "uid"), deleted_with="web"),
    ]


async def test_what_is_deleted_with_another_gets_no_delete_of_its_own(bench, cloud):
    await bench.up(*nested())

    plan = await bench.destroy()

    assert changes(plan) == {"space": "delete", "web": "delete", "pod": "delete"}
    assert (cloud.calls, cloud.objects) == (["delete space"], {})


async def test_it_gets_one_when_the_other_stays(bench, cloud):
    await bench.up(*nested())
    await bench.up(*nested()[:1])

    assert cloud.calls == ["delete web"]


async def test_it_gets_one_when_the_other_is_retained(bench, cloud):
    await bench.up(*nested(retain_on_delete=True))
    await bench.destroy()

    assert cloud.calls == ["delete web"]


async def test_it_gets_one_when_the_other_is_retained_in_a_delete_first_replacement(bench, cloud):
    await bench.up(*nested(zone="a", retain_on_delete=True))
    await bench.up(*nested(zone="b", retain_on_delete=True, delete_before_replace=True))

    assert cloud.calls == ["delete web", "create space", "create web", "create pod"]


async def test_it_gets_one_when_a_survivor_holds_the_other(bench, cloud):
    await bench.up(*nested(name="space"))
    await bench.up(thing("reader", read_id="space"))

    assert cloud.calls == ["delete web"]


async def test_it_stays_and_is_reported_when_the_others_delete_fails(bench, cloud):
    await bench.up(*nested())
    cloud.fail("delete space")

    report = await bench.apply(await bench.preview(kind=Kind.DESTROY))

    assert outcomes(report) == {"delete space": "failed", "delete web": "skipped", "delete pod": "skipped"}
    assert bench.names() == ["pod", "space", "web"]


async def test_a_cluster_takes_with_it_what_was_made_through_a_provider_on_it(bench, cloud):
    await bench.up(
        thing("cluster"),
        provider("inner", token=out("cluster", "uid")),
        thing("web", provider="inner", within=out("cluster", "uid"), deleted_with="cluster"),
    )

    await bench.destroy()

    assert (cloud.calls, bench.state.records) == (["delete cluster"], ())


async def test_it_is_replaced_with_the_other_though_no_input_says_so(bench, cloud):
    await bench.up(thing("space", zone="a"), thing("web", deleted_with="space"))
    cloud.strangers.add(bench.object("web").uid)

    plan = await bench.up(thing("space", zone="b"), thing("web", deleted_with="space"))

    assert step_of(plan, "web").reasons == ('it goes with Thing "space", which is replaced',)
    assert cloud.calls == ["create space", "create web", "delete space"]


async def test_it_is_still_replaced_when_the_other_was_in_an_earlier_update(bench, cloud):
    await bench.up(thing("space", zone="a"), thing("web", deleted_with="space"))
    cloud.strangers.add(bench.object("web").uid)
    await bench.up(thing("space", zone="b"), thing("web", deleted_with="space"), excludes=(urn("web"),))

    assert await bench.settle() == {"web": "replace", "space~": "delete"}


async def test_additional_secret_outputs_are_secret_downstream_and_in_the_files(bench):
    await bench.up(thing("key", additional_secret_outputs=("uid",)), thing("web", link=out("key", "uid")))

    uid = bench.record("key").outputs["uid"]
    assert isinstance(uid, Secret)
    assert bench.record("web").inputs["link"] == uid
    assert not [key for key, data in bench.store.files.items() if uid.value.encode() in data]


async def test_making_an_output_secret_later_is_work_for_an_update(bench):
    await bench.up(thing("key"))

    plan = await bench.up(thing("key", additional_secret_outputs=("revision",)))

    assert plan.has_work
    assert bench.record("key").outputs["revision"] == Secret(1)


async def test_the_provider_is_given_custom_timeouts_even_for_a_delete(bench):
    limits = Timeouts(create=1, update=2, delete=3)
    await bench.up(thing("web", timeouts=limits))

    plan = await bench.destroy()

    assert step_of(plan, "web").old.timeouts == limits


async def test_it_is_still_replaced_when_the_other_was_cleared_out_of_the_way(bench, cloud):
    await bench.up(thing("space", name="a"), thing("web", deleted_with="space"))
    cloud.strangers.add(bench.object("web").uid)
    for name in "ba":
        bench.declare(thing("space", name=name), thing("web", deleted_with="space"))
        cloud.fail("create space" if name == "a" else "create web")
        await bench.apply()
    assert cloud.calls == ["delete space"]

    bench.declare(thing("space", name="b"), thing("web", deleted_with="space"))
    assert await bench.settle() == {"web": "replace"}
