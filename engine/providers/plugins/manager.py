"""Finds, downloads, starts and stops the plugins of one open stack."""

import asyncio
import base64
import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.model.plugin import DYNAMIC, Extension, PluginSpec
from engine.protocol.messages import provider_pb2
from engine.providers.base.call_context import call_context
from engine.providers.external.environment import ProviderEnvironment
from engine.providers.external.process_manager import ProcessManager, is_broken
from engine.providers.external.server_process import ServerCommand
from engine.providers.plugins import cache, download, source
from engine.providers.plugins.failures import UnimplementedError
from engine.providers.plugins.process import PluginLogLine, PluginProcess
from engine.providers.plugins.values import PluginFeatures
from engine.support.tasks import uninterrupted
from engine.support.toolchains import require_tool

_NODE_PROVIDER = "require(require.resolve('@pulumi/pulumi/cmd/dynamic-provider', {paths: [process.cwd()]}))"


@dataclass(frozen=True, slots=True)
class StartedPlugin:
    process: PluginProcess
    features: PluginFeatures | None
    """None for a plugin without Handshake, which reports its features in Configure."""
    files: tuple[Path, ...]
    """Its executable, or its source."""
    extensions: dict[Extension, asyncio.Task[bytes]] = field(default_factory=dict)

    @property
    def is_alive(self) -> bool:
        return self.process.is_alive

    async def stop(self) -> None:
        await self.process.stop()


class PluginManager(ProcessManager):
    def __init__(self, env: ProviderEnvironment) -> None:
        super().__init__()
        self.env = env
        self._spares: dict[tuple[str, PluginSpec], asyncio.Task[StartedPlugin]] = {}

    def spare(self, package: str, spec: PluginSpec) -> asyncio.Task[StartedPlugin]:
        """Return an unconfigured process, which can check settings until `take` hands it to a provider."""
        self.latest_context = call_context()
        known = self._spares.get((package, spec))
        if known is None or is_broken(known):
            self.stop_in_background(known)
            known = self._spares[package, spec] = asyncio.create_task(self._start(package, spec))
        return known

    def take(self, package: str, spec: PluginSpec) -> asyncio.Task[StartedPlugin]:
        self.spare(package, spec)
        return self._spares.pop((package, spec))

    def drop_spares(self) -> None:
        while self._spares:
            self.stop_in_background(self._spares.popitem()[1])

    async def close(self) -> None:
        self.drop_spares()
        await super().close()

    async def _start(self, package: str, spec: PluginSpec) -> StartedPlugin:
        launch, files = await self._launch(package, spec)
        process = await PluginProcess.start(package, launch, self._log_unclaimed)
        try:
            features = await _handshake(process, str(files[0].parent))
            if base := spec.base:
                await parameterize(process, package, spec.version, base.parameter)
        except BaseException:
            await uninterrupted(process.stop())
            raise
        return StartedPlugin(process, features, files)

    def _log_unclaimed(self, line: PluginLogLine) -> None:
        if not line.is_status:
            self.latest_context.log(line.severity, line.text, line.urn)

    async def _launch(self, package: str, spec: PluginSpec) -> tuple[ServerCommand, tuple[Path, ...]]:
        env = self.env
        environment = {**os.environ, **env.environment, "PULUMI_PROJECT": env.project}
        environment |= {seen: environment[own] for own, seen in spec.env_mappings if own in environment}
        command: list[str | Path]
        files: tuple[Path, ...] = ()
        if package == "pulumi-python":
            python = await asyncio.to_thread(env.python)
            command = [python, "-u", "-B", "-m", "pulumi.dynamic"]
            environment["PATH"] = os.pathsep.join([str(python.parent), *os.get_exec_path()])
            environment["GRPC_VERBOSITY"] = "NONE"
        elif package in DYNAMIC:
            command = [require_tool("node"), "--eval", _NODE_PROVIDER, "dynamic-provider"]
            environment["PULUMI_NODEJS_PROJECT"] = env.project
        else:
            name, version = (spec.base.name, spec.base.version) if spec.base else (package, spec.version)
            program = await self._program(name, version.removeprefix("v"), spec)
            command = [program]
            if program.name == cache.MANIFEST:
                command = await asyncio.to_thread(source.source_command, name, program)
                files = await asyncio.to_thread(lambda: (program, *source.source_files(program)))
        return ServerCommand(command, env.folder, environment), files or (Path(command[0]),)

    async def _program(self, name: str, version: str, spec: PluginSpec) -> Path:
        if folder := self.env.local_plugins.get(name):
            return await asyncio.to_thread(source.in_folder, name, folder)
        if found := await asyncio.to_thread(lambda: cache.on_path(name) or cache.in_cache(name, version)):
            return found
        if not version:
            raise StackdeckError(
                f"the plugin {name} is not installed, and no version is specified",
                hint=f"Run `stackdeck plugin install resource {name} VERSION`.",
            )
        await self.fetch(
            (name, version), partial(download.install, name, version, spec.url, dict(spec.checksums))
        )
        found = await asyncio.to_thread(cache.in_cache, name, version)
        assert found is not None
        return found


async def parameterize(process: PluginProcess, package: str, version: str, parameter: str) -> bytes:
    value = {"name": package, "version": version, "value": base64.b64decode(parameter)}
    request = provider_pb2.ParameterizeRequest(value=value)  # type: ignore[arg-type]
    return await process.call("Parameterize", request.SerializeToString())


async def _handshake(process: PluginProcess, folder: str) -> PluginFeatures | None:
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
    return PluginFeatures(
        answer.accept_secrets, answer.accept_resources, answer.accept_outputs, previews=True
    )
