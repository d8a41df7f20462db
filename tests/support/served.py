"""`stackdeck serve` in a process of its own, and the screen that one of its sockets draws."""

import asyncio
import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import psutil
import pyte
from yarl import URL

from tests.support.processes import command_of
from tests.support.projects import STACKDECK

TIMEOUT_SECONDS = 60


class Served:
    def __init__(self, process: asyncio.subprocess.Process, printed: str) -> None:
        self.process = process
        self.printed = printed
        self.token = URL(printed).query["token"]
        self.origin = str(URL(printed).origin())

    def workbenches(self) -> list[psutil.Process]:
        children = psutil.Process(self.process.pid).children()
        return [each for each in children if "tui.cli.served" in command_of(each)]

    def port(self) -> int:
        sockets = psutil.Process(self.process.pid).net_connections()
        return next(each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN)

    async def stop(self) -> str:
        """Return all that it printed after the URL."""
        with suppress(ProcessLookupError):
            self.process.send_signal(signal.SIGTERM)
        output, errors = await asyncio.wait_for(self.process.communicate(), TIMEOUT_SECONDS)
        return (output + errors).decode()


@contextmanager
def _signals_not_ignored() -> Iterator[None]:
    """A child inherits an ignored signal, as under nohup, but gets the default for one that has a handler."""
    ignored = [each for each in (signal.SIGHUP, signal.SIGINT) if signal.getsignal(each) is signal.SIG_IGN]
    for each in ignored:
        signal.signal(each, lambda *_: None)
    try:
        yield
    finally:
        for each in ignored:
            signal.signal(each, signal.SIG_IGN)


@asynccontextmanager
async def serving_workbench(folder: Path, *arguments: str) -> AsyncIterator[Served]:
    pipe = asyncio.subprocess.PIPE
    command = *STACKDECK, "serve", "--port=0", *arguments
    with _signals_not_ignored():
        process = await asyncio.create_subprocess_exec(*command, cwd=folder, stdout=pipe, stderr=pipe)
    try:
        line = await asyncio.wait_for(process.stdout.readline(), TIMEOUT_SECONDS)
        assert line, (await process.stderr.read()).decode()
        yield (served := Served(process, line.decode().strip()))
        output = await served.stop()
        assert served.token not in output
        assert "Traceback" not in output, output
    finally:
        if process.returncode is None:
            with suppress(psutil.NoSuchProcess):
                for each in psutil.Process(process.pid).children(recursive=True):
                    each.kill()
                process.kill()
            await process.wait()


class Display:
    def __init__(self, width: int = 150, height: int = 40) -> None:
        self.screen = pyte.Screen(width, height)
        self.received = b""
        self._stream = pyte.ByteStream(self.screen)
        self._changed = asyncio.Event()

    def feed(self, data: bytes | str) -> None:
        if isinstance(data, bytes):
            self.received += data
            self._stream.feed(data)
            self._changed.set()

    @property
    def text(self) -> str:
        return "\n".join(self.screen.display)

    async def see(self, *texts: str) -> None:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                while not all(map(self.text.__contains__, texts)):
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise AssertionError(f"{texts} never showed in:\n{self.text}") from None


def display_of(page) -> Display:
    """Follow what a page of Playwright's draws."""
    display = Display(200, 60)
    page.on("websocket", lambda socket: socket.on("framereceived", lambda data: display.feed(data)))
    return display
