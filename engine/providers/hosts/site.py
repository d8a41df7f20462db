"""What the resources of one stack share: the inventory, and the connections."""

import asyncio
import os
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from engine.model.errors import MissingExtraError, StackdeckError
from engine.model.values import UNKNOWN, Props, Secret, Value, conceal, has_unknown, reveal, unwrap
from engine.providers.base.call_context import call_context
from engine.providers.hosts.bolt.project import BoltProject
from engine.providers.hosts.target import LOCAL, SSH, HostTarget, make_target, without_password
from engine.providers.hosts.transport.errors import HostUnreachableError
from engine.providers.hosts.transport.job import Job, JobResult
from engine.providers.hosts.transport.pool import Connections

_UNNAMED = "its host"
_NOT_OPTIONS = ("name", "transport", "features")
# Previews skip an unreachable host for this long, so that it doesn't delay every save.
_UNREACHABLE_CACHE_SECONDS = 30


class Site:
    def __init__(self, folder: Path, inventory: str = "") -> None:
        """`folder` is the program's folder."""
        self.folder = folder
        self.connections = Connections(folder)
        self._inventory = folder / inventory if inventory else None
        self._unreachable: dict[str, tuple[float, HostUnreachableError]] = {}

    async def project(self) -> BoltProject:
        """Return the Bolt project, which is read once per operation."""
        return await call_context().once(
            self, lambda: asyncio.to_thread(BoltProject.find, self.folder, self._inventory)
        )

    async def targets(self, expression: Value, *, is_declared: bool = False) -> list[HostTarget]:
        for each in [expression] if isinstance(expression, str) else expression:
            require_no_password(each)
        return await asyncio.to_thread((await self.project()).targets, expression, is_declared=is_declared)

    async def resolve(self, declared: Value) -> HostTarget | None:
        """Resolve an inventory name, an address or a map of options. Returns None while it is unknown."""
        target = await self._resolve(unwrap(declared))
        require_transport(target)
        if target is None or not isinstance(declared, Secret):
            return target
        hidden = {key: conceal(each) for key, each in target.options.items() if key == "host"}
        return replace(target, name=_UNNAMED, uri="", options=target.options | hidden)

    async def _resolve(self, plain: Value) -> HostTarget | None:
        if plain is UNKNOWN:
            return None
        if isinstance(plain, dict):
            return target_of(plain, {} if "transport" in plain else (await self.project()).config)
        found = await self.targets(plain) if isinstance(plain, str) and plain else []
        if len(found) != 1:
            raise StackdeckError(
                f"its target must be one host, and {plain!r} matches {len(found)}",
                hint="Declare a resource for each host that hosts:index:getTargets gives, as the typed classes do.",
            )
        return found[0]

    def stored(self, target: HostTarget | None) -> Value:
        """Serialise a target as a map that `resolve` accepts, so it is reachable after it leaves the inventory."""
        if target is None:
            return UNKNOWN
        options = dict(target.options)
        if isinstance(key := options.get("private-key"), str) and Path(key).is_absolute():
            # Store a relative path, which is the same in every checkout and for every user.
            if Path(key).is_relative_to(self.folder):
                options["private-key"] = os.path.relpath(key, self.folder)
            elif Path(key).is_relative_to(Path.home()):
                options["private-key"] = f"~/{os.path.relpath(key, Path.home())}"
        about = {"name": target.name, "transport": target.transport, "features": sorted(target.features)}
        return {key: value for key, value in about.items() if value} | options

    async def inspect(self, target: HostTarget, job: Job, *, without_sudo: bool = False) -> JobResult:
        """Run a read-only job."""
        if without_sudo:
            target = replace(target, options={k: v for k, v in target.options.items() if k != "run-as"})
        since, error = self._unreachable.get(address := address_of(self.stored(target)), (0.0, None))
        if error and call_context().is_preview and time.monotonic() - since < _UNREACHABLE_CACHE_SECONDS:
            raise HostUnreachableError(error.diagnostic.message)
        try:
            result = await self.connections.run(target, job)
        except HostUnreachableError as error:
            self._unreachable[address] = time.monotonic(), error
            raise
        self._unreachable.pop(address, None)
        return result

    async def wait_for(self, target: HostTarget, seconds: float, on_wait: Callable[[str], None]) -> None:
        await self.connections.wait_for(target, seconds, on_wait)
        self._unreachable.pop(address_of(self.stored(target)), None)

    def forget(self) -> None:
        self._unreachable.clear()


def target_of(given: Props, defaults: Props | None = None) -> HostTarget:
    """Build a target from a map of options. `defaults` is an inventory's config."""
    defaults, about = defaults or {}, reveal({key: given.get(key) for key in (*_NOT_OPTIONS, "host")})
    transport = about["transport"] or SSH
    options = {**(defaults.get(transport) or {}), **{k: v for k, v in given.items() if k not in _NOT_OPTIONS}}
    fallback = "localhost" if transport == LOCAL else ""
    name = about["name"] or (about["host"] if isinstance(given.get("host"), str) else fallback)
    config = {"transport": transport, transport: options}
    return make_target(str(name or _UNNAMED), "", config, features=frozenset(about["features"] or ()))


def address_of(stored: Value) -> str:
    """Return `host[:port]`, by which stored targets are compared. Empty while it is unknown."""
    target = reveal(stored)
    if target is UNKNOWN or has_unknown([target.get("host"), target.get("port")]):
        return ""
    place = "localhost" if target["transport"] == LOCAL else str(target["host"])
    return place if target.get("port", 22) == 22 else f"{place}:{target['port']}"


def require_transport(target: HostTarget | None) -> None:
    """Raise if asyncssh is needed and missing. A preview may not connect, so the update would fail halfway."""
    if (target is None or target.transport == SSH) and not find_spec("asyncssh"):
        raise MissingExtraError("hosts", "asyncssh")


def require_no_password(address: Value) -> None:
    if isinstance(address, str) and without_password(address) != address:
        raise StackdeckError(
            f"the address {without_password(address)} has a password in it",
            hint='Give the target as a map: {"host": ..., "user": ..., "password": ...}.',
        )
