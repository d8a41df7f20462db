"""Server-side apply of one object, for real or as a dry run, with the guards that both share."""

from engine.model.errors import StackdeckError
from engine.model.paths import with_value
from engine.model.record import Record
from engine.model.values import reveal
from engine.planning.diff import changed_paths
from engine.providers.kubernetes import refusals
from engine.providers.kubernetes.api import Api, ApiError, Object
from engine.providers.kubernetes.manifest import Address, annotation, field, without_unknowns
from engine.providers.kubernetes.outputs import MANAGER, drifted_inputs

# What Pulumi's provider applies as when a record names no manager.
DEFAULT_MANAGER = "pulumi-kubernetes"

# No object has this version, and the server checks it only against an object that exists. So an apply that
# carries it creates or fails, in one atomic request.
_NO_SUCH_VERSION = "1"
_ATTEMPTS = 3


class AlreadyExistsError(StackdeckError):
    def __init__(self, address: Address, live: Object) -> None:
        self.terminating = "deletionTimestamp" in live["metadata"]
        super().__init__(
            f"{address.id} already exists in the cluster"
            + (", and is being deleted" if self.terminating else ""),
            hint=f'Choose another name, or adopt it with the option import_="{address.id}".',
        )


def manager_of(record: Record) -> str:
    return str(record.outputs.get(MANAGER) or DEFAULT_MANAGER)


def was_made_by(live: Object, manager: str) -> bool:
    """Each create applies under a manager name of its own."""
    entries = live["metadata"].get("managedFields") or ()
    return manager != DEFAULT_MANAGER and any(entry.get("manager") == manager for entry in entries)


class Writer:
    def __init__(self, api: Api, *, force: bool, dry_run: bool) -> None:
        self._api = api
        self._force = force
        self._dry_run = dry_run

    async def create(self, path: str, new: Record) -> Object:
        body = with_value(_body(new), ("metadata", "resourceVersion"), _NO_SUCH_VERSION)
        live, attempts = None, 0
        while live is None:
            try:
                return await self._apply(path, body, manager_of(new), force=False)
            except ApiError as error:
                # An object in the way can also show as a conflict over fields, or as a change to an immutable one.
                live = await self._api.get(path) if error.code in (409, 422) else None
                attempts += 1
                # After a conflict, what was in the way may just have gone.
                if live is None and (error.code != 409 or attempts == _ATTEMPTS):
                    raise
        if was_made_by(live, manager_of(new)) and not self._dry_run:
            return live  # The answer to an earlier attempt was lost.
        raise AlreadyExistsError(Address.of(new), live)

    async def update(self, path: str, old: Record, new: Record) -> Object:
        body = _body(new)
        if uid := field(old.outputs, "metadata", "uid"):
            body = with_value(body, ("metadata", "uid"), uid)
        forced = annotation(new.inputs, "patchForce")
        try:
            return await self._apply(
                path, body, manager_of(old), force=forced == "true" if forced else self._force
            )
        except ApiError as error:
            if not await self._may_take_back(path, old, refusals.conflicting_managers(error)):
                raise
        return await self._apply(path, body, manager_of(old), force=True)

    async def _may_take_back(self, path: str, old: Record, rivals: set[str]) -> bool:
        """Fields that a person or Pulumi set are taken, provided that the plan showed their present values."""
        if not rivals or not all(name.startswith(("kubectl", DEFAULT_MANAGER)) for name in rivals):
            return False
        live = await self._api.get(path)
        return live is not None and not changed_paths(old.inputs, drifted_inputs(old, live))

    async def _apply(self, path: str, body: Object, manager: str, *, force: bool) -> Object:
        return await self._api.apply(path, body, manager, force=force, dry_run=self._dry_run)


def _body(record: Record) -> Object:
    body = dict(without_unknowns(reveal(record.inputs)))
    if body.keys() <= {"apiVersion", "kind", "metadata"} and not field(body, "metadata", "annotations"):
        # The server notes a manager only if it sets something, and that note is the proof of `was_made_by`.
        return dict(with_value(body, ("metadata", "annotations"), {}))
    return body
