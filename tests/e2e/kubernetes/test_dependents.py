"""What the server deletes along with an object is in the plan, and data is lost only with consent."""

import uuid

import pytest

from engine.model.errors import StalePlanError
from engine.model.plan import Kind, Request
from engine.planning.data_loss import DataLossError
from tests.e2e.kubernetes.scenes import objects, refusal, step_of, uids, write
from tests.providers.samples import definition
from tests.support.cluster import wait_for
from tests.support.projects import changes

DISK = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


@pytest.fixture
def space() -> str:
    return f"own-{uuid.uuid4().hex[:8]}"


def named(step) -> list[str]:
    return [each.label for each in step.also_deletes if not each.generated]


def owned_by(*owners: dict) -> list[dict]:
    return [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "name": each["metadata"]["name"],
            "uid": each["metadata"]["uid"],
        }
        for each in owners
    ]


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ("protect=True", "protected"),
        ("retain_on_delete=True", "retained on delete"),
        ("", "still in the stack"),
    ],
)
async def test_a_namespace_is_not_deleted_from_under_a_claim(shop, cluster, space, options, why):
    namespace = f'Namespace("space", metadata={{"name": "{space}"}})'
    metadata = f'{{"namespace": "{space}", "annotations": NO_WAIT}}'
    claim = f'Claim("db", metadata={metadata}, spec=DISK, opts=Options({options}))'
    write(shop, f"{namespace}\n{claim}")
    await shop.up()
    write(shop, claim)
    words = f'deleting it would also delete PersistentVolumeClaim "db" ({why})'

    assert words in await refusal(shop)
    assert words in shop.run("up", "--yes", "--skip-preview", status=1).stderr
    if "retain" in options:
        assert words in await refusal(shop, kind=Kind.DESTROY)
    assert "deletionTimestamp" not in cluster.get(f"/api/v1/namespaces/{space}")["metadata"]


async def test_nothing_is_created_in_a_namespace_that_the_plan_deletes(shop, space):
    write(shop, f'Namespace("space", metadata={{"name": "{space}"}})')
    await shop.up()
    write(shop, f'ConfigMap("new", metadata={{"namespace": "{space}"}})')

    assert 'would also delete ConfigMap "new"' in await refusal(shop)


async def test_other_peoples_objects_are_named_in_every_form_of_the_plan(shop, cluster, space, audit):
    write(
        shop,
        f"""
        space = Namespace("space", metadata={{"name": "{space}"}})
        Deployment("web", metadata={{"namespace": space.metadata.name}}, spec=pods())
        """,
    )
    await shop.up()
    claims = f"/api/v1/namespaces/{space}/persistentvolumeclaims"
    cluster.create(claims, {"metadata": {"name": "theirs"}, "spec": DISK | {"storageClassName": "none"}})
    write(shop, "")

    plan = await shop.preview()

    assert named(step_of(plan, "space")) == [f"PersistentVolumeClaim {space}/theirs"]
    assert [each.kind for each in step_of(plan, "web").also_deletes] == ["Pod", "ReplicaSet"]
    for flags in (), ("--diff",):
        assert f"PersistentVolumeClaim {space}/theirs (holds data)" in shop.run("preview", *flags).stdout
    [step] = (each for each in shop.json("preview")["steps"] if each["urn"].endswith("::space"))
    assert step["holdsData"]
    assert {"kind": "PersistentVolumeClaim", "id": f"{space}/theirs", "holdsData": True} in step[
        "alsoDeletes"
    ]

    cluster.create(f"/api/v1/namespaces/{space}/secrets", {"metadata": {"name": "late"}})
    audit.requests()
    with pytest.raises(
        StalePlanError, match=f"would also delete Secret {space}/late, which the plan doesn't have"
    ):
        await shop.stack.apply(plan)
    assert audit.writes() == []


async def test_a_crds_objects_are_named_and_protected(shop, cluster):
    crd, type_ = definition()
    version = type_.partition(":")[0]
    widget = f'k8s.apiextensions.CustomResource("ours", "{version}", "Widget", opts=Options(protect=True))'
    write(shop, f'k8s.apiextensions.v1.CustomResourceDefinition("widgets", **{crd!r})\n{widget}')
    await shop.up()
    elsewhere = cluster.namespace()
    theirs = {"apiVersion": version, "kind": "Widget", "metadata": {"name": "theirs"}}
    cluster.create(f"/apis/{version}/namespaces/{elsewhere}/widgets", theirs)

    write(shop, widget)
    assert 'would also delete Widget "ours" (protected)' in await refusal(shop)

    await shop.stack.protect(None, False)
    write(shop, "")
    assert named(step_of(await shop.preview(), "widgets")) == [f"Widget {elsewhere}/theirs"]


async def test_an_owner_takes_only_what_has_no_owner_left(shop, cluster):
    write(shop, 'for name in "abc": ConfigMap(name, metadata={"name": name})')
    await shop.up()
    a, b, c = map(objects(shop, cluster).get, "abc")

    def child(name, *owners):
        return cluster.create(
            shop.path("configmaps"), {"metadata": {"name": name, "ownerReferences": owned_by(*owners)}}
        )

    child("grandchild", child("of-a", a))
    child("of-a-and-b", a, b)
    child("of-a-and-c", a, c)
    shop.edit('"abc"', '"c"')

    plan = await shop.preview()
    listed = {each.id.partition("/")[2] for step in plan.steps for each in step.also_deletes}
    await shop.stack.apply(plan)

    assert listed == {"of-a", "grandchild", "of-a-and-b"}
    wait_for(lambda: objects(shop, cluster).keys() == {"c", "of-a-and-c"}, "the garbage collector")


