"""One SSH connection, on which each job is a channel."""

import asyncio
import os
import shlex
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self

import asyncssh

from engine.model.errors import StackdeckError
from engine.providers.hosts.target import SSH, HostTarget, make_target
from engine.providers.hosts.transport.connection import HostConnection, RemoteProcess
from engine.providers.hosts.transport.errors import ConnectError, HostUnreachableError, LoginError
from engine.providers.hosts.transport.host_keys import HostKeyVerifier
from engine.providers.hosts.transport.job import BOOTSTRAP
from engine.providers.hosts.transport.ssh_config import host_key_settings

# OpenSSH allows ten, unless its MaxSessions says otherwise.
_MAX_CHANNELS = 8
# The server counts a channel for a moment after it closes, so a refusal is retried for this long.
_REFUSAL_SECONDS = 3
_RETRY_INTERVAL_SECONDS = 0.05
_MAX_JUMPS = 8
_CONNECT_TIMEOUT_SECONDS = 10
_KEEPALIVE = {"keepalive_interval": 15, "keepalive_count_max": 4}


class _Reader:
    def __init__(self, stream: asyncssh.SSHReader[bytes]) -> None:
        self._stream = stream

    async def read(self, n: int, /) -> bytes:
        with suppress(OSError, asyncssh.Error):
            return await self._stream.read(n)
        return b""


class _Process:
    def __init__(self, process: asyncssh.SSHClientProcess[bytes]) -> None:
        self.stdout, self.stderr, self._process = _Reader(process.stdout), _Reader(process.stderr), process

    async def send(self, data: bytes, *, is_last: bool) -> None:
        with suppress(OSError, asyncssh.Error):
            self._process.stdin.write(data)
            if is_last:
                self._process.stdin.write_eof()

    async def status(self) -> int | None:
        await self._process.wait_closed()
        status = self._process.returncode
        return 128 - status if status and status < 0 else status


class SshConnection(HostConnection):
    def __init__(self, name: str, hops: list[asyncssh.SSHClientConnection]) -> None:
        self.user = hops[-1].get_extra_info("username")
        self._name = name
        self._hops = hops
        self._channels = asyncio.Semaphore(_MAX_CHANNELS)
        self._running = 0
        self._last_end = 0.0

    @classmethod
    async def open(cls, target: HostTarget, folder: Path) -> Self:
        hops: list[asyncssh.SSHClientConnection] = []
        try:
            await _connect(target, folder, hops, 0)
        except BaseException:
            for hop in hops:
                hop.abort()
            raise
        return cls(target.name, hops)

    @property
    def is_open(self) -> bool:
        return not self._hops[-1].is_closed()

    def close(self) -> None:
        for hop in reversed(self._hops):
            hop.close()

    @asynccontextmanager
    async def start(self, command: Sequence[str] | None) -> AsyncIterator[RemoteProcess]:
        async with self._channels:
            process = await self._begin(f"exec {shlex.join(command)}" if command else BOOTSTRAP)
            self._running += 1
            try:
                yield _Process(process)
            finally:
                self._running, self._last_end = self._running - 1, time.monotonic()
                if process.returncode is None:
                    with suppress(OSError, asyncssh.Error):
                        process.terminate()
                process.close()

    async def _begin(self, line: str) -> asyncssh.SSHClientProcess[Any]:
        """Start a command, retrying while the server has no free channel. The command has not been sent then."""
        asked = time.monotonic()
        while True:
            try:
                return await self._hops[-1].create_process(line, encoding=None, request_pty=False)
            except (OSError, asyncssh.Error) as error:
                may_clear = self._running or time.monotonic() - max(asked, self._last_end) < _REFUSAL_SECONDS
                if not (self.is_open and _is_full(error) and may_clear):
                    kind = ConnectError if self.is_open else HostUnreachableError
                    raise kind(f"can't start a command on {self._name}: {_describe(error)}") from None
            await asyncio.sleep(_RETRY_INTERVAL_SECONDS * max(self._running, 1))


def _is_full(error: Exception) -> bool:
    """Servers differ in the code with which they refuse a channel."""
    return isinstance(error, asyncssh.ChannelOpenError) and error.code in (
        asyncssh.OPEN_CONNECT_FAILED,
        asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED,
        asyncssh.OPEN_RESOURCE_SHORTAGE,
    )


async def _connect(
    target: HostTarget, folder: Path, hops: list[asyncssh.SSHClientConnection], depth: int
) -> None:
    """Append connections to the jump hosts and then the target to `hops`, verifying each host key."""
    options, verifier = await asyncio.to_thread(_prepare, target, folder)
    jumps = str(target.option("proxyjump") or options.tunnel or "")
    if depth > _MAX_JUMPS:
        raise ConnectError(f"the jump hosts of {target.name} form a loop")
    # Only the first host of a chain uses its own ProxyJump setting.
    for uri in jumps.split(",") if jumps and jumps != "none" and not hops else ():
        shared = {
            key: target.options[key] for key in ("connect-timeout", "load-config") if key in target.options
        }
        await _connect(
            make_target(f"the jump host {uri}", uri, {"transport": SSH, SSH: shared}), folder, hops, depth + 1
        )
    try:
        async with asyncio.timeout(
            target.option("connect-timeout") or options.connect_timeout or _CONNECT_TIMEOUT_SECONDS
        ):
            hop = await asyncssh.connect(
                **_host_and_port(target),
                config=None,
                options=options,
                tunnel=hops[-1] if hops else None,
                client_factory=lambda: verifier,
                known_hosts=verifier.known_keys,
            )
    except asyncssh.HostKeyNotVerifiable:
        raise verifier.refusal(target.name) from None
    except asyncssh.PermissionDenied:
        raise LoginError(
            f"{target.name} refused the login as {options.username}",
            hint="Check the options user and private-key. A key with a passphrase must be in the agent.",
        ) from None
    except (OSError, asyncssh.Error) as error:
        if (
            isinstance(error, asyncssh.KeyExchangeFailed)
            and "host key" in error.reason
            and verifier.has_known_keys
        ):
            raise verifier.refusal(target.name) from None
        raise HostUnreachableError(
            f"can't reach {target.name} at {options.host} port {options.port}: {_describe(error)}"
        ) from None
    hops.append(hop)


def _host_and_port(target: HostTarget) -> dict[str, Any]:
    return {"host": target.option("host"), "port": target.option("port", ())}


def _prepare(target: HostTarget, folder: Path) -> tuple[asyncssh.SSHClientConnectionOptions, HostKeyVerifier]:
    given: dict[str, Any] = {"username": target.option("user", ()), "password": target.option("password")}
    try:
        if isinstance(key := target.option("private-key"), dict):
            given["client_keys"] = [asyncssh.import_private_key(key["key-data"])]
        elif key:
            given["client_keys"] = [str(folder / Path(key).expanduser())]
        options = asyncssh.SSHClientConnectionOptions(
            config=() if target.option("load-config", True) else None,
            ignore_encrypted=True,
            gss_host=None,
            **_host_and_port(target),
            **_KEEPALIVE,
            **given,
        )
        has_password = any(map(target.option, ("password", "sudo-password")))
        keys = HostKeyVerifier(
            host_key_settings(target), target.option("host-key", ""), has_password=has_password
        )
        return options, keys
    except (OSError, ValueError) as error:
        where = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
        raise StackdeckError(
            f"can't use the SSH settings of {target.name}: {where}{_describe(error)}"
        ) from None


def _describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return str(error)
