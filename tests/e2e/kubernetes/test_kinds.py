"""Patches, lists and prefixed names, from the SDK to the live tree."""

import asyncio

import pytest

from engine.model.plan import Kind
from engine.planning.parts import part_steps, with_parts
from tests.e2e.kubernetes.helpers import deployment, diff_text, files_in, objects, refusal, step_of, write
from tests.providers.kubernetes.samples import definition
from tests.support.projects import changes


async def seen_live(shop, expected):
    """Waits until the live tree has these rows, and gives its picture."""
    view = shop.stack.live(lambda: None)
    try:
        assert await view.sync()
        async with asyncio.timeout(30):
            while True:
                live_snapshot = view.live_snapshot()
                tops = (each for each in live_snapshot.objects.values() if each.owner is None)
                if (
                    sorted([member.kind for member in live_snapshot.family(each.key)] for each in tops)
                    == expected
                ):
                    return live_snapshot
                await asyncio.sleep(0.03)
    finally:
        await view.close()


async def test_a_patch_of_what_the_same_update_makes_and_its_removal(shop, cluster, backend, audit):
    patch = """
        k8s.apps.v1.DeploymentPatch(
            "tuning",
            metadata={"name": web.metadata.name, "annotations": {"pulumi.com/patchForce": "true"}},
            spec={"min_ready_seconds": 0, "revision_history_limit": 3},
        )
    """
    web = """
        password = pulumi.Output.secret("hunter22")
        web = Deployment("web", spec=pods(env=[{"name": "PASSWORD", "value": password}]))
    """
    write(shop, web + patch)
    plan = await shop.preview()
    assert "doesn't exist yet" in step_of(plan, "tuning").notes[0]
    assert not plan.diagnostics

    await shop.up()

    assert deployment(shop, cluster)["spec"]["revisionHistoryLimit"] == 3
    assert changes(await shop.preview(refresh=True)) == {}
    await shop.up(kind=Kind.REFRESH)
    assert not [path for path, (_, data) in files_in(backend).items() if b"hunter22" in data]
    live_snapshot = await seen_live(shop, [["Deployment", "ReplicaSet", "Pod"], ["DeploymentPatch"]])
    assert not live_snapshot.drift

    audit.requests()
    write(shop, web)
    assert changes(await shop.preview()) == {"tuning": "delete"}
    await shop.up()
    assert [verb for verb, _ in audit.writes()] == ["patch"]
    assert deployment(shop, cluster)["spec"]["revisionHistoryLimit"] == 10


async def test_a_patch_that_goes_with_its_object_is_applied_to_the_replacement(shop, cluster):
    write(
        shop,
        """
        it = ConfigMap("it", metadata={"name": "it"}, data={"own": "1"})
        k8s.core.v1.ConfigMapPatch("more", metadata={"name": "it"}, data={"a": "1"}, opts=Options(deleted_with=it))
        """,
    )
    await shop.up()

    await shop.up(replaces=(shop.urn("core/v1:ConfigMap", "it"),))

    assert objects(shop, cluster)["it"]["data"] == {"own": "1", "a": "1"}
    await shop.up(kind=Kind.DESTROY)
    assert objects(shop, cluster) == {}


async def test_a_lists_items_are_its_children_in_the_plan_and_the_live_tree(shop, cluster):
    write(
        shop,
        """
        values = {"a": "1", "b": "1"}
        items = [{"metadata": {"name": name}, "data": {"v": value}} for name, value in values.items()]
        both = k8s.core.v1.ConfigMapList("both", items=items)
        ConfigMap("user", metadata={"generate_name": "user-"}, data={"first": both.items[0].metadata.name})
        """,
    )
    await shop.up()
    assert changes(await shop.preview()) == changes(await shop.preview(refresh=True)) == {}
    await seen_live(shop, [["ConfigMap"], ["ConfigMapList", "ConfigMap", "ConfigMap"]])

    shop.edit('{"a": "1", "b": "1"}', '{"a": "2", "c": "1"}')
    plan = await shop.preview()

    assert changes(plan) == {"both": "update"}
    parts = {step.urn.name[-1]: str(step.op) for step in part_steps(step_of(plan, "both"))}
    assert parts == {"a": "update", "b": "delete", "c": "create"}
    await shop.up()
    found = {name.partition("-")[0]: each["data"] for name, each in objects(shop, cluster).items()}
    assert found == {"a": {"v": "2"}, "c": {"v": "1"}, "user": {"first": "a"}}
    await shop.up(kind=Kind.DESTROY)
    assert objects(shop, cluster) == {}


