"""Repeats a write while an admission webhook doesn't answer.

The webhook may be part of the same update. Its pod may still be starting, and even a ready one gets traffic only once
its Service is routed. The server refuses such a write before it stores anything.
"""

import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

from engine.kube.client import ApiError
from engine.model.errors import StackdeckError
from engine.providers.kubernetes import readiness

T = TypeVar("T")

_TIMEOUT_SECONDS = 120.0
_UNANSWERED = re.compile(r'failed calling webhook ("[^"]+"): (?:failed to call webhook: )?(.*)', re.DOTALL)
# The name of the socket to which the sandbox's API server sends such calls.
_SANDBOX = "the-sandbox-runs-no-containers"


async def when_answered(
    write: Callable[[], Awaitable[T]], timeout: float, on_wait: Callable[[str], None] | None = None
) -> T:
    """Return the result of `write`. A `timeout` of 0 stands for the default."""
    limit, status = timeout or _TIMEOUT_SECONDS, ""
    async for _ in readiness.poll(limit):
        try:
            return await write()
        except ApiError as error:
            if not (found := _UNANSWERED.search(error.text)):
                raise
            if _SANDBOX in error.text:
                raise StackdeckError(
                    f"the admission webhook {found[1]} can't answer, since the sandbox runs no containers",
                    hint="In the sandbox, leave the webhook out, or set its failurePolicy to Ignore.",
                ) from error
            status = f"waiting for the admission webhook {found[1]}: {found[2]}"
        if on_wait:
            on_wait(status)
    raise StackdeckError(
        f"timed out after {limit:g} s {status}",
        hint="Check the webhook's pods. If this program creates them, add their Service to depends_on.",
    )
