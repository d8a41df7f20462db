"""Choosing a pod, and reaching the API server. Data is sent in tests/node, where containers run."""

import pytest

from engine.kube.client import PODS, ApiError
from engine.kube.kubeconfig import load_access
from engine.kube.pod_socket import open_pod_socket
from engine.kube.settings import KubeSettings
from engine.model.errors import StackdeckError
from engine.providers.kubernetes.live.observer import KubernetesObserver
from tests.providers.kubernetes.samples import kubeconfig
from tests.support.live_view import live_view
from tests.support.proxies import tunnel

SERVICES = """
def service(name, selector, target_port=80):
    metadata = {"annotations": {"pulumi.com/skipAwait": "true"}, "name": name}
    spec = {"selector": selector, "ports": [{"port": 80, "target_port": target_port}]}
    k8s.core.v1.Service(name, metadata=metadata, spec=spec)

k8s.core.v1.Pod("web", metadata={"labels": {"app": "web"}}, spec={"containers": [{"name": "web", "image": "web"}]})
k8s.core.v1.ConfigMap("settings", metadata={"name": "settings"})
service("manual", None)
service("empty", {"app": "absent"})
service("misnamed", {"app": "web"}, "http")
"""


async def test_what_cannot_be_forwarded_to_is_refused_with_its_reason(shop):
    shop.write(SERVICES)
    await shop.up()
    async with live_view(shop) as live:
        for kind, name, port, reason in (
            ("Service", "manual", "80", 'Service "manual" has no selector'),
            ("Service", "empty", "80", 'Service "empty" has no ready pod'),
            ("Service", "misnamed", "80", 'has a TCP port named "http"'),
            ("Service", "misnamed", "81", "the Service has no port 81"),
            ("Pod", "web", "0", "must be a number from 1 to 65535"),
            ("ConfigMap", "settings", "80", 'ConfigMap "settings" has no pods'),
        ):
            with pytest.raises(StackdeckError, match=reason):
                await live.forward(shop.urn(f"core/v1:{kind}", name), port)
        assert not live.live_snapshot().forwards


def test_the_sandbox_is_refused_before_a_port_is_asked_for(tmp_path):
    observer = KubernetesObserver(KubeSettings(tmp_path, sandbox=tmp_path / "kubeconfig"), lambda: None)

    with pytest.raises(StackdeckError, match="the sandbox runs no containers"):
        observer.ports("any")


@pytest.mark.parametrize(
    ("scheme", "greeting"), [("http://me:p%40ss@", "Basic bWU6cEBzcw=="), ("socks5://", "SOCKS5")]
)
async def test_a_connection_logs_in_through_the_kubeconfigs_proxy(real, tmp_path, scheme, greeting):
    cluster, user = real
    with tunnel(cluster) as proxy:
        config = kubeconfig(cluster | {"proxy-url": f"{scheme}127.0.0.1:{proxy.server_address[1]}"}, user)
        access = load_access(KubeSettings(tmp_path, kubeconfig=config))

        with pytest.raises(ApiError, match='pods "absent" not found'):
            await open_pod_socket(access, PODS.path("default", "absent"), 80)
        assert greeting in proxy.greetings[0]
