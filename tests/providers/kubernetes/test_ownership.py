"""Fields that others manage, objects that Pulumi made, and what a change in place doesn't reach."""

import json
import re
from dataclasses import replace

import pytest

from engine.model.errors import StackdeckError
from tests.providers.kubernetes.samples import NO_WAIT, annotated, named, template, workload

DEPLOYMENT, MAP = "apps/v1:Deployment", "core/v1:ConfigMap"


def idle(replicas=1, **container):
    inputs = workload(replicas=replicas, **container) | {"metadata": NO_WAIT | {"name": "web"}}
    if replicas is None:
        del inputs["spec"]["replicas"]
    return inputs


async def test_the_line_that_a_conflict_offers_yields_each_field_and_keeps_its_value(kube, cluster):
    def inputs(note):
        declared = idle(ports=[{"containerPort": 80, "name": "http"}], env=[{"name": "NOTE", "value": note}])
        declared["metadata"]["labels"] = {"a.b/c": "ours", "a": "ours"}
        return declared

    made = await kube.create(DEPLOYMENT, inputs("1"))
    container = {"name": "main", "image": "theirs", "ports": [{"containerPort": 80, "name": "theirs"}]}
    theirs = {
        "metadata": {"labels": {"a.b/c": "theirs"}},
        "spec": {"template": {"spec": {"containers": [container]}}},
    }
    cluster.apply(
        kube.path(made), {"apiVersion": "apps/v1", "kind": "Deployment", **theirs}, "flux", force=True
    )

    with pytest.raises(StackdeckError, match="are managed by flux") as refusal:
        await kube.diff(await kube.refresh(made), inputs("2"))
    assert "spec.template.spec.containers[main].image" in refusal.value.diagnostic.message
    offered = json.loads(re.search(r"ignore_changes=(\[.*\]), or", refusal.value.diagnostic.hint)[1])
    assert sorted(offered) == [
        'metadata.labels["a.b/c"]',
        "spec.template.spec.containers[0].image",
        "spec.template.spec.containers[0].ports[0].name",
    ]

    forced = annotated(inputs("2"), patchForce="true", skipAwait="true")
    for declared in inputs("2"), forced:
        live = (await kube.update(replace(made, ignore_changes=tuple(offered)), declared)).outputs
        [now] = live["spec"]["template"]["spec"]["containers"]
        assert (now["image"], now["ports"][0]["name"], now["env"][0]["value"]) == ("theirs", "theirs", "2")
        assert live["metadata"]["labels"] == {"a.b/c": "theirs", "a": "ours"}


async def test_a_count_that_the_program_lets_go_of_stays_for_an_autoscaler_and_else_is_said_to_fall(
    kube, cluster
):
    made = await kube.create(DEPLOYMENT, idle(3))
    assert "spec.replicas goes from 3 to its default of 1" in (await kube.notes(made, idle(None)))[0]
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    await kube.create(
        "autoscaling/v2:HorizontalPodAutoscaler",
        named("hpa", {"spec": {"scaleTargetRef": target, "maxReplicas": 9}}),
    )
    kube.provider.forget()

    assert await kube.notes(made, idle(None)) == ('spec.replicas stays at 3, for the autoscaler "hpa"',)
    updated = await kube.update(await kube.update(made, idle(None)), idle(None, image="newer"))

    assert updated.outputs["spec"]["replicas"] == 3
    assert (await kube.update(updated, idle(2))).outputs["spec"]["replicas"] == 2


async def test_an_update_that_takes_an_autoscalers_count_by_force_warns(kube, cluster, warnings):
    made = await kube.create(DEPLOYMENT, idle(0))
    cluster.patch(f"{kube.path(made)}/scale", {"spec": {"replicas": 1}}, "keda")

    with warnings.listening():
        await kube.update(made, annotated(idle(0), patchForce="true", skipAwait="true"))

    assert warnings.heard == ["takes spec.replicas from keda (an autoscaler), which set it to 1"]


async def test_an_object_is_told_by_its_group_kind_namespace_and_name_and_not_by_its_version(kube):
    async def identity(type_="autoscaling/v1:HorizontalPodAutoscaler", name="it", **metadata):
        return kube.provider.identity(await kube.declare(type_, named(name, **metadata)))

    assert await identity() == await identity("autoscaling/v2:HorizontalPodAutoscaler")
    others = [
        await identity("example.com/v1:HorizontalPodAutoscaler"),
        await identity("autoscaling/v1:Other"),
        await identity(namespace="other"),
        await identity(name="other"),
    ]
    assert len({await identity(), *others}) == 5


