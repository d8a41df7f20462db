"""One TCP connection to a pod's port, through the API server.

It is a WebSocket whose messages begin with a channel: 0 for data, and 1 for an error. The first message of each channel
only repeats the port. The official client speaks this too, but it buffers without a limit when either side is slow.
"""

import asyncio
import base64
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import (
    ConnectionClosed,
    ConnectionClosedOK,
    InvalidMessage,
    InvalidStatus,
    WebSocketException,
)
from websockets.typing import Subprotocol

from engine.kube.client import ApiError, parse_response
from engine.kube.kubeconfig import Access
from engine.kube.tls import tls_context
from engine.kube.transport import Transport
from engine.model.errors import StackdeckError

_DATA, _ERROR = b"\0", b"\1"
_CONNECT_SECONDS = 15
# Load balancers close a connection that is silent for a minute.
_PING_SECONDS = 20


class PodSocket:
    def __init__(self, websocket: ClientConnection) -> None:
        self._websocket = websocket

    async def send(self, data: bytes) -> None:
        """Send data, and wait while the pod is behind. `received` reports a closed connection."""
        with suppress(ConnectionClosed):
            await self._websocket.send(_DATA + data)

    async def received(self) -> AsyncIterator[bytes]:
        """Yield the pod's data until it closes the connection."""
        greeted: set[bytes] = set()
        while message := await self._next():
            channel, data = message[:1], message[1:]
            if channel not in greeted:
                greeted.add(channel)
            elif channel == _ERROR:
                raise StackdeckError(data.decode(errors="replace"))
            else:
                yield data

    async def close(self) -> None:
        try:
            await self._websocket.close()
        finally:
            self.abort()

    def abort(self) -> None:
        self._websocket.transport.abort()

    async def _next(self) -> bytes:
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PING_SECONDS):
                        if message := await self._websocket.recv(decode=False):
                            return message
                with suppress(ConnectionClosed):
                    await self._websocket.pong()
        except ConnectionClosedOK:
            return b""
        except ConnectionClosed:
            raise StackdeckError("the connection to the pod was lost") from None


class _WithoutRedirects(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc


async def open_pod_socket(access: Access, pod_path: str, port: int) -> PodSocket:
    url = f"ws{access.server.rstrip('/').removeprefix('http')}{pod_path}/portforward?ports={port}"
    try:
        websocket = await _WithoutRedirects(
            url,
            subprotocols=[Subprotocol("v4.channel.k8s.io")],
            user_agent_header="stackdeck",
            compression=None,
            ping_interval=None,
            open_timeout=_CONNECT_SECONDS,
            close_timeout=2,
            **await asyncio.to_thread(_connection_options, access),
        )
    except InvalidStatus as error:
        raise ApiError(error.response.status_code, parse_response(bytes(error.response.body))) from None
    except InvalidMessage as error:
        # The library doesn't parse a refusal in HTTP/1.0, but quotes its status line.
        cause = str(error.__cause__ or error).rpartition("HTTP/1.0 ")[2]
        raise StackdeckError(f"the server refused the connection: {cause}") from None
    except (OSError, WebSocketException) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise StackdeckError(f"can't reach the cluster at {access.server}: {cause}") from None
    return PodSocket(websocket)


def _connection_options(access: Access) -> dict[str, Any]:
    """Log in, and return the credentials, the TLS settings and the proxy. It blocks."""
    authorization, endpoint = Transport(access).log_in(), access.endpoint
    options: dict[str, Any] = {"proxy": None}
    if authorization:
        options["additional_headers"] = {"Authorization": authorization}
    if access.server.startswith("https://"):
        options["ssl"] = tls_context(endpoint)
        options["server_hostname"] = endpoint.server_name or urlsplit(access.server).hostname
    if endpoint.proxy and endpoint.proxy.startswith("socks"):
        options["sock"] = _through_socks(endpoint.proxy, access.server)
    elif endpoint.proxy:
        options["proxy"] = _with_login(endpoint.proxy, endpoint.proxy_headers)
    return options


def _with_login(proxy: str, headers: dict[str, str] | None) -> str:
    if not headers:
        return proxy
    login = base64.b64decode(headers["proxy-authorization"].split()[1])
    return proxy.replace("://", f"://{quote(login, safe=':')}@", 1)


def _through_socks(proxy_url: str, server_url: str) -> socket.socket:
    import socks

    proxy, server = urlsplit(proxy_url), urlsplit(server_url)
    opened: socket.socket = socks.create_connection(
        (server.hostname, server.port or (443 if server.scheme == "https" else 80)),
        timeout=_CONNECT_SECONDS,
        proxy_type=socks.SOCKS5,
        proxy_addr=proxy.hostname,
        proxy_port=proxy.port,
        proxy_username=proxy.username and unquote(proxy.username),
        proxy_password=proxy.password and unquote(proxy.password),
    )
    return socket.socket(fileno=opened.detach())
