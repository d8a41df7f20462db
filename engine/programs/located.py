"""The process of a program whose SDK doesn't say where a resource is declared. The runner supplies the line."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from google.protobuf.message import DecodeError

from engine.programs.program_process import FailurePatterns, ProgramProcess
from engine.protocol.messages import resource_pb2

Declaring: TypeAlias = resource_pb2.RegisterResourceRequest | resource_pb2.ReadResourceRequest

_REQUESTS: dict[str, type[Declaring]] = {
    "RegisterResource": resource_pb2.RegisterResourceRequest,
    "ReadResource": resource_pb2.ReadResourceRequest,
}


def set_only_frame(request: Declaring, file: Path | str | None, line: int) -> None:
    """Replace the stack trace with one frame, which is in no callback. A `line` of 0 means that it is not known."""
    request.ClearField("stackTrace")
    request.ClearField("sourcePosition")
    position = request.stackTrace.frames.add().pc
    position.uri, position.line = (Path(file).as_uri(), line) if file and line else ("<program>", 0)


class LocatedProcess(ProgramProcess):
    def __init__(self, failure_patterns: FailurePatterns, locate: Callable[[Declaring], None]) -> None:
        """`locate` edits each request that declares a resource, before the monitor reads it."""
        super().__init__(failure_patterns)
        self._locate = locate

    async def _handle_call(self, method: str, message: bytes) -> bytes:
        if request_type := _REQUESTS.get(method.rpartition("/")[2]):
            try:
                request = request_type.FromString(message)
            except DecodeError:
                # The monitor reports it.
                return await super()._handle_call(method, message)
            self._locate(request)
            message = request.SerializeToString(deterministic=True)
        return await super()._handle_call(method, message)
