"""The routes, and the server's life. Of textual-serve it uses the process protocol and the terminal's files."""

import asyncio
import html
import logging
import signal
import socket
import ssl
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from string import Template
from urllib.parse import parse_qsl

import textual_serve
from aiohttp import WSCloseCode, web

from engine.model.errors import StackdeckError
from tui.models.link import Link
from tui.serve.address import Site
from tui.serve.connection import Connection, screen_size
from tui.serve.guards import Guards
from tui.signals import stopped_by_signals

_OURS, _THEIRS = Path(__file__).parent / "static", Path(textual_serve.__file__).parent / "static"
_NOTICE_SECONDS = 0.5
_CLOSE_SECONDS, _EXIT_SECONDS = 0.5, 15
_FILES = {
    "page.css": _OURS / "page.css",
    "page.js": _OURS / "page.js",
    "xterm.css": _THEIRS / "css/xterm.css",
    "textual.js": _THEIRS / "js/textual.js",
    "mono.ttf": _THEIRS / "fonts/RobotoMono-VariableFont_wght.ttf",
}


def _without_request(record: logging.LogRecord) -> bool:
    """Keep only the kind of a failure. aiohttp's own text quotes a malformed request, which may have the token."""
    error = record.exc_info[1] if record.exc_info else None
    record.msg, record.args, record.exc_info = "a request failed: %s", (type(error).__name__,), None
    return error is not None


_log = logging.getLogger(__name__)
_log.addFilter(_without_request)


class Server:
    def __init__(self, site: Site, command: Sequence[str], max_connections: int) -> None:
        """`command` starts a workbench. It is given one more argument, `--link=QUERY`."""
        self._site = site
        self._command = command
        self._max_connections = max_connections
        self._guards = Guards(site)
        self._connections: set[Connection] = set()
        self._stopping = asyncio.Event()
        self._freed = asyncio.Event()
        self._idle = asyncio.Event()
        self._idle.set()

    async def run(
        self,
        listener: socket.socket,
        tls: ssl.SSLContext | None,
        on_ready: Callable[[str], None],
        on_waiting: Callable[[], None],
    ) -> None:
        """Serve until a signal, and then wait for every workbench. `on_ready` gets the URL with the token.

        `on_waiting` is called if a workbench doesn't end at once.
        """
        app = web.Application(middlewares=[self._guards.check])
        app.on_response_prepare.append(self._guards.add_headers)
        app.router.add_get("/", self._page, name="page")
        app.router.add_get("/static/{name}", self._file)
        app.router.add_get("/socket/{link:[0-9a-f]*}", self._socket, name="socket", allow_head=False)
        runner = web.AppRunner(app, access_log=None, logger=_log, shutdown_timeout=1)
        await runner.setup()
        try:
            with stopped_by_signals(self._stop, lambda: self._signal_all(signal.SIGINT)):
                await web.SockSite(runner, listener, ssl_context=tls).start()
                on_ready(f"{self._site.url}/?token={self._guards.token}")
                await self._stopping.wait()
                notice = asyncio.get_running_loop().call_later(_NOTICE_SECONDS, on_waiting)
                await self._idle.wait()
                notice.cancel()
        finally:
            await runner.cleanup()

    def _stop(self) -> None:
        self._stopping.set()
        self._signal_all(signal.SIGTERM)

    def _signal_all(self, number: signal.Signals) -> None:
        for connection in self._connections:
            connection.signal_process(number)

    def _is_full(self) -> bool:
        return len(self._connections) >= self._max_connections and not self._stopping.is_set()

    async def _wait_for_room(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._is_full():
                    self._freed.clear()
                    await self._freed.wait()

    async def _refusal(self) -> str:
        """Say why no workbench can start, if so. A tab that reloads waits here for its old one to end."""
        await self._wait_for_room(_CLOSE_SECONDS)
        if any(each.is_gone for each in self._connections):
            await self._wait_for_room(_EXIT_SECONDS)
        if self._is_full():
            return f"The limit of open workbenches is {self._max_connections}. Close another tab first."
        return "The server is stopping." if self._stopping.is_set() else ""

    async def _page(self, request: web.Request) -> web.Response:
        link = _link(request.query.items())
        # The terminal's script adds a query of its own, so the link goes in the path.
        scheme = "wss" if self._site.is_secure else "ws"
        url = f"{scheme}://{request.host}/socket/{link.query.encode().hex()}"
        page = Template((_OURS / "page.html").read_text()).substitute(socket=html.escape(url))
        return web.Response(text=page, content_type="text/html")

    async def _file(self, request: web.Request) -> web.FileResponse:
        if file := _FILES.get(request.match_info["name"]):
            return web.FileResponse(file)
        raise web.HTTPNotFound

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        try:
            link = _link(parse_qsl(bytes.fromhex(request.match_info["link"]).decode()))
            size = screen_size(int(request.query.get("width", 80)), int(request.query.get("height", 24)))
        except ValueError:
            raise web.HTTPBadRequest(text="The socket's address is malformed.") from None
        if refusal := await self._refusal():
            # A page can read why its socket was closed, but not why a handshake failed.
            refused = web.WebSocketResponse()
            await refused.prepare(request)
            await refused.close(code=WSCloseCode.TRY_AGAIN_LATER, message=refusal.encode())
            return refused
        connection = Connection(request, [*self._command, f"--link={link.query}"])
        self._connections.add(connection)
        self._idle.clear()
        try:
            await connection.serve(*size)
        finally:
            self._connections.remove(connection)
            self._freed.set()
            if not self._connections:
                self._idle.set()
        return connection.socket


def _link(pairs: Iterable[tuple[str, str]]) -> Link:
    try:
        return Link.parse(pairs)
    except StackdeckError as error:
        raise web.HTTPBadRequest(text=f"This can't be opened: {error}.") from None
