"""Waits until an object is ready or deleted, and reports what it is waiting for."""

import asyncio
import time
from collections.abc import AsyncIterator

from engine.kube.client import KubeClient, Object, UnavailableError
from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.model.values import Props
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import Progress
from engine.providers.kubernetes import checks, pod_failures, wait_for
from engine.providers.kubernetes.manifest import Address, annotation, annotation_text
from engine.providers.kubernetes.wait_reasons import WaitReason

_DEFAULT_TIMEOUT = 600.0
# For any other kind, what comes next may need the name, so a delete is waited for in spite of skipAwait.
_SLOW_TO_DELETE = {
    "Namespace",
    "Pod",
    "ReplicationController",
    "DaemonSet",
    "Deployment",
    "StatefulSet",
    "Job",
}


async def poll(seconds: float) -> AsyncIterator[None]:
    """Yield at once, and then at growing intervals until the time is up."""
    deadline = time.monotonic() + seconds
    pause = 0.05
    yield
    while (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        pause = min(pause * 1.3, 2)
        yield


def timeout_of(record: Record, custom: float, default: float = _DEFAULT_TIMEOUT) -> float:
    return custom or float(annotation(record.inputs, "timeoutSeconds") or default)


def check_for(live: Object, inputs: Props, *, await_all: bool) -> checks.Check | None:
    """Return the object's readiness check, or None if there is nothing to wait for."""
    if annotation(inputs, "skipAwait") == "true":
        return None
    if not (text := annotation_text(inputs, "waitFor")):
        return checks.check_for(live) or (checks.by_convention if await_all else None)
    expectations = wait_for.expectations(text)

    async def check(api: KubeClient, current: Object) -> WaitReason | None:
        if not wait_for.is_current(current, current.get("status")):
            return checks.UNOBSERVED
        return next((WaitReason(unmet) for each in expectations if (unmet := each(current))), None)

    return check


def awaits_deletion(record: Record) -> bool:
    is_slow = Address.of(record).built_in_kind in _SLOW_TO_DELETE
    return not (is_slow and annotation(record.inputs, "skipAwait") == "true")


async def until_ready(
    api: KubeClient, path: str, live: Object, check: checks.Check, timeout: float, progress: Progress
) -> Object:
    """Return the object once it is ready. A temporary loss of the connection doesn't end the wait."""
    waiting: WaitReason | None = None
    stuck = _StuckWarning()
    async for _ in poll(timeout):
        try:
            current = await api.get(path)
            if current is None or current["metadata"]["uid"] != live["metadata"]["uid"]:
                return await _finished_and_expired(api, path, live, check)
            if (waiting := await check(api, current)) is None:
                return current
        except UnavailableError as error:
            waiting = WaitReason(error.diagnostic.message)
        status = waiting.status
        progress.waiting(f"{status}; it can't succeed as it is" if stuck.is_stuck(waiting) else status)
    assert waiting
    raise StackdeckError(
        f"not ready after {timeout:g} s: {await pod_failures.with_last_lines(api, waiting)}",
        hint="It stays in the state, and the next update tries again. custom_timeouts sets how long to wait.",
    )


async def _finished_and_expired(api: KubeClient, path: str, live: Object, check: checks.Check) -> Object:
    """Return the last state of a Job that succeeded and that its TTL removed between two polls, or raise."""
    has_ttl = live["kind"] == "Job" and "ttlSecondsAfterFinished" in live["spec"]
    last = await api.last_state(path, live) if has_ttl else None
    if last is None or await check(api, last) is not None:
        raise StackdeckError("it was deleted while the update waited for it", hint="Run `stackdeck refresh`.")
    return last


class _StuckWarning:
    """Warns once that a wait is stuck. It doesn't end the wait: someone may still push the missing image."""

    def __init__(self) -> None:
        self._since: float | None = None
        self._has_warned = False

    def is_stuck(self, waiting: WaitReason) -> bool:
        if waiting.stuck_after is None:
            self._since = None
            return False
        self._since = self._since or time.monotonic()
        if time.monotonic() - self._since < waiting.stuck_after:
            return False
        if not self._has_warned:
            self._has_warned = True
            call_context().warn(
                f"it can't succeed as it is: {waiting.status}",
                hint="Fix the cause, or stop the update. It stays in the state either way.",
            )
        return True


async def until_gone(api: KubeClient, path: str, uid: str | None, timeout: float, progress: Progress) -> None:
    status = ""
    async for _ in poll(timeout):
        try:
            current = await api.get(path)
        except UnavailableError as error:
            status = error.diagnostic.message
        else:
            if current is None or (uid and current["metadata"]["uid"] != uid):
                return
            status = _held_by(current)
        progress.waiting(status)
    raise StackdeckError(f"not deleted after {timeout:g} s: {status}", hint="The next update tries again.")


def _held_by(live: Object) -> str:
    for name in live["metadata"].get("finalizers", ()):
        if name != "foregroundDeletion":
            return f"held by the finalizer {name}"
    for type_ in "NamespaceFinalizersRemaining", "NamespaceDeletionDiscoveryFailure":
        if checks.holds(live, type_):
            return str(wait_for.condition(live, type_).get("message"))
    return "waiting for it to be deleted"
