"""Loopback proxies in front of the tests' API server. Neither connects to anything else."""

import base64
import http.client
import select
import socket
import ssl
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from tests.support.serving import running, web_server

LOSE_REQUEST, LOSE_ANSWER = "lose the request", "lose the answer"


def faulty_proxy(cluster: dict):
    """Speaks plain HTTP. Its `fault(method, path)` gives None, a status to answer with, or what to lose.

    `cluster` is a kubeconfig's. `seen` has each request's method, path and fault.
    """
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = server.fault(self.command, self.path)
            server.seen.append((self.command, self.path, fault))
            if isinstance(fault, int):
                self.answer(fault, b'{"kind": "Status", "message": "injected"}')
            elif fault != LOSE_REQUEST:
                # A busy server answers 429 by itself. The client's retry would count as a request of its own.
                for _ in range(100):
                    if (answer := self.ask_server(body))[0] != 429:
                        break
                    time.sleep(0.1)
                if fault != LOSE_ANSWER:
                    self.answer(*answer)

        def ask_server(self, body):
            with closing(http.client.HTTPSConnection(urlsplit(cluster["server"]).netloc, context=tls)) as far:
                far.request(self.command, self.path, body, dict(self.headers))
                response = far.getresponse()
                return response.status, response.read()

        def answer(self, status, data):
            self.send_response(status)
            self.send_header("Retry-After", server.retry_after)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_PATCH = do_DELETE = relay

    server = web_server(Handler)
    server.seen, server.retry_after, server.fault = [], "0", lambda method, path: None
    return running(server)


def tunnel(cluster: dict):
    """An HTTP CONNECT and SOCKS5 proxy. `greetings` has what each client said first."""
    port = urlsplit(cluster["server"]).port

    class Handler(StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            if (first := self.rfile.read(1)) == b"\x05":
                self.rfile.read(self.rfile.read(1)[0])
                self.wfile.write(b"\x05\x00")
                self.connection.recv(512)
                self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
                server.greetings.append("SOCKS5")
            else:
                server.greetings.append((first + b"".join(iter(self.rfile.readline, b"\r\n"))).decode())
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    server = ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.greetings = []
    return running(server)
