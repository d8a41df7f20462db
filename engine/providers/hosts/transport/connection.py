"""The logic shared by all transports: switching user, sending a job, and collecting its output."""

import asyncio
import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Protocol

from engine.model.errors import StackdeckError
from engine.providers.hosts.target import HostTarget
from engine.providers.hosts.transport.errors import CutOffError, EscalationError
from engine.providers.hosts.transport.job import BOOTSTRAP, READY, Job, JobResult, OnLine

_MAX_OUTPUT = 64 << 20
_MAX_LINE = 1 << 16
_START_TIMEOUT_SECONDS = 60
_READY_LINE = f"{READY}\n".encode()


class Reader(Protocol):
    async def read(self, n: int, /) -> bytes: ...


class RemoteProcess(Protocol):
    """A process on the host."""

    @property
    def stdout(self) -> Reader: ...

    @property
    def stderr(self) -> Reader: ...

    async def send(self, data: bytes, *, is_last: bool) -> None:
        """Write to standard input. It is not an error if the process has stopped reading."""

    async def status(self) -> int | None:
        """Wait for the exit status. Returns None if the connection was lost."""


class HostConnection(ABC):
    """A connection to a host. Targets with the same login options share one."""

    user: str
    """The login user."""

    @abstractmethod
    def start(self, command: Sequence[str] | None) -> AbstractAsyncContextManager[RemoteProcess]:
        """Start a command, or BOOTSTRAP in the login shell for None. It is stopped if still running on exit."""

    @property
    def is_open(self) -> bool:
        return True

    def close(self) -> None:  # noqa: B027
        pass

    def runs_as(self, target: HostTarget, run_as: str = "") -> str:
        """Return the user to switch to, or an empty string for the login user."""
        wanted: str = run_as or target.option("run-as", "")
        return "" if wanted == self.user else wanted

    async def run(self, target: HostTarget, job: Job, on_line: OnLine | None = None) -> JobResult:
        payload, prompt = job.payload(), f"stackdeck-{secrets.token_hex(8)}:"
        async with self.start(self._command(target, job, prompt)) as child:
            early = await self._await_shell(target, job, child, prompt)
            output = _Output(on_line)
            output.take(early, is_error=True)
            work = [
                child.send(payload, is_last=True),
                output.drain_after_ready(child.stdout),
                output.drain(child.stderr, True),
            ]
            tasks = list(map(asyncio.ensure_future, work))
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()
            status = await child.status()
        if status is None:
            raise CutOffError(f"the connection to {target.name} was lost while a command was running")
        return JobResult(status, *map(bytes, (*output.streams, output.merged)))

    def _command(self, target: HostTarget, job: Job, prompt: str) -> list[str] | None:
        user, shell = self.runs_as(target, job.run_as), [job.shell or "/bin/sh", "-c", BOOTSTRAP]
        if not user:
            return shell if job.shell else None
        if custom := target.option("run-as-command"):
            return [*custom, user, *shell]
        asking = ["-S", "-p", prompt] if _sudo_password(target) else ["-n"]
        # The other user may have no access to the login user's folder.
        return [
            target.option("sudo-executable", "sudo"),
            *asking,
            "-H",
            "-u",
            user,
            *shell[:2],
            f"cd 2>/dev/null; {BOOTSTRAP}",
        ]

    async def _await_shell(self, target: HostTarget, job: Job, child: RemoteProcess, prompt: str) -> bytes:
        """Wait for the shell's ready line, and return the output after it.

        Until then, sudo could take any input for a password.
        """
        received, has_answered, user = b"", False, self.runs_as(target, job.run_as)
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_TIMEOUT_SECONDS):
                while len(received) < _MAX_LINE and (more := await child.stderr.read(_MAX_LINE)):
                    _, ready, rest = (received := received + more).partition(_READY_LINE)
                    if ready:
                        return rest
                    if prompt.encode() in received and has_answered:
                        raise _refused_password(target)
                    if prompt.encode() in received:
                        received, has_answered = b"", True
                        await child.send(f"{_sudo_password(target)}\n".encode(), is_last=False)
        reason = received.decode(errors="replace").strip()[-1000:] or "no response"
        if user and self.is_open:
            hint = "Set the option sudo-password, or allow passwordless sudo." if "password" in reason else ""
            raise EscalationError(f"can't become {user} on {target.name}: {reason}", hint=hint)
        raise StackdeckError(f"can't start a shell on {target.name}: {reason}")


def _sudo_password(target: HostTarget) -> str:
    """Return the sudo password. As in Bolt, it defaults to the login password."""
    return str(target.option("sudo-password") or target.option("password") or "")


def _refused_password(target: HostTarget) -> EscalationError:
    if target.option("sudo-password"):
        return EscalationError(f"sudo on {target.name} refused the sudo-password")
    return EscalationError(
        f"sudo on {target.name} refused the login password", hint="Set the option sudo-password."
    )


class _Output:
    def __init__(self, on_line: OnLine | None) -> None:
        self.streams = bytearray(), bytearray()
        self.merged = bytearray()
        self._on_line = on_line
        self._unfinished = [b"", b""]

    async def drain_after_ready(self, stdout: Reader) -> None:
        """Drop what the login shell printed before the ready line, and collect the rest."""
        received = b""
        while more := await stdout.read(_MAX_LINE):
            _, ready, rest = (received := received[-len(_READY_LINE) :] + more).partition(_READY_LINE)
            if ready:
                self.take(rest, is_error=False)
                await self.drain(stdout, False)
                return

    async def drain(self, reader: Reader, is_error: bool) -> None:
        while data := await reader.read(_MAX_LINE):
            self.take(data, is_error=is_error)
        if self._on_line and self._unfinished[is_error]:
            self._on_line(self._unfinished[is_error].decode(errors="replace"), is_error)

    def take(self, data: bytes, *, is_error: bool) -> None:
        self.streams[is_error].extend(data)
        self.merged.extend(data)
        if len(self.merged) > _MAX_OUTPUT:
            raise StackdeckError(f"it printed more than {_MAX_OUTPUT >> 20} MiB, and was stopped")
        if self._on_line:
            # Whole lines only, or a secret could be cut in two before it is masked.
            *lines, self._unfinished[is_error] = (self._unfinished[is_error] + data).split(b"\n")
            for line in lines:
                text = line.decode(errors="replace") if len(line) <= _MAX_LINE else "(a very long line)"
                self._on_line(text.rstrip("\r").rpartition("\r")[2], is_error)
