"""Reads and writes the stacks in a store. Every call blocks."""

import os
import time
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import orjson

from engine.model.backend_url import public_url
from engine.model.errors import MissingExtraError, NoStackError, StackdeckError, StoreError
from engine.model.plan import Target
from engine.model.readers import Readers
from engine.model.references import ORGANIZATION, StackName
from engine.model.update import Update
from engine.secrets.provider import KeySource, Vault
from engine.state.checkpoint import SUFFIXES, Checkpoint, compress
from engine.state.codec import DamagedError, dump_json, reading, require_format
from engine.state.fence import FencedStore
from engine.state.history import StoreHistory
from engine.state.interface import Lock, StoredCheckpoint
from engine.state.journal import StoredJournal, has_pieces, read_journal, remove_journal
from engine.state.layout import META, StoreLayout, is_flat, stack_names
from engine.state.local import LocalStore
from engine.state.lock import StoreLock
from engine.state.readers import find_readers
from engine.state.store import Store
from engine.state.tags import read_tags, write_tag
from engine.state.transaction import StoreTransaction

# Format 1 has no default namespace.
_PINS_FORMAT = 2


_EXTRAS = {"gs": "gcp", "azblob": "azure", "postgres": "postgres"}


def open_store(url: str) -> Store:
    if url.startswith(("gs://", "azblob://", "postgres://")):
        return _open_with_extra(url)
    shown = public_url(url)
    try:
        parts = urlsplit(url)
    except ValueError as error:
        # The parser's message may quote the login.
        reason = f": {error}" if shown == url else ""
        raise StackdeckError(f'"{shown}" is not a backend URL{reason}') from None
    if parts.scheme == "file":
        if unknown := parse_qs(parts.query).keys() - {"no_tmp_dir", "metadata", "create_dir"}:
            raise StackdeckError(f'the backend option "{min(unknown)}" is not supported')
        if "#" in url:
            raise StackdeckError(
                f'the "#" in {url} would cut the folder\'s name short', hint="Write it as %23."
            )
        folder = os.path.expanduser(unquote(parts.netloc + parts.path))  # noqa: PTH111 (never raises)
        return LocalStore(Path(folder).absolute(), url)
    if parts.scheme == "s3":
        from engine.state.s3 import S3Store

        return S3Store(url)
    hint = "Use file://FOLDER, s3://BUCKET, gs://BUCKET, azblob://CONTAINER or postgres://USER@HOST/DATABASE."
    if parts.scheme and "://" in url:
        raise StackdeckError(f"the backend {parts.scheme}:// is not supported", hint=hint)
    raise StackdeckError(f'"{shown}" is not a backend URL', hint=hint)


def _open_with_extra(url: str) -> Store:
    """Open a store whose client is in an extra."""
    scheme = url.partition(":")[0]
    try:
        if scheme == "gs":
            from engine.state.gcs import GcsStore

            return GcsStore(url)
        if scheme == "azblob":
            from engine.state.azblob import AzureStore

            return AzureStore(url)
        from engine.state.postgres import PostgresStore

        return PostgresStore(url)
    except ImportError as error:
        raise MissingExtraError(_EXTRAS[scheme], error.name or "its client") from None
    except ValueError as error:
        raise StackdeckError(f'"{public_url(url)}" is not a backend URL: {error}') from None


class StoreBackend:
    default_organization: str | None = None

    def __init__(self, store: Store) -> None:
        self.store = store

    @classmethod
    def open(cls, url: str) -> "StoreBackend":
        return cls(open_store(url))

    @cached_property
    def _flat(self) -> bool:
        return is_flat(self.store)

    def stack_names(self, project: str) -> list[str]:
        return stack_names(self.store, StoreLayout(project, "", self._flat))

    def stack(self, project: str, name: str) -> "StoreStack":
        return StoreStack(self.store, StoreLayout(project, name, self._flat))


