"""Reads many objects of one collection with a list, instead of a request for each."""

import asyncio
from contextlib import suppress
from urllib.parse import unquote

from engine.providers.kubernetes.api import Api, ApiError, Object

_FEWEST_LISTED = 20
# In a collection that is mostly other people's, the list stops at so many objects for each that is wanted.
_MOST_FOR_EACH = 5


class BulkReader:
    """Only reads that were asked for before a list was sent share it, so no answer is older than its question."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._gathering: dict[str, tuple[list[str], asyncio.Task[dict[str, Object]]]] = {}

    async def get(self, path: str) -> Object | None:
        collection, _, name = path.rpartition("/")
        if collection not in self._gathering:
            task = asyncio.create_task(self._list(collection))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._gathering[collection] = [], task
        names, listing = self._gathering[collection]
        names.append(name)
        return (await asyncio.shield(listing)).get(unquote(name)) or await self._api.get(path)

    async def _list(self, collection: str) -> dict[str, Object]:
        names, counted = self._gathering[collection][0], 0
        while counted < (counted := len(names)):
            await asyncio.sleep(0)
        del self._gathering[collection]
        if counted >= _FEWEST_LISTED:
            # The user may have the right to get them, but not to list them.
            with suppress(ApiError):
                page = await self._api.listing(collection, most=counted * _MOST_FOR_EACH)
                head = {
                    "apiVersion": page.get("apiVersion"),
                    "kind": page.get("kind", "").removesuffix("List"),
                }
                return {item["metadata"]["name"]: head | item for item in page["items"]}
        return {}
