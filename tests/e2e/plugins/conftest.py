import pytest


@pytest.fixture
def shop(offline_shop):
    return offline_shop
