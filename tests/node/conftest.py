"""Points `cluster`, and so `shop`, at the real node. See tests/support/real_node for how to write and run a test."""

import os

import pytest

from tests.support.cluster import Cluster
from tests.support.real_node.__main__ import REFUSAL_VARIABLE
from tests.support.real_node.settings import LAYOUT

_OUTSIDE = "needs the real node: run `make test-node`, or `python -m tests.support.real_node -- pytest FILE`"


def pytest_generate_tests(metafunc):
    nodes = [pytest.param("real", marks=pytest.mark.real_node)]
    if metafunc.definition.get_closest_marker("both_nodes"):
        nodes.append(pytest.param("simulated", marks=pytest.mark.slow))
    metafunc.parametrize("node", nodes, indirect=True)


@pytest.fixture(autouse=True)
def node(request) -> str:
    if request.param == "real" and not os.access(LAYOUT.kubeconfig, os.R_OK):
        pytest.skip(os.environ.get(REFUSAL_VARIABLE, _OUTSIDE))
    return request.param


@pytest.fixture
def cluster(node, request, tools_folder) -> Cluster:
    return Cluster(LAYOUT.kubeconfig if node == "real" else request.getfixturevalue("sandbox").kubeconfig)


@pytest.fixture
def shop(shop, cluster):
    """Its pods are deleted afterwards, since real ones use the processor."""
    yield shop
    cluster.delete(f"/api/v1/namespaces/{shop.namespace}")
