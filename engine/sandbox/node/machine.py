"""The Node object, and the made-up addresses that the node hands out."""

import ipaddress
import itertools
import zlib
from collections.abc import Iterator

from engine.sandbox.api import Object

NODE_NAME = "sandbox"
# 192.0.2.0/24 is reserved for documentation, so nothing answers there.
NODE_IP = "192.0.2.1"
_POD_NETWORK = ipaddress.IPv4Network("10.244.0.0/16")


def node(version: str, now: str) -> Object:
    capacity = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "10000"}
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
            "capacity": capacity,
            "allocatable": capacity,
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
