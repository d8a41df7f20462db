"""The Node object, and the made-up addresses that the node hands out."""

import ipaddress
import itertools
import zlib
from collections.abc import Iterator
from decimal import Decimal

from engine.sandbox.api import Object
from engine.support.quantity import parse_quantity

NODE_NAME = "sandbox"
# 192.0.2.0/24 is reserved for documentation, so nothing answers there.
NODE_IP = "192.0.2.1"
_POD_NETWORK = ipaddress.IPv4Network("10.244.0.0/16")
_CAPACITY = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "10000"}


def node(version: str, now: str) -> Object:
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": "Simulated",
        "message": "pods are simulated; no container runs",
        "lastHeartbeatTime": now,
        "lastTransitionTime": now,
    }
    labels = {"kubernetes.io/hostname": NODE_NAME, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    return {
        "metadata": {"name": NODE_NAME, "labels": labels},
        "status": {
            "capacity": _CAPACITY,
            "allocatable": _CAPACITY,
            "conditions": [ready],
            "addresses": [{"type": "InternalIP", "address": NODE_IP}],
            "nodeInfo": {
                "kubeletVersion": version,
                "containerRuntimeVersion": "simulated://0",
                "operatingSystem": "linux",
                "architecture": "amd64",
            },
        },
    }


def insufficient(spec: Object) -> str:
    """Say which resources the pod asks more of than the whole node has. What other pods use doesn't count."""

    def requests(containers: str, name: str) -> list[Decimal]:
        asked = (
            each.get("resources", {}).get("requests", {}).get(name, "0") for each in spec.get(containers, [])
        )
        return [parse_quantity(each) for each in asked]

    return ", ".join(
        f"1 Insufficient {name}"
        for name, capacity in _CAPACITY.items()
        if max([sum(requests("containers", name), Decimal(0)), *requests("initContainers", name)])
        > parse_quantity(capacity)
    )


def pod_addresses() -> Iterator[str]:
    """Cycle through the pod network, so that an address is reused as late as possible."""
    return map(str, itertools.cycle(_POD_NETWORK.hosts()))


def load_balancer_status(exposed: Object) -> Object:
    """Build the status of a Service or an Ingress. The same name always gets the same address."""
    metadata = exposed["metadata"]
    host = 2 + zlib.crc32(f"{metadata['namespace']}/{metadata['name']}".encode()) % 253
    return {**exposed.get("status", {}), "loadBalancer": {"ingress": [{"ip": f"192.0.2.{host}"}]}}


def needs_address(exposed: Object) -> bool:
    return not exposed.get("status", {}).get("loadBalancer", {}).get("ingress")
