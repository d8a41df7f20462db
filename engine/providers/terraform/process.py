"""One running provider. It serves on a Unix socket in a folder that other users can't enter."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import grpc

from engine.model.errors import StackdeckError
from engine.protocol.sockets import private_folder
from engine.providers.external.server_process import NoAnswerError, ServerCommand, ServerProcess
from engine.providers.terraform.messages import IN_VERSION_5
from engine.support.tasks import uninterrupted

_HANDSHAKE = re.compile(r"1\|(?P<protocol>\d+)\|(?P<network>\w+)\|(?P<address>[^|]+)\|grpc(\|.*)?")
_HANDSHAKE_ENVIRONMENT = {
    "TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    "PLUGIN_PROTOCOL_VERSIONS": "5,6",
}
_LOGS = ("SDK", "SDK_PROTO", "SDK_FRAMEWORK", "SDK_HELPER_SCHEMA", "SDK_MUX", "PROVIDER")


class TerraformProcess(ServerProcess):
    protocol = 0

    @classmethod
    async def start(cls, name: str, launch: ServerCommand) -> Self:
        process = cls(f"the provider {name}")
        try:
            await process._start(name, launch)
        except BaseException:
            await uninterrupted(process.stop())
            raise
        return process

    async def _start(self, name: str, launch: ServerCommand) -> None:
        folder = self._cleanup.enter_context(private_folder())
        # Providers log secrets. Older ones put their socket in TMPDIR.
        logs = {f"TF_LOG_{each}": "off" for each in (*_LOGS, f"PROVIDER_{name.upper().replace('-', '_')}")}
        ours = {**_HANDSHAKE_ENVIRONMENT, **logs, "PLUGIN_UNIX_SOCKET_DIR": folder, "TMPDIR": folder}
        environment = {"CHECKPOINT_DISABLE": "1", **launch.environment, **ours}
        first = (await self._spawn(replace(launch, environment=environment))).decode(errors="replace")
        match = _HANDSHAKE.fullmatch(first)
        if match is None or match["protocol"] not in ("5", "6"):
            raise StackdeckError(f"{self.title} supports neither protocol 5 nor 6: it printed {first[:80]!r}")
        if match["network"] != "unix" or not match["address"].startswith(f"{folder}/"):
            raise StackdeckError(
                f"{self.title} listens on {match['address']}, where other users could reach it"
            )
        self.protocol = int(match["protocol"])
        self._connect(f"unix:{match['address']}")
        self._cleanup.callback(asyncio.create_task(self._discard_output()).cancel)

    async def call(self, method: str, request: bytes) -> bytes:
        """Call a method by its name in protocol version 6."""
        name = IN_VERSION_5.get(method, method) if self.protocol == 5 else method
        try:
            return await self._rpc(f"tfplugin{self.protocol}.Provider", name, request)
        except grpc.aio.AioRpcError as error:
            # A provider reports errors as diagnostics, so after a gRPC error the outcome is unknown.
            raise NoAnswerError(f"{self.title} failed in {method}: {error.details()}") from None

    async def _discard_output(self) -> None:
        """Drain the provider's stdio stream. It would block if nothing read it."""
        stream: Any = self._channel.unary_stream("/plugin.GRPCStdio/StreamStdio")
        with suppress(grpc.aio.AioRpcError):
            async for _ in stream(b""):
                pass

    def _on_print(self, text: str) -> None:
        """Keep crash messages from standard error, but not log lines or the stack traces after a crash."""
        is_log = text.startswith("{") or re.match(r"\d{4}[/-]\d\d[/-]\d\d", text)
        if not is_log and not any(each.startswith(("panic:", "fatal error:")) for each in self._printed):
            super()._on_print(text)
