"""The connection to the cluster that holds the Stacks, and the API paths of their objects."""

import asyncio
from pathlib import Path

from engine.gitops.resource import API_VERSION, KIND, PLURAL
from engine.kube.client import ApiResource, KubeClient
from engine.kube.kubeconfig import load_access
from engine.kube.settings import KubeSettings
from engine.model.errors import StackdeckError

STACKS = ApiResource(API_VERSION, PLURAL, namespaced=True)
CONFIG_MAPS = ApiResource("v1", "configmaps", namespaced=True)
SECRETS = ApiResource("v1", "secrets", namespaced=True)


class NoDefinitionError(StackdeckError):
    """The cluster doesn't have the Stack resource."""


async def connect(sandbox: Path | None) -> KubeClient:
    """Connect to the sandbox if given, else to the user's cluster, else to the one that this runs in."""
    return KubeClient(await asyncio.to_thread(load_access, KubeSettings(Path.cwd(), sandbox)))


async def require_definition(api: KubeClient) -> None:
    if await api.resource(API_VERSION, KIND) is None:
        raise NoDefinitionError(
            f'the cluster "{api.access.context}" has no Stack resource',
            hint="Add it with `stackdeck controller install --crd-only | kubectl apply -f -`.",
        )
