"""A stack's live view without the workbench."""

import asyncio
from contextlib import asynccontextmanager

from tests.support.cluster import until


@asynccontextmanager
async def live_view(shop):
    """It takes a snapshot after each change, as the workbench does."""
    loop = asyncio.get_running_loop()
    view = shop.stack.live(lambda: loop.call_soon(view.live_snapshot))
    try:
        assert await view.sync()
        await until(lambda: not view.is_loading())
        view.live_snapshot()
        yield view
    finally:
        await view.close()


def running_pods(view, key):
    return [each for each in view.live_snapshot().family(key) if each.containers and each.status == "Running"]


async def read_unwatched(shop) -> dict:
    """Read the objects that no watch follows, and return them by their resources' names."""
    async with live_view(shop) as view:
        await view.read_objects()
        return {each.name: each for each in view.live_snapshot().unwatched}
