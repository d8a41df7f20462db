"""Transforms: functions in the program that the engine calls back, to rewrite a resource or an invoke."""

from typing import Any

from engine.programs.callbacks import Callbacks
from engine.programs.goals import Registration
from engine.protocol.messages import callback_pb2, resource_pb2

# Maps each option's name in a transform to its name in a registration.
_OPTIONS = {
    "depends_on": "dependencies",
    "protect": "protect",
    "ignore_changes": "ignoreChanges",
    "replace_on_changes": "replaceOnChanges",
    "version": "version",
    "aliases": "aliases",
    "provider": "provider",
    "custom_timeouts": "customTimeouts",
    "plugin_download_url": "pluginDownloadURL",
    "retain_on_delete": "retainOnDelete",
    "deleted_with": "deletedWith",
    "delete_before_replace": "deleteBeforeReplace",
    "additional_secret_outputs": "additionalSecretOutputs",
    "providers": "providers",
    "hooks": "hooks",
    "import": "importId",
    "hide_diff": "hideDiffs",
    "replace_with": "replace_with",
    "replacement_trigger": "replacement_trigger",
}


class Transforms:
    def __init__(self, callbacks: Callbacks) -> None:
        self._callbacks = callbacks
        self.for_stack: list[callback_pb2.Callback] = []
        self.for_invokes: list[callback_pb2.Callback] = []
        self._inherited: dict[str, list[callback_pb2.Callback]] = {}

    def record_for_children(self, urn: str, request: Registration) -> None:
        """Record a resource's transforms, which also apply to its descendants."""
        if chain := [*request.transforms, *self._inherited.get(request.parent, ())]:
            self._inherited[urn] = chain

    async def rewrite(self, request: Registration) -> None:
        """Apply the transforms: the resource's own, then its ancestors' (nearest first), then the stack's."""
        for callback in *request.transforms, *self._inherited.get(request.parent, ()), *self.for_stack:
            rpc_request = resource_pb2.TransformRequest(
                type=request.type,
                name=request.name,
                custom=request.custom,
                parent=request.parent,
                properties=request.object,
            )
            _copy(request, rpc_request.options, {ours: theirs for theirs, ours in _OPTIONS.items()})
            if request.deleteBeforeReplaceDefined:
                rpc_request.options.delete_before_replace = request.deleteBeforeReplace
            response = resource_pb2.TransformResponse.FromString(await self._call(callback, rpc_request))
            if response.HasField("properties"):
                request.object.CopyFrom(response.properties)
            if response.HasField("options"):
                _copy(response.options, request, _OPTIONS)
                request.deleteBeforeReplaceDefined = response.options.HasField("delete_before_replace")

    async def rewrite_invoke(self, request: resource_pb2.ResourceInvokeRequest) -> None:
        for callback in self.for_invokes:
            options = resource_pb2.TransformInvokeOptions(provider=request.provider, version=request.version)
            rpc_request = resource_pb2.TransformInvokeRequest(
                token=request.tok, args=request.args, options=options
            )
            response = resource_pb2.TransformInvokeResponse.FromString(
                await self._call(callback, rpc_request)
            )
            if response.HasField("args"):
                request.args.CopyFrom(response.args)
            if response.HasField("options"):
                request.provider, request.version = response.options.provider, response.options.version

    async def _call(self, callback: callback_pb2.Callback, rpc_request: Any) -> bytes:
        return await self._callbacks.call(callback, rpc_request, "a transform")


def _copy(source: Any, target: Any, names: dict[str, str]) -> None:
    given = {field.name: value for field, value in source.ListFields()}
    for name in names.values():
        target.ClearField(name)
    target.MergeFrom(type(target)(**{names[name]: value for name, value in given.items() if name in names}))
