"""`*Patch` resources set some fields of an object, and give them back."""

import asyncio

import pytest

from engine.model.errors import StackdeckError
from engine.model.record import Timeouts
from engine.model.values import UNKNOWN, reveal
from tests.providers.kubernetes.samples import annotated, definition, named, workload

MAP, PATCH = "core/v1:ConfigMap", "core/v1:ConfigMapPatch"


def data(**values):
    return named("it", {"data": values})


@pytest.fixture
async def target(kube):
    return await kube.create(MAP, data(own="1"))


async def test_two_patches_share_an_object_and_each_gives_back_only_its_own(kube, cluster, target):
    one, other = (
        await kube.create(PATCH, data(a="1", b="1"), "one"),
        await kube.create(PATCH, data(c="1"), "other"),
    )
    assert len({kube.provider.identity(each) for each in (target, one, other)}) == 3

    one = await kube.update(one, data(a="2"))
    assert one.outputs["data"] == {"own": "1", "a": "2", "c": "1"}
    for each in target, one, other:
        assert (await kube.refresh(each)).inputs == each.inputs

    await kube.provider.delete(one, kube)
    assert cluster.get(kube.path(target))["data"] == {"own": "1", "c": "1"}
    await kube.provider.delete(other, kube)
    left = cluster.get(kube.path(target))
    assert (left["data"], len(left["metadata"]["managedFields"])) == ({"own": "1"}, 1)


async def test_a_patch_takes_a_field_only_by_force_and_the_owner_is_then_told_who_has_it(
    kube, cluster, target
):
    for attempt in kube.preview, kube.create:
        with pytest.raises(StackdeckError, match=r"data\.own is managed by pulumi-kubernetes-"):
            await attempt(PATCH, data(own="2"))
    forced = annotated(data(own="2"), patchForce="true")
    assert (await kube.preview(PATCH, forced)).notes[0].startswith("takes data.own from pulumi-kubernetes-")

    patch = await kube.create(PATCH, forced, "tuning")

    assert "annotations" not in cluster.get(kube.path(target))["metadata"]
    assert (await kube.refresh(patch)).inputs == patch.inputs
    with pytest.raises(StackdeckError, match="is managed by stackdeck-patch-tuning-"):
        await kube.diff(await kube.refresh(target), data(own="1"))


@pytest.mark.parametrize("maker", ["pulumi-kubernetes", "pulumi-kubernetes-0a1b2c3d", "kubectl-create"])
async def test_a_patch_takes_back_a_change_by_hand_but_no_field_of_the_objects_maker(kube, cluster, maker):
    path = f"/api/v1/namespaces/{kube.namespace}/configmaps"
    cluster.create(f"{path}?fieldManager={maker}", data(own="1"))
    patch = await kube.create(PATCH, data(a="1"))

    with pytest.raises(StackdeckError, match=f"is managed by {maker}"):
        await kube.update(patch, data(a="1", own="2"))

    cluster.patch(f"{path}/it", {"data": {"a": "by hand"}}, "kubectl-edit")
    assert (await kube.update(await kube.refresh(patch), data(a="1"))).outputs["data"] == {
        "own": "1",
        "a": "1",
    }


async def test_a_chosen_manager_is_used_and_can_change(kube, cluster, target):
    patch = await kube.create(PATCH, annotated(data(a="1", b="1"), patchFieldManager="Team-A"))
    twin = await kube.declare(PATCH, annotated(data(c="1"), patchFieldManager="Team-A"), "twin")
    assert kube.provider.identity(twin) == kube.provider.identity(patch)

    patch = await kube.update(patch, annotated(data(a="2"), patchFieldManager="team-b"))

    live = cluster.get(kube.path(target))
    assert live["data"] == patch.outputs["data"] == {"own": "1", "a": "2"}
    managers = {each["manager"] for each in live["metadata"]["managedFields"]}
    assert managers == {target.outputs["__fieldManager"], "team-b"}


async def test_a_patch_waits_for_its_object_and_never_creates_it(kube, cluster):
    path = f"/api/v1/namespaces/{kube.namespace}/configmaps/it"
    assert (await kube.preview(PATCH, data(a="1"))).lacks.identity == (
        "",
        "ConfigMap",
        f"{kube.namespace}/it",
    )
    with pytest.raises(StackdeckError, match="a patch needs an existing object"):
        await kube.create(PATCH, data(a="1"), timeouts=Timeouts(create=0.1))
    kube.statuses.clear()

    patching = asyncio.ensure_future(kube.create(PATCH, data(a="1")))
    await kube.until_it_says("waiting for the ConfigMap", patching)
    await kube.create(MAP, data(own="1"))
    patch = await patching
    assert patch.outputs["data"] == {"own": "1", "a": "1"}

    cluster.delete(path)
    await kube.provider.delete(patch, kube)
    assert cluster.get(path) is await kube.refresh(patch) is None


async def test_only_another_object_replaces_a_patch(kube, target):
    patch = await kube.create(PATCH, data(a="1"))

    assert (await kube.diff(patch, data(a="2"))).replaces == ()
    moved = await kube.diff(patch, named("other", data(a="1")))
    assert (moved.replaces, moved.delete_first) == (("metadata.name",), False)
    assert (await kube.diff(patch, named(UNKNOWN, data(a="1")))).uncertain


async def test_a_field_that_the_object_needs_stays_when_its_patch_goes(kube, cluster, warnings):
    web = await kube.create("apps/v1:Deployment", named("web", workload()))
    change = {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "patched"}]}}}}
    inputs = annotated(named("web", change, labels={"patched": "yes"}), patchForce="true")
    patch = await kube.create("apps/v1:DeploymentPatch", inputs)
    assert patch.outputs["status"]["observedGeneration"] == 2

    with warnings.listening():
        await kube.provider.delete(patch, kube)

    live = cluster.get(kube.path(web))
    assert live["spec"]["template"]["spec"]["containers"][0]["image"] == "patched"
    assert "labels" not in live["metadata"]
    assert "stackdeck-patch" not in str(live["metadata"]["managedFields"])
    assert "requires spec.template.spec.containers[0].image" in warnings.heard[0]


async def test_a_secrets_patch_keeps_the_data_secret_and_holds_no_data(kube):
    await kube.create("core/v1:Secret", named("it", {"stringData": {"own": "hunter22"}}))

    patch = await kube.create("core/v1:SecretPatch", named("it", {"stringData": {"a": "b"}}))

    assert reveal(patch.outputs["data"]) == {"own": "aHVudGVyMjI=", "a": "Yg=="}
    assert "aHVudGVyMjI" not in repr([patch, await kube.refresh(patch)])
    assert not kube.provider.holds_data(await kube.declare("core/v1:NamespacePatch", named("default")))


@pytest.mark.parametrize("kind", ["WidgetPatch", "WidgetList"])
async def test_a_custom_kind_that_is_named_like_a_patch_or_a_list_is_neither(kube, kind):
    crd, type_ = definition(kind)
    await kube.create("apiextensions.k8s.io/v1:CustomResourceDefinition", crd)

    made = await kube.create(type_, named("it", {"kind": kind, "spec": {"a": 1}}))
    patch = await kube.create(f"{type_}Patch", named("it", {"kind": kind, "spec": {"b": 2}}))

    assert (made.outputs["kind"], patch.outputs["spec"]) == (kind, {"a": 1, "b": 2})
