"""The provider backed by a Pulumi plugin."""

import asyncio
import hashlib
from collections.abc import Collection, Container, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from google.protobuf.message import DecodeError, Message
from google.protobuf.struct_pb2 import Struct
from google.protobuf.wrappers_pb2 import StringValue

from engine.model.errors import OutcomeUnknownError, StackdeckError, StackWideError
from engine.model.hooks import Moment
from engine.model.plan import Dependent, Target
from engine.model.plugin import DYNAMIC, INTERNAL, NO_IDS, Extension, settings_of
from engine.model.record import ProviderRef, Record
from engine.model.urn import Urn
from engine.model.values import Props, conceal, fingerprint, has_secret, has_unknown, reveal
from engine.planning.diff import Diff, changed_paths
from engine.protocol.messages import provider_pb2 as pb
from engine.protocol.wire import read_props, write_props
from engine.providers.base.call_context import call_context
from engine.providers.base.declaration import package_declaration
from engine.providers.base.provider import CreateResult, PreviewResult, Progress, Provider, ReadResult
from engine.providers.external import accounts, stateful_types
from engine.providers.external.freshness import DETERMINISTIC_PROVIDERS, referenced_files
from engine.providers.external.process_manager import wait_for_write
from engine.providers.external.same_object import settings_key
from engine.providers.external.server_process import NoAnswerError
from engine.providers.plugins.diffs import to_diff
from engine.providers.plugins.failures import PartialError, require_no_failures
from engine.providers.plugins.manager import PluginManager
from engine.providers.plugins.session import PluginSession
from engine.providers.plugins.values import read_response, readable_part
from engine.support.tasks import uninterrupted

_UNCHECKED = "not checked by its provider, whose settings are not known yet"


