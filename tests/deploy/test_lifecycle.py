import pytest

from engine.model.goal import Goal, Outcome
from engine.model.plan import Kind, Op
from engine.model.values import UNKNOWN, Secret
from tests.support.cloud import THING
from tests.support.cloud_bench import changes, messages, step_of
from tests.support.cloud_program import component, export, out, thing, ticket


async def test_creates_follow_dependencies_and_deletes_go_the_other_way(bench, cloud):
    plan = await bench.up(thing("db"), thing("api", link=out("db", "uid")), thing("web", depends_on=("api",)))

    assert plan.counts == {Op.CREATE: 4}
    assert cloud.calls == ["create db", "create api", "create web"]
    assert bench.object("api").inputs["link"] == bench.object("db").uid
    await bench.require_settled()

    await bench.destroy()

    assert cloud.calls == ["delete web", "delete api", "delete db"]
    assert (cloud.objects, bench.state.records) == ({}, ())


async def test_a_generated_name_is_the_previewed_one_and_survives_an_update(bench, cloud):
    previewed = step_of(await bench.up(thing("web", size=1)), "web").new.inputs["name"]

    plan = await bench.up(thing("web", size=2))

    assert step_of(plan, "web").changed == (("size",),)
    assert cloud.calls == ["update web"]
    assert bench.object("web").id == previewed


async def test_what_is_no_longer_declared_goes_after_its_users_have_moved_on(bench, cloud):
    await bench.up(thing("old"), thing("web", link=out("old", "uid")))

    await bench.up(thing("new", size=2), thing("web", link=out("new", "uid")))

    assert cloud.calls == ["create new", "update web", "delete old"]


async def test_a_dependency_can_be_reversed(bench, cloud):
    await bench.up(thing("a"), thing("b", depends_on=("a",)))
    await bench.up(thing("b"), thing("a", depends_on=("b",)))

    await bench.destroy()

    assert cloud.calls == ["delete a", "delete b"]


async def test_a_child_is_named_by_its_parents_type_and_goes_before_it(bench, cloud):
    await bench.up(component("site"), thing("disk", parent="site"), thing("file", parent="disk"))

    assert bench.record("file").urn.qualified_type == f"shop:index:Group${THING}${THING}"
    await bench.destroy()
    assert cloud.calls == ["delete file", "delete disk"]


async def test_exports_are_unknown_in_the_plan_and_real_in_the_state(bench):
    plan = await bench.up(ticket("pass"), export(id=out("pass", "id"), port=80))

    assert plan.new_outputs == {"id": UNKNOWN, "port": 80}
    assert bench.state.outputs == {"id": bench.object("pass").id, "port": 80}


async def test_a_change_of_exports_alone_is_a_change(bench):
    await bench.up(export(port=80))

    plan = await bench.up(export(port=443))

    assert (plan.changes, plan.has_changes) == ((), True)
    assert bench.state.outputs == {"port": 443}


async def test_an_update_that_turns_out_to_change_nothing_is_not_made(bench, cloud):
    await bench.up(thing("a"), thing("b", link=out("a", "name")))
    await bench.up(thing("a", size=2), thing("b", link=out("a", "name")))

    assert cloud.calls == ["update a"]


async def test_a_secret_masks_only_itself_and_is_in_no_file(bench):
    await bench.up(
        thing("db", password=Secret("hunter2hunter2")), thing("web", size=1, link=out("db", "password"))
    )

    plan = await bench.up(
        thing("db", password=Secret("hunter2hunter2")), thing("web", size=2, link=out("db", "password"))
    )

    assert step_of(plan, "web").changed == (("size",),)
    assert bench.record("web").inputs["link"] == Secret("hunter2hunter2")
    assert not [key for key, data in bench.store.files.items() if b"hunter2" in data]


async def test_a_duplicate_name_gives_both_lines(bench):
    bench.declare(thing("web"), thing("web", key="again"))

    assert "(__main__.py:2): this name is declared already at __main__.py:1" in await bench.refusal()


@pytest.mark.parametrize(
    ("resource", "words"),
    [
        (thing("web", typo=1), 'Thing "web" (__main__.py:1): unknown field typo'),
        (thing("web", refusal="the resource option hooks is not supported"), "hooks is not supported"),
        (thing("web", type="aws:s3:Bucket"), 'the provider "aws" is not supported'),
        (thing("web", ignore_changes=("a[",)), '"a[" is not a property path'),
        (thing("web", replace_on_changes=("a[",)), '"a[" is not a property path'),
    ],
)
async def test_what_cant_be_done_is_refused_in_the_first_preview(bench, resource, words):
    bench.declare(resource)

    assert words in await bench.refusal()


async def test_two_resources_cant_be_one_object(bench, cloud):
    cloud.delay = lambda: 1
    bench.declare(thing("a", name="shared"), thing("b", name="shared"))

    assert 'shared already belongs to Thing "a"' in await bench.refusal()


async def test_a_create_never_takes_over_an_object_that_exists(bench, cloud):
    cloud.plant("web")
    bench.declare(thing("web", name="web"))

    assert "web exists already" in await bench.refusal()


async def test_a_missing_prerequisite_is_a_warning_unless_the_plan_makes_it(bench):
    bench.declare(thing("web", requires="space"))
    assert "it needs space, which doesn't exist" in messages(await bench.preview())

    bench.declare(thing("web", requires="space"), thing("space", name="space"))
    assert messages(await bench.preview()) == ""


async def test_deleting_what_holds_data_is_flagged(bench):
    await bench.up(thing("disk", data=True), thing("web"))

    plan = await bench.preview(kind=Kind.DESTROY)

    assert [step.urn.name for step in plan.steps if step.holds_data] == ["disk"]


async def test_a_components_outputs_are_kept_and_can_be_looked_up(bench):
    async def program(engine, root):
        site = await engine.register(Goal("shop:index:Group", "site", custom=False, parent=root))
        await engine.register_outputs(site.urn, {"url": "shop.example"})
        found = await engine.invoke("pulumi:pulumi:getResource", {"urn": site.urn}, None, "")
        assert site.outcome is Outcome.DONE
        await engine.register_outputs(root, found["state"])

    await bench.up(program)

    assert bench.record("site").outputs == bench.state.outputs == {"url": "shop.example"}
    assert changes(await bench.preview()) == {}
