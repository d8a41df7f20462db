"""Asks the server what a write would do, without making it. Results are cached while the request is the same."""

import hashlib
from dataclasses import dataclass, replace

import orjson

from engine.kube.client import ApiError, KubeClient, Object
from engine.kube.settings import KubeSettings
from engine.model import deep_json
from engine.model.paths import PropertyPath, overlaps, with_value
from engine.model.record import Record
from engine.model.values import has_unknown, masked, reveal
from engine.planning.diff import changed_paths
from engine.providers.base.provider import MissingDependency
from engine.providers.kubernetes import refusals
from engine.providers.kubernetes.conflicts import ConflictError
from engine.providers.kubernetes.manifest import NAME, Address, field, normalised, suffix
from engine.providers.kubernetes.outputs import manager_of
from engine.providers.kubernetes.writer import AlreadyExistsError, MissingError, Writer

NOT_CHECKED = "not checked by the server"


@dataclass(frozen=True, slots=True)
class DryRunResult:
    """The object as it would be, or else the fields that can't change, or else why it couldn't be checked."""

    answer: Object | None = None
    immutable: tuple[PropertyPath, ...] = ()
    refusal: str = ""
    """The server's message about those fields."""
    missing: bool = False
    """The object to update no longer exists."""
    unchecked: str = ""
    lacks: MissingDependency | None = None
    notes: tuple[str, ...] = ()

    @property
    def all_notes(self) -> tuple[str, ...]:
        return (f"{NOT_CHECKED}: {self.unchecked}", *self.notes) if self.unchecked else self.notes


class DryRuns:
    def __init__(self, api: KubeClient, settings: KubeSettings) -> None:
        self._api = api
        self._writer = Writer(api, settings, dry_run=True)
        self._latest: dict[tuple[str, bool], tuple[bytes, DryRunResult]] = {}

    def forget(self) -> None:
        self._latest.clear()

    async def run(self, new: Record, old: Record | None, *, vacated: bool = False) -> DryRunResult:
        """Try a create, or an update of `old`. Raises what the real write would."""
        version = old and field(old.outputs, "metadata", "resourceVersion")
        question = deep_json.dumps(
            [new.id, vacated, version, new.ignore_changes, masked(reveal(new.inputs))],
            option=orjson.OPT_SORT_KEYS,
        )
        digest, key = hashlib.sha256(question).digest(), (new.urn, old is None)
        if key in self._latest and self._latest[key][0] == digest:
            return self._latest[key][1]
        dry_run = await (self._try_under_other_name(new) if vacated else self._try(new, old))
        if dry_run.lacks is None and not dry_run.missing:
            self._latest[key] = digest, dry_run
        return dry_run

    async def _try(self, new: Record, old: Record | None) -> DryRunResult:
        address = Address.of(new)
        partial = has_unknown(new.inputs)
        unknowns = DryRunResult(unchecked="some of its values are not known yet")
        if not address.name:
            return unknowns
        resource = await self._api.resource(address.api_version, address.kind)
        if resource is None:
            if mistake := await refusals.misspelled_kind(address, self._api):
                raise mistake
            kind = f"the kind {address.kind} in {address.api_version}"
            return DryRunResult(
                unchecked=f"the cluster doesn't have {kind} yet",
                missing=old is not None,
                lacks=MissingDependency((address.group, address.kind), kind),
            )
        path = resource.path(address.namespace, address.name)
        try:
            applied = await (self._writer.update(path, old, new) if old else self._writer.create(path, new))
        except AlreadyExistsError as error:
            if error.terminating:
                return DryRunResult(unchecked="an object of this name is still being deleted")
            raise
        except MissingError:
            return DryRunResult(missing=True, unchecked="it no longer exists")
        except ConflictError:
            # A list that is applied as a whole differs only for lack of its unknown values.
            if partial:
                return unknowns
            raise
        except ApiError as error:
            if lacks := refusals.missing_namespace(error, address):
                return DryRunResult(unchecked=f"{lacks.description} doesn't exist yet", lacks=lacks)
            # With values left out, only the server's errors about field names and types are reliable.
            if partial and not refusals.is_malformed(error):
                return unknowns
            if old and (fields := _changed_immutable_fields(error, old, new)):
                refusal = await refusals.explain(error, address, self._api)
                return DryRunResult(immutable=fields, refusal=refusal.diagnostic.message)
            if refusals.is_inconclusive(error):
                return DryRunResult(unchecked=error.text)
            raise await refusals.explain(error, address, self._api) from error
        return replace(
            unknowns if partial else DryRunResult(applied.as_recorded(applied.live)), notes=applied.notes
        )

    async def _try_under_other_name(self, new: Record) -> DryRunResult:
        """Try a create under another name, since the real one is taken until the update frees it.

        This finds a mistake in the new object before the old one is deleted.
        """
        address = Address.of(new)
        if not address.name or address.kind in ("CustomResourceDefinition", "APIService"):
            return DryRunResult(unchecked="its name is in use until the old one is deleted")
        name = f"{address.name[:40]}x{suffix(manager_of(new), 'trial')}"
        inputs = with_value(new.inputs, NAME, name)
        try:
            dry_run = await self._try(replace(new, id=replace(address, name=name).id, inputs=inputs), None)
        except refusals.AllocatedError:
            return DryRunResult(unchecked="the old one still holds its address or port")
        return replace(dry_run, answer=None)


def _changed_immutable_fields(error: ApiError, old: Record, new: Record) -> tuple[PropertyPath, ...]:
    changed = changed_paths(normalised(old.urn, old.inputs), new.inputs)
    named = refusals.immutable_fields(error, Address.of(new).built_in_kind)
    return tuple(each for each in named if any(overlaps(each, path) for path in changed))
