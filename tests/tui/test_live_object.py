"""Merged logs, the YAML and Status pages, and port forwards, on the simulated node."""

import base64
import json
import socket

import pytest
import yaml
from textual.events import MouseScrollUp

from engine.model.redaction import Redactor
from engine.model.values import Secret
from engine.providers.kubernetes.live import usage
from engine.providers.kubernetes.live.body import shown_body
from tests.support.accounts import act_as_watcher
from tests.support.cluster import wait_for
from tui.views.live_yaml import yaml_lines, yaml_text
from tui.views.text import key_of

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
SITE = """
within = pulumi.ResourceOptions(parent=pulumi.ComponentResource("shop:index:Site", "site"))
labels = {"app": "web"}
resources = {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}}
ports = [{"name": "http", "container_port": 8080}, {"container_port": 53, "protocol": "UDP"}]
containers = [
    {"name": "app", "image": "app:1", "resources": resources, "ports": ports},
    {"name": "proxy", "image": "proxy:1", "resources": resources},
]
template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
spec = {"replicas": 2, "selector": {"match_labels": labels}, "template": template}
k8s.apps.v1.Deployment("web", within, metadata={"name": "web"}, spec=spec)
"""


async def test_a_components_log_has_every_container_and_keeps_those_of_a_deleted_pod(
    shop, cluster, workbench
):
    def labels():
        return {f"web…{each['metadata']['name'][-5:]}" for each in cluster.items(shop.path("pods"))}

    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("site")
        await driver.open_tab("Logs")
        await driver.press(*"/starting", "enter")
        first = labels()
        await driver.see(
            "4 containers of 2 pods", *(f"{each}/proxy [simulated] starting proxy" for each in first)
        )

        cluster.delete(shop.path("pods", cluster.items(shop.path("pods"))[0]["metadata"]["name"]))
        await driver.see("6 lines", "4 containers of 2 pods")
        assert [driver.text.count(f"{each}/app ") for each in first | labels()] == [1, 1, 1]

        await driver.press("c")
        await driver.see(" / app · c next of 4", "starting app:1", without="starting proxy")
        await driver.press("escape", "t", "W")
        await driver.see("the sandbox runs no containers, …")


async def test_scrolling_a_log_up_pauses_it(shop, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop, size=(80, 24)) as driver:
        await driver.see("no changes")
        await driver.press("2")
        await driver.open_tab("Logs")
        await driver.see("still running")

        await driver.press("tab", "home")
        await driver.see("paused at 1 of", " new ", "the sandbox runs no", without="still running")
        await driver.press("end")
        await driver.see("still running", without="paused")
        driver.app.post_message(MouseScrollUp(None, 20, 18, 0, 0, 0, False, False, False))
        await driver.see("paused at")


async def test_the_status_has_conditions_and_with_a_metrics_api_usage(shop, cluster, workbench, monkeypatch):
    monkeypatch.setattr(usage, "POLL_SECONDS", 0.2)
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("Deployment")
        await driver.see("Available    True    just now  MinimumReplicasAvailable", without="CPU")

        # A custom resource stands in for metrics-server, which has no containers to measure here.
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": "metrics.k8s.io",
            "scope": "Namespaced",
            "names": {"kind": "PodMetrics", "plural": "pods"},
            "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
        }
        metadata = {
            "name": "pods.metrics.k8s.io",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        }
        cluster.create(DEFINITIONS, {"metadata": metadata, "spec": spec})
        try:
            wait_for(
                lambda: cluster.get(shop.path("pods", group="metrics.k8s.io/v1beta1")), "the metrics API"
            )
            for pod in cluster.items(shop.path("pods")):
                sample = {
                    "apiVersion": "metrics.k8s.io/v1beta1",
                    "kind": "PodMetrics",
                    "metadata": {key: pod["metadata"][key] for key in ("name", "labels")},
                    "containers": [{"usage": {"cpu": "3000000n", "memory": "32768Ki"}}] * 2,
                }
                cluster.create(shop.path("pods", group="metrics.k8s.io/v1beta1"), sample)
            await driver.see("CPU     12m    400m     none", "memory  128Mi  256Mi    512Mi  25% of limit")
            await driver.go_to("Pod")
            await driver.see("CPU     6m    200m     none")

            act_as_watcher(cluster, shop.namespace)
            live = shop.stack.live(lambda: None)
            await live.sync()
            web = next(each.urn for each in shop.stack.snapshot().records if each.urn.name == "web")
            await driver.until(lambda: any(each.containers for each in live.live_snapshot().family(web)))
            answers = live.usage(web)
            assert await anext(answers) is None
            assert "you may not read CPU and memory" in await anext(answers)
            await live.close()
        finally:
            cluster.delete(f"{DEFINITIONS}/pods.metrics.k8s.io")


