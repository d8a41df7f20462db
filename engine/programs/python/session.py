"""The engine's side of one run: it answers the child's calls."""

import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from engine.model.values import Secret
from engine.programs.monitor import Monitor
from engine.programs.python_child.link import END, FOLDER, HEADER, OK, REVEAL, SECRET, START
from engine.programs.runner import ProgramRun
from engine.programs.supervision import ProgramCalls
from engine.protocol.server import CallError, serving
from engine.protocol.sockets import private_folder

# Linux refuses to start any process while one variable is larger than 128 KiB.
_MAX_VARIABLE = 100_000


class PythonSession:
    def __init__(self, run: ProgramRun, monitor: Monitor, python: Path, cleanup: AsyncExitStack) -> None:
        self._run = run
        self._python = python
        self._cleanup = cleanup
        self.calls = ProgramCalls(monitor)
        self.report: dict[str, Any] | None = None
        """The child's final report, or None if it died before sending one."""

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answer calls concurrently until the child closes the link."""
        unsent: list[bytes] = []

        def flush() -> None:
            if not writer.is_closing():
                writer.write(b"".join(unsent))
            unsent.clear()

        async def answer(number: int, method: str, message: bytes) -> None:
            try:
                status, payload = OK, await self._handle_call(method, message)
            except CallError as error:
                status, payload = error.code.value, str(error).encode(errors="replace")
            # The answers of one turn of the loop go in one write, since each write wakes the child.
            if not unsent:
                asyncio.get_running_loop().call_soon(flush)
            unsent.extend((HEADER.pack(len(payload), number, status), payload))

        async with asyncio.TaskGroup() as group:
            calls: set[asyncio.Task[None]] = set()
            while True:
                try:
                    length, number, _ = HEADER.unpack(await reader.readexactly(HEADER.size))
                    method, _, message = (await reader.readexactly(length)).partition(b"\0")
                except (asyncio.IncompleteReadError, ConnectionError):
                    break
                call = group.create_task(answer(number, method.decode(), message))
                calls.add(call)
                call.add_done_callback(calls.discard)
            for call in calls:
                call.cancel()

    async def _handle_call(self, method: str, message: bytes) -> bytes:
        if method == START:
            return json.dumps(await self._specification(**json.loads(message))).encode()
        if method == FOLDER:
            return json.dumps(self._cleanup.enter_context(private_folder())).encode()
        if method == SECRET:
            self._run.redactor.learn(Secret(json.loads(message)))
        elif method == REVEAL:
            self._run.revealed.update(json.loads(message))
        elif method == END:
            self.report = json.loads(message)
        else:
            return await self.calls.answer(method, message)
        return b"null"

    async def _specification(self, *, needs_grpc: bool) -> dict[str, Any]:
        run = self._run
        environment = {"PULUMI_ERROR_OUTPUT_STRING": "true", **os.environ, **run.environment}
        environment["PATH"] = os.pathsep.join([str(self._python.parent), *os.get_exec_path()])
        if len(config := json.dumps(dict(run.config))) < _MAX_VARIABLE:
            environment |= {"PULUMI_CONFIG": config, "PULUMI_CONFIG_SECRET_KEYS": json.dumps(run.secret_keys)}
        return {
            "address": await self._cleanup.enter_async_context(serving(self.calls.answer))
            if needs_grpc
            else "",
            "project": run.program.project,
            "stack": run.stack,
            "organization": run.organization,
            "root_directory": str(run.program.root),
            "main": str(run.program.main),
            "dry_run": run.preview,
            "config": dict(run.config),
            "secret_keys": run.secret_keys,
            "environment": environment,
            "is_own_python": self._python == Path(sys.executable),
        }
