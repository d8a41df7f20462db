"""Finds the plugin for a request. A parameterised SDK registers its package once, and then uses a reference."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from engine.model.plugin import BasePlugin, Extension, PluginSpec
from engine.protocol.messages import resource_pb2 as pb


class Packages:
    def __init__(self) -> None:
        self._registered: dict[str, PluginSpec] = {}

    async def register(self, request: pb.RegisterPackageRequest) -> pb.RegisterPackageResponse:
        version, base = request.version, None
        if request.HasField("parameterization"):
            parameter = base64.b64encode(request.parameterization.value).decode()
            version, base = request.parameterization.version, BasePlugin(request.name, version, parameter)
        reference = str(len(self._registered) + 1)
        spec = _spec(version, request.download_url, request.checksums, base)
        if request.HasField("extension"):
            given = request.extension
            extension = Extension(given.name, given.version, base64.b64encode(given.value).decode())
            spec = replace(spec, extension=extension, extended=request.parameterization.name or request.name)
        self._registered[reference] = spec
        return pb.RegisterPackageResponse(ref=reference)

    def of(self, request: Any) -> PluginSpec:
        """Return the plugin for a registration, a read, an invoke or a call."""
        known = self._registered.get(request.packageRef)
        return known or _spec(request.version, request.pluginDownloadURL, request.pluginChecksums, None)


def _spec(version: str, url: str, checksums: Mapping[str, bytes], base: BasePlugin | None) -> PluginSpec:
    listed = tuple(sorted((platform, digest.hex()) for platform, digest in checksums.items()))
    return PluginSpec(version.removeprefix("v"), url, listed, base)
