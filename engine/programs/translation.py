"""Caches the conversions between protobuf structs and values from one preview to the next."""

from google.protobuf.struct_pb2 import Struct

from engine.model.parts import PARTS
from engine.model.plugin import TERRAFORM_STATE
from engine.model.values import Props
from engine.programs.integers import LargeIntegers
from engine.protocol.wire import read_props, write_props
from engine.support.memo import Memo


class Translations:
    """Returns the same object for equal inputs, so later stages can detect "no change" by identity."""

    def __init__(self) -> None:
        self._inputs: Memo[Props] = Memo()
        self._outputs: Memo[tuple[Props, bytes]] = Memo()

    def inputs(self, struct: Struct) -> Props:
        content = struct.SerializeToString(deterministic=True)
        known = self._inputs.get(content)
        return self._inputs.put(content, read_props(struct)) if known is None else known

    def outputs(self, outputs: Props, integers: LargeIntegers) -> Struct:
        """Encode outputs for the program, without the provider's internal properties."""
        # The entry keeps the object alive, so its id can't be reused.
        if known := self._outputs.get(id(outputs)):
            return Struct.FromString(known[1])
        public = {
            key: value for key, value in outputs.items() if key not in ("__inputs", PARTS, TERRAFORM_STATE)
        }
        sent = integers.outgoing(public)
        struct = write_props(sent)
        # Outputs with large integers are not cached, because each run must record the ones that it sends.
        if sent is public:
            self._outputs.put(id(outputs), (outputs, struct.SerializeToString()))
        return struct

    def end_round(self) -> None:
        self._inputs.end_round()
        self._outputs.end_round()
