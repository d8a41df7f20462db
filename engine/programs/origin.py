"""Where in the user's program a resource is declared."""

import functools
from pathlib import Path
from urllib.parse import unquote

from engine.model.diagnostic import Location
from engine.programs.python.child.sources import is_library
from engine.protocol.messages import resource_pb2
from engine.sources import project_path


def origin(
    request: resource_pb2.RegisterResourceRequest | resource_pb2.ReadResourceRequest, root: Path
) -> tuple[Location | None, bool]:
    """The innermost line of the user's own, and whether an `apply` led there."""
    places = [frame.pc for frame in request.stackTrace.frames if frame.pc.uri]
    deferred = not places or any(place.uri.endswith("/pulumi/output.py") for place in places)
    for place in places or [request.sourcePosition]:
        if path := _own_file(place.uri, root):
            return Location(path, place.line), deferred
    return None, deferred


@functools.lru_cache(maxsize=1024)
def _own_file(uri: str, root: Path) -> str:
    path = unquote(uri.removeprefix("file://"))
    return project_path(path, root) if path and not is_library(path) else ""
