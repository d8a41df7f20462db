import pytest

from tests.support.terraform import SMALL, moto, nowhere_else, offer


@pytest.fixture(autouse=True)
def small_providers(home, monkeypatch):
    offer(*SMALL)
    for name, value in nowhere_else().items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def shop(offline_shop):
    return offline_shop


@pytest.fixture
def aws(monkeypatch):
    """Gives a function that makes a client for one of its services."""
    import boto3

    offer("aws")
    with moto() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield boto3.Session(region_name="us-east-1").client
