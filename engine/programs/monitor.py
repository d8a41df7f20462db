"""Pulumi's `ResourceMonitor` and `Engine` services, for any language and over any transport."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError

from engine.model.diagnostic import Diagnostic, Location
from engine.model.errors import StackdeckError
from engine.model.goal import GET_RESOURCE, Goal, Outcome, RegisterResult, Registrar
from engine.model.plugin import PluginSpec
from engine.model.pulumi_version import require_pulumi_version
from engine.model.record import ProviderRef
from engine.model.urn import Urn
from engine.model.values import REFERENCE_SIGNATURE, UNKNOWN, Props, has_unknown
from engine.programs.assets import Hasher, has_assets
from engine.programs.callbacks import Callbacks
from engine.programs.construction import Construction
from engine.programs.delegation import Delegation
from engine.programs.goals import (
    Registration,
    method_goal,
    read_goal,
    read_provider,
    registration_goal,
    restore_other_fields,
)
from engine.programs.hooks import read_hook
from engine.programs.integers import LargeIntegers, unmark
from engine.programs.origin import IN_COMPONENT
from engine.programs.output import OutputLimit, Report
from engine.programs.packages import Packages
from engine.programs.runner import INLINE, ProgramRun
from engine.programs.transforms import Transforms
from engine.programs.translation import RESOURCE_MARK, Translations, outputs_struct, without_resource_marks
from engine.protocol.messages import SEVERITIES, callback_pb2, engine_pb2, provider_pb2
from engine.protocol.messages import resource_pb2 as pb
from engine.protocol.server import CallError, Status
from engine.protocol.wire import read_props, write_props

# Lists only the implemented features; the SDK itself rejects the others. Older SDKs ask for them by these names.
_FEATURES = {
    "secrets": pb.RESOURCE_MONITOR_FEATURE_SECRETS,
    "resourceReferences": pb.RESOURCE_MONITOR_FEATURE_RESOURCE_REFERENCES,
    "outputValues": pb.RESOURCE_MONITOR_FEATURE_OUTPUT_VALUES,
    "aliasSpecs": pb.RESOURCE_MONITOR_FEATURE_ALIAS_SPECS,
    "deletedWith": pb.RESOURCE_MONITOR_FEATURE_DELETED_WITH,
    "transforms": pb.RESOURCE_MONITOR_FEATURE_TRANSFORMS,
    "invokeTransforms": pb.RESOURCE_MONITOR_FEATURE_INVOKE_TRANSFORMS,
    "parameterization": pb.RESOURCE_MONITOR_FEATURE_PARAMETERIZATION,
    "replacementTrigger": pb.RESOURCE_MONITOR_FEATURE_REPLACEMENT_TRIGGER,
    "replaceWith": pb.RESOURCE_MONITOR_FEATURE_REPLACE_WITH,
    "resourceHooks": pb.RESOURCE_MONITOR_FEATURE_RESOURCE_HOOKS,
    "errorHooks": pb.RESOURCE_MONITOR_FEATURE_ERROR_HOOKS,
    "invokeDependsOn": pb.RESOURCE_MONITOR_FEATURE_INVOKE_DEPENDS_ON,
}
_RESULTS = {Outcome.DONE: pb.SUCCESS, Outcome.FAILED: pb.FAIL, Outcome.SKIPPED: pb.FAIL}


class Monitor:
    def __init__(
        self, run: ProgramRun, registrar: Registrar, translations: Translations, show_log: Report
    ) -> None:
        self._translations = translations
        self._run = run
        self._registrar = registrar
        self._callbacks = Callbacks(run.program.root)
        self._transforms = Transforms(self._callbacks)
        self._has_hooks = False
        self._without_id: set[Urn] = set()
        self._hasher = Hasher(run.program.folder)
        self._integers = LargeIntegers(accepts_marked=run.program.runtime == "python")
        self._construction = Construction(self._declare_member, self._integers)
        self._delegation = Delegation(run, self.call)
        self._packages = Packages()
        self._component_providers: dict[tuple[str, str], ProviderRef | None] = {}
        """The provider that each of the plugins' components was given, by type and name."""
        self._root = ""
        self.has_stack_traces = False
        """Without stack traces, there is no way to tell whether a resource was declared in an `apply`."""
        self._locations: dict[Urn | None, Location | None] = {}
        self._log_limit = OutputLimit(show_log, "log")
        self._methods: dict[str, tuple[Any, Callable[[Any], Awaitable[Any]]]] = {
            "GetDeploymentInfo": (Empty, self._deployment_info),
            "SupportsFeature": (pb.SupportsFeatureRequest, self._supports_feature),
            "RegisterResource": (Registration, self._register),
            "RegisterResourceOutputs": (pb.RegisterResourceOutputsRequest, self._register_outputs),
            "ReadResource": (pb.ReadResourceRequest, self._read),
            "Invoke": (pb.ResourceInvokeRequest, self._invoke),
            "Call": (pb.ResourceCallRequest, self._call_method),
            "RegisterPackage": (pb.RegisterPackageRequest, self._packages.register),
            "RegisterStackTransform": (callback_pb2.Callback, self._add_transform),
            "RegisterStackInvokeTransform": (callback_pb2.Callback, self._add_invoke_transform),
            "SignalAndWaitForShutdown": (Empty, self._wait_for_shutdown),
            "RegisterResourceHook": (pb.RegisterResourceHookRequest, self._add_hook),
            "RegisterErrorHook": (pb.RegisterErrorHookRequest, self._add_hook),
            "RequirePulumiVersion": (engine_pb2.RequirePulumiVersionRequest, self._require_version),
            "Log": (engine_pb2.LogRequest, self._log),
            "GetRootResource": (engine_pb2.GetRootResourceRequest, self._get_root),
            "SetRootResource": (engine_pb2.SetRootResourceRequest, self._acknowledge),
        }

    @property
    def asset_sources(self) -> dict[str, str]:
        return self._hasher.sources

    @property
    def open_callbacks(self) -> int:
        return self._callbacks.open_calls

    def location_of(self, type_: str, name: str) -> Location | None:
        found = (at for urn, at in self._locations.items() if urn and (urn.type, urn.name) == (type_, name))
        return next(found, None)

    def close(self) -> None:
        self._callbacks.close()
        self._delegation.close()

    async def call(self, method: str, message: bytes) -> bytes:
        name = method.rpartition("/")[2]
        if name not in self._methods:
            raise CallError(Status.UNIMPLEMENTED, f"Stackdeck doesn't support the SDK's {name} call")
        request_type, handler = self._methods[name]
        try:
            response = await handler(request_type.FromString(message))
            return response if isinstance(response, bytes) else bytes(response.SerializeToString())
        except DecodeError:
            raise CallError(Status.INVALID_ARGUMENT, "a value is nested too deeply") from None
        except StackdeckError as error:
            raise CallError(Status.UNKNOWN, str(error)) from None

    async def _deployment_info(self, request: Empty) -> pb.DeploymentInfo:
        return pb.DeploymentInfo(
            project=self._run.program.project,
            stack=self._run.stack,
            organization=self._run.organization,
            config=self._run.config,
            configSecretKeys=self._run.secret_keys,
            dryRun=self._run.preview,
            supportedFeatures=_FEATURES.values(),
        )

    async def _supports_feature(self, request: pb.SupportsFeatureRequest) -> pb.SupportsFeatureResponse:
        return pb.SupportsFeatureResponse(hasSupport=request.id in _FEATURES)

    async def _register(self, request: Registration) -> pb.RegisterResourceResponse | bytes:
        self.has_stack_traces = self.has_stack_traces or request.HasField("stackTrace")
        goal = await self._goal(request)
        if request.remote and not goal.refusal:
            try:
                if built := await self._construct_in_plugin(request, goal):
                    return built
            except StackdeckError:
                if not request.supportsResultReporting:
                    raise
                urn = Urn.of(self._run.stack, self._run.program.project, goal.type, goal.name, goal.parent)
                return pb.RegisterResourceResponse(urn=urn, result=pb.FAIL)
        result = await self._declare(request, goal)
        if result.urn.is_root:
            self._root = result.urn
        outputs = result.outputs
        if not request.supportsPartialValues:
            # Go's SDK reads a nested unknown as a known zero value, but treats a missing output as unknown.
            outputs = {key: value for key, value in outputs.items() if not has_unknown(value)}
        head = pb.RegisterResourceResponse(urn=result.urn, id=result.id, result=_RESULTS[result.outcome])
        if result.outcome is Outcome.SKIPPED:
            # An SDK would take each input for the output of that name.
            head.unknown, outputs = True, dict.fromkeys(goal.inputs, UNKNOWN)
            # Some SDKs raise an error wherever a failed resource is used. Older ones ignore `unknown`, and in an
            # update only a failure makes their outputs unknown. The Node.js child tells the two apart itself.
            if self._run.preview or self._run.program.runtime == "python" or request.accepts_byte_string:
                head.result = pb.SUCCESS
        is_final = result.is_final and self._takes_final_outputs(request)
        if is_final and (
            missing := {name: value for name, value in goal.inputs.items() if name not in outputs}
        ):
            # In an update, an SDK takes an input for the missing output of that name.
            outputs, is_final = outputs | missing, not has_unknown(missing)
        encoded = self._translations.encoded_outputs(outputs, self._integers, is_final=is_final)
        return bytes(head.SerializeToString()) + encoded

    def _takes_final_outputs(self, request: Registration) -> bool:
        is_programs_own = request.sourcePosition.uri != IN_COMPONENT
        return is_programs_own and self._run.program.runtime in ("python", "nodejs", "bun")

    async def _construct_in_plugin(
        self, request: Registration, goal: Goal
    ) -> pb.RegisterResourceResponse | None:
        plugin = await self._registrar.delegate(goal)
        if plugin is None:
            return None
        self._component_providers[goal.type, goal.name] = goal.provider
        unmark(request.object)
        if built := await self._delegation.construct(plugin, request, goal):
            self._run.redactor.learn(read_props(built.object))
            if (
                REFERENCE_SIGNATURE.encode()
                in request.object.SerializeToString() + built.object.SerializeToString()
            ):
                # A stock SDK looks each reference up at once, which puts a provider into Pulumi's state.
                await self._registrar.invoke(GET_RESOURCE, {"urn": built.urn}, None, PluginSpec())
            return built
        empty = replace(goal, inputs={}, property_dependencies={})
        result = await self._register_goal(empty, reports_results=False)
        return pb.RegisterResourceResponse(urn=result.urn)

    async def _goal(self, request: Registration) -> Goal:
        root = self._run.program.root

        def read() -> Goal:
            return registration_goal(request, root, self._translations, self._packages.of(request))

        self._delegation.inherit_providers(request)
        try:
            restore_other_fields(request)
            await self._transforms.rewrite(request)
            package = request.packageRef and self._packages.of(request)
            goal = self._restore_integers(self._translations.goal(request, (root, package), read))
            if goal.replacement_trigger is not None:
                trigger = self._integers.incoming({"replacement_trigger": goal.replacement_trigger})
                goal = replace(goal, **await self._hashed(trigger))
            return replace(goal, inputs=await self._hashed(goal.inputs)) if has_assets(goal.inputs) else goal
        except StackdeckError as error:
            return replace(read(), refusal=str(error))

    def _restore_integers(self, goal: Goal) -> Goal:
        inputs = self._integers.incoming(goal.inputs)
        return goal if inputs is goal.inputs else replace(goal, inputs=inputs)

    async def _declare_member(self, request: Registration) -> RegisterResult:
        return await self._declare(request, await self._goal(request))

    async def _declare(self, request: Registration, goal: Goal) -> RegisterResult:
        if original := self._delegation.original(request):
            programs_request, declared = original
            goal = replace(
                goal,
                location=declared.location,
                deferred=declared.deferred,
                has_stack_trace=declared.has_stack_trace,
            )
            request.transforms.extend(programs_request.transforms)
        # As in Pulumi's state, a component that a provider constructs has no inputs.
        own = replace(goal, inputs={}, property_dependencies={}) if request.remote else goal
        result = await self._register_goal(own, reports_results=request.supportsResultReporting)
        self._transforms.record_for_children(result.urn, request)
        self._delegation.record_providers(result.urn, request)
        if original:
            self._construction.start_component(result.urn)
        if request.remote and result.outcome is Outcome.DONE:
            return await self._construct(result.urn, goal, reports_results=request.supportsResultReporting)
        return result

    async def _construct(self, urn: Urn, goal: Goal, *, reports_results: bool) -> RegisterResult:
        try:
            members = await self._registrar.construct(urn, replace(goal, location=self._locations[urn]))
        except StackdeckError:
            if not reports_results:
                raise
            return RegisterResult(urn, outcome=Outcome.FAILED)
        outputs = (
            {"resources": UNKNOWN} if members is None else await self._construction.fill(urn, goal, members)
        )
        await self._registrar.register_outputs(urn, outputs)
        return RegisterResult(urn, outputs=outputs)

    async def _read(self, request: pb.ReadResourceRequest) -> pb.ReadResourceResponse:
        goal = self._restore_integers(read_goal(request, self._run.program.root, self._packages.of(request)))
        result = await self._register_goal(goal, reports_results=True)
        return pb.ReadResourceResponse(
            urn=result.urn,
            id=result.id,
            properties=outputs_struct(result.outputs, self._integers),
            result=_RESULTS[result.outcome],
        )

    async def _register_goal(self, goal: Goal, *, reports_results: bool) -> RegisterResult:
        # A resource that a library declares in a callback (as ConfigFile does) gets its parent's location.
        goal = goal if goal.location else replace(goal, location=self._locations.get(goal.parent))
        result = await self._registrar.register(self._construction.expand_dependencies(goal))
        self._locations[result.urn] = goal.location
        if goal.custom and not result.id:
            self._without_id.add(result.urn)
        self._construction.record_member(result.urn, goal.parent)
        if result.outcome is not Outcome.DONE and not reports_results:
            raise StackdeckError(f"{result.urn.label} {result.outcome}")
        return result

    async def _register_outputs(self, request: pb.RegisterResourceOutputsRequest) -> Empty:
        outputs = self._integers.incoming(read_props(request.outputs))
        if self._run.preview and RESOURCE_MARK.encode() in request.outputs.SerializeToString():
            outputs = without_resource_marks(outputs)
        await self._registrar.register_outputs(Urn(request.urn), await self._hashed(outputs))
        return Empty()

    async def _invoke(self, request: pb.ResourceInvokeRequest) -> pb.ResourceInvokeResponse:
        if not self._without_id.isdisjoint(self._construction.expanded(map(Urn, request.dependsOn))):
            return pb.ResourceInvokeResponse(unknown=True)
        await self._transforms.rewrite_invoke(request)
        provider = read_provider(request.provider)
        response = pb.ResourceInvokeResponse()
        try:
            args = self._integers.incoming(read_props(request.args))
            result = await self._registrar.invoke(request.tok, args, provider, self._packages.of(request))
            getattr(response, "return").CopyFrom(write_props(self._integers.outgoing(result)))
        except StackdeckError as error:
            response.failures.append(provider_pb2.CheckFailure(reason=str(error)))
        return response

    async def _call_method(self, request: pb.ResourceCallRequest) -> provider_pb2.CallResponse:
        goal = method_goal(request, self._run.program.root, self._packages.of(request))
        goal = replace(goal, provider=goal.provider or self._component_providers.get((goal.type, goal.name)))
        plugin = await self._registrar.delegate(goal)
        if plugin is None:
            raise StackdeckError(f"the method {request.tok} is not supported")
        unmark(request.args)
        result = await self._delegation.call(plugin, request)
        self._run.redactor.learn(read_props(getattr(result, "return")))
        return result

    async def _add_transform(self, request: callback_pb2.Callback) -> Empty:
        self._transforms.for_stack.append(request)
        return Empty()

    async def _add_invoke_transform(self, request: callback_pb2.Callback) -> Empty:
        self._transforms.for_invokes.append(request)
        return Empty()

    async def _add_hook(self, request: pb.RegisterResourceHookRequest | pb.RegisterErrorHookRequest) -> Empty:
        if self._run.program.runtime == INLINE:
            # Deletes must come before the end of a program with hooks. Only the client knows if this one failed.
            error = StackdeckError(
                "hooks are not supported in an inline program", hint="Put the program in a project folder."
            )
            self._registrar.report(error.diagnostic)
            raise error
        self._has_hooks = True
        encode = partial(outputs_struct, integers=self._integers)
        await self._registrar.add_hook(read_hook(request, self._callbacks, encode))
        return Empty()

    async def _wait_for_shutdown(self, request: Empty) -> Empty:
        if self._has_hooks:
            await self._registrar.wait_for_deletes()
        return Empty()

    async def _require_version(self, request: engine_pb2.RequirePulumiVersionRequest) -> Empty:
        require_pulumi_version(request.pulumi_version_range)
        return Empty()

    async def _log(self, request: engine_pb2.LogRequest) -> Empty:
        if severity := SEVERITIES.get(request.severity):
            urn = Urn(request.urn)
            self._log_limit.report(
                Diagnostic(severity, request.message, urn=urn if urn.well_formed else None)
            )
        return Empty()

    async def _get_root(self, request: object) -> engine_pb2.GetRootResourceResponse:
        return engine_pb2.GetRootResourceResponse(urn=self._root)

    async def _acknowledge(self, request: object) -> Empty:
        return Empty()

    async def _hashed(self, props: Props) -> Props:
        return await asyncio.to_thread(self._hasher.hashed, props) if has_assets(props) else props
