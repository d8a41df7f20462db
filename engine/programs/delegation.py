"""Components and methods that a plugin implements. The plugin registers their resources at a second monitor address."""

import asyncio
from collections.abc import Mapping
from typing import Any

from google.protobuf.struct_pb2 import Struct

from engine.model.goal import Delegate, Goal
from engine.model.urn import Urn
from engine.programs.goals import Registration
from engine.programs.origin import IN_COMPONENT
from engine.programs.runner import ProgramRun
from engine.protocol.messages import provider_pb2
from engine.protocol.messages import resource_pb2 as pb
from engine.protocol.server import Handler, serving
from engine.protocol.wire import read_props, write_props

# The size of the plugin's thread pool. Each registration holds a thread until its step ends.
_PARALLEL = 256


class Delegation:
    def __init__(self, run: ProgramRun, monitor: Handler) -> None:
        self._run = run
        self._monitor = monitor
        self._serving: asyncio.Task[None] | None = None
        self._address: asyncio.Future[str] | None = None
        self._constructing: dict[tuple[str, str, str], tuple[Registration, Goal]] = {}
        self._providers: dict[str, dict[str, str]] = {}
        """The providers of each component that has any, by URN and then by package."""

    def close(self) -> None:
        if self._serving:
            self._serving.cancel()

    def inherit_providers(self, request: Registration) -> None:
        """Fill in the providers of the parent component. The Node.js and Go SDKs leave this to the engine."""
        inherited = self._providers.get(request.parent, {})
        if not request.custom:
            for package in inherited.keys() - request.providers.keys():
                request.providers[package] = inherited[package]
        elif inherited and not request.provider:
            request.provider = inherited.get(request.type.partition(":")[0], "")

    def record_providers(self, urn: Urn, request: Registration) -> None:
        """Record a component's providers for its children, including those that the program declared it with."""
        if not request.custom:
            declared = self.original(request)
            if providers := {**(declared[0].providers if declared else {}), **request.providers}:
                self._providers[urn] = providers

    def original(self, request: Registration) -> tuple[Registration, Goal] | None:
        """Return the program's request and goal for a component that a plugin is registering."""
        return self._constructing.get(_key(request))

    async def construct(
        self, plugin: Delegate, request: Registration, goal: Goal
    ) -> pb.RegisterResourceResponse | None:
        """Ask the plugin to construct a component. Returns None if the provider's config is still unknown."""
        rpc_request = provider_pb2.ConstructRequest(
            **await self._run_fields(),
            type=request.type,
            name=request.name,
            parent=request.parent,
            inputs=request.object,
            inputDependencies=_listed(request.propertyDependencies),
            providers=request.providers,
            dependencies=request.dependencies,
            additionalSecretOutputs=request.additionalSecretOutputs,
            deletedWith=request.deletedWith,
            ignoreChanges=request.ignoreChanges,
            replaceOnChanges=request.replaceOnChanges,
            aliases=request.aliases,
            replace_with=request.replace_with,
            protect=goal.protect,
            retainOnDelete=goal.retain_on_delete,
            deleteBeforeReplace=goal.delete_before_replace,
        )
        if request.HasField("customTimeouts"):
            rpc_request.customTimeouts.ParseFromString(request.customTimeouts.SerializeToString())
        if request.HasField("hooks"):
            rpc_request.resource_hooks.ParseFromString(request.hooks.SerializeToString())
        if goal.replacement_trigger is not None:
            rpc_request.replacement_trigger.CopyFrom(request.replacement_trigger)
        self._constructing[_key(request)] = request, goal
        try:
            message = await plugin("Construct", rpc_request.SerializeToString())
        finally:
            self._constructing.pop(_key(request), None)
        if message is None:
            return None
        response = provider_pb2.ConstructResponse.FromString(message)
        state, dependencies = _flattened(response.state, response.stateDependencies)
        return pb.RegisterResourceResponse(urn=response.urn, object=state, propertyDependencies=dependencies)

    async def call(self, plugin: Delegate, request: pb.ResourceCallRequest) -> provider_pb2.CallResponse:
        rpc_request = provider_pb2.CallRequest(
            **await self._run_fields(),
            tok=request.tok,
            args=request.args,
            argDependencies=_listed(request.argDependencies),
        )
        response = provider_pb2.CallResponse.FromString(
            await plugin("Call", rpc_request.SerializeToString()) or b""
        )
        result, dependencies = _flattened(getattr(response, "return"), response.returnDependencies)
        fields: dict[str, Any] = {"return": result, "returnDependencies": dependencies}
        return provider_pb2.CallResponse(**fields)

    async def _run_fields(self) -> dict[str, Any]:
        if self._address is None:
            self._address = asyncio.get_running_loop().create_future()
            self._serving = asyncio.create_task(self._serve(self._address))
        return {
            "project": self._run.program.project,
            "stack": self._run.stack,
            "organization": self._run.organization,
            "config": self._run.config,
            "configSecretKeys": self._run.secret_keys,
            "dryRun": self._run.preview,
            "parallel": _PARALLEL,
            "monitorEndpoint": await asyncio.shield(self._address),
            "accepts_output_values": True,
        }

    async def _serve(self, address: asyncio.Future[str]) -> None:
        try:
            async with serving(self._handle_call) as found:
                address.set_result(found)
                await asyncio.Event().wait()
        except Exception as error:
            address.set_exception(error)

    async def _handle_call(self, method: str, message: bytes) -> bytes:
        """Forward a plugin's call without its source positions, so that the user sees the component's line."""
        kinds: dict[str, Any] = {"RegisterResource": Registration, "ReadResource": pb.ReadResourceRequest}
        if kind := kinds.get(method.rpartition("/")[2]):
            request = kind.FromString(message)
            request.ClearField("stackTrace")
            request.sourcePosition.uri = IN_COMPONENT
            message = request.SerializeToString()
        return await self._monitor(method, message)


def _key(request: Registration) -> tuple[str, str, str]:
    is_top = not request.parent or Urn(request.parent).is_root
    return request.type, request.name, "" if is_top else request.parent


def _listed(dependencies: Mapping[str, Any]) -> dict[str, Any]:
    return {key: {"urns": each.urns} for key, each in dependencies.items()}


def _flattened(values: Struct, listed: Mapping[str, Any]) -> tuple[Struct, dict[str, Any]]:
    """Split output values into plain values and their dependencies, which is the form that programs accept."""
    found = {key: list(map(Urn, each.urns)) for key, each in listed.items()}
    props = read_props(values, found)
    return write_props(props), {key: {"urns": sorted(set(urns))} for key, urns in found.items()}
