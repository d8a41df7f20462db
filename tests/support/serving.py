"""Servers on loopback."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def shutdown_request(self, request):
        # Without TLS's closing notice, a client takes a body of no stated length as cut short.
        if isinstance(request, ssl.SSLSocket):
            with suppress(OSError):
                request.unwrap()
        super().shutdown_request(request)


def web_server(handler: type[BaseHTTPRequestHandler], tls: ssl.SSLContext | None = None) -> Server:
    """One that logs nothing, and is not running yet."""
    server = Server(("127.0.0.1", 0), type(handler.__name__, (handler,), {"log_message": lambda *_: None}))
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    return server


@contextmanager
def running(server):
    """Gives it back, with its address as `url`."""
    scheme = "https" if isinstance(server.socket, ssl.SSLSocket) else "http"
    server.url = f"{scheme}://127.0.0.1:{server.server_address[1]}"
    server.daemon_threads = True
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def serving(handler: type[BaseHTTPRequestHandler], tls: ssl.SSLContext | None = None) -> Iterator[str]:
    """Gives its address."""
    with running(web_server(handler, tls)) as server:
        yield server.url
