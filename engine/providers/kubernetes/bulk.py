"""Reads many objects of one collection with a list, instead of a request for each."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain, starmap
from urllib.parse import unquote

from engine.kube.client import ApiError, KubeClient, Object, typed_items
from engine.support.tasks import mark_error_retrieved

_MIN_LISTED = 3
# A request for one object costs about as much as this many objects in a list, which may be mostly other people's.
_LISTED_PER_REQUEST = 20


class BulkReader:
    """Batches reads. Only those requested before a list was sent share it, so no result is older than its request."""

    def __init__(self, api: KubeClient) -> None:
        self._api = api
        self._gathering: dict[str, tuple[list[str], asyncio.Task[dict[str, Object]]]] = {}

    async def get(self, path: str) -> Object | None:
        collection, _, name = path.rpartition("/")
        if collection not in self._gathering:
            task = asyncio.create_task(self._list(collection))
            task.add_done_callback(mark_error_retrieved)
            self._gathering[collection] = [], task
        names, listing = self._gathering[collection]
        names.append(unquote(name))
        return (await asyncio.shield(listing)).get(unquote(name)) or await self._api.get(path)

    async def get_all(self, paths: Sequence[str]) -> dict[str, Object | None]:
        """Read objects by path, with one list for each collection from which more than one is wanted."""
        wanted: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            wanted[path.rpartition("/")[0]].append(path)

        async def read(collection: str, paths: list[str]) -> Iterable[tuple[str, Object | None]]:
            names = {path: unquote(path.rpartition("/")[2]) for path in paths}
            listed = await self._listed(collection, names.values()) if len(names) > 1 else {}
            found = {path: listed.get(name) for path, name in names.items()}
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
        return await self._listed(collection, names) if counted >= _MIN_LISTED else {}

    async def _listed(self, collection: str, names: Collection[str]) -> dict[str, Object]:
        """Return the named objects that a list has, as far as listing is cheaper than asking for each."""
        wanted, found = set(names), dict[str, Object]()
        # The user may have the right to get them, but not to list them.
        with suppress(ApiError):
            async for page, _ in self._api.pages(collection, size=len(wanted) * _LISTED_PER_REQUEST):
                ours = [item for item in page["items"] if item["metadata"]["name"] in wanted]
                found |= {item["metadata"]["name"]: item for item in typed_items(page | {"items": ours})}
                lacking, remaining = len(wanted) - len(found), page["metadata"].get("remainingItemCount")
                is_rest_short = remaining is not None and remaining <= lacking * _LISTED_PER_REQUEST
                was_worth_it = len(page["items"]) <= min(len(ours), lacking) * _LISTED_PER_REQUEST
                if not lacking or not (is_rest_short or was_worth_it):
                    break
        return found
