"""The calls to one configured provider, in typed values. Its process is started when it is first needed."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import orjson

from engine.model import deep_json
from engine.model.errors import StackdeckError, StackWideError
from engine.model.paths import PropertyPath, format_path
from engine.model.values import UNKNOWN, Props, Value, has_unknown, map_leaves
from engine.providers.external.freshness import DETERMINISTIC_PROVIDERS, PreviewCache, StartupFiles
from engine.providers.external.process_manager import is_broken
from engine.providers.terraform import cty
from engine.providers.terraform.binaries import Binary
from engine.providers.terraform.config import configuration
from engine.providers.terraform.consistency import inconsistent_paths
from engine.providers.terraform.diagnostics import error_of, is_error, path_of, raise_errors
from engine.providers.terraform.manager import TerraformManager
from engine.providers.terraform.messages import pb
from engine.providers.terraform.process import TerraformProcess
from engine.providers.terraform.proposal import proposed
from engine.providers.terraform.schema import Block, Schemas
from engine.providers.terraform.settings import TerraformSettings
from engine.providers.terraform.states import RawState, State
from engine.support.tasks import uninterrupted

# The first release with write-only attributes and identities, which providers may ask for.
_TERRAFORM_VERSION = "1.12.0"
_CLIENT = pb.Client(write_only=True)
_NULL = cty.encode(None, "string")


@dataclass(frozen=True, slots=True)
class Planned:
    state: State
    replaces: tuple[PropertyPath, ...]
    """The paths at which a change forces a replacement, whether or not they change."""


class Client:
    def __init__(self, manager: TerraformManager, settings: TerraformSettings) -> None:
        self.settings = settings
        self.needs_restart = False
        """Whether the next operation needs a new process."""
        self._manager = manager
        self._found: tuple[Binary, Schemas] | None = None
        self._starting: asyncio.Task[TerraformProcess] | None = None
        self._identity_versions: dict[str, int] | None = None
        self._cache: PreviewCache[bytes] = PreviewCache()
        self._files = StartupFiles()

    @property
    def is_known(self) -> bool:
        """Whether the provider's config is known. Until it is, the provider can only validate."""
        return not has_unknown(self.settings.config)

    @property
    def has_failed(self) -> bool:
        return self._starting is not None and is_broken(self._starting)

    @property
    def is_outdated(self) -> bool:
        return self.needs_restart or self.has_failed or self._files.have_changed

    async def found(self) -> tuple[Binary, Schemas]:
        if self._found is None:
            binary = await self._manager.binary(self.settings.source, self.settings.constraint)
            self._found = binary, await self._manager.schemas(binary)
            self._files.add([binary.path, self._manager.lock_file])
        return self._found

    async def schemas(self) -> Schemas:
        return (await self.found())[1]

    async def block(self, type_: str) -> Block:
        return (await self.schemas()).resource(type_)

    async def validate(self, type_: str, config: Value) -> list[Any]:
        request = pb.Validate(
            type=type_, config=cty.encode(config, (await self.block(type_)).type), client=_CLIENT
        )
        answer = await self._cached_call("ValidateResourceConfig", request)
        return list(pb.Checked.FromString(answer).diagnostics)

    async def upgrade(self, type_: str, stored: RawState) -> State:
        """Upgrade a stored state. Needed at the current schema version too: attributes change without a new version."""
        block = await self.block(type_)
        if stored.version > block.version:
            raise StackdeckError(
                f"its state was written by a newer version of the provider {self.settings.source}",
                hint="Use that version again.",
            )
        raw = pb.RawState(json=deep_json.dumps(stored.json, option=orjson.OPT_SORT_KEYS))
        request = pb.Upgrade(type=type_, version=stored.version, state=raw)
        answer = pb.Upgraded.FromString(await self._cached_call("UpgradeResourceState", request))
        raise_errors(answer.diagnostics)
        state = replace(stored.rest, value=cty.decode(answer.state, block.type))
        # An outdated identity is dropped, and the provider recomputes it.
        is_current = state.identity and state.identity_version == await self._identity_version(type_)
        return state if is_current else replace(state, identity=b"")

    async def plan(self, type_: str, prior: State, config: Value) -> Planned:
        block = await self.block(type_)
        request = pb.Plan(
            prior=cty.encode(prior.value, block.type),
            proposed=cty.encode(proposed(block, prior.value, config), block.type),
            config=cty.encode(config, block.type),
            client=_CLIENT,
            **await self._request_fields(type_, prior),
        )
        answer = pb.Planned.FromString(await self._cached_call("PlanResourceChange", request))
        raise_errors(answer.diagnostics)
        return Planned(await self._state(type_, answer), tuple(map(path_of, answer.replaces)))

    async def apply(self, type_: str, prior: State, planned: State, config: Value) -> tuple[State, list[Any]]:
        """Apply a change, and return the state and diagnostics.

        A failure can come with a state. An unreadable result, or one that differs from the plan, is such a failure.
        """
        block = await self.block(type_)
        whole = block.type
        request = pb.Apply(
            prior=cty.encode(prior.value, whole),
            planned=cty.encode(planned.value, whole),
            config=cty.encode(config, whole),
            **await self._request_fields(type_, planned),
        )
        answer = pb.Applied.FromString(await self._call("ApplyResourceChange", request))
        value, problems = cty.decode_readable(answer.state, whole)
        if not problems and not any(map(is_error, answer.diagnostics)):
            problems = _inconsistencies(block, planned.value, value, is_legacy=answer.legacy)
        state = State(map_leaves(value, lambda leaf: None if leaf is UNKNOWN else leaf), answer.private)
        # The object must be recorded even if the provider has died since. It recomputes a missing identity later.
        with suppress(StackdeckError):
            state = await self._with_identity(type_, state, answer)
        return state, [*answer.diagnostics, *map(error_of, problems)]

    async def read(self, type_: str, state: State) -> State:
        current = cty.encode(state.value, (await self.block(type_)).type)
        request = pb.Read(state=current, client=_CLIENT, **await self._request_fields(type_, state))
        answer = pb.WasRead.FromString(await self._call("ReadResource", request))
        self._raise_errors(answer.diagnostics)
        return replace(await self._state(type_, answer), tainted=state.tainted)

    async def import_(self, type_: str, id_: str) -> State:
        await self.block(type_)
        request = pb.Import(type=type_, id=id_, client=_CLIENT)
        answer = pb.Imported.FromString(await self._call("ImportResourceState", request))
        self._raise_errors(answer.diagnostics)
        own = [each for each in answer.resources if each.type == type_]
        return await self.read(type_, await self._state(type_, own[0])) if own else State(None)

    async def read_data(self, name: str, config: Value) -> Value:
        whole = (await self.schemas()).data_source(name).type
        asked = {"type": name, "config": cty.encode(config, whole)}
        validation = await self._cached_call("ValidateDataResourceConfig", pb.Validate(**asked))
        raise_errors(pb.Checked.FromString(validation).diagnostics)
        answer = pb.DataRead.FromString(
            await self._call("ReadDataSource", pb.ReadData(**asked, **await self._meta()))
        )
        self._raise_errors(answer.diagnostics)
        return cty.decode(answer.state, whole)

    async def look_up(self, name: str, arguments: Props) -> Props:
        """Read a data source for the engine itself. A failure doesn't restart the provider."""
        block = (await self.schemas()).data_source(name)
        config = cty.encode(configuration(arguments, block), block.type)
        request = pb.ReadData(type=name, config=config, **await self._meta())
        answer = pb.DataRead.FromString(await self._call("ReadDataSource", request))
        raise_errors(filter(is_error, answer.diagnostics))
        return cty.decode(answer.state, block.type) or {}

    async def cancel(self) -> None:
        self.needs_restart = True
        await self._call("StopProvider", pb.Empty())

    def forget(self) -> None:
        self._cache.forget()

    def stop(self) -> None:
        self._manager.stop_in_background(self._starting)
        self._starting = None

    def _raise_errors(self, diagnostics: Any) -> None:
        try:
            raise_errors(diagnostics)
        except StackdeckError:
            # Its credentials may have expired.
            self.needs_restart = True
            raise

    async def _request_fields(self, type_: str, state: State) -> dict[str, Any]:
        identity = pb.Identity(data=pb.Value(msgpack=state.identity)) if state.identity else None
        return {"type": type_, "private": state.private, "identity": identity, **await self._meta()}

    async def _meta(self) -> dict[str, Any]:
        return {"meta": _NULL} if (await self.schemas()).has_meta else {}

    async def _state(self, type_: str, answer: Any) -> State:
        value = cty.decode(answer.state, (await self.block(type_)).type)
        return await self._with_identity(type_, State(value, answer.private), answer)

    async def _with_identity(self, type_: str, state: State, answer: Any) -> State:
        if not (identity := answer.identity.data.msgpack):
            return state
        return replace(state, identity=identity, identity_version=await self._identity_version(type_))

    async def _identity_version(self, type_: str) -> int:
        if self._identity_versions is None:
            answer = pb.IdentitySchemas.FromString(await self._call("GetResourceIdentitySchemas", pb.Empty()))
            self._identity_versions = {each.name: each.schema.version for each in answer.entries}
        return self._identity_versions.get(type_, -1)

    async def _cached_call(self, method: str, request: Any) -> bytes:
        """Make a call without side effects, cached where allowed. By the protocol, an upgrade is always cacheable."""
        if method != "UpgradeResourceState" and self.settings.source.name not in DETERMINISTIC_PROVIDERS:
            return await self._call(method, request)
        return await self._cache.get(method, request.SerializeToString(), lambda: self._call(method, request))

    async def _call(self, method: str, request: Any) -> bytes:
        return await (await self.process()).call(method, request.SerializeToString())

    async def process(self) -> TerraformProcess:
        """Return the process. It is restarted if it died, but a failed start is tried once per operation."""
        starting = self._starting
        if starting is None or (self.has_failed and not starting.exception()):
            self.stop()
            starting = self._starting = asyncio.create_task(self._start())
        return await asyncio.shield(starting)

    async def _start(self) -> TerraformProcess:
        binary, schemas = await self.found()
        self._files.add_credentials(binary.source.name)
        process = await self._manager.start(binary)
        try:
            if schemas.needs_schema_call:
                await process.call("GetProviderSchema", b"")
            if self.is_known:
                await self._configure(process, schemas.provider)
        except BaseException:
            await uninterrupted(process.stop())
            raise
        return process

    async def _configure(self, process: TerraformProcess, block: Block) -> None:
        """Configure the provider. Required settings may be missing, since its environment can supply them."""
        try:
            config = cty.encode(configuration(self.settings.config, block, strict=False), block.type)
            question = pb.Prepare(config=config).SerializeToString()
            answer = await process.call("ValidateProviderConfig", question)
            raise_errors(pb.Prepared.FromString(answer).diagnostics)
            request = pb.Configure(terraform_version=_TERRAFORM_VERSION, config=config, client=_CLIENT)
            answer = await process.call("ConfigureProvider", request.SerializeToString())
            raise_errors(pb.Checked.FromString(answer).diagnostics)
        except StackdeckError as error:
            message = f"{process.title} can't be configured: {error.diagnostic.message}"
            raise StackWideError(message, hint=error.diagnostic.hint) from None


def _inconsistencies(block: Block, planned: Value, actual: Value, *, is_legacy: bool) -> list[str]:
    """List how the result differs from the plan. As in OpenTofu, legacy SDK providers are allowed to differ."""
    if planned is None:
        return [] if actual is None else ["its provider reports no error, but the object is still there"]
    if actual is None:
        return ["its provider reports no error, but returned no object"]
    if unknown := [name for name, value in actual.items() if has_unknown(value)]:
        return [f"its provider gave no value for {', '.join(unknown)}, which is a bug in the provider"]
    if not is_legacy and (paths := ", ".join(map(format_path, inconsistent_paths(block, planned, actual)))):
        return [f"its provider's result differs from its plan in {paths}, which is a bug in the provider"]
    return []
