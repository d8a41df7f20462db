"""The provider backed by a Terraform provider. Its types are `terraform:NAME:TYPE`, with Terraform's attributes."""

import asyncio
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.paths import parse_path
from engine.model.plan import Target
from engine.model.plugin import INTERNAL, NO_IDS, TERRAFORM_STATE
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import UNKNOWN, Props, Value, fingerprint, reveal
from engine.planning.diff import Diff, changed_paths, ignore_changes
from engine.providers.base.call_context import call_context
from engine.providers.base.declaration import untyped_declaration
from engine.providers.base.provider import CreateResult, PreviewResult, Progress, Provider, ReadResult
from engine.providers.external import accounts, stateful_types
from engine.providers.external.process_manager import wait_for_write
from engine.providers.external.server_process import NoAnswerError
from engine.providers.terraform import cty
from engine.providers.terraform.adoption import inputs_for
from engine.providers.terraform.client import Client, Planned
from engine.providers.terraform.config import configuration, normalised
from engine.providers.terraform.diagnostics import is_error, raise_errors
from engine.providers.terraform.diffs import to_diff
from engine.providers.terraform.manager import TerraformManager
from engine.providers.terraform.schema import Block
from engine.providers.terraform.settings import read_settings
from engine.providers.terraform.states import State, drifted_inputs, id_in, outputs_of, public, stored_in
from engine.support.tasks import uninterrupted

_UNCHECKED = "not planned by its provider, whose settings are not known yet"
_NO_STATE = State(None)
# These providers' ids are plain values, so equal ids don't mean the same object.
_WITHOUT_OBJECTS = ("null", "random", "time", "tls")
# Attributes that tell two objects with one id apart. The id of a `local_file` is its content's hash.
_SCOPE_ATTRIBUTES = ("region", "arn", "self_link", "filename")


