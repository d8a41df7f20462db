"""What counts as a change, and which changes force a replacement."""

import asyncio
from dataclasses import replace

import pytest

from engine.model.errors import StackdeckError
from engine.model.paths import parse_path, with_value
from engine.model.values import ABSENT, UNKNOWN, Secret, reveal
from tests.providers.kubernetes.samples import NO_WAIT, binding, claim, definition, job, workload
from tests.support.cluster import wait_for

CRD = "apiextensions.k8s.io/v1:CustomResourceDefinition"
BINDING = "rbac.authorization.k8s.io/v1:RoleBinding"
DEPLOYMENT, MAP, SECRET = "apps/v1:Deployment", "core/v1:ConfigMap", "core/v1:Secret"
CONTAINER = "spec.template.spec.containers[0]"
UNTIDY = workload(
    resources={"requests": {"memory": "2048Mi", "cpu": 0.5}, "limits": {"cpu": "1000m"}},
    env=[
        {"name": "B", "value": ""},
        {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ],
    ports=[{"containerPort": 81}, {"containerPort": 80, "hostPort": 0}],
    args=[],
    stdin=False,
    securityContext={},
)


def changed(inputs, path, value):
    return with_value(inputs, parse_path(path), value)


@pytest.mark.parametrize(
    ("type_", "inputs"),
    [
        (DEPLOYMENT, changed(UNTIDY, "spec.template.spec.volumes", [])),
        (
            "apps/v1:StatefulSet",
            changed(workload(), "spec.volumeClaimTemplates", [claim("1024Mi") | {"metadata": {"name": "d"}}]),
        ),
        (
            "core/v1:Pod",
            {
                "spec": UNTIDY["spec"]["template"]["spec"]
                | {"tolerations": [{"key": "a", "operator": "Exists"}]}
            },
        ),
        (
            "core/v1:Service",
            {"spec": {"type": "NodePort", "clusterIP": "", "ports": [{"port": 80, "targetPort": 0}]}},
        ),
        ("core/v1:PersistentVolumeClaim", claim("0.5Gi")),
        ("core/v1:ResourceQuota", {"spec": {"hard": {"pods": 10, "limits.memory": "1024Mi"}}}),
        (SECRET, {"stringData": {"a": "1", "empty": ""}, "data": {"b": "Mg=="}}),
        (MAP, {"data": {}, "metadata": {"labels": {}, "creationTimestamp": "2020-01-01T00:00:00Z"}}),
        (BINDING, binding("view", "zoe", "al")),
        ("batch/v1:Job", job()),
        (CRD, definition()[0]),
    ],
)
async def test_what_the_server_defaults_or_respells_is_no_change_even_after_a_refresh(kube, type_, inputs):
    made = await kube.create(type_, inputs)
    assert not (await kube.diff(made, inputs)).changed

    refreshed = await kube.refresh(await kube.refresh(made))

    assert refreshed.inputs == made.inputs
    assert not (await kube.diff(refreshed, inputs)).changed


async def test_another_spelling_of_the_same_value_is_no_change(kube):
    inputs = UNTIDY | {"metadata": NO_WAIT}
    made = await kube.create(DEPLOYMENT, inputs)

    for path, value in [
        (f"{CONTAINER}.resources.requests.memory", "2Gi"),
        (f"{CONTAINER}.resources.requests.cpu", "500m"),
        (f"{CONTAINER}.args", ABSENT),
        (f"{CONTAINER}.stdin", ABSENT),
        ("spec.template.spec.volumes", []),
    ]:
        assert not (await kube.diff(made, changed(inputs, path, value))).changed, path
    for path, value in [
        (f"{CONTAINER}.resources.requests.memory", "2G"),
        ("spec.template.spec.automountServiceAccountToken", False),
    ]:
        assert (await kube.diff(made, changed(inputs, path, value))).changed == (parse_path(path),)


@pytest.mark.parametrize(
    "write",
    [
        {"metadata": {"annotations": {"example.com/revision": "2"}}},
        {"metadata": {"labels": {"seen": "yes"}}},
        {"spec": {"minReadySeconds": 5}},
        {"spec": {"template": {"metadata": {"annotations": {"example.com/restartedAt": "noon"}}}}},
    ],
)
async def test_what_others_wrote_elsewhere_in_the_object_makes_no_change_of_a_spelling(kube, cluster, write):
    inputs = UNTIDY | {"metadata": NO_WAIT}
    made = await kube.create(DEPLOYMENT, inputs)
    cluster.patch(kube.path(made), write)

    for path, value in (f"{CONTAINER}.stdin", ABSENT), ("spec.template.spec.hostNetwork", False):
        assert not (await kube.diff(made, changed(inputs, path, value))).changed, path
    path = f"{CONTAINER}.securityContext.allowPrivilegeEscalation"
    assert (await kube.diff(made, changed(inputs, path, False))).changed == (parse_path(path),)


async def test_a_false_that_matters_is_a_change_though_the_server_has_its_entry_further_down(kube, cluster):
    inputs = UNTIDY | {"metadata": NO_WAIT}
    made = await kube.create(DEPLOYMENT, inputs)
    ours = cluster.get(kube.path(made))["spec"]["template"]["spec"]["containers"]
    containers = [{"name": "sidecar", "image": "proxy"}, *ours]
    cluster.patch(kube.path(made), {"spec": {"template": {"spec": {"containers": containers}}}})
    made = await kube.refresh(made)

    path = f"{CONTAINER}.securityContext.allowPrivilegeEscalation"
    assert (await kube.diff(made, changed(inputs, path, False))).changed == (parse_path(path),)


async def test_a_dropped_false_is_a_change_where_the_state_lacks_the_servers_answer(kube):
    path = "spec.template.spec.automountServiceAccountToken"
    inputs = UNTIDY | {"metadata": NO_WAIT}
    made = await kube.create(DEPLOYMENT, changed(inputs, path, False))
    bare = replace(made, outputs={"__fieldManager": made.outputs["__fieldManager"]})

    assert (await kube.diff(bare, inputs)).changed == (parse_path(path),)


async def test_a_custom_resource_gets_none_of_the_rules_of_a_built_in_kind_of_its_name(kube):
    crd, type_ = definition("Secret")
    await kube.create(CRD, crd)
    inputs = {"spec": {"default": {"version": "1.10"}, "allow": []}, "data": {"a": "1"}}
    made = await kube.create(type_, inputs)

    for path, value in ("spec.default.version", "1.1"), ("spec.allow", ABSENT), ("data.a", "2"):
        diff = await kube.diff(made, changed(inputs, path, value))
        assert (diff.changed, diff.replaces) == ((parse_path(path),), ()), path


@pytest.mark.parametrize(
    ("type_", "inputs", "path", "value"),
    [
        (
            DEPLOYMENT,
            changed(workload(), "spec.template.metadata.labels.tier", "a"),
            "spec.selector.matchLabels.tier",
            "a",
        ),
        ("apps/v1:StatefulSet", changed(workload(), "spec.serviceName", "a"), "spec.serviceName", "b"),
        ("batch/v1:Job", job(), f"{CONTAINER}.image", "other"),
        ("core/v1:Pod", {"spec": job()["spec"]["template"]["spec"]}, "spec.containers[0].workingDir", "/a"),
        ("core/v1:Service", {"spec": {"ports": [{"port": 80}]}}, "spec.clusterIP", "None"),
        ("core/v1:PersistentVolumeClaim", claim(), "spec.accessModes[0]", "ReadWriteMany"),
        (SECRET, {"type": "a/b"}, "type", "a/c"),
        (MAP, {"immutable": True, "data": {"a": "1"}}, "data.a", "2"),
        (MAP, {"immutable": True}, "immutable", False),
        (BINDING, binding("view", "al"), "roleRef.name", "edit"),
    ],
)
async def test_an_immutable_field_forces_a_replacement_and_is_named(kube, type_, inputs, path, value):
    inputs = inputs | {"metadata": NO_WAIT | {"name": "fixed"}}
    made = await kube.create(type_, inputs)

    diff = await kube.diff(made, changed(inputs, path, value))

    assert (diff.replaces, diff.uncertain, diff.delete_first) == ((path,), False, True)


async def test_a_new_name_or_namespace_is_created_before_the_old_one_goes(kube):
    made = await kube.create(MAP, {"metadata": {"name": "fixed"}})

    for metadata in {"name": "other"}, {"name": "fixed", "namespace": "default"}, {}:
        diff = await kube.diff(made, {"metadata": metadata})
        assert diff.replaces
        assert not diff.delete_first


async def test_an_unknown_value_may_replace_only_where_a_known_one_could(kube):
    inputs = workload() | {"metadata": NO_WAIT}
    made = await kube.create(DEPLOYMENT, inputs)

    image = await kube.diff(made, changed(inputs, f"{CONTAINER}.image", UNKNOWN))
    selector = await kube.diff(made, changed(inputs, "spec.selector.matchLabels.app", UNKNOWN))

    assert (image.replaces, len(image.changed)) == ((), 1)
    assert (selector.replaces, selector.uncertain) == (("spec.selector.matchLabels.app",), True)


@pytest.mark.parametrize(("type_", "key"), [(MAP, "data"), (SECRET, "stringData")])
async def test_new_data_replaces_a_generated_name_and_updates_a_fixed_one(kube, connect, cluster, type_, key):
    fixed = {"metadata": {"name": "fixed"}}
    generated, named = [await kube.create(type_, each | {key: {"a": "1", "b": "2"}}) for each in ({}, fixed)]
    lenient = connect(
        kubeconfig=str(cluster.kubeconfig),
        namespace=kube.namespace,
        enableConfigMapMutable="true",
        enableSecretMutable="true",
    )
    new = {key: {"a": "1"}}

    assert (await kube.diff(generated, new)).replaces == ("data.b",)
    assert (await lenient.diff(generated, new)).replaces == ()
    in_place = await kube.diff(named, fixed | new)
    assert in_place.replaces == ()
    await kube.update(named, fixed | new)
    assert cluster.get(kube.path(named))["data"].keys() == {"a"}


async def test_a_value_that_only_becomes_secret_replaces_nothing(kube):
    made = await kube.create(MAP, {"data": {"a": "hunter22"}})

    assert (await kube.diff(made, {"data": {"a": Secret("hunter22")}})).replaces == ()
    assert "hunter22" not in repr((await kube.update(made, {"data": {"a": Secret("hunter22")}})).outputs)


async def test_a_change_by_hand_is_taken_back_once_a_refresh_has_shown_it(kube, cluster):
    made = await kube.create(DEPLOYMENT, workload())
    cluster.patch(f"{kube.path(made)}/scale", {"spec": {"replicas": 5}}, manager="kubectl")

    with pytest.raises(StackdeckError, match=r"spec\.replicas is managed by kubectl"):
        await kube.diff(made, changed(workload(), "spec.replicas", 2))
    refreshed = await kube.refresh(made)
    assert refreshed.inputs["spec"]["replicas"] == 5
    assert (await kube.diff(refreshed, workload())).changed == (("spec", "replicas"),)
    await kube.update(refreshed, workload())
    assert cluster.get(kube.path(made))["spec"]["replicas"] == 1


async def test_an_autoscalers_count_is_never_reset_unless_forced(kube, cluster):
    inputs = workload() | {"metadata": NO_WAIT}
    made = await kube.create(DEPLOYMENT, inputs)
    cluster.patch(f"{kube.path(made)}/scale", {"spec": {"replicas": 3}}, manager="kube-controller-manager")

    with pytest.raises(
        StackdeckError, match=r"spec\.replicas is managed by kube-controller-manager"
    ) as refusal:
        await kube.update(await kube.refresh(made), inputs)
    assert "remove the field" in refusal.value.diagnostic.hint

    yielded = await kube.update(made, changed(inputs, "spec.replicas", ABSENT))
    assert cluster.get(kube.path(made))["spec"]["replicas"] == yielded.outputs["spec"]["replicas"] == 3
    forced = await kube.update(
        yielded, changed(inputs, 'metadata.annotations["pulumi.com/patchForce"]', "true")
    )
    assert forced.outputs["spec"]["replicas"] == 1


async def test_an_addition_by_hand_is_refreshed_into_the_inputs_and_then_removed(kube, cluster):
    access = await kube.create(BINDING, binding("view", "al"))
    cluster.patch(kube.path(access), binding("view", "al", "mallory"), manager="kubectl-edit")
    inputs = workload(env=[{"name": "A", "value": "1"}]) | {"metadata": NO_WAIT | {"finalizers": ["a.b/c"]}}
    web = await kube.create(DEPLOYMENT, inputs)
    addition = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"labels": {"by": "hand"}, "finalizers": ["a.b/d"]},
        "spec": {"template": {"spec": {"containers": [{"name": "main", "env": [{"name": "B"}]}]}}},
    }
    cluster.apply(kube.path(web), addition, manager="kubectl")

    refreshed = await kube.refresh(web)
    assert len((await kube.diff(refreshed, inputs)).changed) == 3
    live = (await kube.update(refreshed, inputs)).outputs
    assert (live["metadata"].get("labels"), live["metadata"]["finalizers"]) == (None, ["a.b/c"])
    assert live["spec"]["template"]["spec"]["containers"][0]["env"] == [{"name": "A", "value": "1"}]
    drifted = await kube.refresh(access)
    assert (await kube.diff(drifted, binding("view", "al"))).changed == (("subjects", 1),)
    await kube.update(drifted, binding("view", "al"))
    assert [each["name"] for each in cluster.get(kube.path(access))["subjects"]] == ["al"]


