"""Finds the ConfigMaps, Secrets and claims that a pod needs before it can start."""

from collections.abc import Iterator
from dataclasses import dataclass

from engine.sandbox.api import Object

# Every pod mounts this. A controller adds it to a new namespace, at times just after the first pod.
_ROOT_CA = "kube-root-ca.crt"


@dataclass(frozen=True, slots=True)
class ConfigNeed:
    kind: str
    """`configmap` or `secret`, as the kubelet's messages spell them."""
    name: str
    key: str = ""
    volume: str = ""
    """The volume that needs it. Empty for a variable."""

    def error_message(self, found: Object | None) -> str:
        """Return the error that a kubelet would report, or "" if `found` meets the need."""
        prefix = f'MountVolume.SetUp failed for volume "{self.volume}" : ' if self.volume else ""
        if found is None:
            return f'{prefix}{self.kind} "{self.name}" not found'
        if self.key and self.key not in {**found.get("data", {}), **found.get("binaryData", {})}:
            if self.volume:
                return f"{prefix}references non-existent key: {self.key}"
            kind = "Secret" if self.kind == "secret" else "ConfigMap"
            return f"couldn't find key {self.key} in {kind} {found['metadata']['namespace']}/{self.name}"
        return ""


def config_needs(pod: Object) -> list[ConfigNeed]:
    """List the needs of the volumes first, since a kubelet mounts those before it creates a container."""
    needs: list[ConfigNeed] = []
    for kind, reference, volume in _references(pod["spec"]):
        name = reference.get("name") or reference.get("secretName")
        if name and name != _ROOT_CA and not reference.get("optional"):
            keys = [item["key"] for item in reference.get("items", [])] or [reference.get("key", "")]
            needs += [ConfigNeed(kind, name, key, volume) for key in keys]
    return list(dict.fromkeys(needs))


def _references(spec: Object) -> Iterator[tuple[str, Object, str]]:
    holders: list[tuple[Object, str]] = []
    for volume in spec.get("volumes", []):
        sources = volume.get("projected", {}).get("sources") or []
        holders += [(each, volume["name"]) for each in (volume, *sources)]
    for container in (*spec.get("initContainers", []), *spec["containers"]):
        holders += [(each, "") for each in container.get("envFrom", [])]
        holders += [(variable.get("valueFrom", {}), "") for variable in container.get("env", [])]
    for holder, volume_name in holders:
        for field, reference in holder.items():
            if field in ("configMap", "configMapRef", "configMapKeyRef"):
                yield "configmap", reference, volume_name
            elif field in ("secret", "secretRef", "secretKeyRef"):
                yield "secret", reference, volume_name


def claim_names(pod: Object) -> list[str]:
    names = []
    for volume in pod["spec"].get("volumes", []):
        if "persistentVolumeClaim" in volume:
            names.append(volume["persistentVolumeClaim"]["claimName"])
        elif "ephemeral" in volume:
            names.append(f"{pod['metadata']['name']}-{volume['name']}")
    return names
