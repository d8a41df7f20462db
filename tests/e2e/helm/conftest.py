import pytest

from tests.e2e.kubernetes.conftest import audit  # noqa: F401
from tests.support.charts import HelmProgram, write_chart


@pytest.fixture
def helm(shop, tools_folder) -> HelmProgram:
    return HelmProgram(tools_folder)


@pytest.fixture
def chart(shop, tools_folder):
    """In the project, as `./site`."""
    return write_chart(shop.folder / "site")
