"""Which requests are sent, which of them overlap, and how a busy server is treated."""

import asyncio
import subprocess
import sys
import threading
from contextlib import closing
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from engine.kube import client as api_module
from engine.kube.client import KubeClient, UnavailableError, retry_after
from engine.kube.kubeconfig import load_access
from engine.kube.settings import KubeSettings
from engine.kube.transport import CONNECTIONS, Transport
from engine.providers.kubernetes import bulk
from engine.support.quantity import parse_quantity
from tests.providers.kubernetes.samples import definition, kubeconfig, named
from tests.support.cluster import wait_for
from tests.support.latency import far_away
from tests.support.projects import changes
from tests.support.serving import serving

MAP = "core/v1:ConfigMap"


def client(folder, config):
    return closing(KubeClient(load_access(KubeSettings(folder, kubeconfig=str(config)))))


def hold_until(proxy, count):
    """No request is passed on until that many have arrived. If they don't, each is refused."""
    barrier = threading.Barrier(count, timeout=30)

    def fault(method, path):
        try:
            barrier.wait()
        except threading.BrokenBarrierError:
            return 400
        return None

    proxy.seen.clear()
    proxy.fault = fault


def asked(proxy):
    """The last part of each request's path."""
    return sorted(urlsplit(path).path.rpartition("/")[2] for _, path, _ in proxy.seen)


@pytest.fixture
def proxied(connect, kube, proxy):
    return connect(kubeconfig=proxy.kubeconfig, namespace=kube.namespace)


async def test_an_edit_is_checked_in_one_round_trip(proxied, proxy):
    made = await proxied.create(MAP, named("a", {"data": {"a": "1"}}))
    hold_until(proxy, 6)

    assert await proxied.notes(made, named("a", {"data": {"a": "2"}})) == ()

    assert asked(proxy) == ["a", "a", "daemonsets", "deployments", "pods", "statefulsets"]


async def test_the_early_dry_run_is_not_the_answer_for_an_object_that_has_drifted(kube, cluster):
    made = await kube.create(MAP, named("a", {"data": {"a": "1", "b": "1"}}))
    cluster.patch(kube.path(made), {"data": {"b": "theirs"}}, "some-operator")

    # Sent as the program has it, the edit would conflict over `b`.
    diff = await kube.diff(made, named("a", {"data": {"a": "2", "b": "1"}}))

    assert diff.changed == (("data", "a"),)


async def test_a_replacement_is_tried_while_what_it_would_delete_is_listed(shop, proxy, real, monkeypatch):
    config = kubeconfig({"server": proxy.url}, real[1], namespace=shop.namespace)
    (shop.folder.parent / "proxied").write_text(config)
    monkeypatch.setenv("KUBECONFIG", str(shop.folder.parent / "proxied"))
    shop.write('k8s.core.v1.ConfigMap("a", data={"a": "1"})')
    await shop.up()
    shop.edit('"1"', '"2"')
    is_listing = threading.Event()

    def fault(method, path):
        if "/secrets?" in path:
            is_listing.set()
        return 400 if method == "PATCH" and not is_listing.wait(30) else None

    proxy.fault = fault

    assert changes(await shop.preview()) == {"a": "replace"}
    # Another test's custom kind may have the same plural.
    assert [urlsplit(path).path for _, path, _ in proxy.seen].count(shop.path("secrets")) == 1


async def test_a_kind_that_is_new_since_the_last_search_for_dependents_is_listed(kube, cluster, warnings):
    owner = await kube.create(MAP, named("owner"))
    with warnings.listening():
        assert await kube.provider.dependents([owner], ()) == [[]]
    inputs, type_ = definition()
    added = await kube.create("apiextensions.k8s.io/v1:CustomResourceDefinition", inputs)
    reference = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "owner",
        "uid": owner.outputs["metadata"]["uid"],
    }
    await kube.create(type_, named("part", ownerReferences=[reference]))
    wait_for(lambda: inputs["spec"]["group"] in str(cluster.get("/apis")), "the group in discovery")

    with warnings.listening():
        (found,) = await kube.provider.dependents([owner], ())

    cluster.delete(kube.path(added))
    assert [each.kind for each in found] == ["Widget"]


