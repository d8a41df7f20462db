"""Converts a plugin's gRPC errors to Stackdeck's."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import grpc
from google.protobuf.any_pb2 import Any as Packed

from engine.model.errors import StackdeckError
from engine.protocol.messages import errors_pb2, provider_pb2, status_pb2
from engine.providers.external.server_process import NoAnswerError

_NO_RESPONSE_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
# Go's multierror adds this prefix even to a single error.
_WRAPPING = re.compile(r"1 error occurred:\s+\* ")


class UnimplementedError(StackdeckError):
    """The plugin doesn't implement the method."""


class PartialError(StackdeckError):
    """The object exists, though its operation failed."""

    def __init__(self, state: provider_pb2.ErrorResourceInitFailed, text: str) -> None:
        super().__init__("\n".join(map(_tidy, state.reasons)) or text)
        self.state = state


def failure_of(error: grpc.aio.AioRpcError, title: str, method: str) -> StackdeckError:
    details = _tidy(error.details() or "")
    text = details or f"{title} answered {error.code().name}"
    if error.code() is grpc.StatusCode.UNIMPLEMENTED:
        return UnimplementedError(f"{title} doesn't support {method}: {text}")
    partial, missing = provider_pb2.ErrorResourceInitFailed(), provider_pb2.ConfigureErrorMissingKeys()
    inputs = errors_pb2.InputPropertiesError()
    for detail in _details(error):
        if detail.Unpack(partial):
            return PartialError(partial, text)
        if detail.Unpack(missing) and missing.missingKeys:
            key = missing.missingKeys[0]
            return StackdeckError(
                f'the config value "{key.name}" is missing: {key.description}'.removesuffix(": "),
                hint=f"Set it with `stackdeck config set {key.name} VALUE`.",
            )
        if detail.Unpack(inputs):
            return StackdeckError(
                "\n".join([details, *(f"{e.property_path}: {e.reason}" for e in inputs.errors)]).strip()
            )
    return (NoAnswerError if error.code() in _NO_RESPONSE_CODES else StackdeckError)(_without_traceback(text))


def require_no_failures(failures: Iterable[Any]) -> None:
    lines = [
        each.reason
        if not each.property or each.property in each.reason
        else f"{each.property}: {each.reason}"
        for each in failures
    ]
    if lines:
        raise StackdeckError("\n".join(map(_tidy, lines)))


def _details(error: grpc.aio.AioRpcError) -> Iterator[Packed]:
    """Yield the details of the `google.rpc.Status` in the trailer."""
    for key, value in error.trailing_metadata() or ():
        if key == "grpc-status-details-bin" and isinstance(value, bytes):
            yield from status_pb2.Status.FromString(value).details


def _tidy(text: str) -> str:
    return _WRAPPING.sub("", text).replace("`pulumi config set", "`stackdeck config set").strip()


def _without_traceback(text: str) -> str:
    """Reduce a Python traceback to the exception and the innermost line outside any library."""
    if not text.startswith("Traceback (most recent call last):"):
        return text
    frames = list(re.finditer(r'^  File "(.*)", line (\d+).*\n(?:    .*\n)*', text, re.MULTILINE))
    own = [each for each in frames if "-packages/" not in each[1] and "/lib/python" not in each[1]]
    where = f" ({own[-1][1].rpartition('/')[2]}:{own[-1][2]})" if own else ""
    return text[frames[-1].end() :] + where if frames else text