class TerraformProvider(Provider):
    is_external = marks_sensitive_inputs = True

    def __init__(self, manager: TerraformManager, config: Props) -> None:
        self.client = Client(manager, read_settings(config))
        self._with_write_only: dict[Urn, tuple[Props, Props]] = {}
        """The inputs that are stored, and the ones that were declared."""
        settings = self.client.settings
        lookup = accounts.TERRAFORM_PROVIDERS.get(settings.source.name)
        self._account = accounts.Account(lookup, settings.config, self.client.look_up)

    async def target(self) -> Target | None:
        return await self._account.target(self.client.process)

    async def recognises(self, records: Sequence[Record]) -> bool:
        return self._account.recognises(records)

    async def check_settings(self, urn: Urn, inputs: Props, old_inputs: Props | None) -> Props:
        """Validate the settings and record the exact version, so that a destroy or a refresh uses the same one."""
        settings, (binary, schemas) = self.client.settings, await self.client.found()
        if old_inputs and (was := read_settings(old_inputs).name) != settings.name:
            raise StackdeckError(
                f'it was a provider for "{was}", and can\'t become one for "{settings.name}"'
            )
        config = normalised(settings.config, schemas.provider, write_only=True)
        configuration(config, schemas.provider, strict=False)
        checked = {
            "name": settings.name,
            "source": str(binary.source),
            "version": binary.version,
            "config": config,
        }
        return {key: value for key, value in (checked | {INTERNAL: inputs.get(INTERNAL)}).items() if value}

    def _type(self, token: str) -> str:
        _, name, type_ = (*token.split(":"), "", "")[:3]
        if not type_:
            raise StackdeckError(
                f"{token} is not a Terraform type", hint="They look like terraform:aws:aws_s3_bucket."
            )
        if name != self.client.settings.name:
            raise StackdeckError(
                f'it needs a provider for "{name}", but has been given one for "{self.client.settings.name}"',
                hint="Give it a provider of its own, if it has this one from its parent.",
            )
        return type_

    # Planning

    async def mark_sensitive(self, urn: Urn, inputs: Props) -> Props:
        block = await self.client.block(self._type(urn.type))
        declared, stored = (normalised(inputs, block, write_only=each) for each in (True, False))
        call_context().learn(declared)
        self._with_write_only.pop(urn, None)
        if declared != stored:
            self._with_write_only[urn] = stored, declared
        return dict(stored)

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        type_ = self._type(urn.type)
        block = await self.client.block(type_)
        new = Record(urn, inputs=normalised(inputs, block, write_only=False))
        raise_errors(await self.client.validate(type_, self._config(new, block, _NO_STATE)))
        return new.inputs

    def _config(self, new: Record, block: Block, prior: State) -> Value:
        inputs = new.inputs
        stored, declared = self._with_write_only.get(new.urn, ({}, {}))
        inputs = inputs | {
            name: value for name, value in declared.items() if inputs.get(name) == stored.get(name)
        }
        config = configuration(_timeouts(new, block) | inputs, block)
        # An ignored attribute takes the object's value, even if no input ever set it.
        for pattern in new.ignore_changes if prior.value else ():
            field = block.fields.get(name := str(parse_path(pattern)[0]))
            if not field or not field.is_settable or field.inner:
                continue
            if not field.computed or config[name] is not None:
                with suppress(StackdeckError):
                    config = ignore_changes(config, prior.value, [pattern])
        return config

    async def _prior(self, old: Record | None) -> State:
        if old is None:
            return _NO_STATE
        if TERRAFORM_STATE not in old.outputs:
            raise StackdeckError(
                "it was not made by a Terraform provider", hint="Remove it from the state, and import it."
            )
        return await self.client.upgrade(self._type(old.urn.type), stored_in(old.outputs))

    async def _plan(self, new: Record, old: Record | None) -> tuple[Block, State, Value, Planned]:
        type_ = self._type(new.urn.type)
        block, prior = await self.client.block(type_), await self._prior(old)
        config = self._config(new, block, prior)
        return block, prior, config, await self.client.plan(type_, prior, config)

    async def diff(self, old: Record, new: Record) -> Diff:
        if not self.client.is_known:
            return Diff(
                changed_paths(reveal(old.inputs), reveal(new.inputs)), delete_first=True, notes=(_UNCHECKED,)
            )
        block, prior, _, planned = await self._plan(new, old)
        return to_diff(block, prior, planned, old.inputs, new.inputs)

    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        if not self.client.is_known:
            block = await self.client.block(self._type(new.urn.type))
            return PreviewResult(dict.fromkeys(block.fields, UNKNOWN) | new.inputs, (_UNCHECKED,))
        block, _, _, planned = await self._plan(new, old)
        return PreviewResult(public(cty.untyped(planned.state.value, block.type), block, new.inputs))

    # Writing

    async def create(self, new: Record, progress: Progress) -> CreateResult:
        return await self._write(new, None, progress)

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        return (await self._write(new, old, progress)).outputs

    async def _write(self, new: Record, old: Record | None, progress: Progress) -> CreateResult:
        block, prior, config, planned = await self._plan(new, old)
        if old and (forcing := to_diff(block, prior, planned, old.inputs, new.inputs).replaces):
            raise StackdeckError(
                f"it can no longer be updated in place, because of {', '.join(forcing)}",
                hint="Preview again.",
            )
        if planned.state.value == prior.value:
            return CreateResult(prior.id, outputs_of(prior, block, new.inputs))
        calling = asyncio.ensure_future(
            self.client.apply(self._type(new.urn.type), prior, planned.state, config)
        )
        try:
            state = await self._outcome(calling)
        except (StackdeckError, asyncio.CancelledError):
            if calling.done() and not calling.cancelled() and not calling.exception():
                state, diagnostics = calling.result()
                if state.value is not None:
                    state = replace(state, tainted=old is None and any(map(is_error, diagnostics)))
                    await uninterrupted(progress.written(state.id, outputs_of(state, block, new.inputs)))
            raise
        return CreateResult(state.id, outputs_of(state, block, new.inputs))

    async def delete(self, old: Record, progress: Progress) -> None:
        type_, prior = self._type(old.urn.type), await self._prior(old)
        planned = replace(prior, value=None)
        if (await self.client.schemas()).plans_deletes:
            planned = (await self.client.plan(type_, prior, None)).state
        await self._outcome(asyncio.ensure_future(self.client.apply(type_, prior, planned, None)))

    async def _outcome(self, calling: asyncio.Future[tuple[State, list[Any]]]) -> State:
        await wait_for_write(calling, self.client.cancel)
        try:
            state, diagnostics = calling.result()
            raise_errors(diagnostics)
        except StackdeckError as error:
            self.client.needs_restart = True
            raise (error.as_unknown_outcome() if isinstance(error, NoAnswerError) else error) from None
        return state

    # Reading

    async def read(self, record: Record) -> ReadResult | None:
        type_ = self._type(record.urn.type)
        block = await self.client.block(type_)
        if TERRAFORM_STATE not in record.outputs:
            state = await self.client.import_(type_, record.id)
            return None if state.value is None else await self.adopted(record, state)
        prior = await self._prior(record)
        state = await self.client.read(type_, prior)
        if state.value is None:
            return None
        before, now = (cty.untyped(each.value, block.type) for each in (prior, state))
        inputs = {} if record.external else drifted_inputs(record.inputs, before, now, block)
        return ReadResult(state.id, inputs, outputs_of(state, block, record.inputs, record.outputs))

    async def adopted(self, record: Record, state: State) -> ReadResult:
        """Describe an imported object. Inputs are worked out unless the record has some or is external."""
        type_ = self._type(record.urn.type)
        inputs = (
            record.inputs if record.inputs or record.external else await inputs_for(self.client, type_, state)
        )
        return ReadResult(state.id, inputs, outputs_of(state, await self.client.block(type_), inputs))

    async def read_for_import(self, declared: Record, whole: ReadResult) -> ReadResult | None:
        block = await self.client.block(self._type(declared.urn.type))
        plain = {name: value for name, value in reveal(whole.outputs).items() if name != TERRAFORM_STATE}
        outputs = whole.outputs | public(plain, block, declared.inputs)
        return ReadResult(whole.id, public(reveal(whole.inputs), block, declared.inputs), outputs)

    async def invoke(self, token: str, args: Props) -> Props:
        name = self._type(token)
        block = (await self.client.schemas()).data_source(name)
        value = await self.client.read_data(name, configuration(args, block))
        return public(cty.untyped(value, block.type) or {}, block, normalised(args, block, write_only=True))

    # Bookkeeping

    def id_in(self, outputs: Props) -> str | None:
        return id_in(outputs)

    def identity(self, record: Record) -> Hashable | None:
        """An id is unique only under the same provider settings."""
        if record.id in NO_IDS or self.client.settings.source.name in _WITHOUT_OBJECTS:
            return None
        return (
            record.urn.type,
            record.id,
            self._settings_key,
            fingerprint([record.outputs.get(each) for each in _SCOPE_ATTRIBUTES]),
        )

    @cached_property
    def _settings_key(self) -> bytes:
        return fingerprint(self.client.settings.config)

    def holds_data(self, record: Record) -> bool:
        return stateful_types.holds_data(record.urn.type)

    def declaration(self, record: Record) -> str:
        return untyped_declaration(
            record, f"`stackdeck sdk add {self.client.settings.name}` writes typed classes."
        )

    def outdated(self) -> bool:
        return self.client.is_outdated

    def forget(self) -> None:
        self.client.forget()
        self._account.forget()

    def release_idle(self) -> None:
        self.client.stop()

    def close(self) -> None:
        self.client.stop()


def _timeouts(record: Record, block: Block) -> Props:
    """Convert `custom_timeouts` to the `timeouts` block that many types have."""
    given = {name: f"{seconds:.0f}s" for name, seconds in asdict(record.timeouts).items() if seconds}
    inner = block.fields["timeouts"].inner if "timeouts" in block.fields else None
    taken = {name: each for name, each in given.items() if inner and name in inner.fields}
    if unused := given.keys() - taken.keys():
        call_context().warn(
            f"its type has no timeout for {' or '.join(sorted(unused))}, so that timeout is ignored"
        )
    return {"timeouts": taken} if taken else {}
