"""The order of an update's writes to Pulumi Cloud, which is what lets a crash at any moment lose nothing.

The service has no place for a journal, so the checkpoint is the journal: nothing is kept on this machine.

1. The lease, and the check that the state is the one that was read.
2. For each flush, a whole checkpoint, with every operation that has begun and not ended as a pending operation.
   One is sent at a time, and concurrent callers share it. After a failure, every later flush fails too.
3. The final checkpoint, and the events from which the service takes the update's counts and errors.
4. The end of the update, when the lock is released.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from engine.model.errors import StoreError
from engine.model.plan import Kind, Target
from engine.model.record import Record, Snapshot
from engine.model.update import Update, UpdateReport
from engine.model.urn import Urn
from engine.model.values import has_secret
from engine.secrets.provider import Vault
from engine.secrets.service import SERVICE
from engine.state.cloud.history import write_config
from engine.state.cloud.lease import Lease, UpdateRequest
from engine.state.codec import Codec, Json, dump_json
from engine.state.history import write_summary
from engine.state.interface import StoredCheckpoint
from engine.state.working_state import Entry, WorkingState

_KNOWN_AT_THE_END = ("stackdeck.seconds", "stackdeck.stateEdits", "stackdeck.changedOutputs")


class CloudTransaction:
    def __init__(
        self,
        lease: Lease,
        stored: StoredCheckpoint,
        vault: Vault,
        request: UpdateRequest,
        save_pins: Callable[[Mapping[str, Target]], None],
    ) -> None:
        self._lease = lease
        self._stored = stored
        self._vault = vault
        self._request = request
        self._save_pins = save_pins
        self._codec = _CachingCodec(vault)
        self._journal: CheckpointJournal | None = None

    async def begin(self, snapshot: Snapshot, header: Json) -> "CheckpointJournal":
        """The planned creates are not written: each becomes pending when it begins."""
        await asyncio.to_thread(self._start)
        self._journal = CheckpointJournal(snapshot.records, self._vault, self._save)
        return self._journal

    async def pin(self, pins: Mapping[str, Target]) -> None:
        await asyncio.to_thread(self._save_pins, pins)

    async def commit(self, snapshot: Snapshot, report: UpdateReport) -> UpdateReport:
        if self._journal:
            await self._journal.wait_until_idle()
        await asyncio.to_thread(self._finish, snapshot, report)
        return replace(report, update=replace(report.update, version=self._lease.version))

    async def begin_action(self, report: UpdateReport) -> None:
        await asyncio.to_thread(self._start)
        await asyncio.to_thread(self._lease.save, self._stored.checkpoint)

    async def end_action(self, report: UpdateReport) -> int:
        await asyncio.to_thread(self._send_result, report)
        return self._lease.version

    def _start(self) -> None:
        if not self._lease.has_started:
            self._lease.start(self._request, self._stored.tag)

    def _save(self, snapshot: Snapshot) -> None:
        self._lease.save(self._stored.checkpoint.with_snapshot(snapshot, self._vault, self._codec))

    def _finish(self, snapshot: Snapshot, report: UpdateReport) -> None:
        self._start()
        self._save(snapshot)
        self._send_result(report)

    def _send_result(self, report: UpdateReport) -> None:
        self._lease.succeeded = report.update.succeeded
        # The state is complete without them.
        with suppress(StoreError):
            self._lease.call("POST", "events/batch", {"events": _events(report)}, compressed=True)


class CheckpointJournal:
    def __init__(self, records: tuple[Record, ...], vault: Vault, save: Callable[[Snapshot], None]) -> None:
        self._state = WorkingState(records)
        self._vault = vault
        self._save = save
        self._added = 0
        self._durable = 0
        self._writer: asyncio.Task[None] | None = None

    def add(self, entry: Entry) -> None:
        if self._vault.provider and self._vault.provider.type != SERVICE:
            records = [*entry.put.values(), *([entry.begin.record] if entry.begin else [])]
            if has_secret([[each.inputs, each.outputs] for each in records]):
                # Fail now if there is no passphrase, so that what can't be saved doesn't enter the state.
                self._vault.keyring.open(self._vault.provider)
        self._state.apply(entry)
        self._added += 1

    async def flush(self) -> None:
        wanted = self._added
        while self._durable < wanted:
            if self._writer is None:
                self._writer = asyncio.create_task(self._write())
            await asyncio.shield(self._writer)

    async def wait_until_idle(self) -> None:
        """Wait until the checkpoint that is being sent has arrived or failed, so it can't replace a later one."""
        if self._writer:
            await asyncio.wait([self._writer])

    async def _write(self) -> None:
        added = self._added
        await asyncio.to_thread(self._save, self._state.snapshot())
        self._durable, self._writer = added, None


class _CachingCodec(Codec):
    """Encodes a record once, however many checkpoints hold it."""

    def __init__(self, vault: Vault) -> None:
        super().__init__(vault)
        self._written: dict[Urn, tuple[Record, Json]] = {}

    def is_cached(self, record: Record) -> bool:
        return record.urn in self._written and self._written[record.urn][0] is record

    def write_record(self, record: Record) -> Json:
        if not self.is_cached(record):
            self._written[record.urn] = record, super().write_record(record)
        # A copy, since the checkpoint takes the extension out of it.
        return dict(self._written[record.urn][1])

    def plaintexts(self, records: Iterable[Record]) -> Iterator[str]:
        return super().plaintexts(each for each in records if not self.is_cached(each))


def describe(summary: Update, runtime: str) -> UpdateRequest:
    """Say what the service must know of an update that is about to start."""
    environment = write_summary(summary)["environment"]
    wanted = None if summary.is_action else summary.config.get("pulumi:tags")
    tags = {
        name: value if isinstance(value, str) else dump_json(value).decode()
        for name, value in (wanted.items() if isinstance(wanted, dict) else ())
        if not isinstance(value, dict | list)
    }
    return UpdateRequest(
        summary.kind if summary.kind in (Kind.REFRESH, Kind.DESTROY) else Kind.UPDATE,
        summary.message,
        {name: value for name, value in environment.items() if name not in _KNOWN_AT_THE_END},
        write_config(summary.config),
        runtime,
        {**tags, "pulumi:runtime": runtime},
        changes_objects=summary.kind != Kind.RECOVER and not summary.is_action,
    )


def _events(report: UpdateReport) -> list[Json]:
    """Encode the diagnostics, which are masked already, and the counts."""
    events: list[Json] = [
        {
            "diagnosticEvent": {
                "urn": each.urn or "",
                "message": f"{each.message}\n",
                "color": "never",
                "severity": each.severity,
            }
        }
        for each in report.diagnostics
    ]
    summary = {
        "maybeCorrupt": False,
        "durationSeconds": round(report.update.seconds),
        "resourceChanges": dict(report.update.counts),
        "PolicyPacks": {},
    }
    events += [{"summaryEvent": summary}, {"cancelEvent": {}}]
    return [{"sequence": index, "timestamp": int(time.time()), **each} for index, each in enumerate(events)]
