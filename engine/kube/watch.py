"""A local copy of one collection, kept up to date by a list and then a watch.

A watch that ends resumes from the last version that it saw. When the server no longer has that version, the
collection is listed again. Until then the copy stays as it was, and `problem` says why it may be out of date.
"""

import asyncio
import sys
from collections.abc import Callable
from contextlib import aclosing
from http import HTTPStatus
from typing import Any, TypeAlias

import orjson

from engine.kube.client import ApiError, KubeClient, Object, typed_items
from engine.kube.streams import Streams
from engine.model.errors import StackdeckError

# A namespace and a name.
Key: TypeAlias = tuple[str, str]

# The server ends each watch after this long, so a longer silence means that the connection is dead.
_WATCH_SECONDS = 50
_MIN_PAUSE = 0.1
_MAX_PAUSE = 5.0


class WatchedCollection:
    def __init__(self, api: KubeClient, streams: Streams, path: str, on_change: Callable[[], None]) -> None:
        self.objects: dict[Key, Object] = {}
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

    def _list_again(self) -> None:
        self._task.cancel()
        self._version = ""
        self._task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        pause = _MIN_PAUSE
        while True:
            asked = 0.0
            try:
                if not self._version:
                    await self._list()
                await self._watch()
                pause = _MIN_PAUSE
            except ApiError as error:
                asked = error.retry_after or 0
                # A list would only add to the load of a server that is busy.
                if error.code != HTTPStatus.TOO_MANY_REQUESTS:
                    self._version = ""
                self.forbidden = error.code == HTTPStatus.FORBIDDEN
                if error.code != HTTPStatus.GONE:
                    self._report(error.text)
            except (StackdeckError, ValueError) as error:
                self._report(str(error))
            await asyncio.sleep(_MAX_PAUSE * 6 if self.forbidden else max(pause, asked))
            pause = min(pause * 2, _MAX_PAUSE)

    async def _list(self) -> None:
        found: dict[Key, Any] = {}
        async for page, is_first in self._api.pages(self._path):
            if is_first:
                found.clear()
            found.update((key_of(item), self._reduced(item)) for item in typed_items(page))
        self._version = page["metadata"].get("resourceVersion", "")
        self.listed, self.forbidden = True, False
        self._replace(found)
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
        if event["type"] == "BOOKMARK":
            return False
        return self._drop(key_of(item)) if event["type"] == "DELETED" else self._put(item)

    def _reduced(self, item: Object) -> Any:
        """Return what to hold of a listed object until the list is complete."""
        return item

    def _replace(self, found: dict[Key, Any]) -> None:
        self.objects = found

    def _put(self, item: Object) -> bool:
        self.objects[key_of(item)] = item
        return True

    def _drop(self, key: Key) -> bool:
        return self.objects.pop(key, None) is not None

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            self.problem = problem
            self._on_change()


def key_of(item: Object) -> Key:
    return sys.intern(item["metadata"].get("namespace", "")), item["metadata"]["name"]
