"""Creating, updating and deleting objects, and what the server's refusals become."""

import asyncio
import re
from dataclasses import replace

import pytest

from engine.model.errors import StackdeckError
from engine.model.record import Timeouts
from engine.model.values import ASSET_SIGNATURE, SIGNATURE, UNKNOWN
from tests.providers.kubernetes.samples import NO_WAIT, definition, workload

CRD = "apiextensions.k8s.io/v1:CustomResourceDefinition"
DEPLOYMENT, MAP, SERVICE = "apps/v1:Deployment", "core/v1:ConfigMap", "core/v1:Service"


async def until(condition, task):
    while not condition():
        assert not task.done(), task.result()
        await asyncio.wait([task], timeout=0.02)


async def test_any_text_reaches_the_server_as_it_is(kube, cluster):
    data = {
        "a": "🎉 é 中",
        "b": "\x00\x1b\x7f\x85\u2028\ufeff\uffff",
        "c": " yes\n\ttab\r\n",
        "d": "a/b\\u0041",
    }

    made = await kube.create(MAP, {"data": data})

    assert cluster.get(kube.path(made))["data"] == made.outputs["data"] == data


async def test_a_generated_name_survives_updates_and_so_do_pulumis_own_fields(kube, cluster):
    made = await kube.create(MAP, {}, name="nginx")
    updated = await kube.update(made, {"metadata": {"labels": {"a": "1"}}})

    assert re.fullmatch(rf"{kube.namespace}/nginx-[0-9a-f]{{8}}", updated.id)
    assert updated.outputs["metadata"]["uid"] == made.outputs["metadata"]["uid"]
    [writer] = cluster.get(kube.path(made))["metadata"]["managedFields"]
    assert updated.outputs["__fieldManager"] == writer["manager"]
    assert (updated.outputs["__inputs"], updated.outputs["__initialApiVersion"]) == (updated.inputs, "v1")


@pytest.mark.parametrize("data", [{"a": "theirs"}, {"a": "ours"}, {"other": "key"}])
async def test_creating_never_takes_over_an_object_that_exists(kube, cluster, data):
    theirs = {"metadata": {"name": "taken"}, "data": {"a": "theirs"}}
    before = cluster.create(f"/api/v1/namespaces/{kube.namespace}/configmaps", theirs)

    for attempt in kube.preview, kube.create:
        with pytest.raises(StackdeckError, match="taken already exists in the cluster") as refusal:
            await attempt(MAP, theirs | {"data": data})

    assert f'import_="{kube.namespace}/taken"' in refusal.value.diagnostic.hint
    assert cluster.get(f"/api/v1/namespaces/{kube.namespace}/configmaps/taken") == before


async def test_of_several_racing_creates_one_wins(kube):
    crd, widget = definition()
    await kube.create(CRD, crd)

    for type_ in MAP, SERVICE, widget:
        inputs = {"metadata": {"name": "raced"}} | (
            {"spec": {"ports": [{"port": 80}]}} if type_ != MAP else {}
        )
        results = await asyncio.gather(
            *(kube.create(type_, inputs) for _ in range(6)), return_exceptions=True
        )
        assert sum("already exists" in str(each) for each in results) == 5, type_


async def test_a_create_whose_answer_was_lost_finds_its_own_object(kube):
    new = await kube.declare(MAP, {"metadata": {"name": "once"}})
    first, second = [await kube.provider.create(new, kube) for _ in range(2)]

    assert first == second
    assert (await kube.provider.read(new)).ours
    assert not (await kube.provider.read(await kube.declare(MAP, {"metadata": {"name": "once"}}))).ours


