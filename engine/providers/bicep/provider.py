"""The provider of the package `bicep`. A Deployment that hasn't changed is planned without contacting Azure."""

import asyncio
import hashlib
import importlib
from collections.abc import Container, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from engine.model.errors import MissingExtraError, StackdeckError
from engine.model.parts import PARTS, PARTS_BEFORE, is_part, parts_of
from engine.model.paths import value_at
from engine.model.plan import RESOLVED, Dependent, Target
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import UNKNOWN, Props, fingerprint, has_secret, has_unknown, reveal
from engine.planning.diff import Diff, changed_paths
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import CreateResult, PreviewResult, Progress, Provider, ReadResult
from engine.providers.bicep import stack as stacks
from engine.providers.bicep.deployer import Deployer
from engine.providers.bicep.inputs import DRIFTED, Inputs
from engine.providers.bicep.resources import GROUP, by_id, holds_data, label, labels, type_and_name
from engine.providers.bicep.settings import Settings
from engine.providers.bicep.stack import NoGroupError, StackAddress
from engine.providers.bicep.template import Template
from engine.providers.bicep.what_if import Forecast

if TYPE_CHECKING:
    from engine.providers.bicep.arm import Arm

_ADDRESS = ("name", "resourceGroup", "location")
_UNKNOWN_OUTPUTS: Props = {"outputs": UNKNOWN, "secretOutputs": UNKNOWN}


