"""The cluster that holds the Stacks, and where their objects are in it."""

import asyncio
from pathlib import Path

from engine.gitops.resource import API_VERSION, KIND, PLURAL
from engine.kube.client import Api, Resource
from engine.kube.kubeconfig import load_access
from engine.kube.settings import Settings
from engine.model.errors import StackdeckError

STACKS = Resource(API_VERSION, PLURAL, namespaced=True)
CONFIG_MAPS = Resource("v1", "configmaps", namespaced=True)
SECRETS = Resource("v1", "secrets", namespaced=True)


async def connect(sandbox: Path | None) -> Api:
    """To the cluster of that kubeconfig, else of the user's, else to the one that this runs in."""
    return Api(await asyncio.to_thread(load_access, Settings(Path.cwd(), sandbox)))


async def require_definition(api: Api) -> None:
    if await api.resource(API_VERSION, KIND) is None:
        raise StackdeckError(
            f'the cluster "{api.access.context}" has no Stack resource',
            hint="Add it with `stackdeck controller install --crd-only | kubectl apply -f -`.",
        )
