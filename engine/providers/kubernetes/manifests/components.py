"""Implements the SDKs' `yaml` and `kustomize` components: the v1 ones through invokes, and v2 through construct."""

import asyncio
from pathlib import Path

from engine.model.goal import Member
from engine.model.values import Props, conceal, has_secret, reveal
from engine.providers.base.call_context import call_context
from engine.providers.kubernetes.manifests import files
from engine.providers.kubernetes.manifests.decode import flattened, read_objects
from engine.providers.kubernetes.manifests.kustomize import Kustomizer
from engine.providers.kubernetes.manifests.members import members_of, placed
from engine.providers.kubernetes.manifests.taint import where_secret
from engine.providers.kubernetes.provider import KubernetesProvider


class Manifests:
    def __init__(self, cluster: KubernetesProvider, folder: Path) -> None:
        self._cluster = cluster
        self._folder = folder
        self._kustomizer = Kustomizer(folder)

    def forget(self) -> None:
        self._kustomizer.forget()

    async def decode(self, args: Props) -> Props:
        objects = await asyncio.to_thread(read_objects, reveal(args.get("text", "")), "the manifest")
        return {"result": conceal(objects) if has_secret(args) else objects}

    async def kustomize(self, args: Props) -> Props:
        return {"result": await self._kustomizer.build(reveal(args["directory"]), unrestricted=False)}

    async def config_file(self, name: str, inputs: Props) -> list[Member]:
        objects = await asyncio.to_thread(self._read, [reveal(inputs["file"])])
        return await self._members(name, inputs, objects)

    async def config_group(self, name: str, inputs: Props) -> list[Member]:
        def read() -> list[Props]:
            patterns = reveal(inputs.get("files") or [])
            found = self._read(
                [each for pattern in patterns for each in files.matching(self._folder, pattern)]
            )
            inline = read_objects(reveal(inputs.get("yaml") or ""), "its yaml")
            return found + (list(map(where_secret, inline)) if has_secret(inputs.get("yaml")) else inline)

        objects = await asyncio.to_thread(read)
        given = inputs.get("objs") or []
        for number, body in enumerate(reveal(given), 1):
            objects += [
                where_secret(each) if has_secret(given) else each
                for each in flattened(body, f"object {number}")
            ]
        if not objects:
            call_context().warn("it has no objects")
        return await self._members(name, inputs, objects)

    async def directory(self, name: str, inputs: Props) -> list[Member]:
        objects = await self._kustomizer.build(reveal(inputs["directory"]), unrestricted=True)
        return await self._members(name, inputs, objects)

    def _read(self, names: list[str]) -> list[Props]:
        return [each for name in names for each in read_objects(files.read_text(self._folder, name), name)]

    async def _members(self, name: str, inputs: Props, objects: list[Props]) -> list[Member]:
        options = reveal(inputs)
        namespace = options.get("namespace") or await self._cluster.default_namespace()
        objects = await placed(objects, namespace, await self._cluster.api())
        return members_of(
            objects, options.get("resourcePrefix", name), namespace, skip_await=bool(options.get("skipAwait"))
        )
