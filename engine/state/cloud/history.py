"""A stack's past updates, as the service lists them. Their steps are derived from the state after each."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from http import HTTPStatus
from itertools import count
from typing import Any

import orjson

from engine.model.errors import StackdeckError
from engine.model.events import StepEnded
from engine.model.plan import Op, Step
from engine.model.record import Snapshot
from engine.model.revealed import revealed_outputs
from engine.model.update import Update, UpdateReport
from engine.model.urn import Urn
from engine.model.values import is_secure
from engine.planning.compare import compare_snapshots
from engine.secrets.provider import KeySource
from engine.state.cloud.client import RefusedError
from engine.state.cloud.remote import RemoteStack
from engine.state.codec import Json, dump_json, reading
from engine.state.history import HistoryEntry, read_summary
from engine.state.renaming import record_in
from engine.state.store import Blob

PAGE_SIZE = 100

_UNFINISHED = ("not-started", "in-progress")


class CloudHistory:
    def __init__(self, remote: RemoteStack) -> None:
        self._remote = remote

    def updates(self) -> list[Update]:
        return list(self.newest_first())

    def newest_first(self) -> Iterator[Update]:
        oldest: int | None = None
        for page in count(1):
            listed, before = self._remote.updates(page, PAGE_SIZE), oldest
            for data in listed:
                with reading(f"the history of {self._remote}"):
                    update = read_summary(int(data["version"]), data | {"config": _read_config(data)})
                # An update that starts between two pages moves the older ones down.
                if oldest is None or update.version < oldest:
                    oldest = update.version
                    if data["result"] not in _UNFINISHED:
                        yield update
            if len(listed) < PAGE_SIZE or oldest == before:
                return

    def latest_version(self) -> int:
        return next((update.version for update in self.newest_first()), 0)

    def entries(self) -> Iterator[HistoryEntry]:
        return map(self._entry, self.newest_first())

    def steps_of(self, entry: HistoryEntry, urn: Urn) -> list[StepEnded] | None:
        """The service has no place for an update's steps."""
        return None

    def snapshot(self, version: int, keyring: KeySource | None) -> Snapshot:
        return self._snapshot(self._update(version), keyring)

    def report(self, version: int, keyring: KeySource | None) -> UpdateReport:
        update, earlier = self._update_and_earlier(version)
        after = self._snapshot(update, keyring)
        before = self._snapshot(earlier, keyring) if earlier else Snapshot()
        steps = tuple(map(StepEnded, compare_snapshots(before, after)))
        touched = {ended.step.urn for ended in steps}
        unchanged = (Step(Op.SAME, each.urn, each, each) for each in after.records if each.urn not in touched)
        return UpdateReport(
            update,
            steps,
            (),
            after.outputs,
            before.outputs,
            tuple(unchanged),
            revealed=revealed_outputs(after.records),
            old_revealed=revealed_outputs(before.records),
        )

    def _update(self, version: int) -> Update:
        return self._update_and_earlier(version)[0]

    def _update_and_earlier(self, version: int) -> tuple[Update, Update | None]:
        updates = (each for each in self.newest_first() if each.version <= version)
        update = next(updates, None)
        if update is None or update.version != version:
            raise StackdeckError(f"the stack has no update {version}", hint="`stackdeck history` lists them.")
        return update, next(updates, None)

    def _snapshot(self, update: Update, keyring: KeySource | None) -> Snapshot:
        snapshot = self._entry(update).checkpoint().snapshot(keyring)
        return replace(
            snapshot, records=tuple(record_in(self._remote.stack, each) for each in snapshot.records)
        )

    def _entry(self, update: Update) -> HistoryEntry:
        try:
            state = Blob(self._remote.export(update.version), "")
        except RefusedError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            state = None
        return HistoryEntry(update, f"update {update.version} of {self._remote}", state, with_service=True)


def write_config(stored: Mapping[str, Any]) -> Json:
    """Convert config as it is stored, with its secrets encrypted, to the service's form."""

    def write(value: Any) -> Json:
        if is_secure(value):
            return {"string": value["secure"], "secret": True, "object": False}
        text = value if isinstance(value, str) else dump_json(value).decode()
        return {"string": text, "secret": _has_secure(value), "object": isinstance(value, dict | list)}

    return {key: write(value) for key, value in stored.items()}


def _read_config(update: Json) -> Json:
    def read(value: Json) -> Any:
        if value.get("object"):
            return orjson.loads(value["string"])
        return {"secure": value["string"]} if value.get("secret") else value["string"]

    return {key: read(value) for key, value in (update.get("config") or {}).items()}


def _has_secure(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return is_secure(value) or any(map(_has_secure, items))
