"""A write whose answer doesn't say whether it took effect, against the real API server."""

import asyncio

import pytest

from engine.model.errors import OutcomeUnknownError, StackdeckError
from tests.providers.kubernetes.samples import annotated, kubeconfig, named
from tests.support.proxies import LOSE_ANSWER

MAP = "core/v1:ConfigMap"


@pytest.fixture
def shaky(connect, kube, real, proxy):
    return connect(kubeconfig=kubeconfig({"server": proxy.url}, real[1]), namespace=kube.namespace)


def lose_first_write(proxy, then, *, reads=None):
    """The first write takes effect and gets no answer. Later ones get `then`, and later reads `reads`."""
    writes = []

    def fault(method, path):
        if method == "GET":
            return reads if writes else None
        writes.append(path)
        return LOSE_ANSWER if len(writes) == 1 else then

    proxy.fault = fault


@pytest.mark.parametrize("then", [500, 503, 401, 403, 404, 422])
async def test_a_write_is_looked_up_whatever_its_retry_is_told(shaky, cluster, proxy, then):
    lose_first_write(proxy, then)
    made = await shaky.create(MAP, named("a"))
    assert made.outputs["metadata"]["uid"] == cluster.get(shaky.path(made))["metadata"]["uid"]

    lose_first_write(proxy, then)
    await shaky.provider.delete(made, shaky)
    assert cluster.get(shaky.path(made)) is None


async def test_a_delete_waits_for_its_object_to_go_though_its_retry_is_told_404(shaky, cluster, proxy):
    made = await shaky.create(MAP, named("a"))
    cluster.patch(shaky.path(made), {"metadata": {"finalizers": ["example.com/hold"]}})
    lose_first_write(proxy, 404)

    deleting = asyncio.ensure_future(shaky.provider.delete(made, shaky))
    await shaky.until_it_says("held by the finalizer example.com/hold", deleting)
    cluster.patch(shaky.path(made), {"metadata": {"finalizers": None}})

    await deleting
    assert cluster.get(shaky.path(made)) is None


@pytest.mark.parametrize(
    ("then", "reads", "inputs"),
    [
        (403, 403, named("a")),
        (None, 403, named("a")),
        (None, None, annotated(named("a"), patchFieldManager="shared")),
    ],
)
async def test_a_create_that_cannot_be_looked_up_stays_open(shaky, proxy, then, reads, inputs):
    lose_first_write(proxy, then, reads=reads)

    with pytest.raises(OutcomeUnknownError):
        await shaky.create(MAP, inputs)


async def test_a_500_leaves_a_create_or_an_update_open(shaky, proxy):
    made = await shaky.create(MAP, named("a"))
    proxy.fault = lambda method, path: 500 if method == "PATCH" else None

    with pytest.raises(OutcomeUnknownError, match="injected"):
        await shaky.create(MAP, named("b"))
    with pytest.raises(OutcomeUnknownError, match="injected"):
        await shaky.update(made, named("a", {"data": {"a": "1"}}))


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"datta": {}}, "unknown field datta"),
        ({"data": {"a": 1}}, "must be a string"),
        ({"data": {"a": "x" * 50_000_000}}, r"the object is 47\.7 MiB"),
    ],
)
async def test_a_refusal_is_certain_and_is_not_retried(shaky, proxy, inputs, words):
    with pytest.raises(StackdeckError, match=words) as refused:
        await shaky.create(MAP, named("a", inputs))

    assert not isinstance(refused.value, OutcomeUnknownError)
    assert sum(method == "PATCH" for method, _, _ in proxy.seen) <= 1


@pytest.mark.parametrize("size", [1_800_000, 2_500_000])
async def test_an_object_too_large_for_etcd_is_refused_for_certain(kube, size):
    with pytest.raises(StackdeckError, match="large") as refused:
        await kube.create(
            "apps/v1:ControllerRevision", named("a", {"revision": 1, "data": {"a": "x" * size}})
        )

    assert not isinstance(refused.value, OutcomeUnknownError)


async def test_a_500_does_not_end_a_wait(shaky, cluster, proxy):
    waits = annotated(named("a"), waitFor="jsonpath={.data.done}")
    creating = asyncio.ensure_future(shaky.create(MAP, waits))
    await shaky.until_it_says("waiting for .data.done", creating)

    proxy.fault = lambda method, path: 500
    await shaky.until_it_says("injected", creating)
    cluster.patch(f"/api/v1/namespaces/{shaky.namespace}/configmaps/a", {"data": {"done": "yes"}})
    proxy.fault = lambda method, path: None

    assert (await creating).outputs["data"] == {"done": "yes"}
