"""What the plugins of one open stack share: finding and fetching them, and their processes' start and end."""

import asyncio
import base64
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.model.plugin import DYNAMIC, PluginSpec
from engine.protocol.messages import provider_pb2
from engine.providers.plugins import cache, download
from engine.providers.plugins.factory import Setting
from engine.providers.plugins.failures import UnimplementedError
from engine.providers.plugins.process import Launch, Line, Process
from engine.providers.plugins.values import Abilities
from engine.providers.witness import Witness, witness
from engine.tasks import uninterrupted
from engine.toolchains import require_tool

_PROGRESS_SECONDS = 0.1
_NODES = "require(require.resolve('@pulumi/pulumi/cmd/dynamic-provider', {paths: [process.cwd()]}))"


@dataclass(frozen=True, slots=True)
class Started:
    process: Process
    abilities: Abilities | None
    """None for one that has no handshake, and says them when it is configured."""


class Host:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.witness = Witness()
        """That of the latest call. It hears what belongs to no call."""
        self._spares: dict[tuple[str, PluginSpec], asyncio.Task[Started]] = {}
        self._downloads: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._ending: set[asyncio.Task[None]] = set()
        self._closed = threading.Event()

    def spare(self, package: str, spec: PluginSpec) -> asyncio.Task[Started]:
        """A process that is not configured yet. It can check settings until `take` gives it to a provider."""
        self.witness = witness()
        known = self._spares.get((package, spec))
        if known is None or is_broken(known):
            self.retire(known)
            known = self._spares[package, spec] = asyncio.create_task(self._start(package, spec))
        return known

    def take(self, package: str, spec: PluginSpec) -> asyncio.Task[Started]:
        self.spare(package, spec)
        return self._spares.pop((package, spec))

    def drop_spares(self) -> None:
        while self._spares:
            self.retire(self._spares.popitem()[1])

    def retire(self, starting: asyncio.Task[Started] | None) -> None:
        async def end(task: asyncio.Task[Started]) -> None:
            task.cancel()
            await asyncio.wait([task])
            if not task.cancelled() and not task.exception():
                await task.result().process.stop()

        if starting:
            self._ending.add(ending := asyncio.create_task(end(starting)))
            ending.add_done_callback(self._ending.discard)

    async def close(self) -> None:
        self._closed.set()
        self.drop_spares()
        await uninterrupted(asyncio.gather(*self._ending, *self._downloads.values(), return_exceptions=True))

    async def _start(self, package: str, spec: PluginSpec) -> Started:
        launch = await self._launch(package, spec)
        process = await Process.start(launch, self._hear_stray)
        try:
            abilities = await _handshake(process, str(Path(launch.command[0]).parent))
            if base := spec.base:
                value = {"name": package, "version": spec.version, "value": base64.b64decode(base.parameter)}
                request = provider_pb2.ParameterizeRequest(value=value)  # type: ignore[arg-type]
                await process.call("Parameterize", request.SerializeToString())
        except BaseException:
            await uninterrupted(process.stop())
            raise
        return Started(process, abilities)

    def _hear_stray(self, line: Line) -> None:
        if not line.is_status:
            self.witness.log(line.severity, line.text, line.urn)

    async def _launch(self, package: str, spec: PluginSpec) -> Launch:
        setting = self.setting
        environment = {**os.environ, **setting.environment, "PULUMI_PROJECT": setting.project}
        command: list[str | Path]
        if package == "pulumi-python":
            python = await asyncio.to_thread(setting.python)
            command = [python, "-u", "-B", "-m", "pulumi.dynamic"]
            environment["PATH"] = os.pathsep.join([str(python.parent), *os.get_exec_path()])
            environment["GRPC_VERBOSITY"] = "NONE"
        elif package in DYNAMIC:
            command = [require_tool("node"), "--eval", _NODES, "dynamic-provider"]
            environment["PULUMI_NODEJS_PROJECT"] = setting.project
        else:
            name, version = (spec.base.name, spec.base.version) if spec.base else (package, spec.version)
            command = [await self._program(name, version.removeprefix("v"), spec)]
        return Launch(package, command, setting.folder, environment)

    async def _program(self, name: str, version: str, spec: PluginSpec) -> Path:
        if found := await asyncio.to_thread(lambda: cache.on_path(name) or cache.in_cache(name, version)):
            return found
        if not version:
            raise StackdeckError(
                f"the plugin {name} is not installed, and nothing says which version is wanted",
                hint=f"Run `stackdeck plugin install resource {name} VERSION`.",
            )
        key = name, version
        if key not in self._downloads or self._downloads[key].done():
            self._downloads[key] = asyncio.create_task(self._download(name, version, spec))
        await asyncio.shield(self._downloads[key])
        found = await asyncio.to_thread(cache.in_cache, name, version)
        assert found is not None
        return found

    async def _download(self, name: str, version: str, spec: PluginSpec) -> None:
        """It goes on when a save cancels the preview that wanted it."""
        loop, said = asyncio.get_running_loop(), 0.0

        def progress(label: str, done: int, total: int | None) -> None:
            nonlocal said
            if self._closed.is_set():
                raise StackdeckError("the download was stopped")
            if total is None or time.monotonic() - said > _PROGRESS_SECONDS:
                said = time.monotonic()
                with suppress(RuntimeError):
                    loop.call_soon_threadsafe(lambda: self.witness.fetching(label, done, total))

        try:
            await asyncio.to_thread(download.install, name, version, spec.url, dict(spec.checksums), progress)
        finally:
            self.witness.fetching("", 0, None)


def is_broken(starting: asyncio.Task[Started]) -> bool:
    return starting.done() and bool(
        starting.cancelled() or starting.exception() or not starting.result().process.is_alive
    )


async def _handshake(process: Process, folder: str) -> Abilities | None:
    request = provider_pb2.ProviderHandshakeRequest(
        engine_address=process.engine_address,
        root_directory=folder,
        program_directory=folder,
        invoke_with_preview=True,
    )
    try:
        answer = provider_pb2.ProviderHandshakeResponse.FromString(
            await process.call("Handshake", request.SerializeToString())
        )
    except UnimplementedError:
        return None
    return Abilities(answer.accept_secrets, answer.accept_resources, answer.accept_outputs, previews=True)
