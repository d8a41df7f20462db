"""Sends one request with credentials that are current. Every method blocks, and any thread may call."""

import threading
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import urllib3

from engine.kube.endpoint import Endpoint
from engine.kube.kubeconfig import Access
from engine.kube.tls import tls_context
from engine.model.errors import StackdeckError
from engine.support.sources import FileStamp, file_stamp

# Enough to list all built-in kinds of a namespace at once, as the plan of a delete does.
CONNECTIONS = 32


class Transport:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._lock = threading.Lock()
        self._certificate = ""
        self._stamps: list[FileStamp | None] = []
        self._http: urllib3.HTTPConnectionPool | None = None
        server, proxy = access.server.rstrip("/"), access.endpoint.proxy or ""
        # Only a proxy that forwards requests, and doesn't tunnel them, is sent the whole URL.
        is_forwarded = server.startswith("http://") and proxy.startswith("http")
        self._prefix = server if is_forwarded else urlsplit(server).path

    def close(self) -> None:
        """A pool closes its connections once the requests that still use it have ended."""
        self._http = None

    def send(
        self, method: str, path: str, headers: dict[str, str], **options: Any
    ) -> urllib3.BaseHTTPResponse:
        """Send a request. After a 401 the plugin is run again, since credentials can be revoked before they expire."""
        plugin = self._access.plugin
        user = plugin.user() if plugin else {}
        answer = self._send(method, path, headers, user, options)
        if plugin and answer.status == HTTPStatus.UNAUTHORIZED:
            answer.close()
            return self._send(method, path, headers, plugin.user(refused=user), options)
        return answer

    def log_in(self) -> str:
        """Log in for another client: return the Authorization header, if any, and put the certificate in `access`."""
        user = self._access.plugin.user() if self._access.plugin else {}
        self._pool(user)
        return next(iter(self._authorization(user).values()), "")

    def _send(
        self, method: str, path: str, headers: dict[str, str], user: dict[str, str], options: dict[str, Any]
    ) -> urllib3.BaseHTTPResponse:
        headers = {"User-Agent": "stackdeck", **headers, **self._authorization(user)}
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            # The library's own error would quote the token.
            raise StackdeckError("the kubeconfig's token has a line break or another stray character in it")
        # The pool is used without its manager, which would add a third to the CPU time of each request.
        return self._pool(user).urlopen(
            method,
            self._prefix + path,
            headers=headers,
            retries=False,
            redirect=False,
            assert_same_host=False,
            **options,
        )

    def _authorization(self, user: dict[str, str]) -> dict[str, str]:
        if user:
            return {"Authorization": f"Bearer {user['token'].strip()}"} if "token" in user else {}
        try:
            if self._access.token_file:
                # Such a file is rewritten before its token expires.
                return {"Authorization": f"Bearer {Path(self._access.token_file).read_text().strip()}"}
            header = self._access.endpoint.authorization()
        except OSError as error:
            raise StackdeckError(f"can't read the token in {error.filename}: {error.strerror}") from None
        return {"Authorization": header} if header else {}

    def _pool(self, user: dict[str, str]) -> urllib3.HTTPConnectionPool:
        """Return the connection pool. A new certificate, from a plugin or in a file, needs a new pool."""
        server, endpoint = self._access.server, self._access.endpoint
        with self._lock:
            if (certificate := user.get("client-certificate-data", "")) not in ("", self._certificate):
                endpoint.use_certificate(user)
                self._certificate = certificate
            files = endpoint.authority_file, endpoint.certificate_file, endpoint.key_file
            stamps = [file_stamp(each) for each in files if each]
            if (pool := self._http) is None or stamps != self._stamps:
                pool = _pool_manager(server, endpoint).connection_from_url(server)
            self._http, self._stamps = pool, stamps
            return pool


def _pool_manager(server: str, endpoint: Endpoint) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": CONNECTIONS}
    if server.startswith("https://"):
        options["ssl_context"] = context = tls_context(endpoint)
        options["cert_reqs"] = context.verify_mode
    if endpoint.server_name:
        options["server_hostname"] = endpoint.server_name
    if not endpoint.proxy:
        return urllib3.PoolManager(**options)
    if endpoint.proxy.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        return SOCKSProxyManager(endpoint.proxy, **options)
    return urllib3.ProxyManager(endpoint.proxy, proxy_headers=endpoint.proxy_headers, **options)
