"""The transit engine of HashiCorp Vault: `hashivault://KEY`. The server and the token come from the environment."""

import base64
import json
import os
import ssl
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from engine.secrets.aes import b64
from engine.secrets.key_services.service import CONNECT_SECONDS, READ_SECONDS, ServiceError
from engine.secrets.key_services.url import KeyUrl

_UNSUPPORTED = ("VAULT_SKIP_VERIFY", "VAULT_HEADERS")


class VaultTransit:
    def __init__(self, url: KeyUrl) -> None:
        self._key, self._engine = url.key, url.options.get("engine", "").strip("/") or "transit"
        self._address = _variable("VAULT_SERVER_URL", "VAULT_ADDR").rstrip("/")
        if not self._address:
            raise ServiceError("neither VAULT_ADDR nor VAULT_SERVER_URL is set")
        if not self._address.startswith(("http://", "https://")) or "@" in self._address:
            raise ServiceError("Vault's address must be an http:// or https:// URL, without credentials")
        for name in _UNSUPPORTED:
            if _variable(name).lower() not in ("", "0", "f", "false"):
                raise ServiceError(f"{name} is not supported")
        # Vault's agent adds the token itself, so there may be none.
        headers = {
            "X-Vault-Token": _variable("VAULT_SERVER_TOKEN", "VAULT_TOKEN"),
            "X-Vault-Namespace": _variable("VAULT_NAMESPACE"),
            "X-Vault-Request": "true",
        }
        if not all(each.isascii() and each.isprintable() for each in headers.values()):
            raise ServiceError("Vault's token or namespace has a character that is not printable")
        self._headers = {name: value for name, value in headers.items() if value}

    def wrap(self, key: bytes) -> bytes:
        return self._call("encrypt", {"plaintext": b64(key)}, "ciphertext").encode()

    def unwrap(self, wrapped: bytes) -> bytes:
        plain = self._call("decrypt", {"ciphertext": wrapped.decode(errors="replace")}, "plaintext")
        try:
            return base64.b64decode(plain)
        except ValueError:
            raise ServiceError(f"{self._address} didn't answer as Vault does") from None

    def _call(self, operation: str, body: dict[str, str], wanted: str) -> str:
        url = f"{self._address}/v1/{quote(self._engine)}/{operation}/{self._key}"
        answer = self._post(url, body)
        if answer.status == 307 and (location := answer.headers.get("Location")):
            # A standby server names the active one.
            active = urljoin(url, location)
            if url.startswith("https:") and not active.startswith("https:"):
                raise ServiceError(f"{self._address} redirects to an address without TLS")
            answer = self._post(active, body)
        try:
            document = json.loads(answer.data)
            if answer.status == 200:
                return str(document["data"][wanted])
            reason = "; ".join(each.rpartition("* ")[2].strip() for each in document["errors"])
        except (ValueError, TypeError, KeyError, AttributeError):
            raise ServiceError(
                f"{self._address} didn't answer as Vault does (HTTP {answer.status})"
            ) from None
        raise ServiceError(f"{reason or 'refused'} (HTTP {answer.status})")

    def _post(self, url: str, body: dict[str, str]) -> urllib3.BaseHTTPResponse:
        try:
            with _pool(url) as pool:
                return pool.request("PUT", url, json=body, headers=self._headers, redirect=False)
        except urllib3.exceptions.MaxRetryError as error:
            cause = error.reason and (error.reason.__cause__ or error.reason)
            reason = getattr(cause, "strerror", None) or cause
            raise ServiceError(f"{self._address} can't be reached: {reason}") from None
        except (urllib3.exceptions.HTTPError, ValueError):
            raise ServiceError("the address of Vault or of its proxy is not valid") from None


def _pool(url: str) -> urllib3.PoolManager:
    parts = urlsplit(url)
    options: dict[str, Any] = {
        "timeout": urllib3.Timeout(connect=CONNECT_SECONDS, read=READ_SECONDS),
        "retries": urllib3.Retry(
            2, other=0, status_forcelist=(412, 429, 502, 503, 504), backoff_factor=0.2, raise_on_status=False
        ),
    }
    if parts.scheme == "https":
        options |= {"ssl_context": _tls(), "server_hostname": _variable("VAULT_TLS_SERVER_NAME") or None}
    proxy = _variable("VAULT_PROXY_ADDR", "VAULT_HTTP_PROXY")
    is_local = parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not proxy and not is_local and not proxy_bypass(parts.netloc):
        proxy = getproxies().get(parts.scheme, "")
    if not proxy:
        return urllib3.PoolManager(**options)
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=address.auth and unquote(address.auth))
    return urllib3.ProxyManager(address._replace(auth=None).url, proxy_headers=login, **options)


def _tls() -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(
            cafile=_variable("VAULT_CACERT") or None,
            cadata=_variable("VAULT_CACERT_BYTES") or None,
        )
        # Vault takes every file in the folder, where OpenSSL takes only those named for their hash.
        if folder := _variable("VAULT_CAPATH"):
            for entry in os.scandir(folder):
                if entry.is_file():
                    context.load_verify_locations(entry.path)
        if certificate := _variable("VAULT_CLIENT_CERT"):
            context.load_cert_chain(certificate, _variable("VAULT_CLIENT_KEY") or None, password="")
    except OSError as error:
        raise ServiceError(
            f"a certificate or key that a VAULT_ variable names can't be read: {error}"
        ) from None
    # Python 3.13 refuses certificates that Go, and so Vault's own client, accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _variable(*names: str) -> str:
    """Return the first of these variables that is not empty."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")
