"""The stacks of a user's organizations in Pulumi Cloud. Every call blocks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Self

from engine.model.errors import StackdeckError, StoreError
from engine.model.plan import Kind, Target
from engine.model.readers import Reader, Readers
from engine.model.references import StackName
from engine.model.update import Update
from engine.secrets.provider import KeySource, Vault
from engine.secrets.service import SERVICE
from engine.state.checkpoint import Checkpoint
from engine.state.cloud.account import Account
from engine.state.cloud.cipher import Ciphers, ServiceKeys
from engine.state.cloud.history import CloudHistory
from engine.state.cloud.lease import Lease, UpdateRequest
from engine.state.cloud.pins import read_pins, with_pins, without_pins
from engine.state.cloud.remote import RemoteStack, StackStatus, content_digest
from engine.state.cloud.transaction import CloudTransaction, describe
from engine.state.codec import DamagedError, reading
from engine.state.interface import StoredCheckpoint, checkpoint_summary
from engine.state.journal import StoredJournal
from engine.state.readers import collect_readers, reader_in
from engine.state.tags import check_tag

# Each is one download, and an organization may have thousands.
MAX_STACKS_SEARCHED = 50

_STATE_EDIT = "state-edit"


class CloudBackend:
    def __init__(self, url: str) -> None:
        self.account = Account(url)
        self.ciphers = Ciphers(self.account)

    @property
    def default_organization(self) -> str:
        return self.account.default_organization

    def stack_names(self, project: str) -> list[str]:
        found = self.find(project=project)
        return sorted(self.name_of(each).stack for each in found if each.project == project)

    def stack(self, project: str, name: str) -> "CloudStack":
        return CloudStack(self, StackName(project, name))

    def name_of(self, remote: RemoteStack) -> StackName:
        is_default = remote.organization == self.default_organization
        return StackName(
            remote.project, remote.stack if is_default else f"{remote.organization}/{remote.stack}"
        )

    def find(self, **query: str) -> Iterator[RemoteStack]:
        """List the stacks of a `project` or an `organization`."""
        while True:
            answer = self.account.client.call("GET", "user/stacks", query=query)
            with reading(f"the list of stacks in {self.account.url}"):
                listed = answer.get("stacks") or ()
                names = [(each["orgName"], each["projectName"], each["stackName"]) for each in listed]
            yield from (RemoteStack(self.account, *each) for each in names)
            if answer.get("continuationToken") in (None, "", query.get("continuationToken")):
                return
            query["continuationToken"] = answer["continuationToken"]


@dataclass(frozen=True)
class _Export(StoredCheckpoint):
    """`tag` is the content's digest. `data` adds the version, so that each update makes earlier plans stale."""

    status: StackStatus | None = None


