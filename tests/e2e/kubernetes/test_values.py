"""Values reach the API server and the state as they were written."""

import json

from tests.e2e.helm.helpers import up_saying_yes
from tests.e2e.kubernetes.helpers import refusal, write
from tests.support.charts import definition
from tests.support.projects import changes

LARGE = 1234567890123456789


def toy(group, name):
    head = f"apiVersion: {group}/v1\nkind: Toy\nmetadata: {{name: {name}}}\n"
    return f"{head}spec: {{ids: [{LARGE}, {LARGE + 1}]}}\nroleRef: {{my_key: a}}\nsize: 1\n"


async def test_large_integers_and_fields_beside_spec_are_kept(shop, cluster):
    group = f"{shop.namespace}.example.com"
    (shop.folder / "crd.yaml").write_text(definition(group))
    for name in "old", "new":
        (shop.folder / f"{name}.yaml").write_text(toy(group, name))
    write(
        shop,
        """
        def grow(obj):
            obj["size"] += 1

        after = Options(depends_on=[k8s.yaml.v2.ConfigFile("crd", file="crd.yaml")])
        k8s.yaml.ConfigFile("old", file="old.yaml", transformations=[grow], opts=after)
        k8s.yaml.v2.ConfigFile("new", file="new.yaml", opts=after)
        """,
    )

    await shop.up()

    toys = {each["metadata"]["name"]: each for each in cluster.items(f"/apis/{group}/v1/toys")}
    assert {name: (each["spec"], each["roleRef"], each["size"]) for name, each in toys.items()} == {
        "old": ({"ids": [LARGE, LARGE + 1]}, {"my_key": "a"}, 2),
        "new": ({"ids": [LARGE, LARGE + 1]}, {"my_key": "a"}, 1),
    }
    stored = json.loads(shop.run("stack", "export").stdout)["deployment"]["resources"]
    specs = [each["inputs"]["spec"] for each in stored if each["type"].endswith(":Toy")]
    assert specs == [{"ids": [LARGE, LARGE + 1]}] * 2
    assert not (await shop.preview(refresh=True)).has_work
    shop.edit(str(LARGE + 1), str(LARGE + 2), "new.yaml")
    assert changes(await shop.preview()) == {f"new:{shop.namespace}/new": "update"}


async def test_a_kind_that_the_older_components_take_for_a_list_is_refused(shop):
    (shop.folder / "a.yaml").write_text(
        "apiVersion: example.com/v1\nkind: AccessList\nmetadata: {name: staff}"
    )
    write(shop, 'k8s.yaml.ConfigFile("a", file="a.yaml")')

    error = await refusal(shop)

    assert 'AccessList "staff"' in error


async def test_a_resource_in_an_apply_is_undetermined_only_while_its_callback_cannot_run(shop):
    late = 'first.metadata.resource_version.apply(lambda version: ConfigMap("late", data={"a": "b"}))\n'
    write(
        shop,
        'first = ConfigMap("first", metadata={"name": "first"}, data={"a": "one"})\n'
        'pulumi.export("version", first.metadata.resource_version.apply(lambda version: f"v{version}"))\n'
        + late,
    )
    await up_saying_yes(shop, await shop.preview())

    shop.edit('"one"', '"two"')
    plan = await shop.preview()
    assert changes(plan) == {"first": "update"}
    assert [step.urn.name for step in plan.steps if step.is_undetermined] == ["late"]

    shop.edit(late, "")
    assert changes(await shop.preview()) == {"first": "update", "late": "delete"}
