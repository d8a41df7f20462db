"""Finds where in the user's program a resource is declared."""

import functools
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from engine.model.diagnostic import Location
from engine.programs.python_child.sources import is_library
from engine.protocol.messages import resource_pb2
from engine.support.sources import SDK_LIST, project_path

IN_COMPONENT = "<component>"
"""The source position of the members that a provider declares for its component. A preview may not have seen them."""

_INSTALLED = re.compile(
    r"/node_modules/|/engine/programs/node/child/"
    # Go's module cache and its vendored modules, and the build paths of Pulumi's .NET SDK.
    r"|@v\d+\.\d+\.\d+[^/]*/|/vendor/[^/]+\.[^/]+/.*\.go$"
    r"|^/_/|/sdk/Pulumi/.*\.cs$"
)
_APPLY = re.compile(
    r"/pulumi/output\.py$|/@pulumi/(pulumi/)?output\.[jt]s$|/go/(internal|pulumix)/\w+\.go$|/Core/Output\.cs$"
)


class Origin(NamedTuple):
    location: Location | None
    """The innermost location in the user's code."""
    deferred: bool
    has_stack_trace: bool


def is_installed(path: str) -> bool:
    """Whether a file belongs to a library, in any language."""
    return is_library(path) or _INSTALLED.search(path) is not None or _is_go_standard_library(path)


def _is_go_standard_library(path: str) -> bool:
    folders = Path(path).parents if path.endswith((".go", ".s")) else ()
    return any(each.name == "src" and (each / "runtime/proc.go").exists() for each in folders)


def origin(
    request: resource_pb2.RegisterResourceRequest
    | resource_pb2.ReadResourceRequest
    | resource_pb2.ResourceCallRequest,
    root: Path,
) -> Origin:
    places = [frame.pc for frame in request.stackTrace.frames if frame.pc.uri]
    deferred = request.sourcePosition.uri == IN_COMPONENT or any(_is_apply(place.uri) for place in places)
    for place in places or [request.sourcePosition]:
        if path := _own_file(place.uri, root):
            return Origin(Location(path, place.line), deferred, bool(places))
    return Origin(None, deferred, bool(places))


@functools.lru_cache(maxsize=1024)
def _is_apply(uri: str) -> bool:
    return _APPLY.search(unquote(uri)) is not None


@functools.lru_cache(maxsize=1024)
def _own_file(uri: str, root: Path) -> str:
    path = unquote(uri.removeprefix("file://"))
    is_own = path and not is_installed(path) and not (Path(path).parent / SDK_LIST).exists()
    return project_path(path, root) if is_own else ""
