"""A second project, `apps`, which reads outputs of `shop`."""

import asyncio

import pytest

from engine.api.project import OpenProject
from tests.support.projects import Shop

EXPORTS = """
pulumi.export("domain", "shop.test")
pulumi.export("names", {"apps": "shop-apps", "data": "shop-data"})
pulumi.export("spare", 1)
"""
REFERENCE = 'shop = pulumi.StackReference("organization/shop/dev")\n'


@pytest.fixture
async def apps(offline_shop, tmp_path):
    """Both stacks are deployed."""
    offline_shop.write(EXPORTS)
    await offline_shop.up()
    consumer = Shop(tmp_path / "apps")
    consumer.edit("shop", "apps", "Pulumi.yaml")
    await asyncio.to_thread(lambda: OpenProject(consumer.folder).create_stack("dev"))
    consumer.write(
        REFERENCE + 'pulumi.export("a", [shop.get_output("domain"), shop.get_output("names")["apps"]])'
    )
    try:
        await consumer.up()
        yield consumer
    finally:
        await consumer.close()
