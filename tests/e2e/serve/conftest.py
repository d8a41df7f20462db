import pytest


@pytest.fixture
def secret(planted):
    return planted.new()


@pytest.fixture
async def deployed(offline_shop, secret):
    """Two updates, and a third that is pending. The secret is in the config and the outputs."""
    shop = offline_shop
    shop.stack.set_config("password", secret, secret=True)
    shop.write("""
        pulumi.export("password", pulumi.Config().require_secret("password"))
        pulumi.ComponentResource("shop:index:Part", "first-part")
    """)
    await shop.up()
    shop.edit("first-part", "second-part")
    await shop.up()
    shop.edit("second-part", "third-part")
    return shop