async def test_an_owned_resource_is_kept_by_an_orphaning_delete_or_a_new_owner(shop, cluster):
    write(
        shop,
        """
        ConfigMap("one", metadata={"name": "one", "annotations": {"pulumi.com/deletionPropagationPolicy": "orphan"}})
        two = ConfigMap("two", metadata={"name": "two"})
        owners = [{"api_version": "v1", "kind": "ConfigMap", "name": "two", "uid": two.metadata.uid}]
        ConfigMap("of-two", metadata={"name": "of-two", "owner_references": owners}, opts=Options(protect=True))
        """,
    )
    await shop.up()
    before = objects(shop, cluster)
    cluster.create(
        shop.path("configmaps"), {"metadata": {"name": "of-one", "ownerReferences": owned_by(before["one"])}}
    )
    kept = (
        'ConfigMap("of-two", metadata={"name": "of-two", "owner_references": %r}, opts=Options(protect=True))'
    )

    write(shop, kept % owned_by(before["two"]))
    assert 'would also delete ConfigMap "of-two" (protected)' in await refusal(shop)

    write(shop, kept % None)
    assert not any(step.also_deletes for step in (await shop.preview()).steps)
    await shop.up()
    assert objects(shop, cluster).keys() == {"of-one", "of-two"}


async def test_a_namespace_is_replaced_only_with_what_is_created_again(shop, cluster, space):
    write(
        shop,
        f"""
        space = Namespace("space", metadata={{"name": "{space}"}})
        ConfigMap("inside", metadata={{"name": "inside", "namespace": "{space}"}}, opts=Options(depends_on=[space]))
        """,
    )
    await shop.up()
    replaces = (shop.urn("core/v1:Namespace", "space"),)
    assert 'replacing it would also delete ConfigMap "inside"' in await refusal(shop, replaces=replaces)

    shop.edit("depends_on=[space]", "deleted_with=space")
    await shop.up()
    await shop.up(replaces=replaces)
    assert cluster.get(f"/api/v1/namespaces/{space}/configmaps/inside")


async def test_yes_does_not_approve_a_replacement_that_loses_data(shop, cluster, audit):
    write(shop, 'ConfigMap("first")\nClaim("db", metadata={"name": "db"}, spec=DISK)')
    await shop.up()
    claim, elsewhere = uids(shop, cluster, "persistentvolumeclaims"), cluster.namespace()
    shop.edit('{"name": "db"}', f'{{"name": "db", "namespace": "{elsewhere}"}}')
    shop.edit('"first"', '"second"')
    assert [each.kind for each in step_of(await shop.preview(), "db").also_deletes] == ["PersistentVolume"]
    audit.requests()

    refused = shop.run("up", "--yes", status=1)
    assert 'replacing PersistentVolumeClaim "db" loses stored data' in refused.stderr
    assert audit.writes() == []
    assert "loses stored data" in shop.run("up", "--yes", "--skip-preview", status=1).stderr
    assert uids(shop, cluster, "persistentvolumeclaims") == claim

    shop.run("up", "--yes", "--replace", shop.urn("core/v1:PersistentVolumeClaim", "db"))
    assert uids(shop, cluster, "persistentvolumeclaims") == {}


async def test_a_claim_that_a_manifest_renames_is_a_replacement_too(shop, cluster):
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "old"}, "spec": DISK}
    write(shop, f'k8s.yaml.v2.ConfigGroup("app", objs=[{claim!r}])')
    await shop.up()
    shop.edit("'old'", "'new'")
    assert sorted(changes(await shop.preview()).values()) == ["create", "delete"]

    assert "loses stored data" in shop.run("up", "--yes", status=1).stderr
    assert uids(shop, cluster, "persistentvolumeclaims").keys() == {"old"}
    shop.run("up", "--yes", "--replace", "**/old")
    assert uids(shop, cluster, "persistentvolumeclaims").keys() == {"new"}


@pytest.mark.parametrize(
    "edited",
    [
        'Claim("data", spec=DISK)',
        'app = pulumi.ComponentResource("my:index:App", "app")\n'
        'Claim("db", spec=DISK | {"volume_mode": "Block"}, opts=Options(parent=app))',
    ],
)
async def test_a_claim_that_is_renamed_or_moved_without_an_alias_needs_consent(shop, edited):
    write(shop, 'Claim("db", spec=DISK)')
    await shop.up()
    write(shop, edited)

    with pytest.raises(DataLossError, match='replacing PersistentVolumeClaim "db" loses stored data'):
        await shop.stack.apply(await shop.preview())


async def test_a_claim_that_a_manifest_renames_is_kept_without_a_preview_too(shop, cluster):
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "old"}, "spec": DISK}
    write(shop, f'k8s.yaml.v2.ConfigGroup("app", objs=[{claim!r}])')
    await shop.up()
    shop.edit("'old'", "'new'")

    report = await shop.stack.apply(Request())

    assert "loses stored data" in report.diagnostics[0].message
    assert "old" in uids(shop, cluster, "persistentvolumeclaims")
