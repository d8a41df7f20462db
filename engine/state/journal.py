"""The log of an update in progress, from which a crash is recovered.

Entries reach the store in the order in which they were added. `flush` returns once everything added before it
is durable, and concurrent callers share one write. After a failed write every later flush fails too, so no
provider is called after an entry that may not have been stored.

Each line is a CRC-32, a space and a JSON object. The first names the checkpoint that the journal extends.

A *claim* in the stack's history folder names the journal. Pulumi ignores that file, but removes and renames
it with the stack. So a journal follows a renamed stack, and a later stack with the old name ignores it.

The journal of a `state move` has only a first line, which holds the whole move.
"""

import asyncio
import re
import uuid
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import orjson

from engine.model.record import Action
from engine.model.urn import Urn
from engine.secrets.provider import KeySource, SecretsProvider, Vault
from engine.secrets.stored import provider_fields, provider_in
from engine.state.codec import Codec, Json, dump_json, reading, require_format
from engine.state.layout import StoreLayout
from engine.state.lock import StoreLock
from engine.state.renaming import record_in, urn_in
from engine.state.store import Store
from engine.state.working_state import Entry, Intent
from engine.support.parallel import run_parallel

FORMAT = 1
# Of a move's journal. A release that can't finish a move must refuse it, and not replay it as an empty update.
_MOVE_FORMAT = 2

_CLAIM = re.compile(r"(?!\.\.?/)(?P<stack>[\w.-]+)/(?P<id>[0-9a-f]+)")


class Journal:
    def __init__(
        self, store: Store, layout: StoreLayout, lock: StoreLock, vault: Vault, header: Json
    ) -> None:
        self._store = store
        self._lock = lock
        self._vault = vault
        self._codec = Codec(vault)
        self._layout = layout
        self._id = uuid.uuid4().hex
        self._waiting: list[bytes] = []
        self._added = 0
        self._durable = 0
        self._pieces = 0
        self._writer: asyncio.Task[None] | None = None
        self._add_line({"format": FORMAT, **header})

    def add(self, entry: Entry) -> None:
        line: Json = {
            "put": [[index, self._codec.write_record(record)] for index, record in entry.put.items()],
            "drop": entry.drop,
            "moves": list(entry.moves.items()),
        }
        if intent := entry.begin:
            record = self._codec.write_record(intent.record)
            line["begin"] = {
                "number": intent.number,
                "action": intent.action,
                "slot": intent.index,
                "record": record,
            }
        line = {name: value for name, value in line.items() if value}
        self._add_line(line if entry.end is None else {**line, "end": entry.end})

    def close(self, digest: str) -> None:
        """Name the final checkpoint before it is written, so that a recovery can tell it from another tool's."""
        self._add_line({"closing": digest})

    def _add_line(self, line: Json) -> None:
        # Every line names the secrets provider, so that each can be decrypted on its own.
        provider = self._vault.provider
        self._waiting.append(_encode_line(line | provider_fields(provider) if provider else line))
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
        _append_piece(self._store, self._layout, self._id, self._pieces, data)


def write_move_journal(store: Store, layout: StoreLayout, digest: str, move: Json) -> None:
    """Write the journal of a move that was planned from the checkpoint with this digest. It blocks."""
    remove_journal(store, layout)
    header = {"format": _MOVE_FORMAT, "previous": digest, "base": digest, "move": move}
    _append_piece(store, layout, uuid.uuid4().hex, 0, _encode_line(header))


def _encode_line(line: Json) -> bytes:
    text = dump_json(line)
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _append_piece(store: Store, layout: StoreLayout, id_: str, index: int, data: bytes) -> None:
    if index == 0:
        store.put(_claim(layout), f"{layout.stack}/{id_}".encode())
    store.append(f"{_folder(layout)}/{id_}", index, data)


