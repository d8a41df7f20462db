"""The lock of a stack in Pulumi Cloud: the lease of a running update.

The service gives a lease only by adding an update to the history, and needs that update's kind, message and config
first. So `acquire` only checks that the stack is free, and `start` takes the lease just before the first write.
It then checks that the state is still the one that was read. Of two writers, the service lets one start.

A thread renews the lease. Each write carries its token, so the service refuses one after the lease is lost.
"""

import os
import socket
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

import psutil

from engine.model.errors import LockLostError, StackdeckError, StalePlanError, StoreError
from engine.model.holder import LockHolder
from engine.state.checkpoint import Checkpoint
from engine.state.cloud.client import RefusedError
from engine.state.cloud.remote import RemoteStack, StackStatus, content_digest
from engine.state.codec import Json, reading
from engine.state.lock import is_running, locked_error, machine_id, start_time

LEASE_SECONDS = 300
RENEW_SECONDS = 40.0

_HOLDER = "stackdeck.holder"
_LOST = {HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT}

# This process's leases. An update with our pid and another id is one that we failed to end during an outage.
_in_use: set[str] = set()


@dataclass(frozen=True, slots=True)
class UpdateRequest:
    """What the service is told of an update before it starts."""

    kind: str
    """One of the service's: update, refresh or destroy."""
    message: str
    environment: Mapping[str, str]
    config: Json
    runtime: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)
    """Added to the stack's."""
    changes_objects: bool = True
    """False for an action, or if only the state is written. No policy applies to those."""