async def test_a_dropped_field_that_someone_else_has_set_too_is_said_to_stay(kube, cluster):
    made = await kube.create(MAP, {"metadata": {"labels": {"shared": "1", "own": "1", "kept": "1"}}})
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"labels": {"shared": "1"}}}
    cluster.apply(kube.path(made), body, manager="helm")

    diff = await kube.diff(made, {"metadata": {"labels": {"kept": "1"}}})

    assert diff.notes == ("metadata.labels.shared stays, because helm has set it too",)


async def test_a_secrets_values_are_in_no_annotation_and_no_plain_output(kube, cluster):
    made = await kube.create(SECRET, {"stringData": {"password": "hunter22"}})
    assert cluster.get(kube.path(made))["metadata"]["annotations"] == {"pulumi.com/autonamed": "true"}
    copy = {"kubectl.kubernetes.io/last-applied-configuration": '{"stringData": {"password": "hunter22"}}'}
    cluster.patch(kube.path(made), {"metadata": {"annotations": copy}, "data": {"password": "bmV3ZXI="}})

    refreshed = await kube.refresh(made)

    assert reveal(refreshed.inputs["data"]) == {"password": "bmV3ZXI="}
    assert not any(word in repr(refreshed) for word in ("hunter22", "aHVudGVyMjI", "bmV3ZXI"))


async def test_a_kind_that_was_removed_is_looked_up_again(kube, cluster):
    crd, type_ = definition()
    made = await kube.create(CRD, crd)
    widget = await kube.create(type_, {})
    await kube.provider.delete(made, kube)
    await asyncio.to_thread(
        wait_for, lambda: not cluster.get(f"/apis/{type_.split(':')[0]}"), "the kind to go"
    )
    kube.provider.forget()

    assert await kube.refresh(widget) is None
    assert (await kube.preview(type_, {})).lacks.description.startswith("the kind Widget")