@dataclass(frozen=True, slots=True)
class StoredJournal:
    header: Json
    lines: tuple[Json, ...]
    """Excludes torn or damaged lines. Such an entry was never acknowledged, or recovery looks up its result."""
    stack: str = ""
    """The stack's present name, if it has been renamed since."""
    claimed: bool = True

    @property
    def is_move(self) -> bool:
        return "move" in self.header

    def extends(self, checkpoint_digest: str) -> bool:
        return bool(self.header["base"] == checkpoint_digest)

    def is_obsolete(self, checkpoint_digest: str) -> bool:
        """Whether nothing needs recovery: the update stopped before changing that checkpoint, or wrote it last."""
        closing = (line["closing"] for line in self.lines if "closing" in line)
        return checkpoint_digest in closing or (
            checkpoint_digest == self.header["previous"] and not self.lines
        )

    @property
    def secrets_provider(self) -> SecretsProvider | None:
        with reading("the journal"):
            return next(filter(None, map(provider_in, (self.header, *self.lines))), None)

    def entries(self, keyring: KeySource | None) -> list[Entry]:
        codec = Codec.for_reading(keyring, self.secrets_provider)
        with reading("the journal"):
            entries = [_read_entry(line, codec) for line in self.lines]
        return [_entry_in(self.stack, entry) for entry in entries] if self.stack else entries


def _entry_in(stack: str, entry: Entry) -> Entry:
    return replace(
        entry,
        begin=entry.begin and replace(entry.begin, record=record_in(stack, entry.begin.record)),
        put={index: record_in(stack, record) for index, record in entry.put.items()},
        moves={urn_in(stack, old): urn_in(stack, new) for old, new in entry.moves.items()},
    )


def _read_entry(line: Json, codec: Codec) -> Entry:
    intent = None
    if begin := line.get("begin"):
        intent = Intent(
            begin["number"], Action(begin["action"]), codec.read_record(begin["record"]), begin["slot"]
        )
    return Entry(
        intent,
        line.get("end"),
        {index: codec.read_record(record) for index, record in line.get("put", ())},
        tuple(line.get("drop", ())),
        {Urn(old): Urn(new) for old, new in line.get("moves", ())},
    )


def read_journal(store: Store, layout: StoreLayout) -> StoredJournal | None:
    """Read the journal that the stack claims, else any journal stored under the stack's name."""
    claimed, own = _pieces(store, layout)
    if journal := _read_log(store, claimed):
        return journal if claimed[0] in own else replace(journal, stack=layout.stack)
    logs: dict[str, list[str]] = defaultdict(list)
    for key in own:
        logs[_log_of(key)].append(key)
    found = filter(None, (_read_log(store, keys) for keys in logs.values()))
    return next((replace(journal, claimed=False) for journal in found), None)


def _read_log(store: Store, keys: list[str]) -> StoredJournal | None:
    """Read one journal. Pieces with no header are ignored: a removal or a stopped lock holder left them."""
    blobs = run_parallel(partial(store.get, key) for key in keys)
    log = (line for blob in blobs if blob for line in blob.data.splitlines())
    lines = [
        orjson.loads(line[9:]) for line in log if line[9:] and line[:8] == b"%08x" % zlib.crc32(line[9:])
    ]
    if not lines or "format" not in lines[0]:
        return None
    require_format(lines[0], _MOVE_FORMAT, "the journal")
    return StoredJournal(lines[0], tuple(lines[1:]))


def has_pieces(store: Store, layout: StoreLayout) -> bool:
    return bool(store.listing(_folder(layout)))


def remove_journal(store: Store, layout: StoreLayout) -> None:
    """Delete the journal. The piece with the header is deleted first, which makes the removal atomic."""
    claimed, own = _pieces(store, layout)
    keys = list(dict.fromkeys([*claimed, *own]))
    firsts = {_log_of(key): key for key in reversed(keys)}.values()
    run_parallel(partial(store.delete, key) for key in firsts)
    run_parallel(partial(store.delete, key) for key in {*keys} - {*firsts})
    store.delete(_claim(layout))


def _pieces(store: Store, layout: StoreLayout) -> list[list[str]]:
    """List the pieces of the claimed journal, and all pieces stored under the stack's name."""
    return run_parallel(
        [lambda: _claimed_pieces(store, layout), lambda: list(store.listing(_folder(layout)))]
    )


def _log_of(key: str) -> str:
    return key.rpartition("/")[2].partition(".")[0]


def _claimed_pieces(store: Store, layout: StoreLayout) -> list[str]:
    claim = store.get(_claim(layout))
    named = claim and _CLAIM.fullmatch(claim.data.decode(errors="replace"))
    if not named:
        return []
    folder = _folder(replace(layout, stack=named["stack"]))
    return [key for key in store.listing(folder) if key.startswith(f"{folder}/{named['id']}.")]


def _claim(layout: StoreLayout) -> str:
    return f"{layout.history}/{layout.stack}-stackdeck.journal"


def _folder(layout: StoreLayout) -> str:
    return f"{layout.ours}/journal"
