"""Drives the Kubernetes provider against the real API server, without a program or a state."""

import asyncio
import uuid
from dataclasses import replace

import pytest
import yaml

from engine.model.record import Record
from engine.model.urn import Urn
from engine.providers.base.call_context import CallContext, using_context
from engine.providers.packages.kubernetes import KubernetesPackage
from tests.providers.kubernetes.samples import kubeconfig, named
from tests.support.cluster import Cluster, ClusterError, wait_for
from tests.support.proxies import faulty_proxy


class Driver:
    """Calls the provider in the order that the engine does. It is also the provider's `Progress`."""

    def __init__(self, provider, namespace):
        self.provider = provider
        self.namespace = namespace
        self.statuses = []
        self.written_ids = []

    def waiting(self, status):
        self.statuses.append(status)

    async def written(self, id_, outputs):
        self.written_ids.append(id_)

    def path(self, record):
        """For kinds whose plural is regular."""
        _, version, kind = record.urn.type.split(":")
        prefix = "/api/v1" if version == "core/v1" else f"/apis/{version}"
        namespace, _, name = record.id.rpartition("/")
        return f"{prefix}{f'/namespaces/{namespace}' if namespace else ''}/{kind.lower()}s/{name}"

    async def declare(self, type_, inputs, name="it", **fields):
        """`type_` is such as `core/v1:ConfigMap`."""
        urn, seed = Urn.of("dev", "shop", f"kubernetes:{type_}", name), uuid.uuid4().hex
        checked = await self.provider.check(urn, inputs, None, seed)
        return await self.provider.prepare_create(Record(urn, True, inputs=checked, **fields), seed)

    async def preview(self, type_, inputs, name="it"):
        return await self.provider.preview(await self.declare(type_, inputs, name), None)

    async def create(self, type_, inputs, name="it", **fields):
        new = await self.declare(type_, inputs, name, **fields)
        made = await self.provider.create(new, self)
        return replace(new, id=made.id, outputs=made.outputs)

    async def _successor(self, old, inputs):
        return replace(old, inputs=await self.provider.check(old.urn, inputs, old.inputs, "seed"), outputs={})

    async def diff(self, old, inputs):
        return await self.provider.diff(old, await self._successor(old, inputs))

    async def update(self, old, inputs):
        new = await self._successor(old, inputs)
        return replace(new, outputs=await self.provider.update(old, new, self))

    async def notes(self, old, inputs):
        """What a plan says beside the update."""
        new = await self._successor(old, inputs)
        return (*(await self.provider.diff(old, new)).notes, *(await self.provider.preview(new, old)).notes)

    async def until_it_says(self, words, task):
        """Gives that status."""
        while not (said := [status for status in self.statuses if words in status]):
            assert not task.done(), task.result()
            await asyncio.wait([task], timeout=0.02)
        return said[0]

    async def refresh(self, record):
        found = await self.provider.read(record)
        return found and replace(record, inputs=found.inputs, outputs=found.outputs)


class Warnings(CallContext):
    def __init__(self):
        self.heard = []

    def warn(self, message, hint=""):
        self.heard.append(message)

    def listening(self):
        return using_context(self)


@pytest.fixture
def warnings():
    return Warnings()


@pytest.fixture
def connect(tmp_path):
    """Makes a driver from a provider's settings."""
    providers = []

    def connect(**settings):
        providers.append(KubernetesPackage(settings, tmp_path, tmp_path, None))
        return Driver(providers[-1], settings.get("namespace"))

    yield connect
    for provider in providers:
        provider.close()


@pytest.fixture
def real(cluster):
    """The sandbox's cluster and user."""
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    return config["clusters"][0]["cluster"], config["users"][0]["user"]


@pytest.fixture
def kube(connect, cluster):
    return connect(kubeconfig=str(cluster.kubeconfig), namespace=cluster.namespace())


@pytest.fixture
def proxy(real):
    with faulty_proxy(real[0]) as server:
        server.kubeconfig = kubeconfig({"server": server.url}, real[1])
        yield server


@pytest.fixture
def limited(kube, connect, cluster, real, tmp_path):
    """Makes a driver for a service account that has these verbs on these resources, in one namespace."""

    def limited(verbs, resources):
        rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{kube.namespace}"
        rules = [{"apiGroups": ["", "apps"], "resources": resources, "verbs": verbs}]
        cluster.create(f"{rbac}/roles", named("few", {"rules": rules}))
        subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": kube.namespace}]
        role = {"kind": "Role", "name": "few"}
        cluster.create(f"{rbac}/rolebindings", named("few", {"roleRef": role, "subjects": subjects}))
        (path := tmp_path / "limited").write_text(
            kubeconfig(real[0], {"token": token_in(cluster, kube.namespace)})
        )

        def may_read():
            maps = f"/api/v1/namespaces/{kube.namespace}/configmaps"
            try:
                Cluster(path).get(f"{maps}/absent" if "get" in verbs else maps)
            except ClusterError:
                return False
            return True

        wait_for(may_read, "the server's cache of rights")
        return connect(kubeconfig=str(path), namespace=kube.namespace)

    return limited


def token_in(cluster, namespace):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/default/token"
    return cluster.create(path, {"spec": {}})["status"]["token"]
