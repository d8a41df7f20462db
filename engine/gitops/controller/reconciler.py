"""The loop for one Stack: read, decide, act, sleep.

All of its state is in the cluster, so any replica can continue where another stopped. A run is recorded in the
status before it starts, and removed after it ends, both under the Lease. Every write to the Stack is
conditional on the version from which it was made.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from http import HTTPStatus

from engine.gitops.cluster import CONFIG_MAPS, STACKS
from engine.gitops.controller import sources, statuses
from engine.gitops.controller.announcer import Announcer
from engine.gitops.controller.decisions import (
    BlockRun,
    ReconcileInputs,
    RemoveFinalizer,
    ResumeRun,
    StartRun,
    Wait,
    decide,
    has_something_to_destroy,
    needs_finalizer,
)
from engine.gitops.controller.lease import Lease
from engine.gitops.controller.runner import Attempt, LeftRunningError, RunLauncher
from engine.gitops.messages import RunOutcome, RunReport, RunRequest
from engine.gitops.resource import API_VERSION, FINALIZER, KIND, PLURAL, Object, StackObject
from engine.kube.client import ApiError, KubeClient
from engine.model.errors import StackdeckError

_log = logging.getLogger(__name__)

_MANAGER = "stackdeck-controller"
_REPORT_POLL_SECONDS = 1
_LEASE_POLL_SECONDS = 2
_SOURCE_POLL_SECONDS = 5
_BLOCKED_POLL_SECONDS = 30
_MAX_ERROR_PAUSE = 60


@dataclass(frozen=True, slots=True)
class ControllerServices:
    api: KubeClient
    runner: RunLauncher
    announcer: Announcer
    identity: str
    slots: asyncio.Semaphore
    closing: asyncio.Event


class _GoneError(Exception):
    pass


class Reconciler:
    def __init__(self, services: ControllerServices, stack: StackObject) -> None:
        self.stack = stack
        """The Stack as it was last read."""
        self._services = services
        self._api = services.api
        self._path = STACKS.path(stack.namespace, stack.name)
        self._lease = Lease(services.api, stack, services.identity)
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        """Reconcile until the Stack is deleted or the controller shuts down."""
        error_pause = 1
        while not self._services.closing.is_set():
            self._woken.clear()
            try:
                pause, error_pause = await self._step(), 1
            except (_GoneError, LeftRunningError):
                return
            except Exception as error:
                pause = 0
                if not (_is_conflict(error) or self._was_deleted(error)):
                    _log.warning(
                        "%s: %s", self.stack.label, error, exc_info=not isinstance(error, StackdeckError)
                    )
                    pause, error_pause = error_pause, min(2 * error_pause, _MAX_ERROR_PAUSE)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), pause)

    def _was_deleted(self, error: Exception) -> bool:
        """Whether a write found the Stack gone, as when another replica has just removed its finalizer."""
        return (
            isinstance(error, ApiError)
            and error.code == HTTPStatus.NOT_FOUND
            and (error.details.get("kind"), error.details.get("name")) == (PLURAL, self.stack.name)
        )

    async def _step(self) -> float:
        """Reconcile once, and return the seconds until the next time, unless something changes first."""
        inputs = await self._gather_inputs()
        await self._sync_finalizer()
        stack = self.stack
        longest = _SOURCE_POLL_SECONDS if "sourceRef" in stack.spec else None
        match decide(self.stack, inputs, _now()):
            case Wait(seconds):
                return min(seconds, longest or seconds)
            case BlockRun() as block:
                if await self._write(statuses.blocked(self.stack, block, _now())):
                    self._services.announcer.blocked(stack, block)
                return longest or _BLOCKED_POLL_SECONDS
            case RemoveFinalizer():
                await self._set_finalizer(False)
            case StartRun() | ResumeRun():
                async with self._services.slots:
                    if self._services.closing.is_set() or not await self._acquire():
                        return _LEASE_POLL_SECONDS
                    await self._lease.during(self._work())
        return 0

    async def _gather_inputs(self) -> ReconcileInputs:
        stack = await self._read()
        inputs = ReconcileInputs(refusal=self._services.runner.refusal(stack))
        if stack.dependencies or stack.is_deleted:
            listed = map(StackObject, await self._api.items(STACKS.path(stack.namespace)))
            inputs = replace(inputs, neighbours={each.name: each for each in listed})
        if "sourceRef" in stack.spec:
            artifact, problem = await sources.look_up(self._api, stack)
            inputs = replace(inputs, artifact=artifact, source_problem=problem)
        return inputs

    async def _acquire(self) -> bool:
        try:
            return await self._lease.acquire()
        except ApiError as error:
            if not any(cause.get("reason") == "NamespaceTerminating" for cause in error.causes):
                raise
        # Nothing can be created in a terminating namespace, so no run can start.
        if self.stack.is_deleted and not has_something_to_destroy(self.stack):
            await self._set_finalizer(False)
        else:
            why = "Its namespace is being deleted, so no run can start. To delete it, unset destroyResourcesOnDeletion."
            await self._write(statuses.blocked(self.stack, BlockRun("NamespaceTerminating", why), _now()))
        return False

    # Under the Lease

    async def _work(self) -> None:
        """Start or resume a run. It decides again, since another replica may have acted first."""
        inputs, request = await self._gather_inputs(), None
        decision = decide(self.stack, inputs, _now())
        if isinstance(decision, StartRun):
            await self._write(
                statuses.begun(self.stack, run := secrets.token_hex(6), decision.trigger, _now())
            )
            request = RunRequest(run, self.stack, inputs.artifact)
        elif not isinstance(decision, ResumeRun):
            return
        attempt = Attempt(self.stack, request, self._services.closing, self._note_wait, self._is_outdated)
        run, runner = self.stack.run["id"], self._services.runner
        await self._sync_finalizer()
        following = asyncio.ensure_future(self._follow(run))
        try:
            ending = await runner.run_to_end(attempt)
        finally:
            following.cancel()
            await asyncio.wait([following])
        report = await self._report(run) or RunReport(run, RunOutcome.RUN_FAILED)
        if report.outcome in (RunOutcome.APPLYING, RunOutcome.RUN_FAILED):
            what = "The update was interrupted" if report.began_update else "The run gave no report"
            report = replace(
                report, outcome=RunOutcome.RUN_FAILED, message=f"{what}: {ending or 'no reason is known'}"
            )
        if before := await self._update_status(run, lambda stack: statuses.ended(stack, report, _now())):
            self._services.announcer.ended(before, report)
        with suppress(StackdeckError):
            await runner.clean_up(self.stack, run, failed=report.outcome.is_failure)

    async def _follow(self, run: str) -> None:
        """Wait until the run reports that it is applying, and put that in the status."""
        while True:
            await asyncio.sleep(_REPORT_POLL_SECONDS)
            with suppress(StackdeckError, _GoneError):
                if (report := await self._report(run)) and report.outcome is RunOutcome.APPLYING:
                    break
        with suppress(StackdeckError, _GoneError):
            if before := await self._update_status(
                run, lambda stack: statuses.applying(stack, report, _now())
            ):
                self._services.announcer.applying(before, report)

    async def _note_wait(self, why: str) -> None:
        await self._update_status(
            self.stack.run.get("id"), lambda stack: statuses.waiting(stack, why, _now())
        )

    async def _is_outdated(self) -> bool:
        stack = await self._read()
        return stack.generation != stack.run.get("generation")

    async def _report(self, run: str) -> RunReport | None:
        report = RunReport.found_in(
            await self._api.get(CONFIG_MAPS.path(self.stack.namespace, self.stack.own_name))
        )
        return report if report and report.run == run else None

    async def _update_status(
        self, run: str | None, change: Callable[[StackObject], Object]
    ) -> StackObject | None:
        """Change the status while it records `run`. Return the Stack as it was before, or None if nothing changed."""
        while (before := await self._read()).run and before.run["id"] == run:
            try:
                return before if await self._write(change(before)) else None
            except ApiError as error:
                if not _is_conflict(error):
                    raise
        return None

    # The object

    async def _read(self) -> StackObject:
        found = await self._api.get(self._path)
        if found is None or found["metadata"]["uid"] != self.stack.uid:
            raise _GoneError
        self.stack = StackObject(found)
        return self.stack

    async def _write(self, status: Object) -> bool:
        """Write the status if it differs, and return whether it did."""
        stack = self.stack
        if status == stack.status:
            return False
        metadata = {key: stack.metadata[key] for key in ("name", "namespace", "resourceVersion")}
        body = {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "status": status}
        self.stack = StackObject(
            await self._api.apply(f"{self._path}/status", body, _MANAGER, force=True, dry_run=False)
        )
        return True

    async def _sync_finalizer(self) -> None:
        while not self.stack.is_deleted and (FINALIZER in self.stack.finalizers) != needs_finalizer(
            self.stack
        ):
            try:
                await self._set_finalizer(needs_finalizer(self.stack))
            except ApiError as error:
                if not _is_conflict(error):
                    raise
                await self._read()

    async def _set_finalizer(self, is_wanted: bool) -> None:
        finalizers = [each for each in self.stack.finalizers if each != FINALIZER]
        if is_wanted:
            finalizers.append(FINALIZER)
        metadata = {"resourceVersion": self.stack.metadata["resourceVersion"], "finalizers": finalizers}
        self.stack = StackObject(
            await self._api.merge(self._path, {"metadata": metadata}, _MANAGER, dry_run=False)
        )


def _is_conflict(error: Exception) -> bool:
    return isinstance(error, ApiError) and error.code == HTTPStatus.CONFLICT


def _now() -> datetime:
    return datetime.now(UTC)
