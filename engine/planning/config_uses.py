"""How a pod reads a ConfigMap or a Secret. Its spec may be a program's, with any part of it unknown or null."""

from collections.abc import Collection, Iterator, Sequence

from engine.model.paths import PropertyPath, value_at
from engine.model.values import Props, Value

_CONTENT = ("data", "binaryData", "stringData")


def changed_keys(changed: Sequence[PropertyPath]) -> set[str] | None:
    """Return the changed keys of a ConfigMap's or Secret's data, or None if any may have changed."""
    content = [path for path in changed if path[0] in _CONTENT]
    return None if any(len(path) == 1 for path in content) else {str(path[1]) for path in content}


def config_uses(pod: Value, kind: str, name: str, keys: Collection[str] | None) -> Iterator[str]:
    """Yield "once" for each use that is read when a container starts, and "files" for each that the kubelet updates.

    Only uses of `keys` count, or of any key if that is None.
    """
    kind = kind[0].lower() + kind[1:]

    def is_it(reference: Value) -> bool:
        if not isinstance(reference, dict) or reference.get("name", reference.get("secretName")) != name:
            return False
        read = [each["key"] for each in _maps(reference, "items") or [reference] if "key" in each]
        return keys is None or not read or any(not isinstance(key, str) or key in keys for key in read)

    volumes = [
        volume.get("name")
        for volume in _maps(pod, "volumes")
        if any(is_it(each.get(kind)) for each in (volume, *_maps(volume, "projected", "sources")))
    ]
    for container in *_maps(pod, "containers"), *_maps(pod, "initContainers"):
        references = [each.get(f"{kind}Ref") for each in _maps(container, "envFrom")]
        references += [value_at(each, ("valueFrom", f"{kind}KeyRef")) for each in _maps(container, "env")]
        if any(map(is_it, references)):
            yield "once"
        for mount in _maps(container, "volumeMounts"):
            if mount.get("name") in volumes:
                yield "once" if mount.get("subPath") or mount.get("subPathExpr") else "files"


def _maps(value: Value, *path: str) -> list[Props]:
    listed = value_at(value, path)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
