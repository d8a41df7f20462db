"""One process of the language host. It prints a port, and evaluates the program in a `Run` call to that port."""

import asyncio
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc

from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.programs.located import Declaring, LocatedProcess
from engine.programs.program_process import PARALLEL, FailurePatterns, ProgramExit
from engine.programs.runner import ProgramRun
from engine.programs.translation import Translations
from engine.programs.yaml.loader import Loader
from engine.protocol.client import channel_to, language_pb2
from engine.protocol.messages import engine_pb2

_START_TIMEOUT_SECONDS = 60
_MAX_LINES = 5000
_SERVING = b"\x08\x01"
_HEADINGS = {engine_pb2.ERROR: "Error", engine_pb2.WARNING: "Warning"}


class HostProcess(LocatedProcess):
    def __init__(self, loader: Loader, locate: Callable[[Declaring], None]) -> None:
        super().__init__(FailurePatterns(), locate)
        self._loader = loader
        self.lines: list[str] = []
        """What it printed, and its logged errors and warnings in the form in which it prints them."""
        self.response: language_pb2.RunResponse | None = None

    async def evaluate(
        self, host: Path, run: ProgramRun, registrar: Registrar, translations: Translations
    ) -> ProgramExit:
        address = await self.listen()
        await self.start([host, address], run.program.folder, {**os.environ, **run.environment})
        channel = channel_to(f"127.0.0.1:{await self._port(host)}")
        self.cleanup.push_async_callback(channel.close, None)
        calling = asyncio.ensure_future(self._call_run(channel, _request(run, address)))
        self.cleanup.callback(calling.cancel)
        return await self.supervise(run, registrar, translations, calling)

    async def _port(self, host: Path) -> int:
        try:
            line = (await asyncio.wait_for(self._printed.readline(), _START_TIMEOUT_SECONDS)).strip()
        except (TimeoutError, ValueError):
            raise StackdeckError(f"{host} didn't start within {_START_TIMEOUT_SECONDS} s") from None
        if not line.isdigit():
            raise StackdeckError(
                f"{host} printed {line[:200].decode(errors='replace')!r} instead of its port"
            )
        return int(line)

    async def _call_run(self, channel: grpc.aio.Channel, request: bytes) -> None:
        call: Any = channel.unary_unary("/pulumirpc.LanguageRuntime/Run")
        try:
            self.response = language_pb2.RunResponse.FromString(await call(request))
        except grpc.aio.AioRpcError as error:
            if error.code() is not grpc.StatusCode.UNAVAILABLE:
                self.response = language_pb2.RunResponse(error=error.details() or error.code().name)
            else:
                # It has crashed, and its own exit status is the one to report.
                await asyncio.wait([self.child.exited], timeout=1)
        self.child.signal(signal.SIGKILL)

    def _capture_crash(self, line: str) -> bool:
        if len(self.lines) < _MAX_LINES:
            self.lines.append(line)
        return True

    async def _handle_call(self, method: str, message: bytes) -> bytes:
        if method == "/grpc.health.v1.Health/Check":
            return _SERVING
        if method == "/codegen.Loader/GetSchema":
            with self._calls.working():
                return await self._loader.get_schema(message)
        if method == "/pulumirpc.Engine/Log":
            entry = engine_pb2.LogRequest.FromString(message)
            if heading := _HEADINGS.get(entry.severity):
                self.lines += f"{heading}: {entry.message}".splitlines()
                return b""
        return await super()._handle_call(method, message)


def _request(run: ProgramRun, address: str) -> bytes:
    program = run.program
    info = language_pb2.ProgramInfo(
        root_directory=str(program.root), program_directory=str(program.folder), entry_point="."
    )
    info.options.update(program.options)  # type: ignore[arg-type]
    return language_pb2.RunRequest(
        project=program.project,
        stack=run.stack,
        organization=run.organization,
        pwd=str(program.folder),
        config=run.config,
        configSecretKeys=run.secret_keys,
        dryRun=run.preview,
        parallel=PARALLEL,
        monitor_address=address,
        loader_target=address,
        info=info,
    ).SerializeToString()
