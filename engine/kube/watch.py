"""A local copy of one collection, kept up to date by a list and then a watch.

A watch that ends resumes from the last version that it saw. When the server no longer has that version, the
collection is listed again. Until then the copy stays as it was, and `problem` says why it may be out of date.
"""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from http import HTTPStatus

import orjson

from engine.kube.client import ApiError, KubeClient, Object, typed_items
from engine.kube.streams import Streams
from engine.model.errors import StackdeckError

# The server ends each watch after this long, so a longer silence means that the connection is dead.
_WATCH_SECONDS = 50
_MIN_PAUSE = 0.1
_MAX_PAUSE = 5.0


class WatchedCollection:
    def __init__(self, api: KubeClient, streams: Streams, path: str, on_change: Callable[[], None]) -> None:
        self.objects: dict[tuple[str, str], Object] = {}
        """By namespace and name."""
        self.listed = False
        self.problem = ""
        self.forbidden = False
        self._api = api
        self._streams = streams
        self._path = path
        self._on_change = on_change
        self._version = ""
        self._task = asyncio.create_task(self._run())

    def has_seen(self, version: str) -> bool:
        """Whether the copy is current, and at least as new as that resourceVersion."""
        is_comparable = self._version.isdecimal() and version.isdecimal()
        return not self.problem and is_comparable and int(self._version) >= int(version)

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        pause = _MIN_PAUSE
        while True:
            try:
                if not self._version:
                    await self._list()
                await self._watch()
                pause = _MIN_PAUSE
            except ApiError as error:
                self._version = ""
                self.forbidden = error.code == HTTPStatus.FORBIDDEN
                if error.code != HTTPStatus.GONE:
                    self._report(error.text)
            except (StackdeckError, ValueError) as error:
                self._report(str(error))
            await asyncio.sleep(_MAX_PAUSE * 6 if self.forbidden else pause)
            pause = min(pause * 2, _MAX_PAUSE)

    async def _list(self) -> None:
        page = await self._api.listing(self._path)
        found = {_key(item): item for item in typed_items(page)}
        self.objects, self.listed, self.forbidden = found, True, False
        self._version = page["metadata"].get("resourceVersion", "")
        self._on_change()

    async def _watch(self) -> None:
        query = {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        async with aclosing(self._streams.lines(self._path, query, silence=_WATCH_SECONDS + 10)) as batches:
            async for lines in batches:
                self._report("")
                if sum(self._take(orjson.loads(line)) for line in lines):
                    self._on_change()

    def _take(self, event: Object) -> bool:
        """Apply a watch event, and return whether it changed the copy."""
        item = event["object"]
        if event["type"] == "ERROR":
            self._on_change()
            raise ApiError(item.get("code", 0), item)
        self._version = item["metadata"]["resourceVersion"]
        if event["type"] == "DELETED":
            self.objects.pop(_key(item), None)
        elif event["type"] != "BOOKMARK":
            self.objects[_key(item)] = item
        return bool(event["type"] != "BOOKMARK")

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            self.problem = problem
            self._on_change()


def _key(item: Object) -> tuple[str, str]:
    return item["metadata"].get("namespace", ""), item["metadata"]["name"]