async def test_api_versions_are_discovered_at_the_same_time_and_once_each(proxy, tmp_path):
    kinds = [("v1", "Secret"), ("v1", "Service"), ("apps/v1", "Deployment"), ("batch/v1", "Job")]
    hold_until(proxy, 3)

    with client(tmp_path, proxy.kubeconfig) as api:
        found = await asyncio.gather(*(api.resource(*each) for each in kinds))

    assert [each.plural for each in found] == ["secrets", "services", "deployments", "jobs"]
    assert len(proxy.seen) == 3


async def test_requests_share_a_bounded_number_of_connections(cluster, tmp_path):
    config = tmp_path / "far"
    with far_away(cluster.kubeconfig, config, 0.02) as far, client(tmp_path, config) as api:
        versions = await asyncio.gather(*(api.version() for _ in range(4 * CONNECTIONS)))

    assert len(set(versions)) == 1
    assert 1 <= far.connections <= CONNECTIONS


async def test_while_requests_wait_after_a_429_no_others_are_sent_and_they_can_be_cancelled(
    proxy, tmp_path, monkeypatch
):
    pauses, all_wait = [], asyncio.Event()

    async def for_ever(seconds):
        pauses.append(seconds)
        if len(pauses) == CONNECTIONS:
            all_wait.set()
        await asyncio.Event().wait()

    monkeypatch.setattr(api_module, "asyncio", SimpleNamespace(**{**vars(asyncio), "sleep": for_ever}))
    proxy.retry_after, proxy.fault = "3600", lambda method, path: 429
    with client(tmp_path, proxy.kubeconfig) as api:
        waiting = [asyncio.ensure_future(api.version()) for _ in range(3 * CONNECTIONS)]
        await all_wait.wait()
        for each in waiting:
            each.cancel()
        await asyncio.wait(waiting)
        proxy.fault = lambda method, path: None
        assert await api.version()

    assert pauses == [30] * CONNECTIONS
    assert len(proxy.seen) == CONNECTIONS + 1


async def test_a_server_that_stays_busy_is_asked_ten_times(proxy, tmp_path):
    proxy.fault = lambda method, path: 429

    with client(tmp_path, proxy.kubeconfig) as api, pytest.raises(UnavailableError, match="is unavailable"):
        await api.version()

    assert len(proxy.seen) == 10


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        (formatdate(0, usegmt=True), 0),
        (formatdate(2**32, usegmt=True), 30),
        ("-1", None),
        ("²", None),
    ],
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert retry_after(SimpleNamespace(headers={"Retry-After": header})) == seconds


async def drifted_three(kube, cluster):
    """Records of which the second has lost its labels, and the third its object."""
    made = [await kube.create(MAP, named(name, labels={"app": "web"}), name) for name in ("x", "y", "z")]
    cluster.patch(kube.path(made[1]), {"metadata": {"labels": None}}, "kubectl-label")
    cluster.delete(kube.path(made[2]))
    return made


async def drift_in(driver, records):
    found = await driver.provider.find_drift(records, None)
    return {each.urn.name: each.missing or [field.field for field in each.fields] for each in found}


DRIFT = {"y": ["metadata.labels"], "z": True}


@pytest.mark.parametrize(
    ("others", "requests"),
    [(0, ["configmaps", "z"]), (6, ["configmaps", "configmaps", "z"]), (12, ["configmaps", "x", "y", "z"])],
)
async def test_a_list_goes_on_only_while_it_is_cheaper_than_a_request_for_each_object(
    kube, cluster, proxied, proxy, monkeypatch, others, requests
):
    made = await drifted_three(kube, cluster)
    for n in range(others):
        cluster.create(f"/api/v1/namespaces/{kube.namespace}/configmaps", named(f"other{n}"))
    monkeypatch.setattr(bulk, "_LISTED_PER_REQUEST", 2)

    assert await drift_in(proxied, made) == DRIFT

    assert [each for each in asked(proxy) if each != "v1"] == requests