class CloudStack:
    """One stack. Making one sends no request."""

    def __init__(self, backend: CloudBackend, name: StackName, lease: Lease | None = None) -> None:
        self._backend = backend
        self._lease = lease
        self.name = name
        self.url = backend.account.url
        self._uses_service: bool | None = None
        self._pending_at: tuple[str, bool] | None = None
        """The revision that was last loaded, and whether it has pending operations."""

    @cached_property
    def _remote(self) -> RemoteStack:
        organization, _, stack = self.name.stack.rpartition("/")
        account = self._backend.account
        return RemoteStack(account, organization or account.default_organization, self.name.project, stack)

    @property
    def organization(self) -> str:
        return self._remote.organization

    @property
    def default_organization(self) -> str:
        return self._backend.default_organization

    @property
    def history(self) -> CloudHistory:
        return CloudHistory(self._remote)

    def keys(self, keyring: KeySource) -> ServiceKeys:
        def uses_service() -> bool:
            if self._uses_service is None:
                self.load(missing_ok=True)
            return bool(self._uses_service)

        return ServiceKeys(keyring, self._backend.ciphers, self._remote, uses_service)

    def require_supported(self) -> None:
        self._remote.require_local_config(self._remote.status())

    def lock(self) -> Lease:
        return Lease(self._remote)

    def under(self, lock: Lease) -> Self:
        return type(self)(self._backend, self.name, lock)

    def transaction(
        self, lock: Lease, stored: StoredCheckpoint, vault: Vault, summary: Update, runtime: str
    ) -> CloudTransaction:
        request = describe(replace(summary, user=self._backend.account.user), runtime)
        return CloudTransaction(lock, stored, vault, request, self.under(lock).save_pins)

    def exists(self) -> bool:
        return self._remote.status() is not None

    def stamp(self) -> object:
        status = self._remote.status()
        return (status.revision, status.latest_update) if status else ()

    def is_interrupted(self) -> bool:
        """Whether a dead process holds the lease, or an update that has ended left pending operations."""
        status = self._remote.status()
        if status and status.operation:
            return any(holder.dead for holder in self.lock().holders())
        if status and (self._pending_at is None or self._pending_at[0] != status.revision):
            checkpoint_summary(self)
        return status is not None and self._pending_at == (status.revision, True)

    def load(
        self, *, missing_ok: bool = False, damaged_ok: bool = False, known: StoredCheckpoint | None = None
    ) -> StoredCheckpoint:
        """Read the state. `known` is returned, and nothing is downloaded, if no update has started since."""
        remote, key = self._remote, str(self._remote)
        status = remote.status() if missing_ok else remote.existing_status()
        if status is None:
            self._uses_service = True
            return StoredCheckpoint(Checkpoint(key), key)
        if isinstance(known, _Export) and known.status == status and not status.operation:
            return known
        try:
            checkpoint = self.parse(remote.export(), key)
        except DamagedError:
            if not damaged_ok:
                raise
            checkpoint = Checkpoint(key)
        provider, content = checkpoint.secrets_provider, content_digest(checkpoint)
        self._uses_service = provider is None or provider.type == SERVICE
        self._pending_at = status.revision, bool(checkpoint.deployment.get("pending_operations"))
        return _Export(checkpoint, key, f"{status.revision} {content}".encode(), content, status)

    def parse(self, data: bytes, name: str) -> Checkpoint:
        return Checkpoint.parse(data, name, with_service=True)

    def draft(self, previous: StoredCheckpoint, checkpoint: Checkpoint) -> StoredCheckpoint:
        return StoredCheckpoint(checkpoint, previous.key, b"", previous.tag)

    def save(self, draft: StoredCheckpoint) -> StoredCheckpoint:
        """Create the stack, or under the lock replace its state. That is an update of its own in the history."""
        if self._lease is None:
            assert draft.tag is None, "only a new stack is saved without the lock"
            self._remote.create(draft.checkpoint)
        else:
            if not self._lease.has_started:
                self._lease.start(self._state_edit(), draft.tag)
            self._lease.save(draft.checkpoint)
            self._lease.succeeded = True
        return replace(draft, tag=content_digest(draft.checkpoint))

    def _state_edit(self) -> UpdateRequest:
        # `pulumi config refresh` restores the config of the latest update, whatever its kind.
        config = next(iter(self._remote.updates(1, 1)), {}).get("config") or {}
        environment = {"stackdeck.kind": _STATE_EDIT, "stackdeck.user": self._backend.account.user}
        return UpdateRequest(Kind.UPDATE, "An edit of the state", environment, config, changes_objects=False)

    def back_up(self, stored: StoredCheckpoint) -> None:
        """The service keeps every earlier state in its history."""

    def journal(self) -> StoredJournal | None:
        """There is none: the checkpoint holds all that an update has done."""
        return None

    def tags(self) -> dict[str, str]:
        return without_pins(self._remote.existing_status().tags)

    def set_tag(self, name: str, value: str | None) -> None:
        if not without_pins({name: ""}):
            raise StackdeckError(
                f"the tag {name} holds the stack's pins", hint="`stack retarget` changes them."
            )
        if value is not None:
            check_tag(name, value)
        tags = {**self._remote.existing_status().tags, name: value}
        kept = {each: text for each, text in tags.items() if text is not None}
        self._remote.call("PATCH", "tags", kept, repeatable=True)

    def pins(self) -> dict[str, Target]:
        status = self._remote.status()
        return read_pins(status.tags) if status else {}

    def save_pins(self, pins: Mapping[str, Target]) -> None:
        if self._lease:
            self._lease.verify()
        tags = with_pins(self._remote.existing_status().tags, pins)
        self._remote.call("PATCH", "tags", tags, repeatable=True)

    def pending_plan(self) -> bytes | None:
        return None

    def save_pending_plan(self, data: bytes | None) -> None:
        if data is not None:
            raise StackdeckError(
                "the plan is too large for the cluster, and Pulumi Cloud can't store it",
                hint="Split the stack, or update it with `stackdeck up`.",
            )

    def readers(self) -> Readers:
        """Search the stacks of this one's organization."""
        try:
            found = (
                each for each in self._backend.find(organization=self.organization) if each != self._remote
            )
            others = list(islice(found, MAX_STACKS_SEARCHED + 1))
        except StackdeckError as error:
            return Readers(listing_error=error.diagnostic.message)
        if len(others) > MAX_STACKS_SEARCHED:
            return Readers(
                listing_error=f"{self.organization} has more than {MAX_STACKS_SEARCHED} other stacks"
            )
        return collect_readers({str(each): partial(self._reader, each) for each in others})

    def _reader(self, other: RemoteStack) -> Reader | None:
        def is_this(reference: str, project: str) -> bool:
            return StackName.referenced(reference, project, self.default_organization) == self.name

        name = self._backend.name_of(other).stack
        return reader_in(other.export(), str(other), name, self._remote.stack, is_this, with_service=True)

    def remove(self, stored: StoredCheckpoint) -> None:
        """Delete the stack, with its history and its key. The service refuses if an update is running."""
        if stored.tag is None:
            return
        if self.load(damaged_ok=True, known=stored).tag != stored.tag:
            raise StoreError("another update has changed the stack, so it was not removed")
        # Without `force` the service would also count components and providers as resources.
        self._remote.call("DELETE", query={"force": "true" if stored.checkpoint.resource_count else "false"})
