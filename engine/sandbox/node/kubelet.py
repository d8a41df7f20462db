"""The node's end of the API server's outgoing connections. It serves made-up logs, and nothing else.

The API server sends whatever it would dial to this socket, as a CONNECT request. Only the node's own address is
accepted, and it is answered here, so no connection ever leaves the machine.
"""

import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import chdir, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socket import socket
from socketserver import ThreadingUnixStreamServer
from urllib.parse import parse_qsl, urlsplit

from engine.sandbox.api import Object, SandboxApiError, SandboxClient
from engine.sandbox.layout import SandboxLayout
from engine.sandbox.node.machine import NODE_IP

# The API server names the socket in its errors.
SOCKET = "the-sandbox-runs-no-containers"

_ADDRESS = f"{NODE_IP}:10250"
_TICK_SECONDS = 1.0


class Kubelet(ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, layout: SandboxLayout, api: SandboxClient) -> None:
        self.api = api
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(layout.server_certificate, layout.server_key)
        # A socket's address holds about 100 bytes, and the folder's path may be longer.
        with chdir(layout.sockets):
            super().__init__(SOCKET, _Tunnel)


class _QuietHandler(BaseHTTPRequestHandler):
    server: Kubelet

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        return

    def refuse(self, status: HTTPStatus, why: str) -> None:
        self.send_response(status, why)
        self.end_headers()
        self.wfile.write(why.encode())


class _Tunnel(_QuietHandler):
    connection: socket

    def do_CONNECT(self) -> None:
        if self.path != _ADDRESS:
            return self.refuse(HTTPStatus.BAD_GATEWAY, "the sandbox runs no containers")
        self.send_response(HTTPStatus.OK)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection.dup(), server_side=True) as inner:
            _Logs(inner, self.client_address, self.server)
        return None


class _Logs(_QuietHandler):
    def do_POST(self) -> None:
        self.refuse(HTTPStatus.BAD_REQUEST, "the sandbox runs no containers")

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        match url.path.split("/"):
            case ["", "containerLogs", namespace, pod, container]:
                path = f"/api/v1/namespaces/{namespace}/pods/{pod}"
                self._serve(path, container, dict(parse_qsl(url.query)))
            case _:
                self.do_POST()

    def _serve(self, pod: str, container: str, query: dict[str, str]) -> None:
        status, previous = self._status(pod, container), query.get("previous") == "true"
        if refusal := _refusal(status, container, previous=previous):
            return self.refuse(HTTPStatus.BAD_REQUEST, refusal)
        self.send_response(HTTPStatus.OK)
        self.end_headers()
        self._write(_log_lines(status, previous=previous))
        ticks = 0
        while query.get("follow") == "true" and not previous and "running" in status.get("state", ()):
            time.sleep(_TICK_SECONDS)
            ticks += 1
            self._write([f"still running ({ticks})"])
            status = self._status(pod, container)
        return None

    def _write(self, lines: Iterable[str]) -> None:
        self.wfile.write("".join(f"[simulated] {line}\n" for line in lines).encode())

    def _status(self, pod: str, container: str) -> Object:
        with suppress(SandboxApiError):
            status = self.server.api.read(pod)["status"]
            for each in *status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()):
                if each["name"] == container:
                    return dict(each)
        return {}


def _refusal(status: Object, container: str, *, previous: bool) -> str:
    has_ended_before = "terminated" in status.get("lastState", ())
    if previous and not has_ended_before:
        return f"the container {container} has not been restarted"
    waiting = status.get("state", {"waiting": {}}).get("waiting")
    if waiting is not None and not has_ended_before:
        return f"the container {container} is waiting to start: {waiting.get('reason', 'Pending')}"
    return ""


def _log_lines(status: Object, *, previous: bool) -> Iterator[str]:
    state = status["lastState"] if previous or "waiting" in status["state"] else status["state"]
    yield "the sandbox runs no containers, so these lines are made up"
    yield f"starting {status['image']}" + (" (the previous attempt)" if previous else "")
    yield f"exited with code {state['terminated']['exitCode']}" if "terminated" in state else "ready"
