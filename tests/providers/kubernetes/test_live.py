"""Watches of the real API server, and what is made of what they bring."""

from contextlib import aclosing

import pytest
import yaml

from engine.kube.client import KubeClient
from engine.kube.kubeconfig import load_access
from engine.kube.settings import KubeSettings
from engine.kube.streams import Streams
from engine.kube.watch import WatchedCollection
from engine.model.live import Health
from engine.model.logs import LogSource
from tests.support.cluster import until, wait_for
from tests.support.relay import Relay

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

WORKLOADS = """
def pod(app, image="nginx", **more):
    return {"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": app, "image": image}], **more}}

def replicated(app, image="nginx", **more):
    return {"selector": {"match_labels": {"app": app}}, "template": pod(app, image), **more}

def named(name):
    return {"name": name, "annotations": {"pulumi.com/skipAwait": "true"}}
"""


class CountingApi(KubeClient):
    lists = 0

    async def get(self, path, **query):
        found = await super().get(path, **query)
        self.lists += 1
        return found


@pytest.fixture
async def behind_a_relay(cluster, tmp_path):
    """Gives the relay, an API, and a way to mirror a collection through them."""
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    server, mirrors = config["clusters"][0]["cluster"], []
    async with Relay(int(server["server"].rpartition(":")[2])) as relay:
        server["server"] = f"https://127.0.0.1:{relay.port}"
        api = CountingApi(load_access(KubeSettings(tmp_path, kubeconfig=yaml.safe_dump(config))))

        async def mirror(path):
            mirrors.append(WatchedCollection(api, Streams(api.access), path, lambda: None))
            await until(lambda: mirrors[-1].listed)
            return mirrors[-1]

        yield relay, api, mirror
        for each in mirrors:
            await each.close()
        api.close()


def names(mirror):
    return {name for _, name in mirror.objects} - {"kube-root-ca.crt"}


async def test_a_dropped_watch_goes_on_where_it_was(behind_a_relay, cluster):
    relay, api, start = behind_a_relay
    path = f"/api/v1/namespaces/{cluster.namespace()}/configmaps"
    mirror = await start(path)
    cluster.create(path, {"metadata": {"name": "before"}})
    await until(lambda: names(mirror) == {"before"})

    relay.cut()
    await until(lambda: "was lost" in mirror.problem)
    cluster.delete(f"{path}/before")
    cluster.create(path, {"metadata": {"name": "meanwhile"}})
    relay.is_cut = False

    await until(lambda: names(mirror) == {"meanwhile"})
    assert (mirror.problem, api.lists) == ("", 1)


async def test_an_expired_version_brings_a_new_list(behind_a_relay, cluster):
    relay, api, start = behind_a_relay
    group = f"{cluster.namespace()}.example.com"
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"kind": "Toy", "plural": "toys"},
        "versions": [version],
    }
    cluster.create(DEFINITIONS, {"metadata": {"name": f"toys.{group}"}, "spec": spec})
    path = f"/apis/{group}/v1/toys"
    wait_for(lambda: cluster.get(path), "the kind to be served")

    def make(name):
        cluster.create(path, {"apiVersion": f"{group}/v1", "kind": "Toy", "metadata": {"name": name}})

    make("before")
    mirror = await start(path)
    relay.cut()
    cluster.delete(f"{path}/before")
    make("meanwhile")
    # A changed definition gets a new watch cache, which knows no earlier version.
    cluster.patch(f"{DEFINITIONS}/toys.{group}", {"spec": {"names": {"shortNames": [group.split(".")[0]]}}})
    wait_for(lambda: "shortNames" in cluster.get(f"/apis/{group}/v1")["resources"][0], "the new definition")
    relay.is_cut = False

    await until(lambda: names(mirror) == {"meanwhile"})
    assert api.lists == 2
    make("after")
    await until(lambda: names(mirror) == {"meanwhile", "after"} and not mirror.problem)
    cluster.delete(f"{DEFINITIONS}/toys.{group}")


