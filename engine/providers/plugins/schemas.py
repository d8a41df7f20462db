"""Asks plugins for their schemas. An answer is kept until the plugin's file changes, so a save starts no process."""

import asyncio

from engine.model.errors import StackdeckError
from engine.model.plugin import PluginSpec
from engine.protocol.messages import provider_pb2
from engine.providers.external.freshness import StartupFiles
from engine.providers.plugins import cache
from engine.providers.plugins.failures import UnimplementedError
from engine.providers.plugins.manager import PluginManager


class PluginSchemas:
    def __init__(self, manager: PluginManager) -> None:
        self._manager = manager
        self._known: dict[tuple[str, PluginSpec], tuple[StartupFiles, bytes]] = {}

    async def of(self, package: str, spec: PluginSpec) -> bytes:
        known = self._known.get((package, spec))
        if known is None or known[0].have_changed:
            known = self._known[package, spec] = await self._ask(package, spec)
        return known[1]

    async def _ask(self, package: str, spec: PluginSpec) -> tuple[StartupFiles, bytes]:
        started, files = await asyncio.shield(self._manager.spare(package, spec)), StartupFiles()
        # Without a version, a newer plugin that is installed takes this one's place.
        files.add([*started.files, *([] if spec.version else [cache.plugins_folder()])])
        request = provider_pb2.GetSchemaRequest()
        if spec.base:
            request.subpackage_name, request.subpackage_version = package, spec.version
        try:
            answer = await started.process.call("GetSchema", request.SerializeToString())
        except UnimplementedError:
            answer = b""
        schema = provider_pb2.GetSchemaResponse.FromString(answer).schema
        if schema.strip() in ("", "{}"):
            raise StackdeckError(
                f"the plugin {package} has no schema, which a YAML program needs",
                hint="Use a release of it that has one, or a language with an SDK for it.",
            )
        return files, schema.encode()
