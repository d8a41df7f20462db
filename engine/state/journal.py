"""The log of an update in progress, from which a crash is recovered.

Entries reach the store in the order in which they were added. `flush` returns once everything added before it
is durable, and concurrent callers share one write. After a failed write every later flush fails too, so no
provider is called on the strength of an entry that may be missing.

Each line is a CRC-32, a space and a JSON object. The first names the checkpoint that the journal extends.
"""

import asyncio
import uuid
import zlib
from collections import defaultdict
from dataclasses import dataclass

import orjson

from engine.crypto import Keyring, Vault
from engine.model.record import Action
from engine.model.urn import Urn
from engine.state.codec import Codec, Json, reading, require_format
from engine.state.layout import Layout
from engine.state.ledger import Entry, Intent
from engine.state.lock import Lock
from engine.state.store import Store

FORMAT = 1


class Journal:
    def __init__(self, store: Store, layout: Layout, lock: Lock, vault: Vault, header: Json) -> None:
        self._store = store
        self._lock = lock
        self._vault = vault
        self._codec = Codec(vault)
        self._prefix = f"{_folder(layout)}/{uuid.uuid4().hex}"
        self._salt: str | None = None
        self._waiting: list[bytes] = []
        self._added = 0
        self._durable = 0
        self._pieces = 0
        self._writer: asyncio.Task[None] | None = None
        self._add_line({"format": FORMAT, **header})

    def add(self, entry: Entry) -> None:
        line: Json = {
            "put": [[slot, self._codec.write_record(record)] for slot, record in entry.put.items()],
            "drop": entry.drop,
            "moves": list(entry.moves.items()),
        }
        if intent := entry.begin:
            record = self._codec.write_record(intent.record)
            line["begin"] = {
                "number": intent.number,
                "action": intent.action,
                "slot": intent.slot,
                "record": record,
            }
        line = {name: value for name, value in line.items() if value}
        self._add_line(line if entry.end is None else {**line, "end": entry.end})

    def close(self, digest: str) -> None:
        """Name the final checkpoint before it is written, so that a recovery can tell it from another tool's."""
        self._add_line({"closing": digest})

    def _add_line(self, line: Json) -> None:
        if self._vault.salt != self._salt:
            line["salt"] = self._salt = self._vault.salt
        text = orjson.dumps(line)
        self._waiting.append(b"%08x %s\n" % (zlib.crc32(text), text))
        self._added += 1

    async def flush(self) -> None:
        wanted = self._added
        while self._durable < wanted:
            if self._writer is None:
                self._writer = asyncio.create_task(self._write_waiting())
            await asyncio.shield(self._writer)

    async def _write_waiting(self) -> None:
        lines, self._waiting = self._waiting, []
        await asyncio.to_thread(self._append, b"".join(lines))
        self._durable += len(lines)
        self._pieces += 1
        self._writer = None

    def _append(self, data: bytes) -> None:
        self._lock.verify()
        self._store.append(self._prefix, self._pieces, data)


@dataclass(frozen=True, slots=True)
class StoredJournal:
    header: Json
    lines: tuple[Json, ...]
    """Without any that are torn or damaged. What such a line said was never acknowledged, or is looked up."""

    def extends(self, checkpoint_digest: str) -> bool:
        return bool(self.header["base"] == checkpoint_digest)

    def is_spent(self, checkpoint_digest: str) -> bool:
        """Whether its update ended before it changed that checkpoint, or after it had written it in full."""
        closing = (line["closing"] for line in self.lines if "closing" in line)
        return checkpoint_digest in closing or (
            checkpoint_digest == self.header["previous"] and not self.lines
        )

    @property
    def salt(self) -> str | None:
        return next((line["salt"] for line in (self.header, *self.lines) if "salt" in line), None)

    def entries(self, keyring: Keyring | None) -> list[Entry]:
        codec = Codec.for_reading(keyring, self.salt)
        with reading("the journal"):
            return [_read_entry(line, codec) for line in self.lines]


def _read_entry(line: Json, codec: Codec) -> Entry:
    intent = None
    if begin := line.get("begin"):
        intent = Intent(
            begin["number"], Action(begin["action"]), codec.read_record(begin["record"]), begin["slot"]
        )
    return Entry(
        intent,
        line.get("end"),
        {slot: codec.read_record(record) for slot, record in line.get("put", ())},
        tuple(line.get("drop", ())),
        {Urn(old): Urn(new) for old, new in line.get("moves", ())},
    )


def read_journal(store: Store, layout: Layout) -> StoredJournal | None:
    """Pieces without a first line are what a removal or a stopped holder left, and are no journal."""
    logs: dict[str, list[bytes]] = defaultdict(list)
    for key in store.listing(_folder(layout)):
        if blob := store.get(key):
            logs[key.rpartition("/")[2].partition(".")[0]] += blob.data.splitlines()
    for log in logs.values():
        lines = [
            orjson.loads(line[9:]) for line in log if line[:8] == b"%08x" % zlib.crc32(line[9:]) and line[9:]
        ]
        if lines and "format" in lines[0]:
            require_format(lines[0], FORMAT, "the journal")
            return StoredJournal(lines[0], tuple(lines[1:]))
    return None


def remove_journal(store: Store, layout: Layout) -> None:
    """The piece with the first line goes first, which makes the removal atomic."""
    for key in store.listing(_folder(layout)):
        store.delete(key)


def _folder(layout: Layout) -> str:
    return f"{layout.ours}/journal"
