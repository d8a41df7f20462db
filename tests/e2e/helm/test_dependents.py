"""What the server deletes along with a Release's objects, and consent to the loss of its data."""

import json
import shlex
import uuid

import pytest

from engine.model.plan import Kind
from engine.planning.data_loss import DataLossError
from tests.e2e.helm.helpers import release
from tests.e2e.kubernetes.helpers import objects, refusal, step_of, write
from tests.support.charts import definition, write_chart
from tests.support.cluster import wait_for

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", ["namespace", "definition", "owner"])
async def test_dependents_are_listed_and_a_protected_one_is_refused(shop, cluster, chart, kind):
    name = f"own-{uuid.uuid4().hex[:8]}"
    template = {
        "namespace": json.dumps(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}, indent=1
        ),
        "definition": definition(f"{name}.example.com"),
        "owner": json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}, indent=1),
    }[kind]
    write_chart(chart, more=f"{{{{ if .Values.more }}}}\n# More\n{template}\n{{{{ end }}}}")
    release(shop, "skip_await=True, values={'more': True}")
    await shop.up()
    version, its_kind, metadata = (
        "v1",
        "ConfigMap",
        {"namespace": name if kind == "namespace" else shop.namespace},
    )
    if kind == "definition":
        version, its_kind = f"{name}.example.com/v1", "Toy"
    if kind == "owner":
        uid = objects(shop, cluster)[name]["metadata"]["uid"]
        metadata["ownerReferences"] = [{"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid}]
    prefix = "/api" if version == "v1" else "/apis"
    path = f"{prefix}/{version}/namespaces/{metadata['namespace']}/{its_kind.lower()}s"
    wait_for(lambda: cluster.get(path), "the kind")
    cluster.create(path, {"apiVersion": version, "kind": its_kind, "metadata": metadata | {"name": "theirs"}})

    shop.edit("'more': True", "'more': False")
    for request in {}, {"kind": Kind.DESTROY}:
        along = step_of(await shop.preview(**request), "web").also_deletes
        assert [each.label for each in along if not each.generated] == [
            f"{its_kind} {metadata['namespace']}/theirs"
        ]

    declare = (
        "ConfigMap('mine',"
        if version == "v1"
        else f"k8s.apiextensions.CustomResource('mine', {version!r}, 'Toy',"
    )
    mine = f"{declare} metadata={metadata}, opts=Options(protect=True))"
    release(shop, "skip_await=True, values={'more': True}", before=mine)
    await shop.up()
    shop.edit("'more': True", "'more': False")
    assert f'would also delete {its_kind} "mine" (protected)' in await refusal(shop)
    shop.run("up", "--yes", "--skip-preview", status=1)
    assert not any("deletionTimestamp" in each["metadata"] for each in cluster.items(path))
    assert (
        len([each for each in cluster.items(path) if each["metadata"]["name"].startswith(("mine", "theirs"))])
        == 2
    )
    write(shop, mine)
    assert f'would also delete {its_kind} "mine" (protected)' in await refusal(shop)


async def test_a_renamed_claim_needs_consent(shop, cluster, chart):
    release(shop, "skip_await=True, values={'claim': True}")
    await shop.up()
    shop.edit("-data", "-disk", "site/templates/claim.yaml")

    with pytest.raises(DataLossError) as refused:
        await shop.stack.apply(await shop.preview())
    assert "loses stored data" in shop.run("up", "--yes", "--skip-preview", status=1).stderr
    assert objects(shop, cluster, "persistentvolumeclaims").keys() == {"web-data"}

    shop.run("up", "--yes", *shlex.split(refused.value.diagnostic.hint.partition("plan with ")[2]))
    wait_for(lambda: objects(shop, cluster, "persistentvolumeclaims").keys() == {"web-disk"}, "the new claim")
