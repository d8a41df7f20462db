"""Extension packages in Pulumi's state, which holds each once and refers to it by a digest.

A `Record` holds its extension itself, so that it stays complete in a journal, a saved plan or another stack.
"""

import base64
import hashlib
from collections.abc import Iterable

from engine.state.codec import Json


def with_extension(resource: Json, deployment: Json) -> Json:
    """Replace a stored resource's reference by the extension."""
    if not resource.get("extensionRef"):
        return resource
    others = {name: value for name, value in resource.items() if name != "extensionRef"}
    return others | {"extension": deployment["extensions"][resource["extensionRef"]]}


def take_extensions(resources: Iterable[Json]) -> Json:
    """Replace each resource's extension by a reference, in place, and return the extensions."""
    found = {}
    for resource in resources:
        if extension := resource.pop("extension", None):
            parts = (
                extension["name"].encode(),
                extension["version"].encode(),
                base64.b64decode(extension["value"]),
            )
            resource["extensionRef"] = reference = hashlib.sha256(b"\0".join(parts)).hexdigest()
            found[reference] = extension
    return found
