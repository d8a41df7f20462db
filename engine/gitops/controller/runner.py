"""The interface for starting a run, as a Job or a child process. Both run the same command with the same variables."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from engine.gitops.messages import GIT_PREFIX, SECRET_COPY_PREFIX, RunRequest
from engine.gitops.resource import Object, StackObject

COMMAND = "controller", "work"


class LeftRunningError(Exception):
    """The controller is stopping, and the run continues without it."""


@dataclass(frozen=True, slots=True)
class Attempt:
    stack: StackObject
    request: RunRequest | None
    """None for a run that the status already recorded, which must not be started again."""
    closing: asyncio.Event
    on_wait: Callable[[str], Awaitable[None]]
    """Is called with the reason why the run hasn't started."""
    is_outdated: Callable[[], Awaitable[bool]]
    """Whether the spec has changed since the request, which may then hold an approval that was withdrawn."""


class RunLauncher(Protocol):
    def refusal(self, stack: StackObject) -> str:
        """Return why it can't run this Stack, or an empty string."""

    async def run_to_end(self, attempt: Attempt) -> str:
        """Wait until the run can write no more. If it didn't end cleanly, return what is known about why."""

    async def clean_up(self, stack: StackObject, run: str, *, failed: bool) -> None:
        """Remove what the run left behind. Call it after the status records the run's end."""


def variable_sources(stack: StackObject) -> list[Object]:
    """Return the `envFrom` of a run's container."""
    git = stack.spec.get("source", {}).get("git", {})
    # A deletion can do without the repository.
    secret = git.get("secretRef", {}) | {"optional": stack.is_deleted}
    login = [{"prefix": GIT_PREFIX, "secretRef": secret}] if "secretRef" in git else []
    given = stack.spec.get("envFrom", ())
    copies = [
        {"prefix": f"{SECRET_COPY_PREFIX}{position}_", "secretRef": each["secretRef"]}
        for position, each in enumerate(given)
        if "secretRef" in each
    ]
    return [
        {key: _local(value) if key.endswith("Ref") else value for key, value in each.items()}
        for each in (*given, *copies, *login)
    ]


def _local(reference: Object) -> Object:
    return {key: value for key, value in reference.items() if key != "namespace"}
