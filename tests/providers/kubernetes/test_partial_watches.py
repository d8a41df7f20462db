"""The workbench's watches, in a namespace that is mostly other people's."""

import asyncio
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from engine.kube import partial_watch, watch
from engine.kube.client import KubeClient
from engine.kube.kubeconfig import load_access
from engine.kube.settings import KubeSettings
from engine.kube.streams import Streams
from engine.model.live import Health
from engine.model.redaction import Redactor
from engine.model.values import ABSENT, UNKNOWN
from engine.providers.kubernetes.live.observer import KubernetesObserver
from tests.providers.kubernetes.samples import kubeconfig, named
from tests.support.cluster import until
from tests.support.serving import serving

MAP = "core/v1:ConfigMap"


@pytest.fixture
async def observe(cluster, tmp_path):
    observers = []

    def observe(config=cluster.kubeconfig):
        observers.append(KubernetesObserver(KubeSettings(tmp_path, kubeconfig=str(config)), lambda: None))
        return observers[-1]

    yield observe
    for each in observers:
        await each.close()


def held(observer):
    return {name for each in observer._watches.values() for _, name in each.objects}


def left_out(observer):
    return {name for each in observer._watches.values() for _, name in each.left_out}


def owned_by(name, owner):
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": owner["metadata"]["name"]}
    return named(name, ownerReferences=[reference | {"uid": owner["metadata"]["uid"]}])


@pytest.mark.parametrize("max_read_singly", [20, 0])
async def test_only_the_stacks_objects_and_what_they_own_are_held(
    kube, cluster, observe, monkeypatch, max_read_singly
):
    monkeypatch.setattr(partial_watch, "_MAX_READ_SINGLY", max_read_singly)
    maps, observer = f"/api/v1/namespaces/{kube.namespace}/configmaps", observe()
    ours = await kube.create(MAP, named("ours", labels={"app": "web"}))
    cluster.create(maps, owned_by("a-grandchild", cluster.create(maps, owned_by("child", ours.outputs))))
    cluster.create(maps, owned_by("their-child", cluster.create(maps, named("theirs"))))

    await observer.follow([ours], Redactor())
    await until(lambda: not observer.is_loading())
    assert held(observer) == {"ours", "child", "a-grandchild"}

    cluster.create(maps, named("theirs-too"))
    cluster.create(maps, owned_by("later-child", ours.outputs))
    cluster.patch(kube.path(ours), {"metadata": {"labels": None}}, "kubectl-label")
    await until(lambda: any(each.drift for each in observer.objects()))
    assert {each.name for each in observer.objects()} == held(observer)
    assert held(observer) == {"ours", "child", "a-grandchild", "later-child"}

    cluster.delete(f"{maps}/theirs-too")
    await until(lambda: "theirs-too" not in left_out(observer))


@pytest.mark.parametrize("verbs", [["get", "list", "watch"], ["list", "watch"]])
async def test_an_object_that_joins_the_stack_later_is_never_taken_for_missing(
    kube, cluster, observe, limited, tmp_path, verbs
):
    first = await kube.create(MAP, named("first"), "first")
    limited(verbs, ["configmaps"])
    observer = observe(tmp_path / "limited")
    await observer.follow([first], Redactor())
    second = await kube.create(MAP, named("second"), "second")
    await until(lambda: "second" in left_out(observer))

    await observer.follow([first, second], Redactor())

    assert observer.cached(second) is UNKNOWN
    assert Health.MISSING not in [each.health for each in observer.objects()]
    await until(lambda: not observer.is_loading())
    assert observer.cached(second)["metadata"]["uid"] == second.outputs["metadata"]["uid"]
    cluster.delete(kube.path(second))
    await until(lambda: observer.cached(second) is ABSENT)


async def test_a_watch_that_gets_a_429_waits_as_asked_and_does_not_list_again(tmp_path, monkeypatch):
    seen, pauses = [], asyncio.Queue(1)

    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append("watch" if "watch=true" in self.path else "list")
            self.send_response(429 if seen[-1] == "watch" else 200)
            self.send_header("Retry-After", "12")
            self.end_headers()
            self.wfile.write(b'{"kind": "PodList", "metadata": {"resourceVersion": "5"}}')

    monkeypatch.setattr(watch, "asyncio", SimpleNamespace(**{**vars(asyncio), "sleep": pauses.put}))
    with serving(Busy) as url:
        access = load_access(KubeSettings(tmp_path, kubeconfig=kubeconfig({"server": url})))
        with closing(KubeClient(access)) as api, closing(Streams(access)) as streams:
            pods = watch.WatchedCollection(api, streams, "/api/v1/pods", lambda: None)
            assert [await pauses.get(), await pauses.get()] == [12, 12]
            await pods.close()

    assert seen[:3] == ["list", "watch", "watch"]
