"""The base class of the resource types. A handler serves one resource on one host, and records what happens."""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.model.values import Props
from engine.providers.base.call_context import call_context
from engine.providers.hosts.apply.declaration import Declaration
from engine.providers.hosts.bolt.files import UploadEntry
from engine.providers.hosts.bolt.host import BoltHost
from engine.providers.hosts.resources.content import as_text
from engine.providers.hosts.transport.job import Job, JobResult

REDACTED = "[redacted]"


class ResourceError(StackdeckError):
    """One resource failed. Those that don't depend on it are still applied."""


@dataclass(frozen=True, slots=True)
class Run:
    """What the resources of one catalog share."""

    host: BoltHost
    noop: bool
    sources: Mapping[str, list[UploadEntry]]
    """The contents of the `puppet:///` sources that exist, by address."""
    private_paths: frozenset[str]
    """The files whose content no diff may show."""


class Handler(ABC):
    def __init__(self, wanted: Declaration, run: Run) -> None:
        self.wanted = wanted
        self.run = run
        self.noop = run.noop or wanted.flag("noop")
        self.events: list[Props] = []
        self.logs: list[Props] = []
        self.is_skipped = False
        self.is_refreshed = False

    @classmethod  # noqa: B027
    def validate(cls, wanted: Declaration) -> None:
        """Refuse attributes that are valid alone but not together."""

    @abstractmethod
    async def sync(self) -> None:
        """Compare the host with the declaration, and call `change` for each difference."""

    async def needs_refresh(self) -> bool:
        return False

    async def refresh(self) -> None:  # noqa: B027
        """React to a change that this resource subscribes to. Called only if `needs_refresh` is true."""

    async def output(self, job: Job) -> JobResult:
        """Run a job that must succeed."""
        result = await self.run.host.run(job)
        if result.status:
            raise ResourceError(result.tail() or f"a command exited with status {result.status}")
        return result

    async def change(
        self, attribute: str, old: str, new: str, *jobs: Job, message: str = "", label: str = ""
    ) -> None:
        """Run the jobs unless this is a noop run, and record the change. `label` is a file below the resource."""
        if self.noop:
            message = f"is '{old}', should be '{new}' (noop)"
        else:
            for job in jobs:
                await self.output(job)
        message = message or f"changed '{old}' to '{new}'"
        self.event(
            "noop" if self.noop else "success",
            f"{label}: {message}" if label else message,
            attribute,
            old,
            new,
        )

    def event(self, status: str, message: str, attribute: str = "", old: str = "", new: str = "") -> None:
        values = {"property": attribute, "previous_value": old, "desired_value": new}
        self.events.append(
            {name: each or None for name, each in values.items()} | {"status": status, "message": message}
        )
        self.log("err" if status == "failure" else "notice", message, attribute)

    def log(self, level: str, message: str, attribute: str = "", *, tag: str = "") -> None:
        resource = self.wanted.resource
        self.logs.append(
            {
                "level": level,
                "message": message,
                "source": f"{resource.reference}/{attribute}" if attribute else resource.reference,
                "tags": [level, tag] if tag else [level],
                "file": resource.location.path,
                "line": resource.location.line,
            }
        )

    def log_diff(self, path: str, old: bytes | None, new: bytes, *, context: int = 3) -> None:
        """Log a unified diff, if both sides are text that may be shown. `old` is None if it was not read."""
        before, after = None if old is None else as_text(old), as_text(new)
        if before is None or after is None or path in self.run.private_paths:
            return
        if call_context().holds_secret(before) or call_context().holds_secret(after):
            return
        lines = difflib.unified_diff(split_lines(before), split_lines(after), path, path, n=context)
        text = "".join(
            each if each.endswith("\n") else f"{each}\n\\ No newline at end of file\n" for each in lines
        )
        if text:
            self.log("notice", text, "content", tag="diff")


def split_lines(text: str) -> list[str]:
    """Split at line feeds only, and keep them."""
    *whole, rest = text.split("\n")
    return [f"{each}\n" for each in whole] + ([rest] if rest else [])


def program(*words: str, stdin: bytes = b"") -> Job:
    """Run an administrator's program, which a login's PATH may lack."""
    return Job('PATH=$PATH:/usr/sbin:/sbin; "$@"', words, stdin=stdin)
