"""The workloads that keep the old values of a ConfigMap or Secret."""

from dataclasses import replace

import pytest

from engine.model.parts import PARTS, Part
from engine.model.plan import Op
from engine.model.record import ProviderRef
from engine.model.urn import Urn
from engine.model.values import UNKNOWN, Secret
from tests.review.samples import CONFIG_MAP, DEPLOYMENT, app, review, said, step, workload

EDIT = step(CONFIG_MAP, "settings", {"data": {"a": "1", "b": "1"}}, {"data": {"a": "2", "b": "1"}})
ALL_KEYS = workload(app(envFrom=[{"configMapRef": {"name": "settings"}}]))


def from_key(key, name="settings"):
    return workload(app(env=[{"name": "A", "valueFrom": {"configMapKeyRef": {"name": name, "key": key}}}]))


def mounting(source, **mount):
    return workload(app(volumeMounts=[{"name": "v", **mount}]), volumes=[{"name": "v", **source}])


def same(body, name="web"):
    return step(DEPLOYMENT, name, body, body)


def with_records(each, **fields):
    return replace(each, old=replace(each.old, **fields), new=replace(each.new, **fields))


def stale(*steps):
    return [urn.name for urn in review(steps).effect.stale]


@pytest.mark.parametrize(
    ("body", "is_stale"),
    [
        (ALL_KEYS, True),
        (from_key("a"), True),
        (from_key(Secret("a")), True),
        (mounting({"configMap": {"name": "settings"}}, subPath="a"), True),
        (mounting({"projected": {"sources": [{"configMap": {"name": "settings"}}]}}), True),
        (from_key("b"), False),
        (from_key("a", name="other"), False),
        (mounting({"secret": {"secretName": "settings"}}), False),
        (mounting({"configMap": {"name": "settings", "items": [{"key": "b"}]}}), False),
        (workload(app(env=UNKNOWN, envFrom=[UNKNOWN], volumeMounts=None), volumes=UNKNOWN), False),
        ({"spec": ALL_KEYS["spec"] | {"replicas": 0}}, False),
    ],
)
def test_a_workload_is_stale_if_it_reads_a_changed_key(body, is_stale):
    assert stale(EDIT, same(body)) == (["web"] if is_stale else [])


def test_one_that_gets_new_pods_is_not_named():
    other_image = workload(app("shop/app:2", envFrom=[{"configMapRef": {"name": "settings"}}]))
    steps = [
        EDIT,
        step(DEPLOYMENT, "rolled", ALL_KEYS, other_image),
        step(DEPLOYMENT, "created", None, ALL_KEYS),
        step(DEPLOYMENT, "deleted", ALL_KEYS, None),
        step(DEPLOYMENT, "paused", ALL_KEYS, {"spec": other_image["spec"] | {"paused": True}}),
        step(DEPLOYMENT, "scaled", ALL_KEYS, {"spec": ALL_KEYS["spec"] | {"replicas": 2}}),
    ]

    assert said(steps)[-1] == 'May keep the old values until restarted: Deployment "paused", "scaled"'


def test_only_a_change_of_data_under_the_same_name_counts():
    replaced = replace(EDIT, op=Op.REPLACE)
    labelled = step(CONFIG_MAP, "settings", {}, {"metadata": {"labels": {"a": "b"}}})

    assert stale(replaced, same(ALL_KEYS)) == ["web"]
    assert stale(replace(replaced, old=replace(EDIT.old, id="earlier")), same(ALL_KEYS)) == []
    assert stale(labelled, same(ALL_KEYS)) == []


def test_the_same_name_in_another_namespace_or_cluster_is_another_object():
    def on(cluster, each):
        provider = ProviderRef(Urn.of("dev", "shop", "pulumi:providers:kubernetes", cluster), cluster)
        return with_records(each, provider=provider)

    twin = with_records(step(CONFIG_MAP, "twin", {}, {}), id="settings")

    assert stale(EDIT, with_records(same(ALL_KEYS), id="other/web")) == []
    assert stale(on("eu", EDIT), on("us", same(ALL_KEYS))) == ["web"]
    assert stale(on("eu", EDIT), on("us", twin), on("us", same(ALL_KEYS))) == []


def test_a_workload_in_a_release_that_reads_its_secret_is_named():
    def parts(password):
        secret = Part("kubernetes:core/v1:Secret", "ns/login", {"stringData": {"password": Secret(password)}})
        web = Part(DEPLOYMENT, "ns/web", workload(app(envFrom=[{"secretRef": {"name": "login"}}])))
        return {PARTS: [secret.as_value(), web.as_value()]}

    release = step("kubernetes:helm.sh/v3:Release", "site", {"version": "1"}, {"version": "2"})
    old, new = replace(release.old, outputs=parts("a")), replace(release.new, outputs=parts("b"))

    assert stale(replace(release, old=old, new=new)) == ["site:ns/web"]