@pytest.fixture
async def live(shop):
    view = shop.stack.live(lambda: None)
    yield view
    await view.close()


async def test_each_kind_of_workload_leads_to_its_pods(shop, live):
    shop.write(f"""{WORKLOADS}
k8s.apps.v1.Deployment("bad", metadata=named("bad"), spec=replicated("bad", "does-not-exist"))
k8s.apps.v1.StatefulSet("db", metadata=named("db"), spec=replicated("db", service_name="db", replicas=2))
k8s.apps.v1.DaemonSet("agent", metadata=named("agent"), spec=replicated("agent"))
k8s.batch.v1.Job("once", metadata=named("once"), spec={{"template": pod("once", restart_policy="Never")}})
""")
    await shop.up()
    assert await live.sync()

    def seen():
        live_snapshot = live.live_snapshot()
        return {
            each.name: [(member.kind, member.status) for member in live_snapshot.family(each.key)]
            for each in live_snapshot.objects.values()
            if each.owner is None
        }

    expected = {
        "bad": [("Deployment", "0/1 ready"), ("ReplicaSet", "0/1 ready"), ("Pod", "ImagePullBackOff")],
        "db": [("StatefulSet", "2/2 ready"), ("Pod", "Running"), ("Pod", "Running")],
        "agent": [("DaemonSet", "1/1 ready"), ("Pod", "Running")],
        "once": [("Job", "Complete"), ("Pod", "Completed")],
    }
    await until(lambda: seen() == expected)

    async with aclosing(live.events(shop.urn("apps/v1:Deployment", "bad"))) as versions:
        async for events in versions:
            if warnings := [each for each in events if each.warning]:
                break
    assert warnings[0].subject.startswith("Pod bad-")


async def test_what_controllers_do_is_no_drift_and_what_people_do_is(shop, cluster, live):
    shop.write(f"""{WORKLOADS}
k8s.apps.v1.Deployment("web", metadata=named("web"), spec=replicated("web"))
k8s.core.v1.Secret("key", metadata=named("key"), string_data={{"key": "swordfish"}})
""")
    await shop.up()
    await live.sync()
    web, key = shop.urn("apps/v1:Deployment", "web"), shop.urn("core/v1:Secret", "key")
    await until(
        lambda: web in (found := live.live_snapshot().objects) and found[web].health is Health.HEALTHY
    )
    assert not live.live_snapshot().drift

    path = shop.path("deployments", "web", "apps/v1")
    containers = [{"name": "web", "image": "nginx:2"}]
    cluster.patch(path, {"spec": {"template": {"spec": {"containers": containers}}}}, "some-operator")
    cluster.patch(path, {"metadata": {"labels": {"by": "hand"}}}, "kubectl-label")
    cluster.patch(shop.path("secrets", "key"), {"stringData": {"key": "tampered"}}, "kubectl-edit")

    await until(
        lambda: len(live.live_snapshot().objects[web].drift) == 2 and live.live_snapshot().objects[key].drift
    )
    objects = live.live_snapshot().objects
    assert [(each.field, each.manager) for each in objects[web].drift] == [
        ("metadata.labels.by", "kubectl-label"),
        ("spec.template.spec.containers[0].image", "some-operator"),
    ]
    assert "dGFtcGVyZWQ" not in repr([objects[key], live.body(key)])


async def test_a_secret_that_a_container_prints_is_masked(shop, live):
    # A simulated container prints the name of its image.
    shop.write(f"""{WORKLOADS}
k8s.core.v1.Secret("key", string_data={{"key": "swordfish"}})
k8s.core.v1.Pod("loud", **pod("loud", "swordfish"))
""")
    await shop.up()
    await live.sync()
    pod = shop.urn("core/v1:Pod", "loud")
    await until(lambda: pod in (found := live.live_snapshot().objects) and found[pod].status == "Running")

    lines = []
    async with aclosing(live.logs(lambda: [LogSource(pod, "loud")])) as updates:
        while len(lines) < 2:
            lines += [each.text for each in (await anext(updates)).lines]

    assert lines[1] == "[simulated] starting [secret]"
