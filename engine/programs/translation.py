"""Caches the conversions between protobuf messages and values from one preview to the next."""

from collections.abc import Callable, Hashable

from google.protobuf.struct_pb2 import Struct

from engine.model.goal import Goal
from engine.model.parts import PARTS
from engine.model.plugin import TERRAFORM_STATE
from engine.model.values import Props, Secret, Value
from engine.programs.integers import LargeIntegers
from engine.programs.python_child.link import FINAL_OUTPUTS
from engine.protocol.messages import resource_pb2
from engine.protocol.wire import read_props, write_props
from engine.support.memo import Memo

RESOURCE_MARK = "@isPulumiResource"
"""The SDKs add this key to a resource that is exported whole, but only in a preview."""


class Translations:
    """Returns the same object for equal inputs, so later stages can detect "no change" by identity."""

    def __init__(self) -> None:
        self._inputs: Memo[Props] = Memo()
        self._goals: Memo[tuple[Goal, bytes]] = Memo()
        self._responses: Memo[tuple[Props, bytes]] = Memo()

    def inputs(self, struct: Struct) -> Props:
        content = struct.SerializeToString(deterministic=True)
        known = self._inputs.get(content)
        return self._inputs.put(content, read_props(struct)) if known is None else known

    def goal(
        self, request: resource_pb2.RegisterResourceRequest, context: Hashable, read: Callable[[], Goal]
    ) -> Goal:
        """Return the goal that `read` makes of a request. `context` is all else that it depends on."""
        key = request.SerializeToString(deterministic=True), context
        if known := self._goals.get(key):
            # Keep its inputs too, for the save that only moves the resource to another line.
            self._inputs.get(known[1])
            return known[0]
        return self._goals.put(key, (read(), request.object.SerializeToString(deterministic=True)))[0]

    def encoded_outputs(self, outputs: Props, integers: LargeIntegers, *, is_final: bool) -> bytes:
        """Encode a registration's response with only its outputs. Protobuf merges messages that are concatenated."""
        # The entry keeps the object alive, so its id can't be reused.
        if known := self._responses.get(key := (id(outputs), is_final)):
            return known[1]
        before = integers.doubles_sent
        sent = outputs_struct(outputs | {FINAL_OUTPUTS: True} if is_final else outputs, integers)
        encoded = bytes(resource_pb2.RegisterResourceResponse(object=sent).SerializeToString())
        # Outputs with large doubles are not cached, because each run must record the ones that it sends.
        if integers.doubles_sent == before:
            self._responses.put(key, (outputs, encoded))
        return encoded

    def end_round(self) -> None:
        self._inputs.end_round()
        self._goals.end_round()
        self._responses.end_round()


def outputs_struct(outputs: Props, integers: LargeIntegers) -> Struct:
    """Encode outputs for the program."""
    return write_props(integers.outgoing(_public(outputs)))


def without_resource_marks(value: Value) -> Value:
    if isinstance(value, Secret):
        return Secret(without_resource_marks(value.value))
    if isinstance(value, dict):
        return {key: without_resource_marks(item) for key, item in value.items() if key != RESOURCE_MARK}
    return list(map(without_resource_marks, value)) if isinstance(value, list) else value


def _public(outputs: Props) -> Props:
    """Leave out the provider's internal properties."""
    return {key: value for key, value in outputs.items() if key not in ("__inputs", PARTS, TERRAFORM_STATE)}
