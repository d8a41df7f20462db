"""Sends requests to Pulumi Cloud. Every call blocks, and any thread may call.

A token goes only to the backend's own host: over https with a verified certificate, or over http to this machine.
Redirects are not followed, and no message holds a token.
"""

import gzip
import time
import urllib.request
from collections.abc import Callable, Mapping
from functools import cached_property
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

import orjson
import urllib3

from engine.model.errors import StackdeckError, StoreError
from engine.state.checkpoint import MAX_SIZE
from engine.state.codec import dump_json
from engine.support.addresses import is_loopback
from engine.support.parallel import MAX_AT_ONCE

RETRY_SECONDS = (0.2, 1.0, 3.0)

_TIMEOUT = urllib3.Timeout(connect=10, read=60)
_TRANSIENT = {429, 500, 502, 503, 504}
_MAX_MESSAGE = 300
_HEADERS = {
    "Accept": "application/vnd.pulumi+8",
    "Accept-Encoding": "gzip",
    "Content-Type": "application/json",
    "User-Agent": "stackdeck",
}


class RefusedError(StoreError):
    """The service answered with an error."""

    def __init__(self, status: int, message: str, hint: str) -> None:
        super().__init__(message, hint=hint)
        self.status = status


class CloudClient:
    def __init__(self, url: str, token: Callable[[], str]) -> None:
        """`token` is called when a request needs it."""
        self.url = checked_url(url)
        self._token = token

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, object] | None = None,
        lease: str | None = None,
        repeatable: bool = False,
        compressed: bool = False,
    ) -> Any:
        """Return the answer's JSON, or an empty object. A GET or a `repeatable` request is sent again after a fault.

        With `lease`, that token is sent in place of the user's.
        """
        token = lease or self._token()
        if not (token.isascii() and token.isprintable()):
            # The library's own error would quote the token.
            raise StoreError("the Pulumi access token has a line break or another stray character in it")
        headers = {**_HEADERS, "Authorization": f"{'update-token' if lease else 'token'} {token}"}
        data = None if body is None else dump_json(body)
        if data and compressed:
            data, headers["Content-Encoding"] = gzip.compress(data, 3), "gzip"
        address = f"{self.url}/api/{path}" + (f"?{urlencode(query)}" if query else "")
        pauses = RETRY_SECONDS if repeatable or method == "GET" else ()
        status, content = self._send_with_retries(method, address, headers, data, pauses)
        if status >= HTTPStatus.MULTIPLE_CHOICES:
            raise self._refusal(status, content, token)
        try:
            answer = orjson.loads(content or b"{}")
        except orjson.JSONDecodeError:
            answer = []
        if not isinstance(answer, dict | None):
            raise StoreError(
                f"{self.url} doesn't answer as Pulumi Cloud does", hint="Check the backend's URL."
            )
        return answer or {}

    def get_optional(self, path: str) -> Any:
        """Like a GET, but return None for what is not found."""
        try:
            return self.call("GET", path)
        except RefusedError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def _send_with_retries(
        self,
        method: str,
        address: str,
        headers: dict[str, str],
        data: bytes | None,
        pauses: tuple[float, ...],
    ) -> tuple[int, bytes]:
        for pause in pauses:
            try:
                status, content = self._send(method, address, headers, data)
                if status not in _TRANSIENT:
                    return status, content
            except _ConnectionError:
                pass
            time.sleep(pause)
        return self._send(method, address, headers, data)

    def _send(
        self, method: str, address: str, headers: dict[str, str], data: bytes | None
    ) -> tuple[int, bytes]:
        try:
            answer = self._pool.request(
                method, address, body=data, headers=headers, redirect=False, preload_content=False
            )
            chunks, size = [], 0
            for chunk in answer.stream(1 << 20):
                chunks.append(chunk)
                if (size := size + len(chunk)) > MAX_SIZE:
                    answer.close()
                    raise StoreError(f"an answer of {self.url} is larger than the limit of 1 GiB")
            answer.release_conn()
        except urllib3.exceptions.SSLError as error:
            raise _ConnectionError(
                f"can't reach {self.url} over TLS: {error}",
                hint="For a private certificate authority, set SSL_CERT_FILE.",
            ) from None
        except urllib3.exceptions.HTTPError as error:
            raise _ConnectionError(
                f"can't reach {self.url}: {_cause(error)}", hint="Check the network and the backend's URL."
            ) from None
        return answer.status, b"".join(chunks)

    @cached_property
    def _pool(self) -> urllib3.PoolManager:
        options: dict[str, Any] = {"maxsize": MAX_AT_ONCE, "timeout": _TIMEOUT, "retries": False}
        host = urlsplit(self.url).hostname or ""
        proxy = urllib.request.getproxies().get("https")
        if not proxy or is_loopback(host) or urllib.request.proxy_bypass(host):
            return urllib3.PoolManager(**options)
        # The proxy only tunnels TLS, so it sees no token.
        try:
            parsed = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
            login = urllib3.make_headers(proxy_basic_auth=unquote(parsed.auth)) if parsed.auth else None
            return urllib3.ProxyManager(parsed.url, proxy_headers=login, **options)
        except urllib3.exceptions.HTTPError:
            raise StoreError("HTTPS_PROXY must be an http:// or https:// URL") from None

    def _refusal(self, status: int, content: bytes, token: str) -> RefusedError:
        try:
            said = " ".join(orjson.loads(content)["message"].replace(token, "[token]").split())
        except (ValueError, KeyError, TypeError, AttributeError):
            said = ""
        if status == HTTPStatus.UNAUTHORIZED:
            message = f"{self.url} doesn't accept the access token"
            hint = f"Run `pulumi login {self.url}` again, or set PULUMI_ACCESS_TOKEN to a valid token."
        elif status < HTTPStatus.BAD_REQUEST:
            message, hint = (
                f"{self.url} answered with a redirect, which is not followed",
                "Check the backend's URL.",
            )
        else:
            message = f"{self.url} answered {status}" + (f": {said[:_MAX_MESSAGE]}" if said else "")
            hint = "Try again later." if status in _TRANSIENT else ""
            if status == HTTPStatus.FORBIDDEN:
                hint = "Check what the token may do in that organization."
        return RefusedError(status, message, hint)


class _ConnectionError(StoreError):
    """No complete answer came."""


def checked_url(url: str) -> str:
    """Return the URL without a final slash. It is not quoted in an error, since it may hold a password."""
    try:
        parts = urlsplit(url)
        is_valid = parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or "@" in parts.netloc or parts.query or parts.fragment:
        raise StackdeckError(
            "a Pulumi Cloud URL has a host, and no user, password or options",
            hint="Write it like https://api.pulumi.com, and set PULUMI_ACCESS_TOKEN or run `pulumi login`.",
        )
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise StackdeckError(
            f"the access token would reach {parts.hostname} unencrypted", hint="Use an https:// URL."
        )
    return url.rstrip("/")


def _cause(error: BaseException) -> str:
    """Describe a failure by its innermost cause. The library's own text names its objects."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, TimeoutError):
        return "it didn't answer in time"
    return getattr(error, "strerror", None) or "the connection failed"
