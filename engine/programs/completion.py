"""Tells from the calls of a stock SDK whether its program ran to its end."""

from engine.model.urn import Urn
from engine.protocol.messages import resource_pb2


class Completion:
    def __init__(self) -> None:
        self._called: set[str] = set()
        self._has_exported = False

    def note_call(self, method: str, message: bytes) -> None:
        self._called.add(name := method.rpartition("/")[2])
        if name == "RegisterResourceOutputs":
            urn = Urn(resource_pb2.RegisterResourceOutputsRequest.FromString(message).urn)
            if urn.well_formed and urn.is_root:
                self._has_exported = True

    @property
    def is_complete(self) -> bool:
        # Every SDK that is new enough to call GetDeploymentInfo also signals its shutdown.
        return self._has_exported and (
            "GetDeploymentInfo" not in self._called or "SignalAndWaitForShutdown" in self._called
        )
