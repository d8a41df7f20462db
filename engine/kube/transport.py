"""Sends one request with credentials that are current. Every method blocks, and any thread may call."""

import ssl
import threading
from http import HTTPStatus
from pathlib import Path
from typing import Any

import urllib3
from kubernetes.client.rest import RESTClientObject
from kubernetes.config.kube_config import FileOrData

from engine.kube.kubeconfig import Access
from engine.model.errors import StackdeckError

CONNECTIONS = 16


class Transport:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._lock = threading.Lock()
        self._certificate = ""
        access.configuration.connection_pool_maxsize = CONNECTIONS
        self._http = _pool_manager(access.configuration)

    def close(self) -> None:
        self._http.clear()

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
        answer: urllib3.BaseHTTPResponse = self._pool(user).request(
            method, self._access.server.rstrip("/") + path, headers=headers, retries=False, **options
        )
        return answer

    def _authorization(self, user: dict[str, str]) -> dict[str, str]:
        if user:
            return {"Authorization": f"Bearer {user['token'].strip()}"} if "token" in user else {}
        try:
            if self._access.token_file:
                # Such a file is rewritten before its token expires.
                return {"Authorization": f"Bearer {Path(self._access.token_file).read_text().strip()}"}
            credentials = self._access.configuration.auth_settings().values()
        except OSError as error:
            raise StackdeckError(f"can't read the token in {error.filename}: {error.strerror}") from None
        return {each["key"]: each["value"].strip() for each in credentials}

    def _pool(self, user: dict[str, str]) -> Any:
        """Return the connection pool. A new client certificate needs new connections, and so a new pool."""
        with self._lock:
            if (certificate := user.get("client-certificate-data", "")) not in ("", self._certificate):
                configuration = self._access.configuration
                configuration.cert_file = FileOrData(user, "client-certificate").as_file()
                configuration.key_file = FileOrData(user, "client-key").as_file()
                self._http.clear()
                self._http, self._certificate = _pool_manager(configuration), certificate
            return self._http


def verifying_like_kubectl(context: ssl.SSLContext) -> ssl.SSLContext:
    """Make `context` accept the CAs that kubectl accepts. The signature, the dates and the name are still checked.

    From Python 3.13 the default refuses a CA that lacks a key identifier or a key usage, as those of older clusters
    do. And Go trusts any certificate in the kubeconfig, even one that is not a root.
    """
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _pool_manager(configuration: Any) -> Any:
    manager = RESTClientObject(configuration).pool_manager
    if configuration.verify_ssl:
        context = verifying_like_kubectl(urllib3.util.create_urllib3_context())
        if not configuration.ssl_ca_cert:
            context.load_default_certs()
        manager.connection_pool_kw["ssl_context"] = context
    return manager
