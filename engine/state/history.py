"""A stack's past updates.

Each has Pulumi's two files, a summary and a copy of the checkpoint, so that either tool lists the other's.
Stackdeck adds a third with the steps, their times and the diagnostics. The summary is written last, and makes
the entry exist. Entries are numbered by their order, as Pulumi numbers them.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

import orjson

from engine.model.errors import StackdeckError
from engine.model.events import StepEnded
from engine.model.goal import Outcome
from engine.model.plan import Kind, Op, Step
from engine.model.record import Snapshot
from engine.model.revealed import revealed_outputs
from engine.model.update import Update, UpdateReport
from engine.model.urn import Urn
from engine.planning.compare import compare_snapshots
from engine.secrets.provider import KeySource, Vault
from engine.secrets.stored import provider_fields, provider_in
from engine.state.checkpoint import Checkpoint, decompress
from engine.state.codec import (
    Codec,
    Json,
    dump_json,
    read_diagnostic,
    reading,
    require_format,
    write_diagnostic,
)
from engine.state.layout import StoreLayout
from engine.state.renaming import record_in, urn_in
from engine.state.store import Blob, Store
from engine.support.parallel import run_parallel

FORMAT = 1

_SUMMARY = re.compile(r".*-(?P<stamp>\d+)\.history\.json(\.gz|\.zst)?")
_OUR_KINDS = (Kind.ROLLBACK, Kind.REVERT, Kind.RECOVER, Kind.STATE_MOVE)
_MAX_READ_AHEAD = 8


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """An update, and the state after it, which is parsed only on demand."""

    update: Update
    key: str
    """Of its summary."""
    state: Blob | None
    with_service: bool = False
    """Its backend has a secrets service."""

    def checkpoint(self) -> Checkpoint:
        return _parse_state(self.state, self.update.version, self.key, self.with_service)


class StoreHistory:
    def __init__(self, store: Store, layout: StoreLayout) -> None:
        self._store = store
        self._layout = layout

    def updates(self) -> list[Update]:
        """Newest first."""
        return run_parallel(partial(self._update, *each) for each in enumerate(self._summaries(), 1))[::-1]

    def newest_first(self) -> Iterator[Update]:
        """Like `updates`, but reads little more than the caller takes."""
        for batch in self._batches():
            yield from run_parallel(partial(self._update, *each) for each in batch)

    def latest_version(self) -> int:
        return len(self._summaries())

    def entries(self) -> Iterator[HistoryEntry]:
        """Like `newest_first`, with the state after each update."""

        def read(version: int, key: str) -> HistoryEntry:
            return HistoryEntry(self._update(version, key), key, self._store.get(_state_key(key)))

        for batch in self._batches():
            yield from run_parallel(partial(read, *each) for each in batch)

    def _batches(self) -> Iterator[list[tuple[int, str]]]:
        """Versions and their summaries' keys, newest first, in batches that grow from one."""
        unread, size = list(enumerate(self._summaries(), 1))[::-1], 1
        while unread:
            yield unread[:size]
            unread, size = unread[size:], min(2 * size, _MAX_READ_AHEAD)

    def steps_of(self, entry: HistoryEntry, urn: Urn) -> list[StepEnded] | None:
        """Read an update's steps for one resource, with secrets masked. None if Pulumi made the update."""
        blob, stack = self._store.get(self._details(_stamp(entry.key))), self._layout.stack
        if blob is None:
            return None
        found = []
        for ended in self._with_details(UpdateReport(entry.update), blob.data, None).steps:
            if urn_in(stack, ended.step.urn) == urn:
                old, new = (each and record_in(stack, each) for each in (ended.step.old, ended.step.new))
                found.append(replace(ended, step=replace(ended.step, urn=urn, old=old, new=new)))
        return found

    def snapshot(self, version: int, keyring: KeySource | None) -> Snapshot:
        """Read the state after update `version`."""
        key = self._summary(version)
        snapshot = _parse_state(self._store.get(_state_key(key)), version, key).snapshot(keyring)
        return replace(
            snapshot, records=tuple(record_in(self._layout.stack, each) for each in snapshot.records)
        )

    def report(self, version: int, keyring: KeySource | None) -> UpdateReport:
        key = self._summary(version)
        after = self.snapshot(version, keyring)
        report = UpdateReport(
            self._update(version, key), outputs=after.outputs, revealed=revealed_outputs(after.records)
        )
        blob = self._store.get(self._details(_stamp(key)))
        before = (
            self._snapshot_before(version, keyring) if not blob or report.update.changed_outputs else after
        )
        if blob is None:
            report = replace(report, steps=tuple(map(StepEnded, compare_snapshots(before, after))))
        else:
            report = self._with_details(report, blob.data, keyring)
        touched = {ended.step.urn for ended in report.steps}
        unchanged = (Step(Op.SAME, each.urn, each, each) for each in after.records if each.urn not in touched)
        return replace(
            report,
            old_outputs=before.outputs,
            old_revealed=revealed_outputs(before.records),
            unchanged=tuple(unchanged),
        )

    def _snapshot_before(self, version: int, keyring: KeySource | None) -> Snapshot:
        return self.snapshot(version - 1, keyring) if version > 1 else Snapshot()

    def _with_details(self, report: UpdateReport, data: bytes, keyring: KeySource | None) -> UpdateReport:
        version = report.update.version
        with reading(f"the record of update {version}"):
            details = orjson.loads(data)
            require_format(details, FORMAT, f"the record of update {version}")
            codec = Codec.for_reading(keyring, provider_in(details))
            steps = (
                StepEnded(
                    codec.read_step(s["step"]), Outcome(s["outcome"]), s["detail"], s["started"], s["seconds"]
                )
                for s in details["steps"]
            )
            return replace(
                report, steps=tuple(steps), diagnostics=tuple(map(read_diagnostic, details["diagnostics"]))
            )

    def add(self, report: UpdateReport, checkpoint: bytes, vault: Vault) -> int:
        """Record an update, and return its version."""
        return self.add_encoded(encode_entry(report, vault), checkpoint)

    def add_encoded(self, entry: Json, checkpoint: bytes) -> int:
        """Like `add`, for the result of `encode_entry`. It needs no passphrase."""
        earlier = self._summaries()
        # Sorts after the last entry even if this machine's clock is behind.
        stamp = max(time.time_ns(), _stamp(earlier[-1]) + 1 if earlier else 0)
        stem = f"{self._layout.history}/{self._layout.stack}-{stamp}"
        details = dump_json(entry["details"])
        files = {self._details(stamp): details, f"{stem}.checkpoint.json": checkpoint}
        run_parallel(partial(self._store.put, *file) for file in files.items())
        self._store.put(f"{stem}.history.json", dump_json(entry["summary"], indented=True))
        return len(earlier) + 1

    def amend(self, report: UpdateReport, vault: Vault) -> None:
        """Replace the summary and the details of the entry with the report's version."""
        key, entry = self._summary(report.update.version), encode_entry(report, vault)
        self._store.put(self._details(_stamp(key)), dump_json(entry["details"]))
        self._store.put(key, dump_json(entry["summary"], indented=True))

    def _summaries(self) -> list[str]:
        return sorted(filter(_SUMMARY.fullmatch, self._store.listing(self._layout.history)), key=_stamp)

    def _summary(self, version: int) -> str:
        keys = self._summaries()
        if not 1 <= version <= len(keys):
            raise StackdeckError(f"the stack has no update {version}", hint="`stackdeck history` lists them.")
        return keys[version - 1]

    def _details(self, stamp: int) -> str:
        return f"{self._layout.ours}/updates/{stamp}.json"

    def _update(self, version: int, key: str) -> Update:
        blob = self._store.get(key)
        with reading(key):
            data = orjson.loads(decompress(blob.data if blob else b"", key))
            return read_summary(version, data)