class PluginProvider(Provider):
    is_external = is_plugin = True

    def __init__(
        self, manager: PluginManager, package: str, config: Props, locator: Provider | None = None
    ) -> None:
        """`locator` is a built-in provider for the same package, which can tell where the resources live."""
        self._package = package
        self._config = config
        self._env = manager.env
        self._known = not has_unknown(config)
        self._session = PluginSession(manager, package, config)
        self._locator = locator
        self._account = accounts.Account(accounts.PLUGINS.get(package), settings_of(config), self._look_up)

    # Its own settings

    def claim(self, ref: ProviderRef) -> bool:
        known = self._session.ref
        if known and known.urn != ref.urn:
            return False
        self._session.ref = ref if ref.id or known is None else known
        return True

    def extend(self, extension: Extension) -> None:
        self._session.extensions.add(extension)

    async def target(self) -> Target | None:
        if self._locator:
            return await self._locator.target()
        return await self._account.target(self._session.process)

    async def _look_up(self, token: str, args: Props) -> Props:
        """Invoke a function. Unlike `invoke`, a failure doesn't restart the plugin."""
        request = pb.InvokeRequest(tok=token, args=write_props(args)).SerializeToString()
        answer = pb.InvokeResponse.FromString(await (await self._session.process()).call("Invoke", request))
        require_no_failures(answer.failures)
        return read_props(getattr(answer, "return"))

    async def recognises(self, records: Sequence[Record]) -> bool:
        return await self._locator.recognises(records) if self._locator else self._account.recognises(records)

    async def check_settings(self, urn: Urn, inputs: Props, old_inputs: Props | None) -> Props:
        if self._package in DYNAMIC:
            return inputs
        request = pb.CheckRequest(
            **_urn_fields(urn), olds=_revealed(old_inputs or {}), news=_revealed(inputs)
        )
        answer = pb.CheckResponse.FromString(
            await self._session.ask("CheckConfig", request, urn, of_settings=True)
        )
        require_no_failures(answer.failures)
        own = {key: inputs[key] for key in ("version", INTERNAL) if key in inputs}
        return read_response(answer.inputs, inputs) | own if answer.HasField("inputs") else inputs

    async def diff_settings(self, old: Record, new: Record) -> Diff:
        before, after = settings_of(old.inputs), settings_of(new.inputs)
        if self._package in DYNAMIC or self._locator or not changed_paths(before, after):
            return Diff()
        request = pb.DiffRequest(
            **_urn_fields(new.urn),
            olds=_revealed(old.outputs),
            old_inputs=_revealed(before),
            news=_revealed(after),
        )
        answer = pb.DiffResponse.FromString(
            await self._session.ask("DiffConfig", request, new.urn, of_settings=True)
        )
        # Plugins on the Python SDK say "no changes" here even as they name what forces a replacement.
        answer.changes = answer.DIFF_SOME if answer.replaces else answer.changes
        return to_diff(answer, before, after)

    # Planning

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        if not self._known:
            return inputs
        if self._package not in DETERMINISTIC_PROVIDERS:
            # The plugin may read files that the inputs name, so saving one must start a new preview.
            call_context().read(
                await asyncio.to_thread(referenced_files, inputs, self._env.folder, self._env.root)
            )
        write = (await self._session.features()).write
        request = pb.CheckRequest(
            **_urn_fields(urn),
            olds=write(old_inputs or {}),
            news=write(inputs),
            randomSeed=hashlib.sha256(seed.encode()).digest(),
        )
        answer = pb.CheckResponse.FromString(await self._session.ask("Check", request, urn))
        require_no_failures(answer.failures)
        return read_response(answer.inputs, inputs)

    async def diff(self, old: Record, new: Record) -> Diff:
        if not self._known:
            # The old inputs have the provider's defaults, and the new ones don't yet.
            changed = changed_paths(reveal(old.inputs), reveal(old.inputs | new.inputs))
            return Diff(changed, notes=(_UNCHECKED,))
        write = (await self._session.features()).write
        request = pb.DiffRequest(
            **_urn_fields(new.urn),
            id=old.id,
            olds=write(old.outputs),
            old_inputs=write(old.inputs),
            news=write(new.inputs),
            ignoreChanges=new.ignore_changes,
        )
        answer = pb.DiffResponse.FromString(await self._session.ask("Diff", request, new.urn))
        return to_diff(answer, old.inputs, new.inputs)

    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        """In a preview, the SDKs take an output that is absent to be unknown."""
        if not self._known:
            return PreviewResult({}, (_UNCHECKED,))
        if not (await self._session.features()).previews:
            return PreviewResult(new.inputs)
        method, request = await self._write_request(new, old, preview=True)
        self._session.has_previewed = True
        try:
            answer = await self._session.ask(method, request, new.urn)
        except StackdeckError as error:
            # An error hook may have this failure retried, but only in the update.
            if Moment.ON_ERROR not in new.hooks or isinstance(error, NoAnswerError | StackWideError):
                raise
            call_context().warn(
                f"its preview failed: {error.diagnostic.message}", "Its error hooks run only in the update."
            )
            return PreviewResult({})
        return PreviewResult(read_response(_RESPONSES[method].FromString(answer).properties, new.inputs))

    # Writing

    async def create(self, new: Record, progress: Progress) -> CreateResult:
        return await self._write(new, None, progress)

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        return (await self._write(new, old, progress)).outputs

    async def delete(self, old: Record, progress: Progress) -> None:
        write = (await self._session.features()).write
        request = pb.DeleteRequest(
            **_urn_fields(old.urn),
            id=old.id,
            properties=write(old.outputs),
            old_inputs=write(old.inputs),
            timeout=old.timeouts.delete,
        )
        calling = asyncio.ensure_future(self._session.call("Delete", request, old.urn, progress.status))
        await wait_for_write(calling, self._session.cancel)
        try:
            calling.result()
        except NoAnswerError as error:
            raise error.as_unknown_outcome() from None

    async def _write_request(self, new: Record, old: Record | None, *, preview: bool) -> tuple[str, Message]:
        write = (await self._session.features()).write
        if old is None:
            return "Create", pb.CreateRequest(
                **_urn_fields(new.urn),
                properties=write(new.inputs),
                timeout=new.timeouts.create,
                preview=preview,
            )
        return "Update", pb.UpdateRequest(
            **_urn_fields(new.urn),
            id=old.id,
            olds=write(old.outputs),
            old_inputs=write(old.inputs),
            news=write(new.inputs),
            timeout=new.timeouts.update,
            ignoreChanges=new.ignore_changes,
            preview=preview,
        )

    async def _write(self, new: Record, old: Record | None, progress: Progress) -> CreateResult:
        method, request = await self._write_request(new, old, preview=False)
        calling = asyncio.ensure_future(self._session.call(method, request, new.urn, progress.status))

        try:
            await wait_for_write(calling, self._session.cancel)
            answer = _RESPONSES[method].FromString(calling.result())
            result = CreateResult(old.id if old else answer.id, read_response(answer.properties, new.inputs))
        except NoAnswerError as error:
            raise error.as_unknown_outcome() from None
        except (StackdeckError, DecodeError, asyncio.CancelledError) as error:
            if partial := _partial_result(calling, new, old):
                await uninterrupted(progress.written(partial.id, partial.outputs))
            if isinstance(error, asyncio.CancelledError) or calling.exception():
                raise
            raise _unreadable(error, is_recorded=partial is not None) from None
        if not result.id:
            raise OutcomeUnknownError(
                f"the plugin {self._package} returned no id for it",
                hint="It may exist. Run `stackdeck recover`.",
            )
        return result

    # Reading

    async def read(self, record: Record) -> ReadResult | None:
        write = (await self._session.features()).write
        request = pb.ReadRequest(
            **_urn_fields(record.urn),
            id=record.id,
            properties=write(record.outputs),
            timeout=record.timeouts.read,
        )
        if record.inputs:
            request.inputs.CopyFrom(write(record.inputs))
        answer: Any
        try:
            answer = pb.ReadResponse.FromString(await self._session.call("Read", request, record.urn))
        except PartialError as error:
            call_context().warn(error.diagnostic.message)
            answer = error.state
        if not answer.id:
            return None
        outputs = read_response(answer.properties, record.outputs, record.inputs)
        inputs = read_response(answer.inputs, record.inputs) if answer.inputs.fields else record.inputs
        if record.external:
            return ReadResult(answer.id, record.inputs or inputs, outputs)
        if record.inputs and changed_paths(record.inputs, inputs):
            # Plugins normalise the inputs that they read, which is not drift.
            found = replace(record, id=answer.id, inputs=inputs, outputs=outputs)
            inputs = inputs if (await self.diff(found, record)).changed else record.inputs
        return ReadResult(answer.id, inputs, outputs)

    async def read_for_import(self, declared: Record, whole: ReadResult) -> ReadResult | None:
        return whole

    async def invoke(self, token: str, args: Props) -> Props:
        features = await self._session.features()
        request = pb.InvokeRequest(tok=token, args=features.write(args), preview=call_context().is_preview)
        answer = pb.InvokeResponse.FromString(await self._session.call("Invoke", request, ""))
        require_no_failures(answer.failures)
        result = read_props(getattr(answer, "return"))
        must_conceal = has_secret(args) and not features.secrets
        return {key: conceal(value) for key, value in result.items()} if must_conceal else result

    async def relay(self, method: str, message: bytes) -> bytes:
        request: Any = (pb.ConstructRequest if method == "Construct" else pb.CallRequest).FromString(message)
        features = await self._session.features()
        if not features.outputs:
            values = request.inputs if method == "Construct" else request.args
            values.CopyFrom(features.write(read_props(values)))
        answer = await self._session.call(method, request, "")
        return _result_of_call(request, answer) if method == "Call" else answer

    # Bookkeeping

    def identity(self, record: Record) -> Hashable | None:
        """An id is unique only under the same settings, and a dynamic provider's may not be unique at all.

        Records with one identity may still be two objects, which `are_two_objects` finds out.
        """
        if self._locator:
            return self._locator.identity(record)
        if record.id in NO_IDS:
            return None
        rest = record.outputs if self._package in DYNAMIC else record.outputs.get("region")
        return record.urn.type, record.id, self._settings_key, fingerprint(rest)

    @cached_property
    def _settings_key(self) -> bytes:
        return settings_key(self._config)

    async def dependents(
        self, records: Sequence[Record], released: Container[Hashable]
    ) -> Sequence[Sequence[Dependent]]:
        if self._locator:
            return await self._locator.dependents(records, released)
        return await super().dependents(records, released)

    def supplies(self, record: Record) -> Collection[Hashable]:
        return self._locator.supplies(record) if self._locator else super().supplies(record)

    def requires(self, record: Record) -> Collection[Hashable]:
        return self._locator.requires(record) if self._locator else ()

    def holds_data(self, record: Record) -> bool:
        return stateful_types.holds_data(record.urn.type)

    def declaration(self, record: Record) -> str:
        return package_declaration(record)

    def outdated(self) -> bool:
        is_moved = self._locator is not None and self._locator.outdated()
        return self._session.is_outdated or is_moved

    def forget(self) -> None:
        self._session.forget()
        self._account.forget()
        if self._locator:
            self._locator.forget()

    def prepare_update(self) -> None:
        self._session.prepare_update()

    def release_idle(self) -> None:
        self._session.stop()

    def close(self) -> None:
        self._session.stop()
        if self._locator:
            self._locator.close()


