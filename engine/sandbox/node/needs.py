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

    def error_message(self, found: Object | None) -> str:
        """Return the error that a kubelet would report, or "" if `found` meets the need."""
        if found is None:
            return f'{self.kind} "{self.name}" not found'
        if self.key and self.key not in {**found.get("data", {}), **found.get("binaryData", {})}:
            kind = "Secret" if self.kind == "secret" else "ConfigMap"
            return f"couldn't find key {self.key} in {kind} {found['metadata']['namespace']}/{self.name}"
        return ""


def config_needs(pod: Object) -> list[ConfigNeed]:
    needs: list[ConfigNeed] = []
    for kind, reference in _references(pod["spec"]):
        name = reference.get("name") or reference.get("secretName")
        if name and name != _ROOT_CA and not reference.get("optional"):
            keys = [item["key"] for item in reference.get("items", [])] or [reference.get("key", "")]
            needs += [ConfigNeed(kind, name, key) for key in keys]
    return list(dict.fromkeys(needs))


def _references(spec: Object) -> Iterator[tuple[str, Object]]:
    holders: list[Object] = []
    for container in (*spec.get("initContainers", []), *spec["containers"]):
        holders += container.get("envFrom", [])
        holders += [variable.get("valueFrom", {}) for variable in container.get("env", [])]
    for volume in spec.get("volumes", []):
        holders += [volume, *(volume.get("projected", {}).get("sources") or [])]
    for holder in holders:
        for field, reference in holder.items():
            if field in ("configMap", "configMapRef", "configMapKeyRef"):
                yield "configmap", reference
            elif field in ("secret", "secretRef", "secretKeyRef"):
                yield "secret", reference


def claim_names(pod: Object) -> list[str]:
    names = []
    for volume in pod["spec"].get("volumes", []):
        if "persistentVolumeClaim" in volume:
            names.append(volume["persistentVolumeClaim"]["claimName"])
        elif "ephemeral" in volume:
            names.append(f"{pod['metadata']['name']}-{volume['name']}")
    return names
