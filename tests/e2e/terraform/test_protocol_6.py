"""The Helm provider, which speaks protocol 6 and has nested attributes, against the tests' API server."""

import pytest

from engine.model.plan import Kind
from engine.model.values import reveal
from tests.e2e.kubernetes.helpers import objects, step_of
from tests.e2e.terraform.helpers import configure, write
from tests.support.projects import changes, write_kubeconfig

CHART = {
    "Chart.yaml": "apiVersion: v2\nname: notes\nversion: 1.0.0\n",
    "templates/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: notes}\ndata: {{ toJson .Values }}\n",
}


@pytest.fixture
def shop(offline_shop, cluster, tmp_path):
    offline_shop.namespace = cluster.namespace()
    kubeconfig = write_kubeconfig(cluster.kubeconfig, tmp_path / "kubeconfig", offline_shop.namespace)
    configure(
        offline_shop, helm={"version": "~> 3.1", "config": {"kubernetes": {"config_path": str(kubeconfig)}}}
    )
    for name, text in CHART.items():
        (offline_shop.folder / "chart" / name).parent.mkdir(exist_ok=True)
        (offline_shop.folder / "chart" / name).write_text(text)
    return offline_shop


def release(shop, more: str) -> None:
    write(
        shop,
        f'tf("helm_release", "notes", name="notes", namespace="{shop.namespace}", chart="./chart", {more})',
    )


async def test_nested_and_write_only_attributes(shop, cluster):
    hidden = 'set_wo=[{"name": "hidden", "value": "never-stored"}], set_wo_revision=1'
    release(shop, f'set=[{{"name": "colour", "value": "red"}}], {hidden}')
    await shop.up()
    assert objects(shop, cluster)["notes"]["data"] == {"colour": "red", "hidden": "never-stored"}
    assert not (await shop.preview()).has_changes
    [made] = (each.step for each in shop.stack.report(1).steps if each.step.urn.name == "notes")
    assert "never-stored" not in str(reveal([made.declared, made.new.inputs, made.new.outputs]))

    shop.edit("red", "blue")
    plan = await shop.preview()
    assert (changes(plan), step_of(plan, "notes").changed) == ({"notes": "update"}, (("set", 0, "value"),))
    assert (await shop.stack.apply(plan)).update.succeeded
    assert objects(shop, cluster)["notes"]["data"]["colour"] == "blue"

    await shop.up(kind=Kind.DESTROY)
    assert objects(shop, cluster) == {}
