"""Finds where a resource is declared without reading any source line, as the SDK does for each frame."""

from __future__ import annotations

import functools
import sys
import types
from pathlib import Path
from typing import Any

import pulumi.output
from pulumi.runtime.proto import source_pb2

from ..sources import is_library
from .replace import replace

# The engine recognises an `apply` by the first. Every trace has a frame of the second, so that none is empty.
_FOLDER = Path(__file__).parent
_RUNNER = str(_FOLDER.with_name("sdk.py"))
_ALSO_SENT = (pulumi.output.__file__, _RUNNER, str(_FOLDER / "sample.py"))


def install() -> None:
    replace("runtime.resource", "_get_stack_trace", _stack_trace)


def _stack_trace() -> Any:
    """Return the user's frames outside the resource's own constructors, and any `apply`.

    The SDK counts constructors instead, which loses a plain `ComponentResource(...)`.
    """
    frame: types.FrameType | None = sys._getframe(1)
    resource = frame and frame.f_locals["res"]
    places = []
    while frame:
        code = frame.f_code
        if uri := _relevant_uri(code.co_filename):
            is_constructor = code.co_name in ("__init__", "_internal_init") and code.co_argcount
            if not (is_constructor and frame.f_locals.get(code.co_varnames[0]) is resource):
                places.append((uri, frame.f_lineno))
        frame = None if code.co_filename == _RUNNER else frame.f_back
    return _trace(tuple(places))


@functools.cache
def _trace(places: tuple[tuple[str, int], ...]) -> Any:
    """Resources that a loop declares share one trace. The SDK copies it into each request."""
    trace = source_pb2.StackTrace()
    for uri, line in places:
        trace.frames.add(pc=source_pb2.SourcePosition(uri=uri, line=line))
    return trace


@functools.cache
def _relevant_uri(path: str) -> str:
    return Path(path).absolute().as_uri() if path in _ALSO_SENT or not is_library(path) else ""
