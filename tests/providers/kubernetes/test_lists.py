"""`*List` resources keep several objects."""

from dataclasses import replace

import pytest

from engine.model.errors import StackdeckError
from engine.model.parts import PARTS, parts_of
from engine.model.values import UNKNOWN, Secret
from tests.providers.kubernetes.samples import claim, named

MAPS = "core/v1:ConfigMapList"


def maps(**values):
    return {"items": [named(name, {"data": {"v": value}}) for name, value in values.items()]}


@pytest.fixture
def present(kube, cluster):
    def present():
        found = cluster.items(f"/api/v1/namespaces/{kube.namespace}/configmaps")
        return {each["metadata"]["name"]: each["data"]["v"] for each in found if "v" in each["data"]}

    return present


async def test_items_are_added_changed_and_removed_and_their_order_is_no_change(kube, cluster, present):
    made = await kube.create(MAPS, maps(a="1", b="1", c="1"))
    assert not (await kube.diff(made, maps(c="1", a="1", b="1"))).changed
    reordered = replace(made, inputs={"items": made.inputs["items"][::-1]})
    assert (await kube.refresh(reordered)).inputs == reordered.inputs

    updated = await kube.update(made, maps(d="1", b="2", a="1"))

    assert present() == {"a": "1", "b": "2", "d": "1"}
    assert [part.id for part in parts_of(updated)] == [f"{kube.namespace}/{name}" for name in "dba"]
    assert updated.outputs["items"][2]["metadata"] == made.outputs["items"][0]["metadata"]
    cluster.delete(f"/api/v1/namespaces/{kube.namespace}/configmaps/d")
    cluster.patch(f"/api/v1/namespaces/{kube.namespace}/configmaps/a", {"data": {"v": "9"}}, "kubectl-edit")
    mended = await kube.update(await kube.refresh(updated), maps(d="1", b="2", a="1"))
    assert present() == {"a": "1", "b": "2", "d": "1"}

    await kube.provider.delete(mended, kube)
    assert present() == {}
    assert await kube.refresh(mended) is None


async def test_an_item_in_the_way_is_named_and_is_not_deleted_with_the_list(kube, cluster, present):
    cluster.create(f"/api/v1/namespaces/{kube.namespace}/configmaps", named("b", {"data": {"v": "theirs"}}))
    new = await kube.declare(MAPS, maps(a="1", b="1"))

    for attempt in kube.provider.preview(new, None), kube.provider.create(new, kube):
        with pytest.raises(StackdeckError, match=r"ConfigMap b: .* already exists"):
            await attempt

    assert kube.written_ids == [new.id]
    # As after a kill: the record doesn't say which of its items were made.
    assert [each["metadata"]["name"] for each in (await kube.refresh(new)).inputs["items"]] == ["a"]
    await kube.provider.delete(new, kube)
    assert present() == {"b": "theirs"}


async def test_an_items_field_is_yielded_by_its_path_in_the_list(kube, cluster, present):
    made = await kube.create(MAPS, maps(a="1", b="1"))
    cluster.patch(f"/api/v1/namespaces/{kube.namespace}/configmaps/b", {"data": {"v": "theirs"}}, "operator")

    with pytest.raises(StackdeckError, match=r"ConfigMap b: .* is managed by operator") as refusal:
        await kube.update(made, maps(a="2", b="2"))

    assert 'ignore_changes=["items[1].data.v"]' in refusal.value.diagnostic.hint
    await kube.update(replace(made, ignore_changes=("items[1].data.v",)), maps(a="3", b="1"))
    assert present() == {"a": "3", "b": "theirs"}


async def test_an_item_that_must_be_replaced_replaces_the_list_and_is_named(kube):
    made = await kube.create("core/v1:PersistentVolumeClaimList", {"items": [named("a", claim())]})

    diff = await kube.diff(made, {"items": [named("a", claim(accessModes=["ReadWriteMany"]))]})

    assert (diff.replaces, diff.delete_first) == (("items[0].spec.accessModes[0]",), True)
    assert kube.provider.holds_data(made)
    assert parts_of(made)[0].holds_data


@pytest.mark.parametrize("items", [UNKNOWN, [UNKNOWN], [named(UNKNOWN)]])
async def test_unknown_items_are_undetermined_rather_than_deleted(kube, items):
    made = await kube.create(MAPS, maps(a="1"))
    new = replace(made, inputs=await kube.provider.check(made.urn, {"items": items}, made.inputs, "seed"))

    assert (await kube.provider.diff(made, new)).changed
    assert (await kube.provider.preview(new, made)).outputs[PARTS] is UNKNOWN


async def test_a_list_that_is_one_secret_keeps_its_values_secret(kube, present):
    inputs = {"items": Secret([named("a", {"data": {"v": "hunter22"}}, labels={"l": "hunter23"})])}

    made = await kube.create(MAPS, inputs)

    assert present() == {"a": "hunter22"}
    assert "hunter2" not in repr([made, await kube.refresh(made)])
    assert not (await kube.diff(made, inputs)).changed