async def test_the_data_of_secrets_in_lists_and_patches_is_stored_nowhere_in_the_clear(shop, backend):
    write(
        shop,
        """
        items = [{"metadata": {"name": "it"}, "string_data": {"a": "hunter22"}}]
        keys = k8s.core.v1.SecretList("keys", items=items)
        k8s.core.v1.SecretPatch("more", metadata={"name": "it"}, string_data={"b": "hunter23"})
        """,
    )
    saved = shop.stack.dump_plan(plan := await shop.preview())

    assert (await shop.stack.apply(shop.stack.load_plan(saved, "plan"))).update.succeeded

    shown = "".join(diff_text(step) for step in with_parts(plan.steps)).encode()
    for data in saved, shown, *(data for _, data in files_in(backend).values()):
        assert b"hunter2" not in data
        assert b"aHVudGVyMj" not in data


async def test_a_list_that_fails_halfway_keeps_what_it_made_and_goes_on_later(shop, cluster):
    write(shop, 'k8s.core.v1.ConfigMapList("both", items=[{"metadata": {"name": name}} for name in "ab"])')
    plan = await shop.preview()
    cluster.create(shop.path("configmaps"), {"metadata": {"name": "b"}})

    assert not (await shop.stack.apply(plan)).update.succeeded
    assert "ConfigMap b: " in await refusal(shop)

    made = objects(shop, cluster)["a"]
    cluster.delete(shop.path("configmaps", "b"))
    await shop.up()
    assert (list(objects(shop, cluster)), objects(shop, cluster)["a"]) == (["a", "b"], made)
    assert changes(await shop.preview()) == {}


async def test_a_read_of_what_the_same_update_makes_or_changes_is_not_known_ahead(shop, cluster):
    write(
        shop,
        """
        made = ConfigMap("made", metadata={"name": "made"}, data={"a": "1"})
        for name, id_ in ("by-id", made.id), ("by-name", made.metadata.name):
            ConfigMap(f"{name}-copy", metadata={"name": name}, data=ConfigMap.get(name, id_).data)
        """,
    )
    await shop.up()
    shop.edit('"1"', '"2"')

    await shop.up()

    assert [each["data"] for each in objects(shop, cluster).values()] == [{"a": "2"}] * 3


@pytest.mark.parametrize("scope", ["Namespaced", pytest.param("Cluster", marks=pytest.mark.slow)])
async def test_a_definition_its_object_a_patch_and_a_read_in_one_update(shop, scope):
    crd, type_ = definition(scope=scope)
    write(
        shop,
        f"""
        kind = dict(api_version="{type_.partition(":")[0]}", kind="Widget")
        k8s.apiextensions.v1.CustomResourceDefinition("widgets", **{crd!r})
        k8s.apiextensions.CustomResource("one", **kind, metadata={{"name": "one"}}, spec={{"a": 1}})
        more = k8s.apiextensions.CustomResourcePatch("more", **kind, metadata={{"name": "one"}}, spec={{"b": 2}})
        k8s.apiextensions.CustomResource.get("read", **kind, id=more.id)
        """,
    )

    await shop.up()

    assert shop.stack.snapshot().find(shop.urn(type_, "read")).outputs["spec"] == {"a": 1, "b": 2}
    assert changes(await shop.preview()) == {}
