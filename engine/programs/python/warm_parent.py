"""The engine's handle on the warm parent process. `python_child/parent.py` is the code that runs in it."""

import asyncio
import json
import logging
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from engine.model.errors import StackdeckError
from engine.programs.python.parent_process import ParentProcess, take_or_start, wants_shortcuts
from engine.programs.python_child.parent import REPLY, modification_times

_log = logging.getLogger(__name__)


class WarmParent:
    def __init__(
        self, process: ParentProcess, replies: asyncio.StreamReader, requests: asyncio.StreamWriter
    ) -> None:
        self.python = process.python
        self._process = process
        self._replies = replies
        self._requests = requests
        self._installed: dict[str, int] = {}
        self._preloaded: set[str] = set()
        self._left_out: dict[str, str] | None = None

    @classmethod
    async def start(cls, python: Path, project: str) -> Self:
        process = take_or_start(python, project)
        try:
            parent = cls(process, *await asyncio.open_unix_connection(sock=process.requests))
        except BaseException:
            process.discard()
            raise
        try:
            hello = await parent._reply()
            if "error" in hello:
                raise StackdeckError(
                    f"the Pulumi SDK can't be loaded in {python}: {hello['error']}",
                    hint=f"Install it with `{python} -m pip install -r requirements.txt`.",
                )
            parent._installed = hello["installed"]
        except BaseException:
            await parent.close()
            raise
        return parent

    @property
    def usable(self) -> bool:
        """False if the process has died, or a package was installed in its environment since it started."""
        # A dead process counts as alive while a thread waits for it, which begins when its replies have ended.
        is_alive = not self._replies.at_eof() and self._process.is_alive
        return is_alive and modification_times(self._installed) == self._installed

    async def fork(self, link: int, output: int, *, dry_run: bool) -> int:
        """Fork a child and return its pid, which is also its process group."""
        # If the parent has just died, `_reply` raises the error.
        with suppress(ConnectionError):
            socket.send_fds(self._process.descriptors, [b"."], [link, output])
        self._request({"dry_run": dry_run, "with_shortcuts": wants_shortcuts()})
        reply = await self._reply()
        if reply["left_out"] != self._left_out:
            self._left_out = reply["left_out"]
            _log_shortcuts(reply["left_out"])
        return int(reply["pid"])

    async def wait(self) -> int:
        """Wait for the child's exit status, which is negative for a signal."""
        return int((await self._reply())["status"])

    def preload(self, reusable: dict[str, list[str]]) -> None:
        """Have the parent repeat a child's imports and type look-ups, so that later children inherit them."""
        fresh = {
            kind: [name for name in names if name not in self._preloaded] for kind, names in reusable.items()
        }
        if any(fresh.values()):
            self._preloaded.update(*fresh.values())
            self._request(fresh)

    async def close(self) -> None:
        self._process.kill()
        self._requests.transport.abort()
        await asyncio.to_thread(self._process.wait)

    def _request(self, request: dict[str, Any]) -> None:
        if not self._requests.is_closing():
            self._requests.write(json.dumps(request).encode() + b"\n")

    async def _reply(self) -> dict[str, Any]:
        with suppress(ConnectionError):
            async for line in self._replies:
                if REPLY in line:
                    return dict(json.loads(line.partition(REPLY)[2]))
        await asyncio.to_thread(self._process.wait)
        raise StackdeckError(f"{self.python} ended unexpectedly", hint="Check that it runs, and try again.")


def _log_shortcuts(left_out: dict[str, str]) -> None:
    """`left_out` has the reason for each shortcut, which is empty for one that is in use."""
    in_use = [name for name, reason in left_out.items() if not reason]
    _log.debug("SDK shortcuts in use: %s", ", ".join(in_use) or "none")
    for name, reason in left_out.items():
        if reason:
            _log.debug('SDK shortcut "%s" is left out: %s', name, reason)
