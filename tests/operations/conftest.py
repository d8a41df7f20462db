import pytest

from tests.support.cloud_bench import Bench
from tests.support.two_stacks import TwoStacks


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "shop")


@pytest.fixture
def cloud(bench):
    return bench.cloud


@pytest.fixture
def stacks(tmp_path):
    return TwoStacks(tmp_path)
