"""Converts between the wire and values once for each content, however many previews send it."""

from google.protobuf.struct_pb2 import Struct

from engine.model.parts import PARTS
from engine.model.plugin import TERRAFORM_STATE
from engine.model.values import Props
from engine.programs.integers import LargeIntegers
from engine.protocol.wire import read_props, write_props
from engine.support.memo import Memo


class Translations:
    """Equal inputs come out as the very same object, by which later stages know that nothing has changed."""

    def __init__(self) -> None:
        self._inputs: Memo[Props] = Memo()
        self._outputs: Memo[tuple[Props, bytes]] = Memo()

    def inputs(self, struct: Struct) -> Props:
        content = struct.SerializeToString(deterministic=True)
        known = self._inputs.get(content)
        return self._inputs.put(content, read_props(struct)) if known is None else known

    def outputs(self, outputs: Props, integers: LargeIntegers) -> Struct:
        """Without a provider's private copies, which are of no use to the program."""
        # The entry keeps the object alive, so its id can't come to mean another.
        if known := self._outputs.get(id(outputs)):
            return Struct.FromString(known[1])
        public = {
            key: value for key, value in outputs.items() if key not in ("__inputs", PARTS, TERRAFORM_STATE)
        }
        sent = integers.outgoing(public)
        struct = write_props(sent)
        # Each run must see the large integers that it sends.
        if sent is public:
            self._outputs.put(id(outputs), (outputs, struct.SerializeToString()))
        return struct

    def end_round(self) -> None:
        self._inputs.end_round()
        self._outputs.end_round()