@pytest.mark.parametrize("manager", ["pulumi-kubernetes", "pulumi-resource-kubernetes"])
async def test_what_pulumi_created_without_an_apply_loses_just_the_fields_that_are_dropped(
    kube, cluster, manager
):
    def inputs(probe, env, **labels):
        declared = idle(0, livenessProbe=probe, env=[{"name": name, "value": "1"} for name in env])
        declared["metadata"]["labels"] = labels
        return declared

    first = inputs({"httpGet": {"port": 80}}, "AB", kept="1", dropped="1", later="1")
    first["spec"]["template"]["spec"]["containers"].append({"name": "sidecar", "image": "envoy"})
    old = await kube.declare(DEPLOYMENT, first)
    body = old.inputs | {
        "metadata": old.inputs["metadata"] | {"labels": first["metadata"]["labels"] | {"undeclared": "1"}}
    }
    live = cluster.create(f"{kube.path(old).removesuffix('/web')}?fieldManager={manager}", body)
    old = replace(old, outputs=old.outputs | live)
    assert not (await kube.diff(old, first)).changed

    second = inputs({"tcpSocket": {"port": 80}}, "B", kept="2", later="1")
    assert await kube.notes(old, second) == ()
    assert cluster.get(kube.path(old))["metadata"]["labels"]["dropped"]
    old = await kube.update(old, second)

    [container] = old.outputs["spec"]["template"]["spec"]["containers"]
    assert (container["env"], "httpGet" in container["livenessProbe"]) == (
        [{"name": "B", "value": "1"}],
        False,
    )
    third = await kube.update(old, inputs({"tcpSocket": {"port": 80}}, "B", kept="2"))
    assert third.outputs["metadata"]["labels"] == {"kept": "2", "undeclared": "1"}


async def test_a_change_in_place_names_the_workloads_that_it_does_not_reach(kube):
    def mounting(volume, **mount):
        inputs = workload(replicas=0, volumeMounts=[{"name": "v", "mountPath": "/v", **mount}])
        inputs["spec"]["template"]["spec"]["volumes"] = [{"name": "v", **volume}]
        return inputs

    def key(name):
        return workload(
            replicas=0, env=[{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "it", "key": name}}}]
        )

    users = {
        "all": workload(replicas=0, envFrom=[{"configMapRef": {"name": "it"}}]),
        "changed-key": key("a"),
        "other-key": key("b"),
        "files": mounting({"projected": {"sources": [{"configMap": {"name": "it"}}]}}),
        "one-file": mounting({"configMap": {"name": "it"}}, subPath="a"),
        "secret": mounting({"secret": {"secretName": "it"}}),
    }
    for name, inputs in users.items():
        await kube.create(DEPLOYMENT, annotated(named(name, inputs), skipAwait="true"))
    await kube.create(
        "core/v1:Pod",
        annotated(named("bare", template(envFrom=[{"secretRef": {"name": "it"}}])), skipAwait="true"),
    )
    settings = await kube.create(MAP, named("it", {"data": {"a": "1", "b": "1"}}))
    secret = await kube.create("core/v1:Secret", named("it", {"stringData": {"a": "1"}}))

    assert await kube.notes(settings, named("it", {"data": {"a": "2", "b": "1"}})) == (
        'changed in place: Deployment "all", Deployment "changed-key", Deployment "one-file" '
        "will keep the old values until restarted",
        'changed in place: Deployment "files" will get the new files, but may not read them until restarted',
    )
    stale, mounted = await kube.notes(secret, named("it", {"stringData": {"a": "2"}}))
    assert ('Pod "bare" will keep' in stale, 'Deployment "secret" will get' in mounted) == (True, True)


async def test_upsert_takes_over_an_object_and_says_so(connect, kube, cluster):
    theirs = cluster.create(
        f"/api/v1/namespaces/{kube.namespace}/configmaps", named("it", {"data": {"a": "1"}})
    )
    upserting = connect(
        kubeconfig=str(cluster.kubeconfig), namespace=kube.namespace, upsertExistingObjects="true"
    )

    assert "a later delete removes it" in (await upserting.preview(MAP, named("it"))).notes[0]
    with pytest.raises(StackdeckError, match=r"data\.a is managed by"):
        await upserting.create(MAP, named("it", {"data": {"a": "2"}}))
    made = await upserting.create(MAP, named("it", {"data": {"b": "1"}}))

    assert (made.outputs["metadata"]["uid"], made.outputs["data"]) == (
        theirs["metadata"]["uid"],
        {"a": "1", "b": "1"},
    )


async def test_a_name_from_generate_name_is_known_ahead_and_survives_updates(kube):
    inputs = {"metadata": {"generateName": "run-"}, "data": {"a": "1"}}
    new = await kube.declare(MAP, inputs)
    name = (await kube.provider.preview(new, None)).outputs["metadata"]["name"]
    made = replace(new, outputs=(await kube.provider.create(new, kube)).outputs)

    assert re.fullmatch(r"run-\w{5}", name)
    assert made.outputs["metadata"]["name"] == name
    assert not (await kube.diff(await kube.refresh(made), inputs)).changed
    labelled = await kube.update(made, inputs | {"metadata": {"generateName": "run-", "labels": {"a": "1"}}})
    assert labelled.outputs["metadata"]["uid"] == made.outputs["metadata"]["uid"]
    replaced = await kube.diff(made, inputs | {"data": {"a": "2"}})
    assert (replaced.replaces, replaced.delete_first) == (("data.a",), False)
    assert not (await kube.diff(made, named(name, inputs))).replaces
    assert (await kube.diff(made, named("other", inputs))).replaces == ("metadata.name",)