class Lease:
    def __init__(self, remote: RemoteStack) -> None:
        self._remote = remote
        self._id = uuid.uuid4().hex
        self._update = ""
        self._token = ""
        self._is_lost = False
        self._mutex = threading.Lock()
        """Held while the token is in use, since a renewal replaces it."""
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._renew_until_ended, name="lease", daemon=True)
        self.version = 0
        self.succeeded = False
        """The result that `release` reports."""

    @property
    def has_started(self) -> bool:
        return bool(self._token)

    def acquire(self, *, take_over: bool = False) -> None:
        """Check that no update is running. With `take_over`, cancel one whose process is dead."""
        status = self._remote.status()
        if status and (holders := self._holders(status)):
            if not (take_over and holders[0].dead):
                raise locked_error(holders)
            self._cancel(status)

    def start(self, request: UpdateRequest, expected: str | None) -> None:
        """Take the lease. `expected` is the content digest of the state that was read, or None for a new stack."""
        status = self._remote.status()
        if status is None and expected is None:
            self._remote.create()
        status = status or self._remote.existing_status()
        self._remote.require_local_config(status)
        tags = {**status.tags, **request.tags}
        _in_use.add(self._id)
        try:
            self._update = self._create(request, status)
            body = {"tags": tags} if tags != status.tags else {}
            answer = self._remote.call("POST", f"update/{self._update}", body)
        except RefusedError as error:
            if error.status == HTTPStatus.CONFLICT:
                raise locked_error(self.holders()) from None
            raise
        with reading(f"the lease of {self._remote}"):
            self.version, self._token = int(answer["version"]), str(answer["token"])
        self._renewer.start()
        now = Checkpoint.parse(self._remote.export(), str(self._remote), with_service=True)
        is_empty = not now.resource_count and not now.deployment.get("pending_operations")
        if not (is_empty if expected is None else content_digest(now) == expected):
            raise StalePlanError(
                "another update has changed the stack since it was read",
                hint="Nothing was changed. Try again.",
            )

    def _create(self, request: UpdateRequest, status: StackStatus) -> str:
        holder = (
            f"{self._id} {os.getpid()} {start_time(psutil.Process())} {socket.gethostname()} {machine_id()}"
        )
        body = {
            "name": self._remote.project,
            "runtime": request.runtime or status.tags.get("pulumi:runtime", ""),
            "main": "",
            "description": status.tags.get("pulumi:description", ""),
            "options": {"color": "raw", "dryRun": False},
            "config": request.config,
            "metadata": {"message": request.message, "environment": {**request.environment, _HOLDER: holder}},
        }
        answer = self._remote.call("POST", request.kind, body)
        with reading(f"the new update of {self._remote}"):
            update, policies = (
                str(answer["updateID"]),
                [each["name"] for each in answer.get("requiredPolicies") or ()],
            )
        if policies and request.changes_objects:
            raise StackdeckError(
                f"{self._remote.organization} requires policy packs, which are not supported: {', '.join(policies)}",
                hint="Nothing was changed. Update this stack with `pulumi`.",
            )
        return update

    def call(self, method: str, path: str, body: Any, *, compressed: bool = False) -> Any:
        """Send a request of the running update. It must be safe to repeat."""
        with self._mutex:
            if not self._is_lost:
                try:
                    answer = self._remote.call(
                        method,
                        f"update/{self._update}/{path}",
                        body,
                        lease=self._token,
                        repeatable=True,
                        compressed=compressed,
                    )
                except RefusedError as error:
                    if error.status not in _LOST:
                        raise
                    self._is_lost = True
                else:
                    self._token = answer.get("token") or self._token
                    return answer
        raise LockLostError(
            "this update lost the stack's lease, and stopped writing",
            hint="Someone cancelled it, or it expired. Run `stackdeck recover`.",
        )

    def save(self, checkpoint: Checkpoint) -> None:
        self.call(
            "PATCH", "checkpoint", {"isInvalid": False, **self._remote.encode(checkpoint)}, compressed=True
        )

    def verify(self) -> None:
        """Renew the lease. Before it is taken, check that nobody else has it."""
        if self.has_started:
            self.call("POST", "renew_lease", {"duration": LEASE_SECONDS})
        elif holders := self.holders():
            raise locked_error(holders)

    def release(self) -> None:
        """End the update, if one was started."""
        self._ended.set()
        if self._renewer.is_alive():
            self._renewer.join()
        try:
            if self.has_started:
                with suppress(LockLostError):
                    self.call("POST", "complete", {"status": "succeeded" if self.succeeded else "failed"})
        finally:
            self._is_lost = True
            _in_use.discard(self._id)

    def holders(self) -> list[LockHolder]:
        status = self._remote.status()
        return self._holders(status) if status else []

    def break_all(self) -> None:
        """Cancel the running update. Its process finds out at its next write."""
        if (status := self._remote.status()) and status.operation:
            self._cancel(status)

    def _cancel(self, status: StackStatus) -> None:
        self._remote.call("POST", f"update/{status.latest_update}/cancel", repeatable=True)

    def _renew_until_ended(self) -> None:
        while not self._ended.wait(RENEW_SECONDS):
            try:
                self.verify()
            except LockLostError:
                return
            except StoreError:
                continue

    def _holders(self, status: StackStatus) -> list[LockHolder]:
        if not status.operation or (self.has_started and status.latest_update == self._update):
            return []
        latest = next(iter(self._remote.updates(1, 1)), {})
        with reading(f"the running update of {self._remote}"):
            since = datetime.fromtimestamp(status.operation.get("started", 0), UTC)
            holder = LockHolder(status.operation.get("author") or "?", "", 0, since)
            # A finished entry is an earlier update's, or the running one has ended since `status` was read.
            is_finished = latest.get("result") in ("succeeded", "failed")
            mark = "" if is_finished else (latest.get("environment") or {}).get(_HOLDER, "")
        return [_with_process(holder, mark)]


def _with_process(holder: LockHolder, mark: str) -> LockHolder:
    """Add what Stackdeck records of its process. Only on the same machine can that be known to be dead."""
    try:
        id_, pid_text, born_text, host, machine = mark.split(" ", 4)
        pid, born = int(pid_text), float(born_text)
    except ValueError:
        return holder
    local = machine == machine_id()
    dead = local and (id_ not in _in_use if pid == os.getpid() else not is_running(pid, born))
    return replace(holder, host=host, pid=pid, tool="stackdeck", local=local, dead=dead)
