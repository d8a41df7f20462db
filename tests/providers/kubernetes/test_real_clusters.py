"""What lies between a user and a hosted cluster: logins that end, proxies, load shedding, and few rights."""

import asyncio
import base64
import itertools
import json
import socket
import ssl
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from engine.kube import client as api_module
from engine.kube import kubeconfig as kubeconfig_module
from engine.kube.client import KubeClient
from engine.kube.kubeconfig import load_access
from engine.kube.settings import read_settings
from engine.model.errors import StackdeckError
from tests.providers.kubernetes.samples import kubeconfig, named, plugin, workload
from tests.support.proxies import LOSE_ANSWER, LOSE_REQUEST, tunnel

DEPLOYMENT, MAP, SERVICE = "apps/v1:Deployment", "core/v1:ConfigMap", "core/v1:Service"


def answering(folder, *statuses):
    """A credential plugin that gives these in turn."""
    (folder / "answers").write_text("".join(json.dumps({"status": each}) + "\n" for each in statuses))
    return plugin(folder, f'cd {folder}; echo >> runs; sed -n "$(wc -l < runs)p" answers')


async def test_a_plugin_is_run_again_once_when_its_token_is_refused(connect, real, tmp_path):
    user = answering(tmp_path, {"token": "revoked"}, {"token": real[1]["token"]})
    api = KubeClient(load_access(read_settings({"kubeconfig": kubeconfig(real[0], user)}, tmp_path, None)))

    versions = await asyncio.gather(*(api.version() for _ in range(8)))

    api.close()
    assert all(each.startswith("v1.") for each in versions)
    assert (tmp_path / "runs").read_text() == "\n" * 2


async def test_a_plugin_whose_new_token_is_refused_too_is_not_run_for_ever(connect, real, tmp_path):
    user = answering(tmp_path, *[{"token": "revoked"}] * 5)

    with pytest.raises(StackdeckError, match="doesn't accept the kubeconfig's credentials"):
        await connect(kubeconfig=kubeconfig(real[0], user)).provider.target()

    assert (tmp_path / "runs").read_text() == "\n" * 2