class BicepProvider(Provider):
    marks_sensitive_inputs = True

    def __init__(self, root: Path, folder: Path, config: Props) -> None:
        self._config = config
        self._inputs = Inputs(root, folder)
        self._arm: Arm | None = None
        self._forecasts: dict[Urn, tuple[bytes, Forecast]] = {}

    @property
    def _settings(self) -> Settings | None:
        return Settings.of(self._config)

    async def _connected(self) -> "Arm":
        settings = self._settings
        assert settings is not None
        if self._arm is None:
            try:
                module = await asyncio.to_thread(importlib.import_module, "engine.providers.bicep.arm")
            except ModuleNotFoundError as error:
                raise MissingExtraError("azure", error.name) from None
            self._arm = self._arm or module.Arm(settings.subscription, settings.endpoint)
        return self._arm

    async def target(self) -> Target | None:
        return settings.target if (settings := self._settings) else None

    async def recognises(self, records: Sequence[Record]) -> bool:
        return any([await self._own_stack(each) for each in records])

    # Planning

    async def mark_sensitive(self, urn: Urn, inputs: Props) -> Props:
        # A rollback declares the inputs that `check` returned.
        return inputs if RESOLVED in inputs else await self._inputs.marked(urn, inputs)

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        # The default name follows the resource's, which an alias or a renamed stack may change.
        if old_inputs and "name" not in inputs:
            inputs = inputs | {"name": old_inputs["name"]}
        return await self._inputs.checked(urn, inputs)

    async def diff(self, old: Record, new: Record) -> Diff:
        """A replacement deletes first: afterwards, the old stack would delete resources that the new one shares."""
        changed = changed_paths(old.inputs | {RESOLVED: None}, new.inputs | {RESOLVED: None})
        before, after = reveal(old.inputs), reveal(new.inputs)
        moves = [key for key in _ADDRESS if _folded(before.get(key)) != _folded(after.get(key))]
        certain = [key for key in moves if after.get(key) is not UNKNOWN]
        notes = [f"changed in Azure: {', '.join(before[DRIFTED])}"] if DRIFTED in before else []
        if before[RESOLVED] != after[RESOLVED]:
            changed, notes = (*changed, ("template",)), [*notes, "its template changed"]
        return Diff(changed, tuple(certain or moves), bool(moves) and not certain, True, tuple(notes))

    async def prepare_create(self, new: Record, seed: str) -> Record:
        mark = hashlib.sha256(f"mark {seed}".encode()).hexdigest()[:20]
        address = [new.inputs[key] for key in ("resourceGroup", "name") if key in new.inputs]
        id_ = (
            "" if has_unknown(address) else new.urn.name if has_secret(address) else "/".join(address).lower()
        )
        return replace(new, id=id_, outputs={RESOLVED: {"mark": mark}})

    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        if has_unknown(new.inputs) or not self._settings:
            return _undetermined("some of its inputs are not known yet")
        try:
            found = await self._forecast(new, old, vacated=vacated)
        except NoGroupError:
            return _undetermined(f'the resource group "{new.inputs["resourceGroup"]}" doesn\'t exist yet')
        context, notes = call_context(), ["its resources were read from Azure, by what-if"]
        outputs = _UNKNOWN_OUTPUTS | {PARTS: [each.as_value() for each in (*found.after, *found.detached)]}
        for gap in found.gaps:
            context.warn(f"what-if can't tell all that changes: {gap}")
        if found.gaps:
            notes.append("what-if is incomplete, so more may change than is shown")
        if found.undecided:
            notes.append("nothing is deleted: a resource that the template no longer has stays in Azure")
            context.warn(
                f"if the template no longer has {labels(found.undecided)}, that stays in Azure, unmanaged"
            )
        if found.detached:
            context.warn(f"it stops managing {labels(found.detached)}, which stays in Azure")
        if not vacated:
            outputs[PARTS_BEFORE] = [each.as_value() for each in (*found.before, *found.detached)]
            if found.taken_over:
                context.warn(
                    f"it takes over {labels(found.taken_over)}, which already exists",
                    "Destroying the Deployment will delete that too. To only refer to it, declare it as existing.",
                )
        return PreviewResult(outputs, tuple(notes))

    async def _forecast(self, new: Record, old: Record | None, *, vacated: bool) -> Forecast:
        """What-if is slow, so its answer is kept for the saves that don't change this resource."""
        options = [new.protect, new.retain_on_delete, vacated, old and [old.protect, old.outputs]]
        key = fingerprint([new.inputs, options])
        if new.urn not in self._forecasts or self._forecasts[new.urn][0] != key:
            deployer = Deployer(await self._connected(), new)
            live = None if vacated else await deployer.find(old)
            found = await deployer.predict(await self._template(new), old, live)
            await deployer.require_deletable(found.deleted, old, found.after)
            self._forecasts[new.urn] = key, found
        return self._forecasts[new.urn][1]

    async def _template(self, record: Record) -> Template:
        template = await self._inputs.template(record.inputs)
        if template.digest != record.inputs[RESOLVED]["template"]:
            raise StackdeckError(f"{record.inputs['file']} has changed meanwhile", hint="Preview again.")
        return template

    # Writing

    async def create(self, new: Record, progress: Progress) -> CreateResult:
        deployer = Deployer(await self._connected(), new)
        return CreateResult(new.id, await deployer.deploy(await self._template(new), None, progress))

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        return await Deployer(await self._connected(), new).deploy(await self._template(new), old, progress)

    async def delete(self, old: Record, progress: Progress) -> None:
        await Deployer(await self._connected(), old).delete(progress)

    # Reading

    async def _own_stack(self, record: Record) -> Props | None:
        live = await (await self._connected()).get(StackAddress.of(record))
        return live if live and stacks.is_ours(live, record) else None

    async def read(self, record: Record) -> ReadResult | None:
        if not record.inputs:
            raise StackdeckError(
                "a deployment stack can't be imported or read",
                hint="Delete it in Azure with its resources detached. A Deployment then takes them over.",
            )
        if (live := await self._own_stack(record)) is None:
            return None
        parts, drifted = by_id(stacks.managed_parts(live, parts_of(record))), ["the deployment stack"]
        if stacks.is_as_recorded(live, record):
            arm = await self._connected()
            template = Template(await arm.deployed_template(StackAddress.of(record)))
            found = await Deployer(arm, record).predict(template, record, live)
            now, drifted, unsure = by_id(found.before), [], []
            for key, part in by_id(found.after).items():
                paths = changed_paths(reveal(now[key].body), reveal(part.body)) if key in now else [()]
                if any(not has_unknown(value_at(part.body, path)) or not path for path in paths):
                    drifted.append(label(part))
                    parts |= {key: now[key]} if key in now and key in parts else {}
                elif paths:
                    unsure.append(label(part))
            if unsure or found.gaps:
                call_context().warn(f"what-if can't compare all of {', '.join(unsure) or 'its resources'}")
        if left := [
            part
            for key, part in by_id(parts_of(record)).items()
            if key in map(str.lower, stacks.ids_in(live, "detachedResources"))
        ]:
            call_context().warn(f"left in Azure, and no longer managed: {labels(left)}")
        inputs = {key: each for key, each in record.inputs.items() if key != DRIFTED}
        outputs = stacks.NO_OUTPUTS | record.outputs | stacks.stored_parts([*parts.values()])
        return ReadResult(record.id, inputs | ({DRIFTED: drifted} if drifted else {}), outputs, ours=True)

    async def dependents(
        self, records: Sequence[Record], released: Container[Hashable]
    ) -> Sequence[Sequence[Dependent]]:
        """Deleting a resource group deletes all that is in it, whoever put it there."""
        ids = [str(reveal(each.inputs.get("id", ""))) for each in records]
        going, found = set(map(str.lower, ids)), []
        for id_ in ids:
            is_group = type_and_name(id_)[0] == GROUP and self._settings
            inside = await (await self._connected()).in_group(id_) if is_group else []
            found.append([_dependent(each) for each in inside if each.lower() not in going])
        return found

    def identity(self, record: Record) -> Hashable | None:
        return (
            _dependent(reveal(record.inputs["id"])).identity if is_part(record) else super().identity(record)
        )

    def holds_data(self, record: Record) -> bool:
        return any(part.holds_data for part in parts_of(record))

    def forget(self) -> None:
        self._forecasts.clear()

    def close(self) -> None:
        if self._arm:
            self._arm.close()


def _undetermined(reason: str) -> PreviewResult:
    note = f"what is in it is undetermined, and was not read from Azure: {reason}"
    return PreviewResult(_UNKNOWN_OUTPUTS | {PARTS: UNKNOWN}, (note,), unchecked=True)


def _dependent(id_: str) -> Dependent:
    type_, name = type_and_name(id_)
    namespace, _, kind = type_.partition("/")
    return Dependent(namespace.lower(), kind.lower(), name.lower(), id_.lower(), holds_data(id_))


def _folded(value: object) -> object:
    """Azure ignores case in names, and takes `West Europe` for `westeurope`."""
    return value.lower().replace(" ", "") if isinstance(value, str) else value