async def test_drift_is_found_though_a_continue_token_expires(kube, cluster, proxied, proxy, monkeypatch):
    made = await drifted_three(kube, cluster)
    monkeypatch.setattr(api_module, "_PAGE", 1)
    proxy.fault = lambda method, path: 410 if "continue" in parse_qs(urlsplit(path).query) else None

    assert await drift_in(proxied, made) == DRIFT

    assert [fault for _, _, fault in proxy.seen].count(410) == 1


async def test_drift_is_found_by_a_user_who_may_not_list(kube, cluster, limited):
    made, reader = await drifted_three(kube, cluster), limited(["get"], ["configmaps"])

    assert await drift_in(reader, made) == DRIFT
    assert [bool(each) for each in await asyncio.gather(*map(reader.refresh, made))] == [True, True, False]


async def test_a_refresh_lists_each_collection_once(kube, proxied, proxy):
    made = [
        await kube.create(type_, named(name), name) for name in "abc" for type_ in (MAP, "core/v1:Secret")
    ]

    assert await asyncio.gather(*map(proxied.refresh, made)) == made

    assert asked(proxy) == ["configmaps", "secrets", "v1"]


@pytest.mark.parametrize(
    ("user", "header"),
    [
        ({}, ""),
        ({"token": "fake\n", "username": "al", "password": "fake"}, "Bearer fake"),
        ({"username": "al", "password": "fake"}, "Basic YWw6ZmFrZQ=="),
        ({"auth-provider": {"name": "gcp", "config": {"access-token": "fake"}}}, "Bearer fake"),
    ],
)
def test_each_kind_of_user_has_its_header(tmp_path, user, header):
    config = kubeconfig({"server": "https://127.0.0.1:1"}, user)

    assert Transport(load_access(KubeSettings(tmp_path, kubeconfig=config))).log_in() == header


@pytest.mark.parametrize("is_proxied", [False, True])
def test_a_servers_path_is_kept_and_a_forwarding_proxy_gets_the_whole_url(tmp_path, is_proxied):
    class Echo(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"{self.headers['Host']} {self.path}".encode())

    with serving(Echo) as url:
        origin = "http://127.0.0.1:1" if is_proxied else url
        cluster = {"server": f"{origin}/clusters/a/"} | ({"proxy-url": url} if is_proxied else {})
        with closing(Transport(load_access(KubeSettings(tmp_path, kubeconfig=kubeconfig(cluster))))) as http:
            host, target = http.send("GET", "/version", {}).data.decode().split()

    assert (f"http://{host}", target) == (origin, f"{origin if is_proxied else ''}/clusters/a/version")


def test_the_official_client_is_not_imported_for_an_ordinary_kubeconfig(cluster):
    program = f"""
import pathlib, sys
import engine.providers.packages.kubernetes, engine.providers.kubernetes.live.observer
from engine.kube import kubeconfig, settings, transport
access = kubeconfig.load_access(settings.KubeSettings(pathlib.Path(), kubeconfig={str(cluster.kubeconfig)!r}))
print(transport.Transport(access).send("GET", "/version", {{}}).status, "kubernetes" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60) == "200 False\n"


def test_quantities_have_the_official_clients_values():
    from kubernetes import utils

    suffixes = ("", "e3", "E-2", *"numkMGTPE", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
    texts = [number + suffix for number in ("0", "2048", "1.5", "-.25") for suffix in suffixes]

    assert list(map(parse_quantity, texts)) == list(map(utils.parse_quantity, texts))
    for text in "", "Gi", "1ki", "1GB":
        with pytest.raises(ArithmeticError):
            parse_quantity(text)