async def test_an_object_that_someone_recreated_is_neither_updated_nor_deleted(kube, cluster):
    inputs = {"metadata": {"name": "reused"}}
    made = await kube.create(MAP, inputs)
    cluster.delete(kube.path(made))
    with pytest.raises(StackdeckError, match="was deleted from the cluster"):
        await kube.update(made, inputs | {"data": {"a": "1"}})
    await kube.provider.delete(made, kube)
    assert await kube.refresh(made) is None

    theirs = cluster.create(kube.path(made).removesuffix("/reused"), inputs)
    with pytest.raises(StackdeckError, match="recreated by someone else"):
        await kube.update(made, inputs | {"data": {"a": "1"}})
    await kube.provider.delete(made, kube)
    assert cluster.get(kube.path(made)) == theirs


async def test_a_finalizer_that_holds_a_delete_is_named_and_a_create_waits_for_the_name(kube, cluster):
    made = await kube.create(MAP, {"metadata": {"name": "held", "finalizers": ["example.com/keep"]}})

    with pytest.raises(
        StackdeckError, match=r"not deleted after 0\.2 s: held by the finalizer example\.com/keep"
    ):
        await kube.provider.delete(replace(made, timeouts=Timeouts(delete=0.2)), kube)
    creating = asyncio.ensure_future(kube.create(MAP, {"metadata": {"name": "held"}}))
    await until(lambda: "is being deleted" in kube.statuses[-1], creating)
    cluster.patch(kube.path(made), {"metadata": {"finalizers": None}})

    assert (await creating).outputs["metadata"]["uid"] != made.outputs["metadata"]["uid"]


@pytest.mark.parametrize("scope", ["Namespaced", "Cluster"])
async def test_a_custom_resource_waits_for_its_definition(kube, scope):
    crd, type_ = definition(scope=scope)
    inputs = {"metadata": {"name": "one"}, "spec": {"size": 1}}
    assert "the cluster doesn't have the kind Widget" in (await kube.preview(type_, inputs)).notes[0]

    creating = asyncio.ensure_future(kube.create(type_, inputs))
    await until(lambda: kube.statuses, creating)
    await kube.create(CRD, crd)
    made = await creating

    assert made.id == (f"{kube.namespace}/one" if scope == "Namespaced" else "one")
    assert not (await kube.diff(await kube.refresh(made), inputs)).changed


async def test_a_forecast_knows_what_is_declared_and_not_what_the_server_will_choose(kube):
    outputs = (await kube.preview(SERVICE, {"spec": {"type": "NodePort", "ports": [{"port": 80}]}})).outputs

    assert outputs["metadata"]["name"].startswith("it-")
    assert outputs["spec"]["ports"][0]["port"] == 80
    chosen = outputs["spec"]["clusterIP"], outputs["spec"]["ports"][0]["nodePort"], outputs["metadata"]["uid"]
    assert set(chosen) == {UNKNOWN}


def annotated(name, value):
    return {"metadata": {"annotations": {f"pulumi.com/{name}": value}}}


