"""The protocol's messages, loaded from the SDK's generated modules without importing the SDK.

Importing `pulumi.runtime.proto` runs all of `pulumi/__init__.py`. By `python -X importtime`, with gRPC and protobuf
already loaded, that takes 122 ms and this module takes 12 ms. Every command that opens a project would pay it.

`status_pb2` is the SDK's `google.rpc.Status`. Protobuf refuses to load it and `google.rpc.status_pb2` in one process.
"""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from google.protobuf.internal import api_implementation

from engine.model.diagnostic import Severity

__all__ = [
    "alias_pb2",
    "callback_pb2",
    "engine_pb2",
    "errors_pb2",
    "provider_pb2",
    "resource_pb2",
    "status_pb2",
]

# Raise the nesting limit, as the SDK does. The default allows values 33 levels deep, which a CRD's schema exceeds.
if _native := getattr(api_implementation, "_c_module", None):
    _native.SetAllowOversizeProtos(True)


def _generated(*names: str) -> list[ModuleType]:
    sdk = importlib.util.find_spec("pulumi")
    assert sdk is not None
    assert sdk.origin is not None
    package = sys.modules["_pulumi_protocol"] = ModuleType("_pulumi_protocol")
    package.__path__ = [str(Path(sdk.origin).parent / "runtime" / "proto")]
    return [importlib.import_module(f"_pulumi_protocol.{name}") for name in names]


if TYPE_CHECKING:
    from pulumi.runtime.proto import (
        alias_pb2,
        callback_pb2,
        engine_pb2,
        errors_pb2,
        provider_pb2,
        resource_pb2,
        status_pb2,
    )
else:
    alias_pb2, callback_pb2, engine_pb2, errors_pb2, provider_pb2, resource_pb2, status_pb2 = _generated(
        *__all__
    )

# Debug messages have no entry, and are not shown.
SEVERITIES = {
    engine_pb2.INFO: Severity.INFO,
    engine_pb2.WARNING: Severity.WARNING,
    engine_pb2.ERROR: Severity.ERROR,
}
