"""The provider of the package `hosts`. Each resource is on one host, so each host has its own step and status."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.model.plugin import settings_of
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import UNKNOWN, Props, has_secret, has_unknown, reveal
from engine.planning.diff import Diff, changed_paths
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import CreateResult, PreviewResult, Progress, Provider, ReadResult
from engine.providers.hosts.plans.resource import PlanResource
from engine.providers.hosts.resources.base import HostResource, differ, new_revision, validate_inputs
from engine.providers.hosts.resources.command import CommandResource
from engine.providers.hosts.resources.file import FileResource
from engine.providers.hosts.resources.package import PackageResource
from engine.providers.hosts.resources.service import ServiceResource
from engine.providers.hosts.resources.task import TaskResource
from engine.providers.hosts.site import Site, address_of, require_no_password
from engine.providers.hosts.target import with_credentials_concealed
from engine.providers.hosts.transport.errors import ConnectError, CutOffError

_TYPES: dict[str, type[HostResource]] = {
    "hosts:index:Command": CommandResource,
    "hosts:index:File": FileResource,
    "hosts:index:Package": PackageResource,
    "hosts:index:Plan": PlanResource,
    "hosts:index:Service": ServiceResource,
    "hosts:index:Task": TaskResource,
}
_NEW_SERVER_TIMEOUT_SECONDS = 300
_DRIFTED = "__drifted"


class HostsProvider(Provider):
    always_refreshes = marks_sensitive_inputs = True

    def __init__(self, folder: Path, config: Props) -> None:
        settings = {key: each for key, each in reveal(settings_of(config)).items() if key != "version"}
        validate_inputs(settings, {"inventory": str}, ())
        if has_unknown(settings):
            raise StackdeckError("the path of the inventory must be known in a preview")
        self._site = Site(folder, settings.get("inventory", ""))
        self._resources = {token: resource(self._site) for token, resource in _TYPES.items()}

    def _resource(self, urn: Urn) -> HostResource:
        if urn.type not in self._resources:
            raise StackdeckError(
                f"there is no type {urn.type}", hint=f"The types are: {', '.join(self._resources)}."
            )
        return self._resources[urn.type]

    # Planning

    async def mark_sensitive(self, urn: Urn, inputs: Props) -> Props:
        resource = self._resource(urn)
        inputs = {key: each for key, each in inputs.items() if each is not None}
        validate_inputs(inputs, resource.INPUTS, resource.REQUIRED)
        if "target" in inputs:
            require_no_password(reveal(inputs["target"]))
            inputs["target"] = with_credentials_concealed(inputs["target"])
        call_context().learn(inputs := await resource.mark_sensitive(inputs))
        return inputs

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        target = await self._site.resolve(inputs["target"]) if "target" in inputs else None
        checked = await self._resource(urn).check(inputs, target)
        checked = checked | {"target": self._site.stored(target)} if "target" in inputs else checked
        call_context().learn(checked)
        return checked

    async def diff(self, old: Record, new: Record) -> Diff:
        """A replacement deletes first, because a different address may still be the same machine."""
        forcing = {
            name: has_unknown(new.inputs.get(name))
            for name in self._resource(new.urn).REPLACE_INPUTS
            if differ(old, new, [name])
        }
        if "target" in new.inputs and (now := address_of(new.inputs["target"])) != address_of(
            old.inputs["target"]
        ):
            forcing["target"] = not now
        changed = changed_paths(old.inputs, new.inputs)
        notes = ("it was changed on the host",) if changed and old.outputs.get(_DRIFTED) else ()
        return Diff(changed, tuple(forcing), bool(forcing) and all(forcing.values()), True, notes)

    async def prepare_create(self, new: Record, seed: str) -> Record:
        return replace(new, id=self._id(new))

    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        resource = self._resource(new.urn)
        if old and not resource.has_work(old, new):
            return PreviewResult(self._outputs(new, old.outputs), ("nothing runs on the host",))
        preview = await resource.preview(new, old)
        return replace(preview, outputs=self._outputs(new, preview.outputs | {"revision": UNKNOWN}))

    # Writing

    async def create(self, new: Record, progress: Progress) -> CreateResult:
        return CreateResult(self._id(new), await self._write(new, None, progress))

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        if not self._resource(new.urn).has_work(old, new):
            return self._outputs(new, old.outputs)
        return await self._write(new, old, progress)

    async def _write(self, new: Record, old: Record | None, progress: Progress) -> Props:
        is_new = old is None and any(map(new.property_dependencies.get, ("target", "targets")))
        if timeout := reveal(new.inputs.get("waitSeconds", _NEW_SERVER_TIMEOUT_SECONDS if is_new else 0)):
            for target in await self._resource(new.urn).targets(new):
                await self._site.wait_for(target, timeout, progress.waiting)
        async with _attempt(new.timeouts.update if old else new.timeouts.create):
            outputs = await self._resource(new.urn).write(new, old)
        return self._outputs(new, outputs | {"revision": new_revision()})

    async def delete(self, old: Record, progress: Progress) -> None:
        if self._resource(old.urn).has_cleanup(old):
            try:
                async with _attempt(old.timeouts.delete):
                    await self._resource(old.urn).delete(old)
            except ConnectError as error:
                hint = (
                    "If the host no longer exists, remove this from the state with `stackdeck state delete`."
                )
                raise StackdeckError(error.diagnostic.message, hint=error.diagnostic.hint or hint) from None

    # Reading

    async def read(self, record: Record) -> ReadResult | None:
        if not record.inputs:
            raise StackdeckError(
                "a resource on a host can't be imported or read",
                hint="Declare it. It then manages what is already on the host.",
            )
        inputs = await self._resource(record.urn).read(record)
        if inputs is None:
            return None
        return ReadResult(
            record.id, inputs, record.outputs | ({_DRIFTED: True} if inputs != record.inputs else {})
        )

    async def invoke(self, token: str, args: Props) -> Props:
        if token != "hosts:index:getTargets":
            raise StackdeckError(
                f"there is no function {token}", hint="The only function is hosts:index:getTargets."
            )
        validate_inputs(args, {"targets": str | list}, ["targets"])
        found = await self._site.targets(reveal(args["targets"]), is_declared=True)
        return {"targets": [{"name": each.name, "vars": each.vars, "facts": each.facts} for each in found]}

    # Bookkeeping

    def _id(self, record: Record) -> str:
        """Return the resource's id, which never contains a secret."""
        label, target = self._resource(record.urn).label(record), record.inputs.get("target")
        if has_unknown(label) or (target is not None and not address_of(target)):
            return ""
        if target is None or has_secret([label, target.get("host")]):
            return record.urn.name
        return f"{address_of(target)}:{label}"

    def _outputs(self, record: Record, outputs: Props) -> Props:
        return {key: each for key, each in outputs.items() if key != _DRIFTED} | {
            "id": self._id(record) or UNKNOWN
        }

    def id_in(self, outputs: Props) -> str | None:
        return "" if outputs["id"] is UNKNOWN else str(outputs["id"])

    def identity(self, record: Record) -> Hashable | None:
        return super().identity(record) if self._resource(record.urn).IS_UNIQUE else None

    def forget(self) -> None:
        self._site.forget()

    def release_idle(self) -> None:
        self._site.connections.close()

    def close(self) -> None:
        self._site.connections.close()


@asynccontextmanager
async def _attempt(seconds: float) -> AsyncIterator[None]:
    again = "It may have partly completed. The next update runs it again."
    try:
        async with asyncio.timeout(seconds or None):
            yield
    except TimeoutError:
        raise StackdeckError(f"it timed out after {seconds:g} s, and was told to stop", hint=again) from None
    except CutOffError as error:
        raise StackdeckError(error.diagnostic.message, hint=again) from None
