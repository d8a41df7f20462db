"""Edits that the server treats in a way of its own: the plan says what it will do, and one update does it."""

import uuid
from contextlib import contextmanager

import pytest

from tests.e2e.kubernetes.helpers import deployment, objects, refusal, step_of, uids, write
from tests.providers.kubernetes.samples import definition
from tests.support.cluster import ClusterError, wait_for
from tests.support.projects import changes

ADMISSION = "/apis/admissionregistration.k8s.io/v1"


@contextmanager
def policy(cluster, namespace: str, expression: str, message: str):
    """A ValidatingAdmissionPolicy for updates of that namespace's ConfigMaps."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]}
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    spec = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": selector},
        "validations": [{"expression": expression, "message": message}],
    }
    binding = {"policyName": namespace, "validationActions": ["Deny"]}
    paths = f"{ADMISSION}/validatingadmissionpolicies", f"{ADMISSION}/validatingadmissionpolicybindings"
    for path, body in zip(paths, (spec, binding), strict=True):
        cluster.create(path, {"metadata": {"name": namespace}, "spec": body})
    try:
        yield
    finally:
        for path in paths:
            cluster.delete(f"{path}/{namespace}")


async def test_a_policys_refusal_is_an_error_in_its_own_words(shop, cluster):
    write(shop, 'ConfigMap("a", metadata={"name": "a", "labels": {"team": "x"}})')
    await shop.up()
    shop.edit('"x"', '"y"')

    def is_enforced():
        try:
            cluster.patch(shop.path("configmaps", "a"), {})
        except ClusterError:
            return True

    with policy(cluster, shop.namespace, "false", "the team label is immutable"):
        wait_for(is_enforced, "the policy")
        assert "denied request: the team label is immutable" in await refusal(shop)


async def test_a_crds_rule_refuses_the_edit_and_names_the_flag(shop, cluster):
    crd, type_ = definition()
    rule = {"rule": "self == oldSelf", "message": "engine is immutable"}
    spec = {
        "type": "object",
        "properties": {"engine": {"type": "string", "x_kubernetes_validations": [rule]}},
    }
    crd["spec"]["versions"][0]["schema"] = {
        "openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}
    }
    version = type_.partition(":")[0]
    write(
        shop,
        f"""
        k8s.apiextensions.v1.CustomResourceDefinition("widgets", **{crd!r})
        k8s.apiextensions.CustomResource("db", "{version}", "Widget", metadata={{"name": "db"}}, spec={{"engine": "a"}})
        """,
    )
    await shop.up()
    shop.edit('"engine": "a"', '"engine": "b"')

    words = await refusal(shop)
    assert "engine is immutable" in words
    assert f"--replace {shop.urn(type_, 'db')}" in words

    await shop.up(replaces=(shop.urn(type_, "db"),))
    assert cluster.get(shop.path("widgets", "db", version))["spec"] == {"engine": "b"}


async def test_a_service_that_stops_being_headless_is_replaced(shop, cluster):
    write(
        shop, 'Service("db", metadata={"name": "db"}, spec={"cluster_ip": "None", "ports": [{"port": 80}]})'
    )
    await shop.up()
    shop.edit('"cluster_ip": "None", ', "")

    assert step_of(await shop.preview(), "db").reasons == ("spec.clusterIP",)
    await shop.up()
    assert objects(shop, cluster, "services")["db"]["spec"]["clusterIP"] != "None"


@pytest.mark.parametrize(
    ("kind", "field", "strategy"),
    [("Deployment", "strategy", "Recreate"), ("StatefulSet", "updateStrategy", "OnDelete")],
)
async def test_a_default_does_not_block_a_change_of_strategy(shop, cluster, kind, field, strategy):
    write(shop, f'k8s.apps.v1.{kind}("web", metadata={{"name": "web"}}, spec=pods(replicas=0) | {{}})')
    await shop.up()
    before = uids(shop, cluster, f"{kind.lower()}s", "apps/v1")
    shop.edit("| {}", f'| {{"{field}": {{"type": "{strategy}"}}}}')

    await shop.up()

    live = cluster.get(shop.path(f"{kind.lower()}s", "web", "apps/v1"))
    assert (live["spec"][field], live["metadata"]["uid"]) == ({"type": strategy}, before["web"])
    plan = await shop.preview()
    assert (changes(plan), plan.drift) == ({}, ())


async def test_a_service_account_that_is_removed_from_a_pod_is_gone(shop, cluster):
    write(
        shop,
        """
        spec = pods(replicas=0)
        spec["template"]["spec"]["service_account_name"] = "admin"
        Deployment("web", spec=spec)
        """,
    )
    await shop.up()
    shop.edit('"admin"', "None")

    await shop.up()

    assert not deployment(shop, cluster)["spec"]["template"]["spec"].keys() & {
        "serviceAccount",
        "serviceAccountName",
    }


async def test_an_empty_placeholder_yields_to_its_controller(shop, cluster):
    name, roles = f"role-{uuid.uuid4().hex[:8]}", "/apis/rbac.authorization.k8s.io/v1/clusterroles"
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    write(
        shop,
        f"""
        k8s.rbac.v1.ClusterRole(
            "all", metadata={{"name": "{name}", "labels": {{"v": "1"}}}}, rules=[],
            aggregation_rule={{"cluster_role_selectors": [{{"match_labels": {{"in": "{name}"}}}}]}},
        )
        """,
    )
    await shop.up()
    cluster.create(roles, {"metadata": {"name": f"{name}-part", "labels": {"in": name}}, "rules": rules})
    wait_for(lambda: cluster.get(f"{roles}/{name}").get("rules"), "the aggregation")
    assert not (await shop.preview()).drift
    assert changes(await shop.preview(refresh=True)) == {}

    shop.edit('"v": "1"', '"v": "2"')
    await shop.up()

    live = cluster.get(f"{roles}/{name}")
    assert (live["metadata"]["labels"], live["rules"]) == ({"v": "2"}, rules)


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (
            'Deployment("web", spec=pods(env=[{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]))',
            'the container "main" sets the variable "A" twice\nRemove one',
        ),
        (
            'k8s.apiextensions.CustomResource("a", "v1", "Configmap")',
            'no kind Configmap in v1\nDid you mean "ConfigMap"?',
        ),
        ('k8s.apiextensions.CustomResource("a", "apps/v1", "Deploymnet")', 'Did you mean "Deployment"?'),
        (
            'k8s.apiextensions.CustomResource("a", "batch/v1beta1", "CronJob")',
            "Use the API version batch/v1.",
        ),
    ],
)
async def test_a_common_mistake_is_refused_in_the_preview(shop, program, words):
    write(shop, program)
    assert words in await refusal(shop)


async def test_a_kind_is_spelt_as_the_same_plans_crd_spells_it(shop):
    crd, type_ = definition()
    write(
        shop,
        f"""
        k8s.apiextensions.v1.CustomResourceDefinition("widgets", **{crd!r})
        k8s.apiextensions.CustomResource("one", "{type_.partition(":")[0]}", "widget")
        """,
    )
    assert 'Did you mean "Widget"?' in await refusal(shop)


async def test_a_result_that_contradicts_the_dry_run_fails_its_step(shop, cluster):
    write(shop, 'ConfigMap("a", metadata={"name": "a"}, data={"kept": "1", "dropped": "1"})')
    await shop.up()
    shop.edit(', "dropped": "1"', "")
    plan = await shop.preview()
    theirs = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"dropped": "1"}}
    cluster.apply(shop.path("configmaps", "a"), theirs, manager="operator")

    report = await shop.stack.apply(plan)

    [error] = report.diagnostics
    assert error.message == "the server stored other values than the plan showed, in data.dropped"
    assert not report.update.succeeded
