"""Turns the hooks that a program registers into functions that the engine can call."""

from collections.abc import Callable
from typing import Any

from google.protobuf.struct_pb2 import Struct

from engine.model.errors import StackdeckError
from engine.model.hooks import Hook, HookCall, Moment
from engine.model.values import Props
from engine.programs.callbacks import Callbacks
from engine.protocol.messages import resource_pb2 as pb


def read_hook(
    request: pb.RegisterResourceHookRequest | pb.RegisterErrorHookRequest,
    callbacks: Callbacks,
    encode: Callable[[Props], Struct],
) -> Hook:
    async def run(call: HookCall) -> bool:
        label = f'its {call.moment.option} hook "{request.name}"'
        answer = await callbacks.call(request.callback, _request(call, encode), label)
        # The other hooks' response has only the first of these fields.
        response = pb.ErrorHookResponse.FromString(answer)
        if response.error:
            raise StackdeckError(f"{label} failed: {response.error}")
        return response.retry

    if isinstance(request, pb.RegisterErrorHookRequest):
        return Hook(request.name, run, is_error_hook=True)
    return Hook(request.name, run, in_previews=request.on_dry_run, ignores_errors=request.ignore_errors)


def _request(call: HookCall, encode: Callable[[Props], Struct]) -> Any:
    urn = call.record.urn
    fields: dict[str, Any] = {"urn": urn, "id": call.record.id, "name": urn.name, "type": urn.type}
    if call.old:
        fields |= {"old_inputs": encode(call.old.inputs), "old_outputs": encode(call.old.outputs)}
    if call.new:
        fields["new_inputs"] = encode(call.new.inputs)
    if call.moment is Moment.ON_ERROR:
        return pb.ErrorHookRequest(**fields, failed_operation=call.operation, errors=call.errors)
    if call.new and call.moment in (Moment.AFTER_CREATE, Moment.AFTER_UPDATE):
        fields["new_outputs"] = encode(call.new.outputs)
    return pb.ResourceHookRequest(**fields)
