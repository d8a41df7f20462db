"""Reads many objects of one collection with a list, instead of a request for each."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, starmap
from urllib.parse import unquote

from engine.kube.client import ApiError, KubeClient, Object, typed_items

_MIN_LISTED = 20
# A list stops at this many objects for each one wanted, since the collection may be mostly other people's.
_MAX_LISTED_PER_WANTED = 5


class BulkReader:
    """Batches reads. Only those requested before a list was sent share it, so no result is older than its request."""

    def __init__(self, api: KubeClient) -> None:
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

    async def get_all(self, paths: Sequence[str]) -> dict[str, Object | None]:
        """Read objects by path, with one list for each collection from which more than one is wanted."""
        wanted: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            wanted[path.rpartition("/")[0]].append(path)

        async def read(collection: str, paths: list[str]) -> Iterable[tuple[str, Object | None]]:
            listed = await self._listed(collection, len(paths)) if len(paths) > 1 else {}
            found = {path: listed.get(unquote(path.rpartition("/")[2])) for path in paths}
            rest = [path for path, live in found.items() if live is None]
            return (
                found | dict(zip(rest, await asyncio.gather(*map(self._api.get, rest)), strict=True))
            ).items()

        return dict(chain.from_iterable(await asyncio.gather(*starmap(read, wanted.items()))))

    async def _list(self, collection: str) -> dict[str, Object]:
        names, counted = self._gathering[collection][0], 0
        while counted < (counted := len(names)):
            await asyncio.sleep(0)
        del self._gathering[collection]
        return await self._listed(collection, counted) if counted >= _MIN_LISTED else {}

    async def _listed(self, collection: str, wanted: int) -> dict[str, Object]:
        # The user may have the right to get them, but not to list them.
        with suppress(ApiError):
            page = await self._api.listing(collection, max_items=wanted * _MAX_LISTED_PER_WANTED)
            return {item["metadata"]["name"]: item for item in typed_items(page)}
        return {}
