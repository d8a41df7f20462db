"""Transforms: functions in the program that the engine calls back, to rewrite a resource or an invoke."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc

from engine.model.errors import StackdeckError
from engine.programs.goals import Registration
from engine.programs.origin import is_installed
from engine.protocol.messages import callback_pb2, resource_pb2
from engine.protocol.server import CHANNEL_OPTIONS
from engine.support.sources import project_path

_FRAME = re.compile(r'^  File "(.*)", line (\d+), in ', re.MULTILINE)
_NODE_FRAME = re.compile(r"^\s+at (?:.*? \()?(?:file://)?(/.*):(\d+):\d+\)?$", re.MULTILINE)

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
    def __init__(self, root: Path) -> None:
        self._root = root
        self.open_calls = 0
        self.for_stack: list[callback_pb2.Callback] = []
        self.for_invokes: list[callback_pb2.Callback] = []
        self._inherited: dict[str, list[callback_pb2.Callback]] = {}
        self._channels: dict[str, grpc.Channel] = {}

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

    def close(self) -> None:
        for channel in self._channels.values():
            channel.close()

    async def _call(self, callback: callback_pb2.Callback, rpc_request: Any) -> bytes:
        if callback.target not in self._channels:
            # The SDK of a Python or Node.js program was given a Unix socket in place of a port number.
            address = re.sub(r"^[^/]*:(?=unix:/)", "", callback.target)
            self._channels[callback.target] = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        invoke: Any = self._channels[callback.target].unary_unary("/pulumirpc.Callbacks/Invoke")
        request = callback_pb2.CallbackInvokeRequest(
            token=callback.token, request=rpc_request.SerializeToString()
        )
        loop, done = asyncio.get_running_loop(), asyncio.Event()

        def wake(_: object) -> None:
            # The loop may be closed if the run was cancelled.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(done.set)

        # A transform may wait for another resource, so waiting for it must not take up a thread.
        call = invoke.future(request.SerializeToString())
        call.add_done_callback(wake)
        self.open_calls += 1
        try:
            await done.wait()
            return callback_pb2.CallbackInvokeResponse.FromString(call.result()).response
        except grpc.RpcError as error:
            raise StackdeckError(self._failure(error.details() or "")) from None
        finally:
            self.open_calls -= 1

    def _failure(self, details: str) -> str:
        """Build a message from the SDK's error details: the exception's text, followed by its traceback."""
        text = _FRAME.split(details.partition(" error: ")[2] or details)[0]
        text = text.partition("\n    at ")[0].strip().removesuffix(":")
        frames = [*_FRAME.findall(details), *reversed(_NODE_FRAME.findall(details))]
        own = [(path, line) for path, line in frames if not is_installed(path)]
        where = f" at {project_path(own[-1][0], self._root)}:{own[-1][1]}" if own else ""
        return f"a transform failed{where}: {text}"


def _copy(source: Any, target: Any, names: dict[str, str]) -> None:
    given = {field.name: value for field, value in source.ListFields()}
    for name in names.values():
        target.ClearField(name)
    target.MergeFrom(type(target)(**{names[name]: value for name, value in given.items() if name in names}))