@pytest.mark.parametrize(
    ("type_", "inputs", "message", "hint"),
    [
        (
            DEPLOYMENT,
            {"spec": workload()["spec"] | {"replica": 2}},
            "unknown field spec.replica",
            '"replicas"?',
        ),
        (DEPLOYMENT, workload(imagePulPolicy="Always"), "imagePulPolicy", '"imagePullPolicy"?'),
        (DEPLOYMENT, workload(image=UNKNOWN, comand=["a"]), "comand", '"command"?'),
        (DEPLOYMENT, workload(replicas="two"), "spec.replicas must be a number", ""),
        (DEPLOYMENT, workload(replicas=-1), "spec.replicas: Invalid value: -1", ""),
        (DEPLOYMENT, workload(replicas=1.5), "must be whole has a fraction", ""),
        (
            DEPLOYMENT,
            workload(env=[{"name": "PORT", "value": 80}]),
            '[name="PORT"].value must be a string',
            "",
        ),
        (DEPLOYMENT, workload(env={"A": "1"}), "env must be a list", ""),
        (
            DEPLOYMENT,
            workload(env=[{"name": "A"}, {"name": "A"}]),
            'the container "main" sets the variable "A" twice',
            "Remove one",
        ),
        (DEPLOYMENT, workload(resources={"limits": {"memory": "1GB"}}), "quantities must match", "1Gi"),
        (
            MAP,
            {"metadata": {"name": "Big_Name"}},
            'metadata.name: Invalid value: "Big_Name"',
            "the resource's own",
        ),
        (MAP, {"metadata": {"name": "a/b"}}, "metadata.name must be a name, without slashes", ""),
        (MAP, {"metadata": "web"}, "metadata must be a map", ""),
        (
            MAP,
            {"metadata": {"generateName": "A_"}},
            'metadata.generateName: Invalid value: "A_"',
            "",
        ),
        (MAP, {"data": {"a": "x" * 1_100_000}}, "Too long", ""),
        (
            MAP,
            {"data": {"a": {SIGNATURE: ASSET_SIGNATURE, "text": ""}}},
            "can't hold an asset",
            "Read the file",
        ),
        (MAP, annotated("skipAwait", "yes"), "pulumi.com/skipAwait must be one of: true, false", ""),
        (MAP, annotated("timeoutSeconds", "5m"), "must be a whole number of seconds", ""),
        (
            MAP,
            annotated("waitFor", "Ready"),
            'pulumi.com/waitFor can\'t be "Ready"',
            "condition=Ready=True",
        ),
        ("core/v1:Secret", {"stringData": {"port": 80}}, "stringData.port must be a string", ""),
        ("core/v1:Secret", {"data": {"a": "not base64!"}}, "base64", "string_data"),
        (MAP, annotated("waitFor", "jsonpath={.status[}"), "has a path that is not valid", "RFC 9535"),
        (MAP, annotated("waitFor", '["condition=A", 1]'), "is not an array of strings", ""),
        (MAP, annotated("patchForce", True), "pulumi.com/patchForce must be a string", ""),
        (MAP, annotated("replaceUnready", "yes"), "must be one of: true, false", ""),
        ("core/v1:ConfigMapPatch", {"kind": "ConfigMap"}, "a patch needs the metadata.name", ""),
        ("core/v1:ConfigMapList", {"items": [{}]}, "items[0]: an item of a list needs a metadata.name", ""),
        ("core/v1:ConfigMapList", {"items": [{"metadata": {"name": "a"}}] * 2}, "a is in the list twice", ""),
        ("core/v1:ConfigMapList", {"items": ["a"]}, "items must be a list of objects", ""),
        ("apps:Deployment", {}, "is not a Kubernetes type", "kubernetes:apps/v1:Deployment"),
    ],
)
async def test_a_mistake_is_found_before_any_write_and_put_in_plain_words(kube, type_, inputs, message, hint):
    with pytest.raises(StackdeckError) as refusal:
        await kube.preview(type_, inputs)

    found = refusal.value.diagnostic
    assert message in found.message
    assert hint in found.hint
    assert not re.search(r"typed patch|valueUnstructured|&\{", found.message)
    assert len(found.message) < 500


async def test_a_resources_name_with_a_slash_needs_a_name_for_its_object(kube):
    with pytest.raises(StackdeckError, match="a name with a slash"):
        await kube.declare(MAP, {}, name="team/web")

    assert (await kube.create(MAP, {"metadata": {"name": "web"}}, name="team/web")).id.endswith("/web")


async def test_a_replacement_under_the_same_name_is_checked_before_the_old_object_goes(kube):
    inputs = workload() | {"metadata": NO_WAIT | {"name": "fixed"}}
    await kube.create(DEPLOYMENT, inputs)

    assert not (await kube.provider.preview(await kube.declare(DEPLOYMENT, inputs), None, vacated=True)).notes
    with pytest.raises(StackdeckError, match=r"spec\.replicas: Invalid value"):
        await kube.provider.preview(
            await kube.declare(DEPLOYMENT, inputs | workload(replicas=-1)), None, vacated=True
        )