def read_summary(version: int, data: Json) -> Update:
    environment: Json = data.get("environment") or {}
    return Update(
        version=version,
        kind=environment.get("stackdeck.kind") or data["kind"],
        succeeded=data["result"] == "succeeded",
        started=datetime.fromtimestamp(data["startTime"], UTC),
        seconds=float(environment.get("stackdeck.seconds", data["endTime"] - data["startTime"])),
        message=data.get("message", ""),
        user=environment.get("stackdeck.user") or environment.get("git.author", ""),
        commit=environment.get("git.head", ""),
        dirty=environment.get("git.dirty") == "true",
        counts=data.get("resourceChanges") or {},
        environment=environment,
        config=data.get("config") or {},
        state_edits=int(environment.get("stackdeck.stateEdits", 0)),
        changed_outputs=int(environment.get("stackdeck.changedOutputs", 0)),
        held_back=int(environment.get("stackdeck.heldBack", 0)),
        restored_version=int(environment.get("stackdeck.restoredVersion", 0)),
    )


def encode_entry(report: UpdateReport, vault: Vault) -> Json:
    """Return a history entry as it is stored, with its secrets encrypted."""
    return {"summary": write_summary(report.update), "details": _write_details(report, vault)}


def _state_key(summary_key: str) -> str:
    return summary_key.replace(".history.json", ".checkpoint.json")


def _parse_state(blob: Blob | None, version: int, summary_key: str, with_service: bool = False) -> Checkpoint:
    if blob is None:
        raise StackdeckError(f"the state after update {version} is no longer in the backend")
    return Checkpoint.parse(blob.data, _state_key(summary_key), with_service=with_service)


def _stamp(summary_key: str) -> int:
    match = _SUMMARY.fullmatch(summary_key)
    assert match is not None
    return int(match["stamp"])


def write_summary(update: Update) -> Json:
    ours = {
        "stackdeck.kind": update.kind,
        "stackdeck.user": update.user,
        "stackdeck.seconds": f"{update.seconds:.3f}",
        "stackdeck.stateEdits": str(update.state_edits),
        "stackdeck.changedOutputs": str(update.changed_outputs),
    }
    if update.held_back:
        ours["stackdeck.heldBack"] = str(update.held_back)
    if update.restored_version:
        ours["stackdeck.restoredVersion"] = str(update.restored_version)
    git = {"git.head": update.commit, "git.dirty": str(update.dirty).lower()} if update.commit else {}
    return {
        "kind": Kind.UPDATE if update.kind in _OUR_KINDS or update.is_action else update.kind,
        "startTime": int(update.started.timestamp()),
        "message": update.message,
        "environment": {**update.environment, **git, **ours},
        "config": dict(update.config),
        "version": 0,
        "result": "succeeded" if update.succeeded else "failed",
        "endTime": int(update.started.timestamp()) + round(update.seconds),
        "resourceChanges": {str(op): count for op, count in update.counts.items()},
    }


def _write_details(report: UpdateReport, vault: Vault) -> Json:
    # A step that failed because the passphrase was missing is still recorded, with its secrets masked.
    codec = Codec(vault if vault.is_available() else None)
    steps = [
        {
            "step": codec.write_step(ended.step),
            "outcome": ended.outcome,
            "detail": ended.detail,
            "started": round(ended.started, 3),
            "seconds": round(ended.seconds, 3),
        }
        for ended in report.steps
    ]
    diagnostics = [write_diagnostic(diagnostic) for diagnostic in report.diagnostics]
    return {"format": FORMAT, **provider_fields(vault.provider), "steps": steps, "diagnostics": diagnostics}
