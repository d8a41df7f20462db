"""Finds and starts the Terraform providers of one open stack, and caches their schemas."""

import asyncio
import hashlib
import os
from contextlib import suppress
from pathlib import Path

from engine.providers.external.environment import ProviderEnvironment
from engine.providers.external.process_manager import ProcessManager
from engine.providers.external.server_process import ServerCommand
from engine.providers.terraform import binaries, lockfile
from engine.providers.terraform.binaries import Binary
from engine.providers.terraform.diagnostics import raise_errors
from engine.providers.terraform.messages import pb
from engine.providers.terraform.process import TerraformProcess
from engine.providers.terraform.schema import Schemas
from engine.providers.terraform.versions import Source
from engine.support.files import write_atomically
from engine.support.home import stackdeck_home
from engine.support.tasks import uninterrupted


class TerraformManager(ProcessManager):
    def __init__(self, environment: ProviderEnvironment) -> None:
        super().__init__()
        self._env = environment
        self._schemas: dict[Path, Schemas] = {}
        self._schema_lock = asyncio.Lock()

    async def binary(self, source: Source, constraint: str) -> Binary:
        root, may_record = self._env.root, self._env.may_write_lock_file
        return await self.fetch(
            (source, constraint),
            lambda progress: binaries.find(source, constraint, root, progress, may_record=may_record),
        )

    @property
    def lock_file(self) -> Path:
        return self._env.root / lockfile.NAME

    async def start(self, binary: Binary) -> TerraformProcess:
        launch = ServerCommand([binary.path], self._env.folder, {**os.environ, **self._env.environment})
        return await TerraformProcess.start(binary.source.name, launch)

    async def schemas(self, binary: Binary) -> Schemas:
        """Return a provider's schemas. They are cached on disk, because AWS's take 2.5 s to load."""
        async with self._schema_lock:
            file = await asyncio.to_thread(_cache_file, binary)
            if file not in self._schemas:
                cached = await asyncio.to_thread(_cached, binary, file)
                self._schemas[file] = cached or await self._load_schemas(binary, file)
            return self._schemas[file]

    async def _load_schemas(self, binary: Binary, file: Path) -> Schemas:
        process = await self.start(binary)
        try:
            data = await process.call("GetProviderSchema", b"")
        finally:
            await uninterrupted(process.stop())
        raise_errors(pb.Schemas.FromString(data).diagnostics)
        content = bytes([process.protocol]) + data
        with suppress(OSError):
            await asyncio.to_thread(write_atomically, file, hashlib.sha256(content).digest() + content)
        return Schemas(binary.source.name, process.protocol, data)


def _cache_file(binary: Binary) -> Path:
    found = binary.path.stat()
    key = hashlib.sha256(f"{binary.path.resolve()} {found.st_size} {found.st_mtime_ns}".encode()).hexdigest()
    return stackdeck_home() / "schemas" / f"{binary.source.name}-{key[:20]}"


def _cached(binary: Binary, file: Path) -> Schemas | None:
    with suppress(OSError):
        data = file.read_bytes()
        if hashlib.sha256(data[32:]).digest() == data[:32]:
            return Schemas(binary.source.name, data[32], data[33:])
    return None
