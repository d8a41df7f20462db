import pytest

from engine.providers.base.call_context import CallContext, using_context


@pytest.fixture(autouse=True)
def provider_context():
    """These tests call providers without a facade, so they need a context of their own."""
    with using_context(CallContext()):
        yield
