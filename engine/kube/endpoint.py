"""How to reach a kubeconfig's cluster as one of its users: certificates, the proxy and fixed credentials.

Importing the official client takes a third of a second, so it is used only for an `auth-provider` and for NO_PROXY.
"""

import atexit
import base64
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies

import urllib3

from engine.model.errors import StackdeckError
from engine.support.addresses import is_loopback

_written: dict[bytes, Path] = {}


@dataclass(slots=True)
class Endpoint:
    authorization: Callable[[], str]
    """Returns the Authorization header, if any. It may block."""
    verifies: bool = True
    server_name: str | None = None
    authority_file: str | None = None
    certificate_file: str | None = None
    key_file: str | None = None
    proxy: str | None = field(default=None, repr=False)
    proxy_headers: dict[str, str] | None = field(default=None, repr=False)

    def use_certificate(self, user: dict[str, Any]) -> None:
        self.certificate_file = _file(user, "client-certificate")
        self.key_file = _file(user, "client-key")


def endpoint_of(cluster: dict[str, Any], user: dict[str, Any]) -> Endpoint:
    endpoint = Endpoint(
        _authorization(cluster, user),
        not cluster.get("insecure-skip-tls-verify"),
        cluster.get("tls-server-name") or None,
    )
    if cluster["server"].startswith("https://"):
        endpoint.authority_file = _file(cluster, "certificate-authority")
        endpoint.use_certificate(user)
    if proxy := cluster.get("proxy-url") or _ambient_proxy(cluster["server"]):
        endpoint.proxy, endpoint.proxy_headers = _proxy(proxy)
    return endpoint


def _authorization(cluster: dict[str, Any], user: dict[str, Any]) -> Callable[[], str]:
    if user.get("auth-provider"):
        return _from_auth_provider(cluster, user)
    header = ""
    if user.get("token"):
        header = f"Bearer {user['token']}"
    elif "username" in user and "password" in user:
        header = urllib3.make_headers(basic_auth=f"{user['username']}:{user['password']}")["authorization"]
    return header.strip


def _from_auth_provider(cluster: dict[str, Any], user: dict[str, Any]) -> Callable[[], str]:
    """Log in with the official client, which also renews the token."""
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException
    from kubernetes.config.kube_config import KubeConfigLoader

    chosen = {
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": {key: value for key, value in user.items() if key != "exec"}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }
    configuration = Configuration()
    try:
        KubeConfigLoader(chosen, active_context="it").load_and_set(configuration)
    except ConfigException as error:
        raise StackdeckError(f"the kubeconfig's auth-provider can't be used: {error}") from None
    return lambda: next((each["value"].strip() for each in configuration.auth_settings().values()), "")


def _file(entry: dict[str, Any], name: str) -> str | None:
    """Return the path of a certificate or key. Inline data goes to a private file until the process ends."""
    if encoded := entry.get(f"{name}-data"):
        data = base64.standard_b64decode(encoded)
        if data not in _written or not _written[data].is_file():
            descriptor, path = tempfile.mkstemp()
            atexit.register(Path(path).unlink, missing_ok=True)
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
            _written[data] = Path(path)
        return str(_written[data])
    if not entry.get(name):
        return None
    # Fail here, where the error can name the kubeconfig, and not at the first connection.
    Path(path := os.path.normpath(str(entry[name]))).open("rb").close()
    return path


def _ambient_proxy(server: str) -> str | None:
    """Return the environment's proxy. As with kubectl, NO_PROXY applies to it, and not to a `proxy-url`."""
    proxies = getproxies()
    proxy = proxies.get(urlsplit(server).scheme) or proxies.get("all")
    if not proxy or is_loopback(urlsplit(server).hostname or ""):
        return None
    if exceptions := proxies.get("no"):
        from kubernetes.client.rest import should_bypass_proxies

        if should_bypass_proxies(server, exceptions):
            return None
    return proxy


def _proxy(text: str) -> tuple[str, dict[str, str] | None]:
    """Return the proxy's URL and headers. As with kubectl, a SOCKS proxy resolves names itself."""
    proxy, headers = urlsplit(text if "://" in text else f"http://{text}"), None
    if proxy.scheme not in ("http", "https", "socks5", "socks5h"):
        raise StackdeckError(f'a proxy must be http, https or socks5, not "{proxy.scheme}"')
    if proxy.scheme.startswith("socks"):
        proxy = proxy._replace(scheme="socks5h")
    elif proxy.username:
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        headers = urllib3.make_headers(proxy_basic_auth=login)
        proxy = proxy._replace(netloc=proxy.netloc.rpartition("@")[2])
    return proxy.geturl(), headers