async def test_the_yaml_is_the_servers_object_and_is_copied(shop, cluster, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("Deployment")
        await driver.open_tab("YAML")
        await driver.see("apiVersion: apps/v1")
        await driver.press("y")
        await driver.see("Copied the YAML")

        stored = cluster.get(shop.path("deployments", "web", "apps/v1"))
        del stored["metadata"]["managedFields"]
        assert yaml.safe_load(driver.app.clipboard) == stored


@pytest.mark.quick
def test_a_secret_that_is_not_in_the_state_is_masked_also_in_its_annotations():
    data = {"key": base64.b64encode(b"swordfish").decode()}
    annotations = {LAST_APPLIED: json.dumps({"stringData": {"key": "earlier"}}), "copy": json.dumps(data)}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"annotations": annotations}, "data": data}

    body = shown_body(secret, None, Redactor())

    assert body["data"] == "[secret]"
    assert body["metadata"]["annotations"] == {
        LAST_APPLIED: '{"stringData":"[secret]"}\n',
        "copy": '{"key": "[secret]"}',
    }


@pytest.mark.quick
def test_a_known_secret_is_masked_in_the_last_applied_annotation_however_it_is_escaped():
    (redactor := Redactor()).learn(Secret("sword<fish"))
    metadata = {"annotations": {LAST_APPLIED: '{"args":["sword\\u003cfish"]}'}}

    body = shown_body({"apiVersion": "v1", "kind": "Pod", "metadata": metadata}, None, redactor)

    assert body["metadata"]["annotations"][LAST_APPLIED] == '{"args":["[secret]"]}\n'


@pytest.mark.quick
def test_yaml_quotes_what_kubernetes_would_read_as_another_type_and_knows_each_fields_path():
    body = {"data": {"a": "y", "b": "1e3", "c": "x: 1\n\x1b", "d": "x: 1\ny\n"}, "list": [{"e": "10.0.0.1"}]}

    assert yaml.safe_load(yaml_text(body)) == body
    assert [(each.plain, key_of(each)) for each in yaml_lines(body)] == [
        ("data:", ("data",)),
        ('  a: "y"', ("data", "a")),
        ('  b: "1e3"', ("data", "b")),
        ('  c: "x: 1\\n\\e"', ("data", "c")),
        ("  d: |", ("data", "d")),
        ("    x: 1", None),
        ("    y", None),
        ("list:", ("list",)),
        ("- e: 10.0.0.1", ("list", 0, "e")),
    ]


async def test_a_forward_is_checked_listed_with_its_error_and_stopped(shop, workbench):
    async def submit(port, local_port):
        await driver.press("tab", "backspace", *port, "enter", "backspace", *local_port, "enter")

    shop.write(SITE)
    await shop.up()
    async with workbench(shop, size=(180, 40)) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.see_row("Pod", "Running")
        await driver.go_to("Deployment")
        await driver.press("o")
        await driver.see("Its ports: 8080 http, 53 (UDP)")
        await driver.press("tab")
        with socket.create_server(("127.0.0.1", 0)) as busy:
            await submit("http", str(busy.getsockname()[1]))
            await driver.see("is in use")
        await submit("http", "70000")
        await driver.see('from 1 to 65535, not "70000"')
        await submit("53", "")
        await driver.see("the port 53 is UDP")
        await submit("http", "")
        await driver.see("→ Deployment web:8080")

        address = "127.0.0.1", driver.model.live_snapshot.forwards[0].local_port
        with socket.create_connection(address):
            await driver.see("the sandbox runs no containers")
        await driver.press("O")
        await driver.see("d stop it")
        await driver.press("d")
        await driver.see("Stopped forwarding", without="→ Deployment")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)


async def test_what_rbac_denies_is_said_plainly(shop, cluster, workbench):
    shop.write(SITE)
    await shop.up()
    act_as_watcher(cluster, shop.namespace)
    async with workbench(shop, size=(260, 40)) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("Pod")
        await driver.open_tab("Logs")
        await driver.see(f'you may not read logs in the namespace "{shop.namespace}"')

        await driver.press("o", "enter", "enter")
        await driver.see("you may not forward ports in the namespace")
        assert not driver.model.live_snapshot.forwards