class StoreStack:
    """One stack's files. A writer must hold the lock."""

    organization: str = ORGANIZATION
    default_organization: str | None = None

    def __init__(self, store: Store, layout: StoreLayout) -> None:
        self.store = store
        self.layout = layout
        self.url = store.url
        self.name = StackName(layout.project, layout.stack)
        self.history = StoreHistory(store, layout)
        self._pins_key = f"{layout.ours}/targets.json"
        self._plan_key = f"{layout.ours}/pending-plan.json.gz"

    def keys(self, keyring: KeySource) -> KeySource:
        return keyring

    def require_supported(self) -> None:
        """A store has no settings for a stack."""

    def lock(self) -> StoreLock:
        return StoreLock(self.store, self.layout)

    def under(self, lock: Lock) -> "StoreStack":
        """Return a view of the same files whose writes fail once `lock` is lost."""
        return StoreStack(FencedStore(self.store, lock.verify), self.layout)

    def transaction(
        self, lock: StoreLock, stored: StoredCheckpoint, vault: Vault, summary: Update, runtime: str
    ) -> StoreTransaction:
        return StoreTransaction(self, lock, stored, vault)

    def exists(self) -> bool:
        return bool(self._variants())

    def stamp(self) -> object:
        """Return a value that changes with the checkpoint, the locks and the journal's presence. It only lists keys."""
        # A bucket's times are whole seconds, so two quick updates may differ only in the history.
        past, locks = self.store.listing(self.layout.history), self.store.listing(self.layout.locks)
        return self._variants(), locks, max(past, default=""), len(past), has_pieces(self.store, self.layout)

    def is_interrupted(self) -> bool:
        """Whether a dead process left its lock, or there is a journal without a lock."""
        holders = self.lock().holders()
        if holders:
            return all(holder.dead for holder in holders)
        try:
            return self.journal() is not None
        except StoreError:
            raise
        except StackdeckError:
            return True

    def load(
        self, *, missing_ok: bool = False, damaged_ok: bool = False, known: StoredCheckpoint | None = None
    ) -> StoredCheckpoint:
        """Read the checkpoint. With `damaged_ok`, one that can't be parsed counts as empty, so it can be replaced.

        `known` is returned if the file hasn't changed.
        """
        variants = self._variants()
        key = max(reversed(variants), key=variants.__getitem__, default=f"{self.layout.checkpoint_stem}.json")
        if blob := self.store.get(key):
            if known and (known.key, known.tag, known.data) == (key, blob.tag, blob.data):
                return known
            try:
                return StoredCheckpoint(Checkpoint.parse(blob.data, key), key, blob.data, blob.tag)
            except DamagedError:
                if not damaged_ok:
                    raise
                return StoredCheckpoint(Checkpoint(key), key, blob.data, blob.tag)
        if missing_ok:
            return StoredCheckpoint(Checkpoint(key), key)
        raise NoStackError(
            f'there is no stack "{self.layout.stack}" of {self.layout.project} in {self.store.url}',
            hint=f"Make it with `stackdeck stack init {self.layout.stack}`, or see `stackdeck stack ls`.",
        )

    def parse(self, data: bytes, name: str) -> Checkpoint:
        return Checkpoint.parse(data, name)

    def draft(self, previous: StoredCheckpoint, checkpoint: Checkpoint) -> StoredCheckpoint:
        """Serialize `checkpoint` for `save` to write in place of `previous`."""
        data = compress(checkpoint.to_file(self.layout.qualified_name), previous.key)
        return StoredCheckpoint(checkpoint, previous.key, data, previous.tag)

    def save(self, draft: StoredCheckpoint) -> StoredCheckpoint:
        if draft.tag is None and self.store.get(META) is None:
            self.store.put(META, b"version: 0\n" if self.layout.flat else b"version: 1\n")
        tag = self.store.put_if(draft.key, draft.data, draft.tag)
        if tag is None:
            raise StoreError(
                "another tool changed the stack's state without taking the lock, and it was not overwritten"
            )
        return StoredCheckpoint(draft.checkpoint, draft.key, draft.data, tag)

    def back_up(self, stored: StoredCheckpoint) -> None:
        """Copy the checkpoint to the backups folder, before an edit that leaves no history entry."""
        if stored.tag is not None:
            suffix = stored.key.removeprefix(self.layout.checkpoint_stem)
            self.store.put(f"{self.layout.backups}/{self.layout.stack}.{time.time_ns()}{suffix}", stored.data)

    def journal(self) -> StoredJournal | None:
        """Read the journal. Ignore one left by an earlier stack of this name, which Pulumi removed or renamed."""
        found = read_journal(self.store, self.layout)
        if found is None or found.claimed:
            return found
        # Pruning the history folder also removes the claim.
        return found if found.extends(self.load(missing_ok=True, damaged_ok=True).digest) else None

    def remove_journal(self) -> None:
        remove_journal(self.store, self.layout)

    def tags(self) -> dict[str, str]:
        return read_tags(self.store, self.layout)

    def set_tag(self, name: str, value: str | None) -> None:
        write_tag(self.store, self.layout, name, value)

    def pins(self) -> dict[str, Target]:
        """Read the pinned targets, keyed by provider id so that a later stack of this name ignores them."""
        blob = self.store.get(self._pins_key)
        if blob is None:
            return {}
        with reading(self._pins_key, "`stackdeck stack retarget` rewrites it."):
            document = orjson.loads(blob.data)
            require_format(document, _PINS_FORMAT, self._pins_key)
            return {provider: Target(**each) for provider, each in document["targets"].items()}

    def save_pins(self, pins: Mapping[str, Target]) -> None:
        document = {
            "format": _PINS_FORMAT,
            "targets": {provider: asdict(pin) for provider, pin in pins.items()},
        }
        self.store.put(self._pins_key, dump_json(document, indented=True))

    def pending_plan(self) -> bytes | None:
        """Read the plan that awaits approval, stored here when it is too large for the Stack's cluster."""
        blob = self.store.get(self._plan_key)
        return blob.data if blob else None

    def save_pending_plan(self, data: bytes | None) -> None:
        """Store the pending plan, or delete it for None. It is not part of the state, so it needs no lock."""
        if data is None:
            self.store.delete(self._plan_key)
        else:
            self.store.put(self._plan_key, data)

    def readers(self) -> Readers:
        return find_readers(self.store, self.layout)

    def remove(self, stored: StoredCheckpoint) -> None:
        """Delete the stack's files. The last checkpoint is kept as a backup."""
        self.back_up(stored)
        self.remove_journal()
        tags = f"{self.layout.checkpoint_stem}.pulumi-tags"
        for key in *self._variants(), tags, *self.store.listing(self.layout.history):
            self.store.delete(key)
        for key in self.store.listing(self.layout.ours):
            self.store.delete(key)

    def copy_history_to(self, other: "StoreStack") -> None:
        """Give a renamed stack its history, tags and pins."""
        old, new = self.layout, other.layout
        pairs = [
            (f"{old.history}/{old.stack}-", f"{new.history}/{new.stack}-", self.store.listing(old.history)),
            (f"{old.ours}/updates/", f"{new.ours}/updates/", self.store.listing(f"{old.ours}/updates")),
            (old.ours, new.ours, [self._pins_key]),
            (old.checkpoint_stem, new.checkpoint_stem, [f"{old.checkpoint_stem}.pulumi-tags"]),
        ]
        for old_prefix, new_prefix, keys in pairs:
            for key in keys:
                if key.startswith(old_prefix) and (blob := self.store.get(key)):
                    other.store.put(new_prefix + key.removeprefix(old_prefix), blob.data)

    def _variants(self) -> dict[str, float]:
        """List the checkpoint's files with their times. Each compression may have one, and the newest is used."""
        listing = self.store.listing(self.layout.checkpoints)
        return {
            key: listing[key] for end in SUFFIXES if (key := self.layout.checkpoint_stem + end) in listing
        }
