"""Pulumi's `Loader` service, from which the host gets the schema of each package that a program uses."""

import base64
import importlib
import json
from typing import TYPE_CHECKING

import engine.protocol.messages  # noqa: F401 (makes the SDK's generated modules importable)
from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.model.plugin import BasePlugin, PluginSpec
from engine.protocol.server import CallError, Status

if TYPE_CHECKING:
    from pulumi.runtime.proto.codegen import loader_pb2
else:
    loader_pb2 = importlib.import_module("_pulumi_protocol.codegen.loader_pb2")

_NAME = {"name": {"type": "string"}}
_OUTPUTS = {
    "outputs": {"type": "object", "additionalProperties": {"$ref": "pulumi.json#/Any"}},
    "secretOutputNames": {"type": "array", "items": {"type": "string"}},
}
# The engine's own package.
_PULUMI = {
    "name": "pulumi",
    "version": "1.0.0",
    "resources": {"pulumi:pulumi:StackReference": {"inputProperties": _NAME, "properties": _NAME | _OUTPUTS}},
}


class Loader:
    def __init__(self, registrar: Registrar) -> None:
        self._registrar = registrar
        self.failures: dict[str, StackdeckError] = {}
        """By package. The host would repeat each for every resource, and without its hint."""

    async def get_schema(self, message: bytes) -> bytes:
        request = loader_pb2.GetSchemaRequest.FromString(message)
        package, spec = request.package, PluginSpec(request.version, request.download_url)
        if request.HasField("parameterization"):
            given = request.parameterization
            base = BasePlugin(package, request.version, base64.b64encode(given.value).decode())
            package, spec = given.name, PluginSpec(given.version, request.download_url, base=base)
        if request.package not in self.failures:
            try:
                schema = await self._schema(package, spec)
                return loader_pb2.GetSchemaResponse(schema=schema).SerializeToString()
            except StackdeckError as error:
                self.failures[request.package] = error
        raise CallError(Status.UNKNOWN, f'no schema for "{request.package}"')

    async def _schema(self, package: str, spec: PluginSpec) -> bytes:
        if package == "pulumi":
            return json.dumps(_PULUMI).encode()
        return await self._registrar.schema(package, spec)