_RESPONSES: dict[str, Any] = {"Create": pb.CreateResponse, "Update": pb.UpdateResponse}


def _urn_fields(urn: Urn) -> dict[str, Any]:
    return {"urn": urn, "name": urn.name, "type": urn.type}


def _revealed(settings: Props) -> Struct:
    """Reveal the settings: an unconfigured plugin may not have said whether it accepts secrets."""
    return write_props(reveal(settings_of(settings)))


def _result_of_call(request: pb.CallRequest, message: bytes) -> bytes:
    """Make the result secret if an argument was. Plugins on the Python SDK drop the secret marker in methods."""
    answer = pb.CallResponse.FromString(message)
    require_no_failures(answer.failures)
    result = read_props(getattr(answer, "return"))
    if has_secret(read_props(request.args)) and not has_secret(result):
        getattr(answer, "return").CopyFrom(write_props({key: conceal(each) for key, each in result.items()}))
    return answer.SerializeToString()


def _partial_result(calling: asyncio.Future[bytes], new: Record, old: Record | None) -> CreateResult | None:
    """Return the object's state after a failed write, if reported. The id is kept even if the rest is unreadable."""
    if not calling.done() or calling.cancelled():
        return None
    state: Any
    if isinstance(error := calling.exception(), PartialError):
        state = error.state
    elif error:
        return None
    else:
        try:
            state = _RESPONSES["Update" if old else "Create"].FromString(calling.result())
        except DecodeError:
            state = pb.CreateResponse(id="" if old else _id_field(calling.result()))
    outputs = readable_part(state.properties, new.inputs)
    if old:
        return CreateResult(old.id, outputs or old.outputs)
    return CreateResult(state.id, outputs) if state.id else None


def _id_field(message: bytes) -> str:
    """Parse only field 1, which is the id in a Create response."""
    try:
        return str(StringValue.FromString(message).value)
    except DecodeError:
        return ""


def _unreadable(error: Exception, *, is_recorded: bool) -> StackdeckError:
    cause = error.diagnostic.message if isinstance(error, StackdeckError) else "it is not a valid message"
    message = f"the plugin's answer can't be read: {cause}"
    if is_recorded:
        return StackdeckError(message, hint="The object exists, and is in the state without that value.")
    return OutcomeUnknownError(message, hint="The object may exist. Run `stackdeck recover`.")
