import pytest

from tests.support.cloud_bench import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "shop")


@pytest.fixture
def cloud(bench):
    return bench.cloud
