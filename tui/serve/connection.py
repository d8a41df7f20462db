"""One browser tab: its socket, and the workbench process behind it.

- The process is started without a shell, and in a session of its own, so that the server's Ctrl+C doesn't reach it.
- When the socket ends, the process's input is closed. It then exits, after any update that it is running.
- Its output is read until it has exited, so that a browser which is gone can't hold an update up.
"""

import asyncio
import json
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import Sequence
from contextlib import suppress

from aiohttp import WSCloseCode, WSMsgType, web
from textual_serve.app_service import AppService
from textual_serve.download_manager import DownloadManager

_MAX_MESSAGE_BYTES = 64 * 1024
_MAX_COLUMNS, _MAX_ROWS = 600, 200
_HEARTBEAT_SECONDS = 30
_SEND_SECONDS = 10


def screen_size(width: int, height: int) -> tuple[int, int]:
    return max(2, min(width, _MAX_COLUMNS)), max(2, min(height, _MAX_ROWS))


class Connection(AppService):
    def __init__(self, request: web.Request, command: Sequence[str]) -> None:
        self.socket = web.WebSocketResponse(heartbeat=_HEARTBEAT_SECONDS, max_msg_size=_MAX_MESSAGE_BYTES)
        super().__init__(
            "",
            write_bytes=self._send,
            write_str=self._send,
            close=self._close_socket,
            download_manager=DownloadManager(),
        )
        self._request = request
        self._arguments = command
        self.is_gone = False
        self._is_stopping = False

    async def serve(self, width: int, height: int) -> None:
        """Return once both the socket and the process have ended."""
        await self.socket.prepare(self._request)
        process = await self._open_app_process(width, height)
        if self._is_stopping:
            process.terminate()
        output = asyncio.create_task(self._pass_output())
        try:
            await self._pass_input()
        finally:
            self.is_gone = True
            self.stdin.close()
            await output
            # `wait` alone would also wait for any daemon that has inherited a pipe.
            while process.returncode is None:
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), 1)

    def signal_process(self, number: signal.Signals) -> None:
        self._is_stopping = True
        if self._process:
            with suppress(ProcessLookupError):
                self._process.send_signal(number)

    async def _open_app_process(self, width: int = 80, height: int = 24) -> Process:
        environment = self._build_environment(width, height)
        # The workbench chooses its own driver, and the program must not inherit one.
        del environment["TEXTUAL_DRIVER"]
        self._process = await asyncio.create_subprocess_exec(
            *self._arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment, start_new_session=True
        )
        self._stdin = self._process.stdin
        return self._process

    async def _pass_output(self) -> None:
        try:
            await self.run()
        finally:
            await self._close_socket()

    async def _pass_input(self) -> None:
        async for message in self.socket:
            try:
                is_known = message.type is WSMsgType.TEXT and await self._take(json.loads(message.data))
            except (ValueError, RecursionError):
                is_known = False
            if not is_known:
                await self.socket.close(code=WSCloseCode.UNSUPPORTED_DATA)

    async def _take(self, message: object) -> bool:
        match message:
            case ["stdin", str(text)]:
                await self.send_bytes(text.encode(errors="replace"))
            case ["resize", {"width": int(width), "height": int(height)}]:
                await self.set_terminal_size(*screen_size(width, height))
            case ["ping", str(stamp)]:
                await self._send(json.dumps(["pong", stamp]))
            case ["focus"]:
                await self.focus()
            case ["blur"]:
                await self.blur()
            case _:
                return False
        return True

    async def _send(self, data: bytes | str) -> None:
        if self.is_gone:
            return
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                await (self.socket.send_str(data) if isinstance(data, str) else self.socket.send_bytes(data))
        except OSError:
            self._drop()

    async def _close_socket(self) -> None:
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                await self.socket.close()
        except OSError:
            self._drop()

    def _drop(self) -> None:
        self.is_gone = True
        if transport := self._request.transport:
            transport.abort()
