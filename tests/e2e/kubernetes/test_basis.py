"""What the environment contributes to a plan is recorded, and a change to it is refused before the first write."""

import os
from pathlib import Path

import pytest

from engine.model.errors import StalePlanError
from tests.e2e.kubernetes.helpers import objects, refusal, write
from tests.support.projects import changes, write_kubeconfig


def switch_namespace(cluster, namespace: str) -> None:
    write_kubeconfig(cluster.kubeconfig, Path(os.environ["KUBECONFIG"]), namespace)


async def test_a_switch_of_namespace_between_plan_and_apply_is_refused(shop, cluster, audit):
    write(shop, 'ConfigMap("a")')
    plan = await shop.preview()
    shop.run("preview", "--save-plan", "plan.json")
    switch_namespace(cluster, other := cluster.namespace())
    words = f'made with the default namespace "{shop.namespace}", and now it is "{other}"'

    with pytest.raises(StalePlanError, match=words):
        await shop.stack.apply(plan)
    assert words in shop.run("up", "--plan", "plan.json", "--yes", status=1).stderr
    assert audit.writes() == []


async def test_the_default_namespace_is_pinned_until_a_retarget(shop, cluster):
    write(shop, 'ConfigMap("a")')
    await shop.up()
    switch_namespace(cluster, other := cluster.namespace())

    assert f'pinned to the default namespace "{shop.namespace}"' in await refusal(shop)
    assert "pinned to the default namespace" in shop.run("up", "--yes", "--skip-preview", status=1).stderr
    assert f'namespace "{other}"' in shop.run("stack", "retarget", "--yes").stdout
    assert changes(await shop.preview()) == {"a": "replace"}


async def test_a_stack_that_names_its_namespaces_works_from_any_context(shop, cluster):
    write(shop, f'ConfigMap("a", metadata={{"namespace": "{shop.namespace}"}}, data={{"v": "1"}})')
    await shop.up()
    switch_namespace(cluster, cluster.namespace())
    shop.edit('"1"', '"2"')

    await shop.up()

    assert [each["data"] for each in objects(shop, cluster).values()] == [{"v": "2"}]


async def test_a_variable_that_is_set_only_for_the_apply_is_refused(shop, cluster):
    write(shop, 'ConfigMap("a", metadata={"name": "a"}, data={"of": "ours"})')
    shop.run("preview", "--save-plan", "plan.json")
    cluster.create(shop.path("configmaps"), {"metadata": {"name": "a"}, "data": {"by": "theirs"}})

    done = shop.run(
        "up", "--plan", "plan.json", "--yes", status=1, env={"PULUMI_K8S_UPSERT_EXISTING_OBJECTS": "true"}
    )

    assert (
        "PULUMI_K8S_UPSERT_EXISTING_OBJECTS was unset when the plan was made, and is true now" in done.stderr
    )
    assert objects(shop, cluster)["a"]["data"] == {"by": "theirs"}


async def test_an_input_that_differs_on_each_run_goes_on_with_yes_and_not_with_a_saved_plan(
    shop, cluster, audit
):
    write(
        shop,
        """
        import time
        first = ConfigMap("first")
        data = {"at": str(time.time_ns())}
        ConfigMap("stamp", metadata={"name": "stamp"}, data=data, opts=Options(depends_on=[first]))
        """,
    )
    shop.run("preview", "--save-plan", "plan.json")

    refused = shop.run("up", "--plan", "plan.json", "--yes", status=1)
    assert "data.at is not what the preview saw" in refused.stderr
    assert audit.writes() == []

    shop.run("up", "--yes")
    assert "stamp" in objects(shop, cluster)


async def test_a_referenced_stack_that_changes_makes_the_plan_stale(shop, audit):
    write(
        shop,
        """
        if pulumi.get_stack() == "base":
            pulumi.export("zone", open("zone").read())
        else:
            ConfigMap("a", data={"zone": pulumi.StackReference("base").get_output("zone")})
        """,
    )
    (shop.folder / "zone").write_text("east")
    shop.run("stack", "init", "base")
    shop.run("up", "--yes", "-s", "base")
    plan = await shop.preview()
    (shop.folder / "zone").write_text("west")
    shop.run("up", "--yes", "-s", "base")

    with pytest.raises(StalePlanError, match="the outputs of the stack base have changed"):
        await shop.stack.apply(plan)
    assert audit.writes() == []