def self_signed(name):
    """As a credential plugin gives it."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    start = datetime.now(UTC) - timedelta(hours=1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, start, start + timedelta(days=1))
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return {
        "clientCertificateData": builder.sign(key, hashes.SHA256()).public_bytes(pem).decode(),
        "clientKeyData": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain).decode(),
    }


async def test_a_plugins_new_client_certificate_is_presented(connect, real, proxy, tmp_path):
    """The sandbox takes no client certificates, so the proxy asks for them."""
    first, second, presented = self_signed("first"), self_signed("second"), []
    (tmp_path / "server.pem").write_text("".join(self_signed("server").values()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem")
    tls.load_verify_locations(cadata=first["clientCertificateData"] + second["clientCertificateData"])
    tls.verify_mode = ssl.CERT_REQUIRED

    def accept():
        connection, address = proxy.socket.accept()
        secured = tls.wrap_socket(connection, server_side=True)
        presented.append(secured.getpeercert()["subject"][0][0][1])
        return secured, address

    proxy.get_request = accept
    proxy.fault = lambda method, path: 401 if presented[-1] == "first" else None
    cluster = {"server": proxy.url.replace("http", "https"), "insecure-skip-tls-verify": True}
    user = answering(tmp_path, first, second | {"token": real[1]["token"]})

    assert (await connect(kubeconfig=kubeconfig(cluster, user)).provider.target()).id
    assert presented == ["first", "second"]


async def test_inside_a_pod_its_service_account_is_used_unless_a_kubeconfig_is_named(
    connect, kube, real, tmp_path, monkeypatch
):
    (folder := tmp_path / "account").mkdir()
    (folder / "ca.crt").write_bytes(base64.b64decode(real[0]["certificate-authority-data"]))
    (folder / "namespace").write_text(kube.namespace)
    (folder / "token").write_text(real[1]["token"])
    monkeypatch.setattr(kubeconfig_module, "SERVICE_ACCOUNT", folder)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", real[0]["server"].rpartition(":")[2])

    inside = connect()
    assert (await inside.create(MAP, named("a"))).id == f"{kube.namespace}/a"
    (folder / "token").write_text("rotated")
    with pytest.raises(StackdeckError, match="doesn't accept"):
        await inside.create(MAP, named("b"))

    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "mistyped"))
    with pytest.raises(StackdeckError, match="no cluster is configured"):
        await connect().provider.target()


@pytest.mark.parametrize(
    ("start", "greeting"),
    [
        ("http://", "CONNECT 127.0.0.1:"),
        ("http://al:p%40ss@", f"Basic {base64.b64encode(b'al:p@ss').decode()}"),
        ("socks5://", "SOCKS5"),
    ],
)
async def test_a_kubeconfigs_proxy_is_used(connect, real, monkeypatch, start, greeting):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with tunnel(real[0]) as server:
        cluster = real[0] | {"proxy-url": server.url.replace("http://", start)}

        assert (await connect(kubeconfig=kubeconfig(cluster, real[1])).provider.target()).id

    assert greeting in server.greetings[0]


def test_the_environments_proxy_is_for_every_server_but_one_on_loopback(tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")

    def proxy_for(server):
        settings = read_settings({"kubeconfig": kubeconfig({"server": server})}, tmp_path, None)
        return load_access(settings).endpoint.proxy

    assert proxy_for("https://cluster.invalid") == "http://127.0.0.1:3128"
    assert proxy_for("https://127.0.0.1:6443") is None
    monkeypatch.setenv("no_proxy", "other.invalid, 192.0.2.0/24")
    assert [proxy_for(f"https://{host}") for host in ("api.other.invalid", "192.0.2.7")] == [None, None]
    assert proxy_for("https://cluster.invalid") == "http://127.0.0.1:3128"


@pytest.mark.parametrize("fault", [429, 503, LOSE_REQUEST, LOSE_ANSWER])
async def test_an_object_lives_its_life_though_each_request_fails_at_first(
    connect, kube, cluster, proxy, fault
):
    turns = itertools.cycle([fault, None])
    proxy.fault = lambda method, path: next(turns)
    shaky = connect(kubeconfig=proxy.kubeconfig, namespace=kube.namespace)

    made = await shaky.update(await shaky.create(MAP, named("a")), named("a", {"data": {"a": "1"}}))
    assert cluster.get(kube.path(made))["data"] == {"a": "1"}
    await shaky.provider.delete(made, shaky)

    assert cluster.get(kube.path(made)) is None
    assert {method for method, _, what in proxy.seen if what} == {"GET", "PATCH", "DELETE"}


async def test_retry_after_and_the_clients_own_limit_set_the_pauses(proxy, tmp_path, monkeypatch):
    pauses = []

    async def note(seconds):
        pauses.append(seconds)

    def api(**settings):
        return KubeClient(
            load_access(read_settings({"kubeconfig": proxy.kubeconfig, **settings}, tmp_path, None))
        )

    monkeypatch.setattr(api_module, "asyncio", SimpleNamespace(**{**vars(asyncio), "sleep": note}))
    monkeypatch.setattr(api_module, "time", SimpleNamespace(monotonic=lambda: 100.0))
    turns = iter([429] * 6)
    proxy.retry_after, proxy.fault = "7", lambda method, path: next(turns, None)
    with closing(api()) as unlimited:
        await unlimited.version()
    assert pauses == [7] * 6

    with closing(api(kubeClientSettings='{"qps": 2, "burst": 3}')) as limited:
        for _ in range(5):
            await limited.version()
    assert pauses[6:] == [0.5, 1.0]


@pytest.mark.parametrize("expires", [False, True])
async def test_a_long_list_is_read_in_pages(kube, cluster, proxy, tmp_path, monkeypatch, expires):
    path = f"/api/v1/namespaces/{kube.namespace}/secrets"
    for name in "abcde":
        cluster.create(path, named(name))
    monkeypatch.setattr(api_module, "_PAGE", 2)
    proxy.fault = lambda method, path: 410 if expires and "continue=" in path else None

    with closing(
        KubeClient(load_access(read_settings({"kubeconfig": proxy.kubeconfig}, tmp_path, None)))
    ) as api:
        assert [each["metadata"]["name"] for each in await api.items(path)] == list("abcde")

    assert sum("continue=" in asked for _, asked, _ in proxy.seen) == (1 if expires else 2)


async def test_a_wait_outlasts_an_outage(connect, kube, cluster, proxy):
    shaky = connect(kubeconfig=proxy.kubeconfig, namespace=kube.namespace)
    waits = named("a", annotations={"pulumi.com/waitFor": "jsonpath={.data.done}"})
    creating = asyncio.ensure_future(shaky.create(MAP, waits))
    await shaky.until_it_says("waiting for .data.done", creating)

    proxy.fault = lambda method, path: 503
    await shaky.until_it_says("is unavailable", creating)
    cluster.patch(f"/api/v1/namespaces/{kube.namespace}/configmaps/a", {"data": {"done": "yes"}})
    proxy.fault = lambda method, path: None

    assert (await creating).outputs["data"] == {"done": "yes"}


async def test_a_user_who_may_only_get_has_a_preview_that_is_marked_as_unchecked(kube, limited):
    made = await kube.create(MAP, named("a", {"data": {"a": "1"}}))
    reader = limited(["get"], ["configmaps"])

    generic, unchecked = await reader.notes(made, named("a", {"data": {"a": "2"}}))

    assert "pods that read it at start" in generic
    assert unchecked.startswith("not checked by the server: ")
    for type_, inputs in (
        (DEPLOYMENT, workload()),
        ("core/v1:ConfigMapPatch", named("a", {"data": {"b": "1"}})),
    ):
        assert (await reader.preview(type_, inputs)).notes[0].startswith("not checked by the server: ")


async def test_a_user_who_may_list_nothing_can_deploy(limited, warnings):
    writer = limited(["get", "create", "patch", "delete"], ["configmaps", "deployments", "services"])

    made = await writer.create(DEPLOYMENT, workload())
    with warnings.listening():
        await writer.create(SERVICE, {"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}})

    assert made.outputs["status"]["readyReplicas"] == 1
    assert warnings.heard == ["its endpoints were not waited for, since you may not list EndpointSlices"]


async def test_the_cluster_setting_replaces_the_contexts(connect, real):
    config = yaml.safe_load(kubeconfig({"server": "unusable"}, real[1]))
    config["clusters"].append({"name": "other", "cluster": real[0]})

    target = await connect(kubeconfig=yaml.safe_dump(config), cluster="other").provider.target()

    assert real[0]["server"] in target.label


async def test_delete_unreachable_forgets_only_where_no_connection_can_be_made(connect, kube, real, warnings):
    made = await kube.create(MAP, {})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = kubeconfig({"server": f"https://127.0.0.1:{closed.getsockname()[1]}"})
        for settings in {"kubeconfig": down}, {"kubeconfig": down, "context": "deleted"}:
            gone = connect(**settings, deleteUnreachable="true")
            assert await gone.provider.target() is None
            assert await gone.refresh(made) is None
            with warnings.listening():
                await gone.provider.delete(made, gone)
            with pytest.raises(StackdeckError, match=r"can't reach|no context"):
                await gone.create(MAP, {})

    assert ["deleteUnreachable drops" in each for each in warnings.heard] == [True, True]
    for config in kubeconfig(real[0], {"token": "expired"}), kubeconfig({"server": real[0]["server"]}):
        with pytest.raises(StackdeckError, match=r"doesn't accept|not trusted"):
            await connect(kubeconfig=config, deleteUnreachable="true").provider.target()


@pytest.mark.parametrize(
    ("name", "value"),
    [("enablePatchForce", "yes"), ("kubeClientSettings", {"qps": -1}), ("kubeClientSettings", '{"rate": 1}')],
)
def test_a_setting_with_a_wrong_value_is_named(connect, name, value):
    with pytest.raises(StackdeckError, match=name):
        connect(**{name: value})
