"""The engine's handle on the warm parent process. `python_child/parent.py` is the code that runs in it."""

import asyncio
import json
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from engine.model.errors import StackdeckError
from engine.programs.python_child.parent import REPLY

_CHILD = Path(__file__).parents[1] / "python_child"
# The first statement takes the current folder off the path, where a user's file could shadow the library.
_BOOT = """
import sys
sys.path[:] = [folder for folder in sys.path if folder]
import types
package = sys.modules["_stackdeck_child"] = types.ModuleType("_stackdeck_child")
package.__path__ = [sys.argv[1]]
from _stackdeck_child.parent import main
main(int(sys.argv[2]))
"""


class WarmParent:
    def __init__(self, python: Path, process: asyncio.subprocess.Process, descriptors: socket.socket) -> None:
        self.python = python
        self._process = process
        self._descriptors = descriptors
        self._installed: dict[str, int] = {}
        self._preloaded: set[str] = set()

    @classmethod
    async def start(cls, python: Path) -> Self:
        ours, theirs = socket.socketpair()
        try:
            process = await asyncio.create_subprocess_exec(
                *(python, "-c", _BOOT, _CHILD, str(theirs.fileno())),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # A fixed hash seed keeps the order of sets the same from a preview to its update.
                env={"PYTHONHASHSEED": "0", **os.environ, "GRPC_VERBOSITY": "NONE"},
                start_new_session=True,
            )
        except OSError as error:
            ours.close()
            raise StackdeckError(
                f"can't run {python}: {error.strerror}", hint="Recreate the virtual environment."
            ) from None
        finally:
            theirs.close()
        parent = cls(python, process, ours)
        try:
            hello = await parent._reply()
            if "error" in hello:
                raise StackdeckError(
                    f"the Pulumi SDK can't be loaded in {python}: {hello['error']}",
                    hint=f"Install it with `{python} -m pip install -r requirements.txt`.",
                )
            parent._installed = _modification_times(hello["watch"])
        except BaseException:
            await parent.close()
            raise
        return parent

    @property
    def usable(self) -> bool:
        """False if the process has died, or a package was installed in its environment since it started."""
        return (
            self._process.returncode is None and _modification_times(list(self._installed)) == self._installed
        )

    async def fork(self, link: int, output: int) -> int:
        """Fork a child and return its pid, which is also its process group."""
        # If the parent has just died, `_reply` raises the error.
        with suppress(ConnectionError):
            socket.send_fds(self._descriptors, [b"."], [link, output])
        self._request({})
        return int((await self._reply())["pid"])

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
        self._descriptors.close()
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.communicate()

    def _request(self, request: dict[str, Any]) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(json.dumps(request).encode() + b"\n")

    async def _reply(self) -> dict[str, Any]:
        assert self._process.stdout is not None
        async for line in self._process.stdout:
            if REPLY in line:
                return dict(json.loads(line.partition(REPLY)[2]))
        await self._process.wait()
        raise StackdeckError(f"{self.python} ended unexpectedly", hint="Check that it runs, and try again.")


def _modification_times(folders: list[str]) -> dict[str, int]:
    return {folder: Path(folder).stat().st_mtime_ns if Path(folder).exists() else 0 for folder in folders}
